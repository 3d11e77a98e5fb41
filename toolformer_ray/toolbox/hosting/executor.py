"""The way to the tools: gathers single calls into batches, and sends each to a host."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from toolformer_ray.toolbox.hosting.health import ToolDown
from toolformer_ray.toolbox.hosting.host import key_of
from toolformer_ray.toolbox.hosting.specs import ToolSpec
from toolformer_ray.toolbox.outcome import Miss, Outcome, Request

_LARGEST_BATCH = 512
_QUICK = 1.0  # seconds: batches grow while they come back sooner, so a slow or hung tool reports after a few calls


class Host(Protocol):
    """A `ToolHost`, in this process or in another."""

    async def execute(self, requests: Sequence[Request]) -> list[Outcome] | ToolDown: ...


@dataclass
class ToolTally:
    """By `Tool.name`, since the worker's last report."""

    calls: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    errors: dict[str, str] = field(default_factory=dict)  # the latest


@dataclass
class _Lane:
    """The calls that wait for one member of a pool."""

    tool: ToolSpec
    host: Host
    waiting: list[tuple[Request, asyncio.Future[Outcome]]] = field(default_factory=list)
    senders: set[asyncio.Task[None]] = field(default_factory=set)
    size: int = 1


class PoolExecutor:
    def __init__(self, tools: Sequence[ToolSpec], hosts: Mapping[str, Sequence[Host]]) -> None:
        self._lanes = {tool.name: [_Lane(tool, host) for host in hosts[tool.name]] for tool in tools}
        self._tally = ToolTally()
        self.answered = 0

    @property
    def busy(self) -> bool:
        return any(lane.senders for lanes in self._lanes.values() for lane in lanes)

    def take_tally(self) -> ToolTally:
        tally, self._tally = self._tally, ToolTally()
        return tally

    async def execute(self, tool: str, request: Request) -> Outcome:
        lanes = self._lanes[tool]
        # A call always goes to the same actor, so the pool's caches act as one.
        lane = lanes[int.from_bytes(key_of(request)) % len(lanes)] if len(lanes) > 1 else lanes[0]
        answer: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        lane.waiting.append((request, answer))
        if len(lane.senders) < 2:  # one batch travels while the other runs
            lane.senders.add(asyncio.create_task(self._drain(lane)))
        return await answer

    async def _drain(self, lane: _Lane) -> None:
        clock = asyncio.get_running_loop().time
        try:
            while lane.waiting:
                size = max(lane.size, lane.tool.batch_size)
                batch, lane.waiting[:size] = lane.waiting[:size], []
                started = clock()
                outcomes = await lane.host.execute([request for request, _ in batch])
                if isinstance(outcomes, ToolDown):
                    for _, answer in batch:
                        if not answer.done():
                            answer.set_exception(outcomes)
                    continue
                quick = clock() - started < _QUICK
                lane.size = min(2 * size, _LARGEST_BATCH) if quick else max(1, size // 4)
                self._count(lane.tool.name, outcomes)
                for (_, answer), outcome in zip(batch, outcomes, strict=True):
                    if not answer.done():
                        answer.set_result(outcome)
        finally:
            lane.senders.discard(asyncio.current_task())

    def _count(self, tool: str, outcomes: Sequence[Outcome]) -> None:
        self.answered += len(outcomes)
        self._tally.calls[tool] += len(outcomes)
        for outcome in outcomes:
            if outcome.drop == Miss.TOOL_FAILED:
                self._tally.failed[tool] += 1
                self._tally.errors[tool] = outcome.error or "no message"
