"""Executing API calls: each distinct call of a window runs once, unless the tool has side effects."""

import asyncio
import math
from dataclasses import dataclass, field

from toolformer_ray.run.funnel import Funnel
from toolformer_ray.text.copies import original
from toolformer_ray.text.records import Window
from toolformer_ray.text.spelling import WORD
from toolformer_ray.toolbox.outcome import Executor, Miss, Outcome, Request
from toolformer_ray.toolbox.toolspec import PASS_OVER, Tool

MAX_SEARCHES = 6  # for one call, so that its cost does not grow with the document
WINDOW_CALLS = 128
REMOTE_WORDS = 10  # for each call of a remote tool


def budget(tool: Tool, window: Window) -> int:
    if tool.settings.max_window_calls or not tool.remote:
        return tool.settings.max_window_calls or WINDOW_CALLS
    return len(WORD.findall(window.document.text, window.calls_from, window.end)) // REMOTE_WORDS


@dataclass
class Calls:
    executor: Executor
    tool: Tool
    window: Window
    funnel: Funnel
    left: float = math.inf  # of the window's budget
    _made: dict[str, asyncio.Task[Outcome]] = field(default_factory=dict)

    def outcome(self, input: str, *, guessed: bool = False) -> asyncio.Task[Outcome] | None:
        """None once the budget is spent."""
        if input not in self._made or not self.tool.read_only:
            if self.left < 1:
                return None
            self.left -= 1
            self._made[input] = asyncio.create_task(self._counted(input, guessed))
        return self._made[input]

    async def _counted(self, input: str, guessed: bool) -> Outcome:
        outcome = await self._call(input, guessed)
        self.funnel.executed += outcome.executed
        self.funnel.failed += outcome.drop == Miss.TOOL_FAILED
        self.funnel.refused += guessed and outcome.drop == Miss.NO_RESULT and outcome.error is not None
        return outcome

    async def _call(self, input: str, guessed: bool) -> Outcome:
        """Never one that cites the document. That is checked here, as the document is too large to send along."""
        tool, document = self.tool, self.window.document
        fields = {name: document.get(name) for name in tool.fields}
        own: set[str] = set()
        for _ in range(MAX_SEARCHES if tool.retrieves and tool.read_only and not tool.remote else 1):
            request = Request(input, (fields | {PASS_OVER: tuple(sorted(own))}) if own else fields, guessed)
            outcome = await self.executor.execute(tool.name, request)
            if (cited := outcome.cited) is None:
                return outcome
            is_own = original(document.text).is_source_of
            if not (copies := {id for id, excerpt in cited.passages.items() if is_own(excerpt)}):
                return outcome
            own.update(copies, (id for id, excerpt in cited.next_hits.items() if is_own(excerpt)))
        return Outcome(drop=Miss.NO_RESULT)
