"""Traces in the report: each step's verdict at every combination of thresholds, and traces shown whole."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any

from toolformer_ray.chains.traces import trace_of
from toolformer_ray.run.funnel import Drop
from toolformer_ray.run.publishing.combinations import Cells, Grid, Quota, Verdicts
from toolformer_ray.run.publishing.scored import ScoredRun
from toolformer_ray.run.publishing.selection import Sample, Verdict
from toolformer_ray.run.publishing.view import call_json, row_json
from toolformer_ray.text.records import ScoredStep

EXAMPLES = 200  # half of them kept and half dropped


class TraceView:
    template = "chains/templates/report.traces"

    def __init__(self, scored: ScoredRun, grid: Grid) -> None:
        self._grid, self._most = grid, scored.rules.max_document_calls
        self._samples = {
            kept: Sample[tuple[str, str, list[ScoredStep], list[Verdicts]]](EXAMPLES // 2) for kept in (True, False)
        }

    def _judge(self, steps: Sequence[ScoredStep]) -> list[Verdicts]:
        """`Chains.judge`, for every combination at once."""
        grid = self._grid
        keep: defaultdict[int, Cells] = defaultdict(int)
        for step in reversed(steps):
            keep[step.step] |= grid.passing(step)
            for supplier in step.depends_on:
                keep[supplier] |= keep[step.step]
        answered = reduce(or_, [keep[step.step] for step in steps if step.gives_answer] or [grid.all])
        quota = Quota(grid, self._most + 1)
        for cells in keep.values():
            quota.admit(cells)
        whole = {Drop.ANSWER_DROPPED: ~answered, Drop.DOCUMENT_CAP: answered & ~quota.room, None: answered & quota.room}
        return [
            {drop: keep[step.step] & cells for drop, cells in whole.items()}
            | {Drop.BELOW_THRESHOLD: grid.all ^ keep[step.step]}
            for step in steps
        ]

    def add(self, id: str, source: str, verdicts: Sequence[Verdict]) -> list[Cells]:
        steps = [step for step, _ in verdicts if isinstance(step, ScoredStep)]
        fates = self._judge(steps)
        kept = any(drop is None for _, drop in verdicts)
        self._samples[kept].offer(f"{id} {source}", 0, (id, source, steps, fates))  # a question has several traces
        return [each[None] for each in fates]

    def examples(self) -> list[list[dict[str, Any]]]:
        return [[self._example(*item) for item in sample.items()] for sample in self._samples.values()]

    def _example(self, id: str, source: str, steps: list[ScoredStep], fates: list[Verdicts]) -> dict[str, Any]:
        question, lines, answer = trace_of(source, steps)
        calls = [
            call_json(self._grid, step, verdicts)
            | {"thought": line.thought, "users": [at for at, user in enumerate(steps) if step.step in user.depends_on]}
            for step, line, verdicts in zip(steps, lines, fates, strict=True)
        ]
        return row_json(id, question) | {"question": question, "answer": answer, "calls": calls}
