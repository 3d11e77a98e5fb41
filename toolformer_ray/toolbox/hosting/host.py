"""One member of a tool's pool: its result cache, its share of the rate limit, and retries around its process."""

import asyncio
import hashlib
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace

from toolformer_ray.errors import ToolformerError, quote
from toolformer_ray.toolbox.hosting.health import ToolDown, ToolHealth
from toolformer_ray.toolbox.hosting.process import ToolDied, ToolProcess
from toolformer_ray.toolbox.hosting.specs import JobSpec, ToolSpec
from toolformer_ray.toolbox.outcome import Miss, Outcome, Request
from toolformer_ray.util.storage import check_paths

_FIRST_BACKOFF = 0.25  # seconds; each retry waits four times as long as the one before
_LONGEST_BACKOFF = 30.0


def key_of(request: Request) -> bytes:
    """The same input on another date is another call. A digest, since a field may hold a document's text."""
    call = (request.input, sorted(request.fields.items()))
    return hashlib.blake2b(repr(call).encode(), digest_size=16).digest()


def failure(error: Exception | str) -> Outcome:
    return Outcome(drop=Miss.TOOL_FAILED, error=error if isinstance(error, str) else quote(error))


class ToolHost:
    """Runs as a Ray actor or, for a tool that shares a GPU, inside a worker."""

    def __init__(self, job: JobSpec, tool: ToolSpec) -> None:
        self._job, self._tool = job, tool
        self._process = ToolProcess(job, tool)
        self._health = ToolHealth(job, tool)
        self._turn = asyncio.Lock()
        self._cache: OrderedDict[bytes, Outcome] = OrderedDict()
        self._running: dict[bytes, asyncio.Task[dict[bytes, Outcome]]] = {}
        self._rate = tool.pool.rate_limit and tool.pool.rate_limit / tool.pool.actors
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

    async def execute(self, requests: Sequence[Request]) -> list[Outcome] | ToolDown:
        try:
            if self._tool.read_only:
                return await self._recall(requests)
            return await self._attempt(requests, self._tool.batch_size)  # each call has its effect, once
        except ToolDown as error:
            return error

    async def _recall(self, requests: Sequence[Request]) -> list[Outcome]:
        keys = [key_of(request) for request in requests]
        known = {key: self._cache[key] for key in keys if key in self._cache}
        for key in known:
            self._cache.move_to_end(key)
        missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in known}
        if new := {key: request for key, request in missing.items() if key not in self._running}:
            self._running.update(dict.fromkeys(new, asyncio.create_task(self._resolve(new))))
        for outcomes in await asyncio.gather(*{self._running[key] for key in missing}):
            known |= outcomes
        return [known[key] for key in keys]

    async def _resolve(self, requests: dict[bytes, Request]) -> dict[bytes, Outcome]:
        pool, outcomes, left = self._tool.pool, dict[bytes, Outcome](), list(requests)
        try:
            for attempt in range(1 + pool.retries):
                if attempt:
                    await asyncio.sleep(min(_FIRST_BACKOFF * 4 ** (attempt - 1), _LONGEST_BACKOFF))
                # A retry goes alone, so that one bad call does not take its batch down again.
                results = await self._attempt([requests[key] for key in left], 1 if attempt else self._tool.batch_size)
                outcomes.update(zip(left, results, strict=True))
                if not (left := [key for key in left if outcomes[key].drop == Miss.TOOL_FAILED]):
                    break
        finally:
            for key in requests:
                del self._running[key]
        self._cache.update((key, outcome) for key, outcome in outcomes.items() if outcome.drop != Miss.TOOL_FAILED)
        while len(self._cache) > pool.cache_size:
            self._cache.popitem(last=False)
        return outcomes

    async def _attempt(self, requests: Sequence[Request], size: int) -> list[Outcome]:
        size = min(size, max(1, int(self._rate))) if self._rate else size
        batches = [requests[start : start + size] for start in range(0, len(requests), size)]
        done: list[list[Outcome]] = []
        while len(done) < len(batches):
            async with self._turn:
                if witness := self._health.witness():
                    await self._run([[witness]])
                self._health.check()
                done += await self._run(batches[len(done) : len(done) + 1 if self._rate else None])
        # What a service says of an input that it lacks is no text to train on.
        return [replace(each, error=None) if each.drop is Miss.NO_RESULT else each for batch in done for each in batch]

    async def _run(self, batches: Sequence[Sequence[Request]]) -> list[list[Outcome]]:
        """The outcomes of one batch or more: it goes no further than a crash, or a doubt that the tool works."""
        done: list[list[Outcome]] = []
        if self._rate:
            await self._pace(len(batches[0]) / self._rate)
        began = time.monotonic()
        try:
            if not self._process.running:
                await self._process.start(check=False)
            self._process.send(batches)
            for batch in batches:
                done.append(await self._process.outcomes())
                self._health.note(batch, done[-1], (now := time.monotonic()) - began)
                began = now
                if self._health.in_doubt and len(done) < len(batches):
                    await self._process.stop()
                    break
        except (ToolDied, ToolformerError, OSError) as error:
            lost = [batches[len(done)]] if isinstance(error, ToolDied) else batches  # or it could not start again
            done += [[failure(error)] * len(batch) for batch in lost]
            self._health.note(lost[-1], done[-1], time.monotonic() - began)
        if self._rate:  # a call that a service declined was followed by another, to see whether the service works
            self._next_call += (
                sum(bool(each.error) and each.drop is not Miss.TOOL_FAILED for each in done[0]) / self._rate
            )
        return done

    async def _pace(self, seconds: float) -> None:
        await asyncio.sleep(self._next_call - time.monotonic())
        self._next_call = time.monotonic() + seconds
