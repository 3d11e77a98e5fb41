"""One pass over a run's shards, in the plan's order, with a verdict on every candidate. A few are in memory at once."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace

import pyarrow as pa

from toolformer_ray.config import Config
from toolformer_ray.errors import UserError
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.publishing.selection import Rules, Verdict
from toolformer_ray.run.record import RunRecord, ShardStats
from toolformer_ray.run.shards import RECORD, candidates_of, read_record, read_scored
from toolformer_ray.run.targets import TargetCuts
from toolformer_ray.util.storage import Location

WITHOUT_TEXT = ["id", "bytes", "candidates"]

_READ_AHEAD = 8  # hides an object store's latency


@dataclass(frozen=True)
class JudgedShard:
    table: pa.Table
    stats: ShardStats  # with the funnels of only those tools that count in this shard
    ids: list[str]
    verdicts: list[list[Verdict]]  # for each document


@dataclass(frozen=True)
class ScoredRun:
    location: Location
    record: RunRecord
    rules: Rules
    kind: Kind

    @classmethod
    def open(cls, run: Location, config: Config, kind: Kind) -> ScoredRun:
        record = require_record(run)
        scored = cls(run, record, Rules.of(record, config), kind)
        return replace(scored, rules=kind.settled(scored))

    def scan(self, columns: list[str] | None = None) -> Iterator[JudgedShard]:
        cuts = TargetCuts.of(self.record)
        reads: deque[Future[tuple[pa.Table, ShardStats]]] = deque()
        with ThreadPoolExecutor(_READ_AHEAD) as pool:
            for number in range(self.record.shards):
                if not (tools := cuts.tools_for(number)):
                    return
                ahead = range(number + len(reads), min(number + _READ_AHEAD, self.record.shards))
                reads.extend(pool.submit(read_scored, self.location, each, columns) for each in ahead)
                table, stats = reads.popleft().result()
                cuts.add(number, stats)
                stats.funnels = {name: funnel for name, funnel in stats.funnels.items() if name in tools}
                ids = table["id"].to_pylist()
                documents = zip(ids, candidates_of(table, self.kind.call), strict=True)
                verdicts = [self.kind.judge(self.rules, id, calls, tools) if calls else [] for id, calls in documents]
                yield JudgedShard(table, stats, ids, verdicts)


def require_record(run: Location) -> RunRecord:
    record = read_record(run)
    if record is None:
        raise UserError(f"{run} has no {RECORD}; this needs the whole run folder, with its scored shards")
    return record
