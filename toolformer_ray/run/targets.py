"""Where a tool with a `target` stops: at a prefix of the plan's order, so that timing never changes the result."""

from collections import Counter
from collections.abc import Mapping
from typing import Self

from toolformer_ray.run.record import RunRecord, ShardStats


class TargetCuts:
    """A tool counts in shards 0 to k, k being the first at which its running sum of `passed` reaches its target."""

    def __init__(self, targets: Mapping[str, int | None]) -> None:
        """`targets` has every tool of the run, by `Tool.name`."""
        self.cuts: dict[str, int] = {}  # each tool's k, once it is known
        self.targets = dict(targets)
        self._passed: Counter[str] = Counter()
        self._waiting: dict[int, dict[str, int]] = {}
        self._next = 0

    @classmethod
    def of(cls, record: RunRecord) -> Self:
        return cls({tool.name: record.config["tools"].get(tool.key, {}).get("target") for tool in record.tools})

    def add(self, number: int, stats: ShardStats) -> None:
        """Takes finished shards in any order; one that comes twice counts once."""
        if number >= self._next:
            self._waiting[number] = {name: funnel.passed for name, funnel in stats.funnels.items()}
        while self._next in self._waiting:
            self._passed.update(self._waiting.pop(self._next))
            for name, target in self.targets.items():
                if target is not None and self._passed[name] >= target:
                    self.cuts.setdefault(name, self._next)
            self._next += 1

    def tools_for(self, number: int) -> list[str]:
        """The tools that may still count in this shard. With none, neither it nor any later shard is needed."""
        return [name for name in self.targets if number <= self.cuts.get(name, number)]
