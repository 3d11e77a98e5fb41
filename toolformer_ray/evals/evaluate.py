"""`toolformer evaluate`: every model, in every way of decoding, on every set."""

import datetime
import json
import logging
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO, Any

from toolformer_ray.config import Config
from toolformer_ray.config.tools import ToolConfig
from toolformer_ray.dataset.folders import claim
from toolformer_ray.engines.models import check_model
from toolformer_ray.errors import UserError
from toolformer_ray.evals import results
from toolformer_ray.evals.items import Item, Prediction
from toolformer_ray.evals.methods import Solver, check_method, default_tools, solver_for, uses_tools
from toolformer_ray.evals.perplexity import load_texts, perplexity
from toolformer_ray.evals.published import Variant, published
from toolformer_ray.evals.results import Row
from toolformer_ray.evals.tasks import PERPLEXITY, TASKS, check_task, load_items
from toolformer_ray.infer.runtime import (
    Runtime,
    in_flight,
    map_in_flight,
    open_runtime,
    run_to_end,
    unloaded_runtime,
    with_taught_tools,
)
from toolformer_ray.storage import Location
from toolformer_ray.taught import Taught, read_taught
from toolformer_ray.toolbox.call import iso_date

log = logging.getLogger(__name__)

_MARKER = ".evaluated"


@dataclass(frozen=True)
class Study:
    """What to compare. With no `methods`, each task's and model's own; with no `top_ks`, the config's."""

    models: Sequence[str]
    sets: Sequence[tuple[str, Path | None]]
    methods: Sequence[str] = ()
    top_ks: Sequence[int] = ()
    own_tools: bool = False  # the config's, and not those that each model was taught
    no_tools: bool = False
    limit: int | None = None
    tokens: int | None = None  # the limit of perplexity
    date: str | datetime.date | None = None


@dataclass(frozen=True)
class _Set:
    task: str
    items: Sequence[Item] = ()
    texts: Sequence[str] = ()


@dataclass(frozen=True)
class _Trial:
    """A row of the table, before it has run."""

    set: _Set
    method: str
    top_k: int


def evaluate(config: Config, study: Study, out: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """Returns `rows` and `out`. Where all rows are of one trial, the first row's fields stand at the top too."""
    _check(study)
    today = iso_date(study.date)
    sets = [_load(task, data, study.limit, config.seed) for task, data in study.sets]
    plans = [_plan(replace(config, model=model), study, sets) for model in study.models]
    folder = Location.of(out or f"evaluations/{datetime.datetime.now():%Y%m%d-%H%M%S-%f}")
    if not folder.is_local:
        raise UserError(f"--out {folder} is no local folder; give one, and copy it afterwards")
    claim(folder, None, _MARKER, b"Written by `toolformer evaluate`, which may replace it.\n")

    for name in ("results.json", "results.md", "results.png"):
        (folder / name).remove()

    async def run(predictions: IO[str]) -> list[Row]:
        rows: list[Row] = []
        for its_config, taught, trials in plans:
            async with open_runtime(its_config) as runtime:
                judge = _Judge(runtime, its_config, taught, today)
                judge.check_room(trials)  # again, as an engine may be set to a shorter context than the model's
                for trial in trials:
                    rows += await judge.run(trial, study.tokens or study.limit, predictions)
        return rows

    with Path(folder.path, "predictions.jsonl").open("w", buffering=1) as predictions:
        rows = run_to_end(run(predictions))
    order = [each.task for each in sets]
    rows.sort(key=lambda row: order.index(row["task"]))
    (folder / "results.md").write_bytes(f"{results.table(rows)}\n".encode())
    several = sum(len(trials) for _, _, trials in plans) > 1
    if several:
        results.plot(rows, Path(folder.path, "results.png"))
    result = ({} if several else rows[0]) | {"rows": rows, "out": str(folder)}
    (folder / "results.json").write_bytes(json.dumps(result, indent=2).encode() + b"\n")
    return result


def _check(study: Study) -> None:
    if not study.models or not study.sets:
        raise UserError("there is nothing to evaluate; give --model and --task")
    for name, limit in (("limit", study.limit), ("tokens", study.tokens)):
        if limit is not None and limit < 1:
            raise UserError(f"--{name} is {limit}; give 1 or more")
    if wrong := [k for k in study.top_ks if not 0 <= k <= 20]:
        raise UserError(f"--top-k is {wrong[0]}; give 0 to 20")
    for task, data in study.sets:
        check_task(task, data)
    for method in study.methods:
        check_method(method)


def _load(task: str, data: Path | None, limit: int | None, seed: int) -> _Set:
    if task == PERPLEXITY and data:
        return _Set(task, texts=load_texts(data))
    items, skipped = load_items(task, data, limit, seed)
    if skipped:
        log.info("%s: %d records are left out, as the paper's metric cannot judge them", task, skipped)
    return _Set(task, items)


def _plan(config: Config, study: Study, sets: Sequence[_Set]) -> tuple[Config, Taught | None, list[_Trial]]:
    """A model's trials, and a config with the tools that they need."""
    check_model(config)
    taught = read_taught(config.model, config.revision)
    has_tools = not study.no_tools and bool(study.own_tools or (taught and taught["tools"]))
    top_ks = dict.fromkeys(study.top_ks or [config.decoding.top_k]) if has_tools else [0]

    def trials_of(each: _Set) -> Iterator[_Trial]:
        if each.task == PERPLEXITY:
            yield _Trial(each, "toolformer", 0)
            return
        own = TASKS[each.task].method if not taught else "react" if taught["chains"] else "toolformer"
        for method in study.methods or [own]:
            yield from (_Trial(each, method, k) for k in (top_ks if method == "toolformer" else [0]))

    trials = [trial for each in sets for trial in trials_of(each)]
    acting = [trial for trial in trials if uses_tools(trial.method)]
    if study.no_tools or not (acting or any(trial.top_k for trial in trials)):
        config = replace(config, tools={})
    elif not has_tools:
        keys = (key for trial in acting for key in default_tools(TASKS[trial.set.task]))
        config = replace(config, tools=config.tools or dict.fromkeys(keys, ToolConfig()))
    elif not study.own_tools:
        config = with_taught_tools(config, taught)
    _Judge(unloaded_runtime(config), config, taught, "").check_room(trials)
    return config, taught, trials


class _Judge:
    """Runs one loaded model's trials."""

    def __init__(self, runtime: Runtime, config: Config, taught: Taught | None, today: str) -> None:
        self._runtime, self._config, self._taught, self._today = runtime, config, taught, today

    def check_room(self, trials: Sequence[_Trial]) -> None:
        for trial in (each for each in trials if each.set.items):
            solver = self._solver(trial)
            for item in trial.set.items:
                what = f"the prompt for {item.question[:60]!r} of {trial.set.task}"
                self._runtime.check_room(what, len(solver.prompt(item)), solver.new_tokens)

    async def run(self, trial: _Trial, limit: int | None, predictions: IO[str]) -> list[Row]:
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

    def _solver(self, trial: _Trial) -> Solver:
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
