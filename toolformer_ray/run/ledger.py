"""The driver's account of a run: which shards stand, their totals, and whether a tool fails too often."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from toolformer_ray.config import Config
from toolformer_ray.config.cluster import PoolConfig
from toolformer_ray.errors import RunError
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.run.manifest import MANIFEST
from toolformer_ray.run.record import ShardStats
from toolformer_ray.run.shards import finished_shards, read_stats, shard_file
from toolformer_ray.run.targets import TargetCuts
from toolformer_ray.toolbox.hosting.executor import ToolTally
from toolformer_ray.util.storage import Location

_GRACE = (10, 1000)  # failures beyond the allowed rate that a young run and a long one put up with
_POISON_SHARE = 0.01
_FEW_DOCUMENTS = 3  # that may be rejected for crashing a worker, whatever their share


def stored_stats(run: Location) -> Iterator[tuple[int, ShardStats]]:
    """Every finished shard's footer, in order. On an object store each is a request, so many go at once."""
    numbers = sorted(finished_shards(run))
    with ThreadPoolExecutor(1 if run.is_local else 32) as threads:
        for start in range(0, len(numbers), 1024):
            some = numbers[start : start + 1024]
            yield from zip(some, threads.map(lambda number: read_stats(run, number), some), strict=True)


@dataclass
class Totals:
    shards: int = 0
    documents: int = 0
    rejected: int = 0
    characters: int = 0
    model_tokens: int = 0
    seconds: float = 0.0
    funnels: dict[str, Funnel] = field(default_factory=lambda: defaultdict(Funnel))

    def add(self, stats: ShardStats) -> None:
        self.shards += 1
        self.documents += stats.documents
        self.rejected += len(stats.rejections)
        self.characters += stats.characters
        self.model_tokens += stats.model_tokens
        self.seconds += stats.seconds
        for name, funnel in stats.funnels.items():
            self.funnels[name].add(funnel)


@dataclass
class _Health:
    """A running sum of the failures beyond the allowed rate, so an outage shows as fast late in a run as early."""

    key: str
    name: str
    pool: PoolConfig
    calls: int = 0
    excess: float = 0.0
    error: str = "see the log of the run that wrote those shards"
    affected: set[int] = field(default_factory=set)  # shards with a failure since `excess` was last zero
    ever_affected: set[int] = field(default_factory=set)


class Ledger:
    def __init__(self, run: Location, shards: int, config: Config, names: Mapping[str, str]) -> None:
        """`names` has each tool's `Tool.name`, by its key in the config."""
        self.totals = Totals()
        self.shards = shards
        self.done: set[int] = set()
        self.held: dict[int, ShardStats] = {}  # run without a tool whose cut is unknown until earlier shards are redone
        self.reopened: list[int] = []  # held shards that did need the tool, for the driver to take
        self.condemned: set[int] = set()  # to delete once the workers have stopped, so that a resume redoes them
        self.cuts = TargetCuts({name: config.tools[key].target for key, name in names.items()})
        self._run, share = run, config.corpus.max_rejected_share
        self._share = _POISON_SHARE if share is None else share
        self._health = {name: _Health(key, name, config.tools[key].pool) for key, name in names.items()}
        self._poisoned: list[int] = []  # the shard of each such document
        self._poison_cause = ""
        self._prefix = 0

    def load(self) -> None:
        """Takes in what earlier runs finished, but for shards that a failing tool spoiled."""
        published = (self._run / MANIFEST).exists()
        for number, stats in stored_stats(self._run):
            spoiled = any(self._is_over(name, funnel) for name, funnel in stats.funnels.items())
            if spoiled and not published:
                shard_file(self._run, number).remove()
            elif self._lacks_a_tool(number, stats):
                self.held[number] = stats
            else:
                self._count(number, stats)
        self._settle()

    @property
    def complete(self) -> bool:
        return self._prefix == self.shards or not self.cuts.tools_for(self._prefix)

    def add(self, number: int, stats: ShardStats) -> None:
        self._count(number, stats)
        self._settle()

    def count_calls(self, tally: ToolTally) -> None:
        for name, calls in tally.calls.items():
            health = self._health[name]
            rate = health.pool.max_failure_rate
            health.calls += calls
            health.error = tally.errors.get(name, health.error)
            health.excess = max(0.0, health.excess + tally.failed[name] - rate * calls)
            if not health.excess:
                health.affected.clear()
            elif health.excess > min(max(_GRACE[0], rate * health.calls), _GRACE[1]):
                raise self._tool_error(health, health.affected, "keeps failing")

    def count_poison(self, number: int, cause: str) -> None:
        self._poisoned.append(number)
        self._poison_cause = cause
        if len(self._poisoned) > max(_FEW_DOCUMENTS, self._share * self.totals.documents):
            raise self._poison_error()

    def check(self) -> None:
        """Before publishing: the rates over the whole run, with no grace."""
        for name, funnel in self.totals.funnels.items():
            if self._is_over(name, funnel):
                health = self._health[name]
                raise self._tool_error(
                    health, health.ever_affected, f"failed on {funnel.failed} of {funnel.executed} calls"
                )
        if self._poisoned and not self.totals.documents:
            raise self._poison_error()

    def remove_condemned(self, in_flight: Iterable[int]) -> None:
        """A shard in flight may have been written, and not yet reported. It stays unless a call failed in it."""
        for number in set(in_flight) & set(finished_shards(self._run)):
            if any(funnel.failed for funnel in read_stats(self._run, number).funnels.values()):
                self.condemned.add(number)
        for number in self.condemned:
            shard_file(self._run, number).remove()

    def _count(self, number: int, stats: ShardStats) -> None:
        self.done.add(number)
        self.totals.add(stats)
        self.cuts.add(number, stats)
        while self._prefix in self.done:
            self._prefix += 1
        for name in (name for name, funnel in stats.funnels.items() if funnel.failed):
            self._health[name].affected.add(number)
            self._health[name].ever_affected.add(number)

    def _settle(self) -> None:
        """A redone shard can move a target's cut. Whether it passed a held shard shows once all before that stand."""
        while stats := self.held.pop(self._prefix, None):
            if self._lacks_a_tool(self._prefix, stats):
                shard_file(self._run, self._prefix).remove()
                self.reopened.append(self._prefix)
            else:
                self._count(self._prefix, stats)

    def _lacks_a_tool(self, number: int, stats: ShardStats) -> bool:
        return not set(self.cuts.tools_for(number)) <= set(stats.funnels)

    def _is_over(self, name: str, funnel: Funnel) -> bool:
        return funnel.failed > self._health[name].pool.max_failure_rate * funnel.executed

    def _tool_error(self, health: _Health, shards: set[int], what: str) -> Spoiled:
        self.condemned |= shards
        return Spoiled(
            f"{health.name} {what}, more than tools.{health.key}.pool.max_failure_rate "
            f"({health.pool.max_failure_rate:g}) allows. Its last error: {health.error}. "
            "Fix the tool and run the same command, which redoes the affected shards",
            key=health.key,
        )

    def _poison_error(self) -> Spoiled:
        self.condemned.update(self._poisoned)
        return Spoiled(
            f"{len(self._poisoned)} documents have failed on their own, too many to blame the documents. "
            f"The last: {self._poison_cause}. Fix the cause, then run the same command to resume"
        )


class Spoiled(RunError):
    """The run stops until the user has fixed the cause. Some of its shards may have to be redone."""

    def __init__(self, message: str, key: str | None = None) -> None:
        super().__init__(message)
        self.key = key  # in the config's `tools`, where one tool is to blame
