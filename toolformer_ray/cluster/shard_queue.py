"""Which shard runs next, and the search for a document that brings its worker down.

A shard that was in flight at two crashes runs alone on a worker, a document at a time. A crash then points at one
document, which is rejected after `tries` of them. The shard then runs as usual, without that document.
"""

import heapq
import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from toolformer_ray.cluster.messages import Task
from toolformer_ray.errors import RunError

log = logging.getLogger(__name__)

_STRIKES = 2  # one crash is more often bad luck than a bad document


@dataclass
class _Suspect:
    strikes: int = 0  # since the last step forward
    isolated: bool = False
    trial: int | None = None  # the position of the next document to try
    poison: dict[int, str] = field(default_factory=dict)


class ShardQueue:
    """Hands out the lowest number first, so the finished shards stay close to a prefix of the plan."""

    def __init__(self, shards: Sequence[Any], numbers: Iterable[int], tries: int) -> None:
        self._shards, self._tries = shards, tries
        self._waiting = sorted(numbers)
        self._suspects: dict[int, _Suspect] = {}

    def peek(self) -> int | None:
        return self._waiting[0] if self._waiting else None

    def is_isolated(self, number: int) -> bool:
        return number in self._suspects and self._suspects[number].isolated

    def take(self, tools: Sequence[str]) -> Task:
        number = heapq.heappop(self._waiting)
        suspect = self._suspects.get(number, _Suspect())
        return Task(self._shards[number], tuple(tools), suspect.trial, dict(suspect.poison))

    def put_back(self, number: int) -> None:
        """Without blame: its node was lost, or its worker had to make room."""
        heapq.heappush(self._waiting, number)

    def passed_trial(self, task: Task, more: bool) -> None:
        assert task.trial is not None
        suspect = self._suspects[task.shard.number]
        suspect.strikes, suspect.trial = 0, task.trial + 1 if more else None
        self.put_back(task.shard.number)

    def blame(self, task: Task, cause: str) -> bool:
        """Returns whether a document has now been rejected."""
        number = task.shard.number
        suspect = self._suspects.setdefault(number, _Suspect())
        suspect.strikes += 1
        self.put_back(number)
        if not suspect.isolated:
            if suspect.strikes >= _STRIKES:
                log.warning("shard %d has failed twice; trying its documents one at a time", number)
                suspect.strikes, suspect.isolated, suspect.trial = 0, True, 0
            return False
        if suspect.strikes < self._tries + (task.trial is None):
            return False
        if task.trial is None:
            raise RunError(
                f"shard {number} keeps failing ({cause}), though none of its documents does so alone. "
                "If memory ran out, lower the engine's batch size; then run the same command to resume"
            )
        suspect.poison[task.trial] = f"failed {self._tries} times alone on a worker: {cause}"
        suspect.strikes, suspect.trial = 0, task.trial + 1
        log.warning("document %d of shard %d is rejected: it %s", task.trial + 1, number, suspect.poison[task.trial])
        return True
