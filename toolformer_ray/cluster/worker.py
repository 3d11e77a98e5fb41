"""The actor around one engine. It reads its own shards, runs all their documents at once, and writes each shard."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import psutil
import ray

from toolformer_ray.cluster.messages import MethodFactory, Pulse, Report, Task
from toolformer_ray.config import Config
from toolformer_ray.engines.choice import open_engine
from toolformer_ray.errors import RunError, SetupError, ToolformerError, quote
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.records import Document, Rejection
from toolformer_ray.toolbox.hosting.executor import Host, PoolExecutor
from toolformer_ray.toolbox.hosting.host import ToolHost
from toolformer_ray.toolbox.hosting.specs import JobSpec, ToolSpec
from toolformer_ray.util.collector import collect_seldom
from toolformer_ray.util.storage import check_paths

THREADS = "OMP_NUM_THREADS"


@dataclass(eq=False)
class _Flight:
    stats: ShardStats = field(default_factory=ShardStats)
    finished: int = 0  # documents
    errors: list[Exception] = field(default_factory=list)


class Worker:
    """Expected errors are returned rather than raised, which Ray would wrap in a traceback."""

    def __init__(self, job: JobSpec, tools: Sequence[ToolSpec], hosts: Mapping[str, Sequence[Host]]) -> None:
        collect_seldom()
        self._job = job
        self._gpu_shares = sum(tool.num_gpus for tool in tools if tool.shares_gpu)
        self._guests = {tool.name: ToolHost(job, tool) for tool in tools if tool.shares_gpu}
        self._executor = PoolExecutor(tools, {**hosts, **{name: [host] for name, host in self._guests.items()}})
        self._flights: set[_Flight] = set()
        self._steps = 0
        self._waiting: dict[object, str] = {}
        self._billed = (time.monotonic(), 0, 0)

    async def node(self) -> str:
        return ray.get_runtime_context().get_node_id()

    async def start(self, method: MethodFactory, threads: str | float | None) -> ToolformerError | None:
        """`threads` is the user's OMP_NUM_THREADS, or this worker's share of the node's cores."""
        try:
            if isinstance(threads, str):
                os.environ[THREADS] = threads
            elif threads:
                _use_cores(threads)
            config = self._job.enter()
            check_paths(self._job.paths)
            for guest in self._guests.values():
                if error := await guest.start():
                    return error
            self._engine = await open_engine(_leaving_room(config, self._gpu_shares))
            self._method = method(config, self._engine, self._executor)
        except ToolformerError as error:
            return error
        except Exception as error:
            return SetupError(f"the engine could not start: {quote(error, kind=True)}")
        return None

    async def pulse(self) -> Pulse:
        usage = self._engine.usage
        return Pulse(
            activity=self._steps + self._executor.answered + usage.computed + usage.cached,
            documents=sum(flight.finished for flight in self._flights),
            waiting=next(iter(self._waiting.values()), None),
            in_tools=self._executor.busy,
            tools=self._executor.take_tally(),
        )

    async def run(self, task: Task) -> Report | ToolformerError:
        flight = _Flight(ShardStats(funnels={name: Funnel() for name in task.tools}))
        self._bill()
        self._flights.add(flight)
        try:
            more = await self._run(task, flight)
        except ToolformerError as error:
            return error
        finally:
            self._bill()
            self._flights.discard(flight)
        if flight.errors:
            return Report(await self.pulse(), error=quote(flight.errors[0], kind=True))
        return Report(await self.pulse(), stats=flight.stats if task.trial is None else None, more=more)

    async def close(self) -> None:
        await asyncio.gather(self._engine.close(), *(guest.close() for guest in self._guests.values()))

    async def _run(self, task: Task, flight: _Flight) -> bool:
        stats = flight.stats
        documents, rejections = await self._patiently("read", task, lambda: self._method.read(task.shard))
        if task.trial is not None:
            await self._process(documents[task.trial : task.trial + 1], task, flight)
            return task.trial + 1 < len(documents)
        for at, why in task.poison.items():
            where = await self._patiently("read", task, partial(self._method.locate, task.shard, documents[at]))
            rejections.append(Rejection(*where, why))
        documents = [document for at, document in enumerate(documents) if at not in task.poison]
        results = await self._process(documents, task, flight)
        if not flight.errors:
            self._bill()
            self._flights.discard(flight)  # its counts are final, so what the engine does meanwhile goes to the others
            stats.rejections = rejections
            stats.documents, stats.characters = len(documents), sum(len(document.text) for document in documents)
            stats.finished_at = time.time()
            await self._patiently("write", task, lambda: self._method.write(task.shard, results, stats))
        return False

    async def _process(self, documents: list[Document], task: Task, flight: _Flight) -> list[tuple[Document, Any]]:
        async def one(document: Document) -> Any:
            try:
                result = await self._method.process(document, flight.stats, task.tools)
            except ToolformerError:
                raise
            except Exception as error:
                return flight.errors.append(error)
            flight.finished += 1
            self._steps += 1
            return result

        return list(zip(documents, await asyncio.gather(*map(one, documents)), strict=True))

    async def _patiently[T](self, verb: str, task: Task, action: Callable[[], T]) -> T:
        """A full disk gets freed and a store comes back, and the GPU's work is worth waiting for."""
        deadline, pause = time.monotonic() + self._job.config.cluster.storage_timeout, 0.25
        try:
            while True:
                try:
                    return await asyncio.to_thread(action)
                except OSError as error:
                    if isinstance(error, FileNotFoundError) or time.monotonic() > deadline:
                        remedy = "Put that right, then run the same command to resume"
                        raise RunError(f"cannot {verb} shard {task.shard.number}: {quote(error)}. {remedy}") from None
                    self._waiting[action] = f"storage, as a {verb} failed ({error.strerror or quote(error)})"
                await asyncio.sleep(pause := min(2 * pause, 5.0))
        finally:
            self._steps += 1
            self._waiting.pop(action, None)

    def _bill(self) -> None:
        """Divides the time and the tokens since the last call among the shards in flight, so that they add up."""
        now = (time.monotonic(), self._engine.usage.computed, self._engine.usage.cached)
        (then, computed, cached), self._billed, count = self._billed, now, len(self._flights)
        for rank, flight in enumerate(self._flights):
            flight.stats.seconds += (now[0] - then) / count
            flight.stats.model_tokens += (now[1] - computed + rank) // count
            flight.stats.cached_tokens += (now[2] - cached + rank) // count


def _leaving_room(config: Config, shares: float) -> Config:
    """vLLM takes nine tenths of the device's memory unless told that tools live there too."""
    if not shares or config.engine.kind != "vllm":
        return config
    options = {"gpu_memory_utilization": round(0.9 - shares, 3)} | config.engine.options
    return replace(config, engine=replace(config.engine, options=options))


def _use_cores(share: float) -> None:
    """Ray gives an actor one thread unless it reserves CPUs, and on a small machine reserving them starves the rest."""
    with suppress(psutil.Error):
        if (raylet := psutil.Process().parent()) and THREADS in raylet.environ():  # the user's, for this node
            return
    node = ray.get_runtime_context().get_node_id()
    cores = next(each["Resources"].get("CPU", 1) for each in ray.nodes() if each["NodeID"] == node)
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    os.environ[THREADS] = str(max(1, int(cores * share)))
