"""Keeps the workers that the cluster has room for, and says whether a lost one or its node is to blame."""

import logging
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from toolformer_ray.cluster.messages import MethodFactory, Pulse, Task
from toolformer_ray.cluster.shipping import job_runtime_env
from toolformer_ray.cluster.tool_pools import ToolPools, describe
from toolformer_ray.cluster.worker import THREADS, Worker
from toolformer_ray.errors import SetupError, ToolformerError, quote
from toolformer_ray.toolbox.hosting.specs import JobSpec

log = logging.getLogger(__name__)

_START_TRIES = 3  # in a row, with no worker running, before the run stops
_PROBE_SECONDS = 60.0


class Replies:
    """Calls in flight, each with the function that takes its answer: a value, or the `RayError` in its place."""

    def __init__(self) -> None:
        self._handlers: dict[Any, tuple[Callable[[Any], None], float]] = {}

    def expect(self, reference: Any, handler: Callable[[Any], None], timeout: float = float("inf")) -> None:
        self._handlers[reference] = (handler, time.monotonic() + timeout)

    def handle(self, timeout: float) -> None:
        references = list(self._handlers)
        if not references:
            time.sleep(timeout)
        elif ray.wait(references, timeout=timeout)[0]:
            for reference in ray.wait(references, num_returns=len(references), timeout=0)[0]:
                try:
                    answer = ray.get(reference)
                except ray.exceptions.RayError as error:
                    answer = error
                self._handlers.pop(reference)[0](answer)
        now = time.monotonic()
        for reference in [reference for reference, (_, deadline) in self._handlers.items() if deadline < now]:
            self._handlers.pop(reference)[0](ray.exceptions.GetTimeoutError("no answer in time"))


@dataclass(eq=False)
class Slot:
    """The driver's view of one worker."""

    actor: Any
    node: str | None = None  # known once Ray has placed it
    ready: bool = False
    tasks: dict[int, Task] = field(default_factory=dict)
    pulse: Pulse | None = None
    asked: bool = False  # for a pulse
    moved_at: float = field(default_factory=time.monotonic)


class Fleet:
    def __init__(self, job: JobSpec, method: MethodFactory, pools: ToolPools, gpu: bool, replies: Replies) -> None:
        self.slots: list[Slot] = []
        self._job, self._method, self._pools, self._replies = job, method, pools, replies
        self._cluster = job.config.cluster
        self._gpus = job.config.engine.tensor_parallel_size if gpu else 0
        self._actor_class: Any = ray.remote(Worker)
        self._probe: Any = ray.remote(lambda: 1)
        self._failed_starts = 0
        self._ever_ready = False
        self._resume_at = 0.0

    @property
    def ready(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.ready]

    def waiting_for(self) -> list[str]:
        now = time.monotonic()
        count = sum(slot.node is None and now - slot.moved_at > 10 for slot in self.slots)
        needs = describe({"GPU": self._gpus, **self._cluster.resources})
        if count:
            return [f"{needs} for each of {count} workers" if count > 1 else f"{needs} for a worker"]
        return [f"{needs} for a worker, besides the tools' {self._pools.gpus:g}"] if not self.wanted() else []

    def wanted(self) -> int:
        if not self._gpus:
            return self._cluster.workers or 1
        room = max(0, int(ray.cluster_resources().get("GPU", 0) - self._pools.gpus) // self._gpus)
        if self._pools.gpus:  # a worker that waited for a GPU could take the one that a restarting tool needs
            return min(room, self._cluster.workers or room)
        return self._cluster.workers or max(1, room)  # those that wait are what makes an autoscaler add nodes

    def resize(self, shards_left: int) -> list[Task]:
        """Starts and ends workers to fit the cluster and the work that is left. Returns the tasks that lose theirs."""
        wanted, orphans = min(self.wanted(), shards_left), []
        while len(self.slots) < wanted and time.monotonic() >= self._resume_at:
            self._launch(wanted)
        for slot in sorted(self.slots, key=lambda slot: (len(slot.tasks), slot.ready, slot.node is not None)):
            if len(self.slots) > wanted and (not slot.tasks or (self._pools.gpus and wanted < shards_left)):
                orphans += self.retire(slot)
        return orphans

    def retire(self, slot: Slot) -> list[Task]:
        self.slots.remove(slot)
        ray.kill(slot.actor)
        return list(slot.tasks.values())

    def probe(self, slot: Slot, verdict: Callable[[bool], None]) -> None:
        """Tells `verdict` whether the worker's node still runs tasks. Ray's own list of nodes lags by many seconds."""
        assert slot.node is not None
        there = NodeAffinitySchedulingStrategy(slot.node, soft=False)
        reference = self._probe.options(num_cpus=0, max_retries=0, scheduling_strategy=there).remote()
        self._replies.expect(reference, lambda answer: verdict(isinstance(answer, int)), _PROBE_SECONDS)

    def close(self, *, gently: bool) -> None:
        if gently and (closing := [slot.actor.close.remote() for slot in self.ready if not slot.tasks]):
            ray.wait(closing, num_returns=len(closing), timeout=10)
        for slot in self.slots:
            ray.kill(slot.actor)

    def _launch(self, wanted: int) -> None:
        spread = "DEFAULT" if self._gpus else "SPREAD"
        options = self._actor_class.options(
            num_cpus=0, num_gpus=self._gpus, resources=self._cluster.resources, scheduling_strategy=spread
        )
        slot = Slot(options.remote(self._job, self._pools.tools, self._pools.hosts))
        self.slots.append(slot)
        self._replies.expect(slot.actor.node.remote(), lambda answer: self._placed(slot, wanted, answer))

    def _placed(self, slot: Slot, wanted: int, answer: Any) -> None:
        if slot not in self.slots:
            return
        if isinstance(answer, Exception):
            return self._failed(slot, answer)
        slot.node = answer
        nodes = sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes())
        share = None if self._gpus else min(1.0, max(1, nodes) / wanted)
        job = job_runtime_env()  # a submitted driver has inherited Ray's default, which is not the user's wish
        threads = (os.environ if job is None else job.get("env_vars", {})).get(THREADS)
        reference = slot.actor.start.remote(self._method, threads or share)
        self._replies.expect(reference, lambda answer: self._started(slot, answer), self._cluster.start_timeout)

    def _started(self, slot: Slot, error: Exception | None) -> None:
        if slot not in self.slots:
            return
        if error:
            return self._failed(slot, error)
        slot.ready, slot.moved_at = True, time.monotonic()
        self._ever_ready, self._failed_starts = True, 0

    def _failed(self, slot: Slot, error: Exception) -> None:
        self.retire(slot)
        if isinstance(error, ToolformerError):
            # A mistake fails everywhere alike, whereas one bad node must not end a run that has others.
            self._count_failed_start(error, certain=not self._ever_ready)
            return
        crash = SetupError(f"a worker was lost while it loaded the model: {cause_of(error)}. Check the node's memory")
        if slot.node is None:
            self._count_failed_start(crash)
        else:
            self.probe(slot, lambda alive: self._count_failed_start(crash) if alive else None)

    def _count_failed_start(self, error: ToolformerError, certain: bool = False) -> None:
        self._failed_starts += 1
        if not self.ready and (self._failed_starts >= _START_TRIES or (certain and not self._is_loading())):
            raise error
        log.warning("%s", error)
        self._resume_at = time.monotonic() + min(60, 4 ** min(self._failed_starts - 1, 3))

    def _is_loading(self) -> bool:
        return any(slot.node for slot in self.slots)


def cause_of(error: Exception) -> str:
    if isinstance(error, ray.exceptions.OutOfMemoryError):
        return "its node ran out of memory"
    if isinstance(error, ray.exceptions.RayTaskError):
        return quote(error.cause, kind=True)
    return "its process died" if isinstance(error, ray.exceptions.RayActorError) else quote(error)
