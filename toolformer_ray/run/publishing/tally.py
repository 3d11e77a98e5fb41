"""A run's counts, summed over its judged shards, in the form that the manifest has."""

import heapq
from collections import Counter
from dataclasses import asdict, astuple
from typing import Any

from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.run.publishing.scored import JudgedShard, ScoredRun
from toolformer_ray.text.records import Rejection

LISTED_REJECTIONS = 1000


class Tally:
    def __init__(self, scored: ScoredRun) -> None:
        self._scored = scored
        self._funnels = {tool.name: Funnel() for tool in scored.record.tools}
        self._sums: Counter[str] = Counter()
        self._own: Counter[str] = Counter()  # the kind's
        self._rejections: list[Rejection] = []
        self._seconds = 0.0

    def add(self, shard: JudgedShard) -> None:
        stats = shard.stats
        for name, funnel in stats.funnels.items():
            self._funnels[name].add(funnel)
            self._funnels[name].passed -= funnel.passed  # counted below, at the threshold that is published
        outcomes: dict[str, str] = {}  # a document may have several rows
        for id, size, verdicts in zip(shard.ids, shard.table["bytes"].to_pylist(), shard.verdicts, strict=True):
            outcome = "no_call"
            for call, drop in verdicts:
                if drop is None:
                    self._funnels[call.tool].kept += 1
                    outcome = "annotated"
                else:
                    self._funnels[call.tool].dropped[drop.value] += 1
            for name, _ in {(call.tool, call.offset) for call, drop in verdicts if drop is not Drop.BELOW_THRESHOLD}:
                self._funnels[name].passed += 1
            if outcomes.get(id) != "annotated":
                outcomes[id] = outcome
            self._sums[f"{outcome}_bytes"] += size
        self._own += self._scored.kind.count(stats, shard.verdicts)
        self._sums.update(
            outcomes.values(),
            shards=1,
            rejected=len(stats.rejections),
            characters=stats.characters,
            uncut_characters=stats.uncut_characters,
            model_tokens=stats.model_tokens,
            cached_tokens=stats.cached_tokens,
        )
        self._seconds += stats.seconds
        if stats.rejections:
            self._rejections = heapq.nsmallest(LISTED_REJECTIONS, self._rejections + stats.rejections, key=astuple)

    def to_json(self) -> dict[str, Any]:
        sums = self._sums
        outcomes = {name: sums[name] for name in ("annotated", "no_call", "rejected")}
        return {
            "documents": {"read": sum(outcomes.values()), **outcomes},
            "source_bytes": {name: sums[f"{name}_bytes"] for name in ("annotated", "no_call")},
            **{name: sums[name] for name in ("characters", "uncut_characters", "model_tokens", "cached_tokens")},
            "worker_seconds": round(self._seconds, 3),
            "shards": {"planned": self._scored.record.shards, "used": sums["shards"]},
            "tools": {
                name: funnel.to_json() | {"chance_share": self._scored.rules.estimate(name).share}
                for name, funnel in self._funnels.items()
            },
            "rejections": [asdict(rejection) for rejection in self._rejections],
        } | self._scored.kind.totals(self._own)
