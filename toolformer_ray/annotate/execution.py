"""Executing API calls: each distinct call of a window runs once, unless the tool has side effects."""

import asyncio
from dataclasses import dataclass, field

from toolformer_ray.run.funnel import Funnel
from toolformer_ray.text.copies import original
from toolformer_ray.text.records import Window
from toolformer_ray.toolbox.outcome import Executor, Miss, Outcome, Request
from toolformer_ray.toolbox.toolspec import PASS_OVER, Tool

MAX_SEARCHES = 6  # for one call, so that its cost does not grow with the document


@dataclass
class Calls:
    executor: Executor
    tool: Tool
    window: Window
    funnel: Funnel
    _made: dict[str, asyncio.Task[Outcome]] = field(default_factory=dict)

    def outcome(self, input: str) -> asyncio.Task[Outcome]:
        if input not in self._made or not self.tool.read_only:
            self._made[input] = asyncio.create_task(self._counted(input))
        return self._made[input]

    async def _counted(self, input: str) -> Outcome:
        outcome = await self._call(input)
        self.funnel.executed += outcome.executed
        self.funnel.failed += outcome.drop == Miss.TOOL_FAILED
        return outcome

    async def _call(self, input: str) -> Outcome:
        """Never one that cites the document. That is checked here, as the document is too large to send along."""
        tool, document = self.tool, self.window.document
        fields = {name: document.get(name) for name in tool.fields}
        own: set[str] = set()
        for _ in range(MAX_SEARCHES if tool.retrieves and tool.read_only else 1):
            request = Request(input, (fields | {PASS_OVER: tuple(sorted(own))}) if own else fields)
            outcome = await self.executor.execute(tool.name, request)
            if (cited := outcome.cited) is None:
                return outcome
            is_own = original(document.text).is_source_of
            if not (copies := {id for id, excerpt in cited.passages.items() if is_own(excerpt)}):
                return outcome
            own.update(copies, (id for id, excerpt in cited.next_hits.items() if is_own(excerpt)))
        return Outcome(drop=Miss.NO_RESULT)
