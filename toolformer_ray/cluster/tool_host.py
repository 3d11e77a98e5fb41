"""One member of a tool's pool: its result cache, its share of the rate limit, and retries around its process."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Sequence

from toolformer_ray.cluster.nodes import check_paths
from toolformer_ray.cluster.spec import JobSpec, ToolSpec
from toolformer_ray.cluster.tool_process import ToolDied, ToolProcess
from toolformer_ray.errors import ToolformerError
from toolformer_ray.funnel import Drop
from toolformer_ray.toolbox.outcome import Outcome, Request

_FIRST_BACKOFF = 0.25  # seconds; each retry waits four times as long as the one before
_LONGEST_BACKOFF = 30.0


def key_of(request: Request) -> str:
    """The same input on another date is another call."""
    return repr((request.input, sorted(request.fields.items()))) if request.fields else repr(request.input)


def failure(error: object) -> Outcome:
    return Outcome(drop=Drop.TOOL_FAILED, error=str(error))


class ToolHost:
    """Runs as a Ray actor or, for a tool that shares a GPU, inside a worker."""

    def __init__(self, job: JobSpec, tool: ToolSpec) -> None:
        self._job, self._tool = job, tool
        self._process = ToolProcess(job, tool)
        self._turn = asyncio.Lock()
        self._cache: OrderedDict[str, Outcome] = OrderedDict()
        self._running: dict[str, asyncio.Task[dict[str, Outcome]]] = {}
        self._next_call = 0.0

    async def start(self) -> ToolformerError | None:
        """Returns the error rather than raising it, which Ray would wrap in a traceback."""
        try:
            self._job.enter()
            await asyncio.to_thread(check_paths, self._tool.paths)
            async with self._turn:
                await self._process.start(check=True)
        except ToolformerError as error:
            return error
        return None

    async def ping(self) -> None:
        pass

    async def close(self) -> None:
        if not self._turn.locked():
            await self._process.stop(grace=2)

    async def execute(self, requests: Sequence[Request]) -> list[Outcome]:
        keys = [key_of(request) for request in requests]
        known = {key: self._cache[key] for key in keys if key in self._cache}
        for key in known:
            self._cache.move_to_end(key)
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in known}
        if new := {key: request for key, request in missing.items() if key not in self._running}:
            self._running.update(dict.fromkeys(new, asyncio.create_task(self._resolve(new))))
        for task in {self._running[key] for key in missing}:
            known |= await task
        return [known[key] for key in keys]

    async def _resolve(self, requests: dict[str, Request]) -> dict[str, Outcome]:
        pool, outcomes, left = self._tool.pool, dict[str, Outcome](), list(requests)
        try:
            for attempt in range(1 + (pool.retries if self._tool.read_only else 0)):
                if attempt:
                    await asyncio.sleep(min(_FIRST_BACKOFF * 4 ** (attempt - 1), _LONGEST_BACKOFF))
                # A retry goes alone, so that one bad call does not take its batch down again.
                results = await self._attempt([requests[key] for key in left], 1 if attempt else self._tool.batch_size)
                outcomes.update(zip(left, results, strict=True))
                if not (left := [key for key in left if outcomes[key].drop == Drop.TOOL_FAILED]):
                    break
        finally:
            for key in requests:
                del self._running[key]
        self._cache.update((key, outcome) for key, outcome in outcomes.items() if outcome.drop != Drop.TOOL_FAILED)
        while len(self._cache) > pool.cache_size:
            self._cache.popitem(last=False)
        return outcomes

    async def _attempt(self, requests: Sequence[Request], size: int) -> list[Outcome]:
        limit = self._tool.pool.rate_limit
        rate = limit and limit / self._tool.pool.actors
        size = min(size, max(1, int(rate))) if rate else size
        batches = [requests[start : start + size] for start in range(0, len(requests), size)]
        done: list[list[Outcome]] = []
        while len(done) < len(batches):
            async with self._turn:
                try:
                    if not self._process.running:
                        await self._process.start(check=False)
                    if rate:
                        await self._pace(len(batches[len(done)]) / rate)
                    await self._process.run(batches[len(done) : len(done) + 1 if rate else None], done)
                except ToolDied as error:
                    done.append([failure(error)] * len(batches[len(done)]))
                except (ToolformerError, OSError) as error:  # its process could not start again
                    done += [[failure(error)] * len(batch) for batch in batches[len(done) :]]
        return [outcome for batch in done for outcome in batch]

    async def _pace(self, seconds: float) -> None:
        await asyncio.sleep(self._next_call - time.monotonic())
        self._next_call = time.monotonic() + seconds
