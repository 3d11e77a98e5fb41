"""Annotated documents in the report: each call's verdict at every combination of thresholds, and calls in context."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from toolformer_ray.run.funnel import Drop
from toolformer_ray.run.publishing.combinations import Cells, Grid, Quota, Verdicts
from toolformer_ray.run.publishing.scored import WITHOUT_TEXT, ScoredRun
from toolformer_ray.run.publishing.selection import Rank, Sample, Verdict, rank
from toolformer_ray.run.publishing.view import call_json, row_json
from toolformer_ray.text.records import ScoredCall, WeighedCall

EXAMPLES = 600  # shared between the tools, half of them kept and half near misses

_BEFORE, _AFTER, _FIELD = 320, 120, 400  # characters
# The verdicts that other thresholds may change. The report holds any other verdict fixed.
_BY_THRESHOLDS = {None, Drop.BELOW_THRESHOLD, Drop.LIKELY_CHANCE, Drop.SAME_OFFSET, Drop.DOCUMENT_CAP, Drop.TOOL_CAP}


class _Cap:
    """Where a tool's cap cuts in each combination. It is offered every call, then closed, then asked."""

    def __init__(self, grid: Grid, limit: int) -> None:
        self._grid, self._limit = grid, limit
        self._calls: list[tuple[Rank, Cells]] = []
        self._shared: dict[Cells, Cells] = {}  # most calls have the same few sets
        self._trim_at = 2 * limit
        self._cutoffs: list[tuple[Rank, Cells]] = []  # rising; where the calls under that rank still find room

    def offer(self, rank: Rank, cells: Cells) -> None:
        self._calls.append((rank, self._shared.setdefault(cells, cells)))
        if len(self._calls) > self._trim_at:
            self.close()

    def close(self) -> None:
        quota, calls, cutoffs, room = Quota(self._grid, self._limit), [], [], self._grid.all
        for call in sorted(self._calls, key=itemgetter(0), reverse=True):
            if quota.admit(call[1]):
                calls.append(call)
                if quota.room != room:
                    cutoffs.append((call[0], room := quota.room))
        self._calls, self._cutoffs, self._shared = calls, cutoffs[::-1], {}
        self._trim_at = 2 * max(len(calls), self._limit)

    def room_for(self, rank: Rank) -> Cells:
        at = bisect_right(self._cutoffs, rank, key=itemgetter(0))
        return self._cutoffs[at][1] if at < len(self._cutoffs) else self._grid.all


class CallView:
    template = "annotate/templates/report.calls"

    def __init__(self, scored: ScoredRun, grid: Grid) -> None:
        """With caps, this takes a pass to find where each one cuts."""
        self._grid, self._most, self._rules = grid, scored.rules.max_document_calls, scored.rules
        self._odds_needed = {name: self._floors(name) for name in scored.rules.chance}
        tools = [tool.name for tool in scored.record.tools]
        size = max(EXAMPLES // (2 * len(tools) or 1), 1)
        self._samples = {
            (name, kept): Sample[tuple[dict[str, Any], ScoredCall, Verdicts]](size)
            for name in tools
            for kept in (True, False)
        }
        self._caps = {name: _Cap(grid, limit) for name, limit in scored.rules.caps.items()}
        for shard in scored.scan(WITHOUT_TEXT) if self._caps else ():
            for id, verdicts in zip(shard.ids, shard.verdicts, strict=True):
                for (call, _), fates in zip(verdicts, self._before_caps(verdicts), strict=True):
                    if call.tool in self._caps and fates[None]:
                        self._caps[call.tool].offer(rank(id, call), fates[None])
        for cap in self._caps.values():
            cap.close()

    def _floors(self, tool: str) -> list[tuple[float, Cells]]:
        """Each of the odds that some threshold calls for, and where."""
        floor = {stop: self._rules.estimate(tool, stop).odds for stop in self._grid.stops[tool]}
        return [
            (odds, self._grid.where(tool, {stop for stop in floor if floor[stop] == odds}))
            for odds in set(floor.values())
        ]

    def _before_caps(self, verdicts: Sequence[Verdict]) -> Iterator[Verdicts]:
        """`Annotation.judge`, for every combination at once."""
        grid = self._grid
        taken: dict[int, Cells] = {}
        quota = Quota(grid, self._most) if len(verdicts) > self._most else None
        for call, drop in verdicts:
            if drop not in _BY_THRESHOLDS:
                yield {None: 0, drop: grid.all}
                continue
            gains, held = grid.passing(call), taken.get(call.offset, 0)
            odds = call.odds if isinstance(call, WeighedCall) and call.odds is not None else math.inf
            passing = gains & ~sum(cells for needed, cells in self._odds_needed.get(call.tool, ()) if odds < needed)
            taken[call.offset] = held | passing
            beaten = passing & held
            placed = passing ^ beaten
            kept = quota.admit(placed) if quota else placed
            yield {
                Drop.BELOW_THRESHOLD: grid.all ^ gains,
                Drop.LIKELY_CHANCE: gains ^ passing,
                Drop.SAME_OFFSET: beaten,
                Drop.DOCUMENT_CAP: placed ^ kept,
                None: kept,
            }

    def add(self, id: str, source: str, verdicts: Sequence[Verdict]) -> list[Cells]:
        kept = []
        for (call, drop), fates in zip(verdicts, self._before_caps(verdicts), strict=True):
            if cap := self._caps.get(call.tool):
                within = fates[None] & cap.room_for(rank(id, call))
                fates |= {Drop.TOOL_CAP: fates[None] ^ within, None: within}
            kept.append(fates[None])
            if (sample := self._samples[call.tool, drop is None]).wants(id, call.offset):
                sample.offer(id, call.offset, (_context(id, source, call), call, fates))
        return kept

    def examples(self) -> list[list[dict[str, Any]]]:
        return [
            [row | {"calls": [call_json(self._grid, _shortened(call), fates)]} for row, call, fates in sample.items()]
            for sample in self._samples.values()
        ]


def _shortened(call: ScoredCall) -> ScoredCall:
    input, result = (text if len(text) <= _FIELD else f"{text[:_FIELD]} …" for text in (call.input, call.result))
    return replace(call, input=input, result=result)


def _context(id: str, source: str, call: ScoredCall) -> dict[str, Any]:
    """The text around a call, cut between words unless that would leave none."""
    start, end = max(call.window_start, call.offset - _BEFORE), min(call.window_end, call.offset + _AFTER)
    before, after = source[start : call.offset], source[call.offset : end]
    if start:
        before = "… " + (before if source[start - 1].isspace() else re.sub(r"^\S*\s+(?=\S)", "", before))
    if end < len(source):
        after = (after if source[end].isspace() else re.sub(r"(?<=\S)\s+\S*\Z", "", after)) + " …"
    return row_json(id, before + after) | {"before": before, "after": after}
