"""Runs the trials of one loaded model, and scores what it writes."""

import json
import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import IO

from toolformer_ray.config import Config
from toolformer_ray.evals import tables as results
from toolformer_ray.evals.items import Item, Prediction
from toolformer_ray.evals.methods import Solver, solver_for
from toolformer_ray.evals.perplexity import perplexity
from toolformer_ray.evals.published import Variant, published
from toolformer_ray.evals.tables import Row
from toolformer_ray.evals.tasks import PERPLEXITY, TASKS
from toolformer_ray.infer.runtime import Runtime, in_flight
from toolformer_ray.infer.taught import Taught
from toolformer_ray.util.concurrency import map_in_flight

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Problems:
    task: str
    items: Sequence[Item] = ()
    texts: Sequence[str] = ()


@dataclass(frozen=True)
class Trial:
    """A row of the table, before it has run."""

    set: Problems
    method: str
    top_k: int


class Judge:
    def __init__(self, runtime: Runtime, config: Config, taught: Taught | None, today: str) -> None:
        self._runtime, self._config, self._taught, self._today = runtime, config, taught, today

    def check_room(self, trials: Sequence[Trial]) -> None:
        for trial in (each for each in trials if each.set.items):
            solver = self._solver(trial)
            for item in trial.set.items:
                what = f"the prompt for {item.question[:60]!r} of {trial.set.task}"
                self._runtime.check_room(what, len(solver.prompt(item)), solver.new_tokens)

    async def run(self, trial: Trial, limit: int | None, predictions: IO[str]) -> list[Row]:
        """Its rows: the whole set's and, if it has several parts, each part's. Adds to `predictions`."""
        name, items = trial.set.task, trial.set.items
        knows_calls = bool(self._taught and self._taught["tools"])
        variant: Variant = (
            "tools" if trial.top_k else "disabled" if knows_calls else "control" if self._taught else "base"
        )
        key = {"model": self._config.model, "task": name, "method": trial.method, "top_k": trial.top_k}
        log.info("%(task)s: %(model)s, %(method)s, k=%(top_k)d", key)
        started, tokens = time.monotonic(), self._runtime.engine.usage.computed
        parts: dict[str, Row]
        if name == PERPLEXITY:
            value, count = await perplexity(self._runtime, list(trial.set.texts), limit, taught=knows_calls)
            parts = {
                "": {"count": count, "perplexity": value, "accuracy": None, "call_rate": 0.0, "call_rate_by_tool": {}}
            }
        else:
            solver = self._solver(trial)
            dated = [replace(item, date=item.date or self._today) for item in items]
            made = await map_in_flight(solver.solve, dated, max(1, in_flight(self._config) // solver.width))
            judged = [
                (each, TASKS[name].correct(each.answer, item.answers)) for item, each in zip(items, made, strict=True)
            ]
            for item, (prediction, correct) in zip(items, judged, strict=True):
                print(json.dumps(key | asdict(item) | asdict(prediction) | {"correct": correct}), file=predictions)
            parts = _by_subset(items, judged)
        cost = {
            "seconds": round(time.monotonic() - started, 2),
            "model_tokens": self._runtime.engine.usage.computed - tokens,
        }
        return [
            key
            | {"variant": variant, "subset": subset, **part, "paper": published(name, subset, trial.method, variant)}
            | cost
            for subset, part in parts.items()
        ]

    def _solver(self, trial: Trial) -> Solver:
        task = TASKS[trial.set.task]
        tools = {name: tool for name, tool in self._runtime.tools.items() if name not in task.off}
        config = replace(self._config, decoding=replace(self._config.decoding, top_k=trial.top_k))
        return solver_for(trial.method, replace(self._runtime, tools=tools), config, task, self._taught)


def _by_subset(items: Sequence[Item], judged: Sequence[tuple[Prediction, bool]]) -> dict[str, Row]:
    subsets = list(dict.fromkeys(item.subset for item in items))
    parts = {
        subset: results.scores([each for item, each in zip(items, judged, strict=True) if item.subset == subset])
        for subset in subsets
    }
    return parts if len(subsets) == 1 else {"": results.scores(judged)} | parts
