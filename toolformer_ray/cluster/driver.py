"""The driver's loop: feeds shards to workers as each is ready, and gives out again whatever a worker loses."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from toolformer_ray.cluster.fleet import Fleet, Replies, Slot, cause_of
from toolformer_ray.cluster.messages import MethodFactory, Pulse, Report, Task
from toolformer_ray.cluster.progress import Progress
from toolformer_ray.cluster.shard_queue import ShardQueue
from toolformer_ray.cluster.tool_pools import ToolPools
from toolformer_ray.engines.base import EngineDied
from toolformer_ray.errors import ToolformerError
from toolformer_ray.run.ledger import Ledger, Spoiled
from toolformer_ray.toolbox.hosting.health import ToolDown
from toolformer_ray.toolbox.hosting.specs import JobSpec

log = logging.getLogger(__name__)

_TICK = 1.0  # seconds between rounds of pulses


class Driver:
    """Knows nothing of what is done to a document: that is `method`'s. A shard needs only a `number`, its index."""

    def __init__(
        self,
        job: JobSpec,
        method: MethodFactory,
        shards: Sequence[Any],
        pools: ToolPools,
        ledger: Ledger,
        progress: Progress,
        gpu: bool,
    ) -> None:
        self._cluster, self._pools, self._ledger, self._progress = job.config.cluster, pools, ledger, progress
        missing = set(range(len(shards))).difference(ledger.done, ledger.held, ledger.reopened)
        self._queue = ShardQueue(shards, missing, self._cluster.document_tries)
        self._replies = Replies()
        self._fleet = Fleet(job, method, pools, gpu, self._replies)
        self._out: set[int] = set()  # handed out and not reported, though perhaps written

    def run(self, on_first_worker: Callable[[], None] = lambda: None) -> None:
        try:
            try:
                self._loop(on_first_worker)
            finally:
                self._fleet.close(gently=self._ledger.complete)
        except Spoiled:
            self._ledger.remove_condemned(self._out)
            raise

    def _loop(self, on_first_worker: Callable[[], None]) -> None:
        next_tick, begun = 0.0, False
        while not self._ledger.complete:
            if time.monotonic() >= next_tick:
                self._tick()
                next_tick = time.monotonic() + _TICK
            if self._fleet.ready and not begun:
                on_first_worker()
                begun = True
            self._assign()
            self._replies.handle(timeout=_TICK / 2)

    def _assign(self) -> None:
        queue, held = self._queue, []
        while self._ledger.reopened:
            queue.put_back(self._ledger.reopened.pop())
        free = [slot for slot in self._fleet.ready if not any(map(queue.is_isolated, slot.tasks))]
        while free and (number := queue.peek()) is not None and (tools := self._ledger.cuts.tools_for(number)):
            slot = min(free, key=lambda slot: len(slot.tasks))
            if queue.is_isolated(number):
                free.remove(slot)
                task = queue.take(tools)
                if slot.tasks:  # this worker is left to run empty, while the others go on
                    held.append(number)
                else:
                    self._send(slot, task)
            elif len(slot.tasks) < self._cluster.shards_in_flight:
                self._send(slot, queue.take(tools))
            else:
                break
        for number in held:
            queue.put_back(number)

    def _send(self, slot: Slot, task: Task) -> None:
        if not slot.tasks:
            slot.moved_at = time.monotonic()
        slot.tasks[task.shard.number] = task
        self._out.add(task.shard.number)
        self._replies.expect(slot.actor.run.remote(task), partial(self._reported, slot, task))

    def _reported(self, slot: Slot, task: Task, report: Report | Exception) -> None:
        if slot not in self._fleet.slots:  # given up; if it wrote its shard, the next attempt finds that
            return
        if isinstance(report, ToolDown):
            raise Spoiled(f"{report}. The finished shards are kept", key=report.key)
        if isinstance(report, ToolformerError) and not isinstance(report, EngineDied):
            raise report
        if isinstance(report, Exception):
            return self._lose(slot, cause_of(report))
        number = task.shard.number
        del slot.tasks[number]
        self._felt(slot, report.pulse)
        if report.error:
            log.warning("shard %d failed: %s", number, report.error)
            self._blame(task, report.error)
        elif report.stats is None:
            self._queue.passed_trial(task, report.more)
        else:
            self._out.discard(number)
            self._ledger.add(number, report.stats)

    def _tick(self) -> None:
        now = time.monotonic()
        for slot in self._fleet.ready:
            if slot.tasks and now - slot.moved_at > self._cluster.stall_timeout:
                self._lose(slot, f"no progress in {self._cluster.stall_timeout:g} s (cluster.stall_timeout)")
            elif not slot.asked:
                slot.asked = True
                self._replies.expect(slot.actor.pulse.remote(), partial(self._pulsed, slot))
        for task in self._fleet.resize(self._ledger.shards - len(self._ledger.done)):
            self._queue.put_back(task.shard.number)
        pulses = [slot.pulse for slot in self._fleet.ready if slot.pulse]
        waiting = [*self._pools.watch(), *self._fleet.waiting_for(), *{p.waiting for p in pulses if p.waiting}]
        self._progress.update(len(self._fleet.ready), sum(pulse.documents for pulse in pulses), waiting)

    def _pulsed(self, slot: Slot, pulse: Pulse | Exception) -> None:
        slot.asked = False
        if slot not in self._fleet.slots:
            return
        if isinstance(pulse, Exception):
            self._lose(slot, cause_of(pulse))
        else:
            self._felt(slot, pulse)

    def _felt(self, slot: Slot, pulse: Pulse) -> None:
        if pulse.waiting or pulse.in_tools or slot.pulse is None or pulse.activity != slot.pulse.activity:
            slot.moved_at = time.monotonic()
        slot.pulse = pulse
        self._ledger.count_calls(pulse.tools)

    def _lose(self, slot: Slot, cause: str) -> None:
        tasks = self._fleet.retire(slot)

        def judge(node_is_alive: bool) -> None:
            self._progress.count_loss(node=not node_is_alive)
            what = f"a worker was lost: {cause}" if node_is_alive else "a worker was lost with its node"
            log.warning("%s; %d shards go back to the queue", what, len(tasks))
            for task in tasks:
                if node_is_alive:
                    self._blame(task, cause)
                else:
                    self._queue.put_back(task.shard.number)

        self._fleet.probe(slot, judge)

    def _blame(self, task: Task, cause: str) -> None:
        if self._queue.blame(task, cause):
            self._ledger.count_poison(task.shard.number, cause)
