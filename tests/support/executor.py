"""Tools in this process, for benchmarks and tests of the method alone."""

import asyncio
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from toolformer_ray.toolbox.outcome import Outcome, Request
from toolformer_ray.toolbox.running import OpenTool
from toolformer_ray.toolbox.toolspec import Tool


class LocalExecutor:
    """An `Executor` without Ray. Each tool opens on first use, and runs what has queued up as one batch."""

    def __init__(self, tools: Iterable[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._open: dict[str, OpenTool] = {}
        self._waiting: dict[str, list[tuple[Request, asyncio.Future[Outcome]]]] = {name: [] for name in self._tools}
        self._drains: dict[str, asyncio.Task[None]] = {}
        self._thread = ThreadPoolExecutor(1)  # a tool may block, run a loop of its own, or be bound to its thread

    async def execute(self, tool: str, request: Request) -> Outcome:
        answer: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting[tool].append((request, answer))
        if tool not in self._drains or self._drains[tool].done():
            self._drains[tool] = asyncio.create_task(self._drain(tool))
        return await answer

    def close(self) -> None:
        while self._open:
            self._thread.submit(self._open.popitem()[1].close).result()

    async def _drain(self, tool: str) -> None:
        while batch := self._waiting[tool]:
            self._waiting[tool] = []
            work = asyncio.wrap_future(self._thread.submit(self._run, tool, [request for request, _ in batch]))
            await asyncio.wait([work])
            for number, (_, answer) in enumerate(batch):
                if answer.cancelled():
                    continue
                if error := work.exception():
                    answer.set_exception(error)
                else:
                    answer.set_result(work.result()[number])

    def _run(self, tool: str, requests: Sequence[Request]) -> list[Outcome]:
        if tool not in self._open:
            self._open[tool] = OpenTool(self._tools[tool])
        return self._open[tool].run(requests)
