"""A run's counts, summed over its judged shards, in the form that the manifest has."""

import heapq
from collections import Counter
from dataclasses import asdict, astuple
from typing import Any

from toolformer_ray.run.funnel import Drop, Funnel, TraceDrop
from toolformer_ray.run.publishing.scored import JudgedShard, ScoredRun
from toolformer_ray.run.publishing.selection import Verdict
from toolformer_ray.text.records import Rejection, ScoredStep

LISTED_REJECTIONS = 1000


class Tally:
    def __init__(self, scored: ScoredRun) -> None:
        self._scored = scored
        self._funnels = {tool.name: Funnel() for tool in scored.record.tools}
        self._sums: Counter[str] = Counter()
        self._traces: Counter[str] = Counter()
        self._rejections: list[Rejection] = []
        self._seconds = 0.0

    def add(self, shard: JudgedShard) -> None:
        stats = shard.stats
        for name, funnel in stats.funnels.items():
            self._funnels[name].add(funnel)
            self._funnels[name].passed -= funnel.passed  # counted below, at the threshold that is published
        outcomes: dict[str, str] = {}  # a question of chains has a row for each trace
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
            if stats.traces and verdicts:
                self._traces.update(_fate_of_trace(verdicts))
            self._sums[f"{outcome}_bytes"] += size
        self._traces += stats.traces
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
            "tools": {name: funnel.to_json() for name, funnel in self._funnels.items()},
            "rejections": [asdict(rejection) for rejection in self._rejections],
        } | ({"traces": self._trace_funnel()} if self._scored.record.config.get("chains") else {})

    def _trace_funnel(self) -> dict[str, Any]:
        dropped = {reason.value: self._traces[reason] for reason in TraceDrop if self._traces[reason]}
        return {name: self._traces[name] for name in ("sampled", "kept", "chained")} | {"dropped": dropped}


def _fate_of_trace(verdicts: list[Verdict]) -> list[str]:
    """A kept trace is also `chained` if one of its calls uses another's result."""
    if kept := [call for call, drop in verdicts if drop is None]:
        return (
            ["kept", "chained"] if any(isinstance(call, ScoredStep) and call.depends_on for call in kept) else ["kept"]
        )
    whole = (drop.value for _, drop in verdicts if drop and drop is not Drop.BELOW_THRESHOLD)
    return [next(whole, TraceDrop.BELOW_THRESHOLD.value)]
