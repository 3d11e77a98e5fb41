"""`toolformer evaluate`: every model, in every way of decoding, on every set."""

import datetime
import hashlib
import json
import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from toolformer_ray.config import Config
from toolformer_ray.config.tools import ToolConfig
from toolformer_ray.engines.limits import MAX_IDS
from toolformer_ray.engines.models import check_model
from toolformer_ray.errors import UserError
from toolformer_ray.evals import tables as results
from toolformer_ray.evals.grading import Judge, Problems, Trial
from toolformer_ray.evals.methods import check_method, default_tools, taught_method, uses_tools
from toolformer_ray.evals.perplexity import load_texts
from toolformer_ray.evals.tables import Row
from toolformer_ray.evals.tasks import PERPLEXITY, TASKS, check_task, load_items
from toolformer_ray.infer.runtime import open_runtime, unloaded_runtime, with_taught_tools
from toolformer_ray.infer.taught import Taught, read_taught
from toolformer_ray.toolbox.call import iso_date
from toolformer_ray.util.aside import OutputKind
from toolformer_ray.util.concurrency import run_to_end
from toolformer_ray.util.folders import EVALUATED, claimed
from toolformer_ray.util.storage import Location

log = logging.getLogger(__name__)

_EVALUATION = OutputKind("evaluation", {"results.md": None, "results.json": None})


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


def evaluate(config: Config, study: Study, out: str | os.PathLike[str] | None = None) -> dict[str, Any]:
    """Returns `rows` and `out`. Where all rows are of one trial, the first row's fields stand at the top too."""
    _check(study)
    today = iso_date(study.date)
    sets = [_load(task, data, study.limit, config.seed) for task, data in study.sets]
    plans = [_plan(replace(config, model=model), study, sets) for model in study.models]
    folder = Location.of(out or f"evaluations/{datetime.datetime.now():%Y%m%d-%H%M%S-%f}")
    if not folder.is_local:
        raise UserError(f"--out {folder} is no local folder; give one, and copy it afterwards")
    digest = hashlib.sha256(repr((study, config.decoding, config.chains, config.seed)).encode()).hexdigest()
    marker = f"Only the same `toolformer evaluate` may replace this: {digest}\n"

    async def run(predictions: IO[str]) -> list[Row]:
        rows: list[Row] = []
        for its_config, taught, trials in plans:
            async with open_runtime(its_config, strict=True) as runtime:
                judge = Judge(runtime, its_config, taught, today)
                judge.check_room(trials)  # again, as an engine may be set to a shorter context than the model's
                for trial in trials:
                    rows += await judge.run(trial, study.tokens or study.limit, predictions)
        return rows

    with claimed(folder, None, _EVALUATION, EVALUATED, marker) as aside:
        with Path(aside.path, "predictions.jsonl").open("w", encoding="utf-8") as predictions:
            rows = run_to_end(run(predictions))
        order = [each.task for each in sets]
        rows.sort(key=lambda row: order.index(row["task"]))
        (aside / "results.md").write_bytes(f"{results.table(rows)}\n".encode())
        several = sum(len(trials) for _, _, trials in plans) > 1
        if several:
            results.plot(rows, Path(aside.path, "results.png"))
        result = ({} if several else rows[0]) | {"rows": rows, "out": str(folder)}
        (aside / "results.json").write_bytes(json.dumps(result, indent=2).encode() + b"\n")
    return result


def _check(study: Study) -> None:
    if not study.models or not study.sets:
        raise UserError("there is nothing to evaluate; give --model and --task")
    for name, limit in (("limit", study.limit), ("tokens", study.tokens)):
        if limit is not None and limit < 1:
            raise UserError(f"--{name} is {limit}; give 1 or more")
    if wrong := [k for k in study.top_ks if not 0 <= k <= MAX_IDS]:
        raise UserError(f"--top-k is {wrong[0]}; give 0 to {MAX_IDS}")
    for task, data in study.sets:
        check_task(task, data)
    for method in study.methods:
        check_method(method)


def _load(task: str, data: Path | None, limit: int | None, seed: int) -> Problems:
    if task == PERPLEXITY and data:
        return Problems(task, texts=load_texts(data))
    items, skipped = load_items(task, data, limit, seed)
    if skipped:
        log.info("%s: %d records are left out, as the paper's metric cannot judge them", task, skipped)
    return Problems(task, items)


def _plan(config: Config, study: Study, sets: Sequence[Problems]) -> tuple[Config, Taught | None, list[Trial]]:
    """A model's trials, and a config with the tools that they need."""
    check_model(config)
    taught = read_taught(config.model, config.revision)
    has_tools = not study.no_tools and bool(study.own_tools or (taught and taught["tools"]))
    top_ks = dict.fromkeys(study.top_ks or [config.decoding.top_k]) if has_tools else [0]

    def trials_of(each: Problems) -> Iterator[Trial]:
        if each.task == PERPLEXITY:
            yield Trial(each, "toolformer", 0)
            return
        for method in study.methods or [taught_method(taught) or TASKS[each.task].method]:
            yield from (Trial(each, method, k) for k in (top_ks if method == "toolformer" else [0]))

    trials = [trial for each in sets for trial in trials_of(each)]
    acting = [trial for trial in trials if uses_tools(trial.method)]
    if study.no_tools or not (acting or any(trial.top_k for trial in trials)):
        config = replace(config, tools={})
    elif not has_tools:
        keys = (key for trial in acting for key in default_tools(TASKS[trial.set.task]))
        config = replace(config, tools=config.tools or dict.fromkeys(keys, ToolConfig()))
    elif taught and not study.own_tools:
        config = with_taught_tools(config, taught)
    Judge(unloaded_runtime(config), config, taught, "").check_room(trials)
    return config, taught, trials
