"""The commands, from Python. Each imports its machinery on first use, as the command line does."""

import datetime
import importlib
import os
import pathlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from toolformer_ray.config import Config
from toolformer_ray.errors import UserError

if TYPE_CHECKING:
    from toolformer_ray.dataset.audit import audit
    from toolformer_ray.dataset.export import export
    from toolformer_ray.dataset.refilter import refilter
    from toolformer_ray.dataset.report import report
    from toolformer_ray.dataset.verify import verify
    from toolformer_ray.infer.decoding import Generation
    from toolformer_ray.run.kind import Kind
    from toolformer_ray.run.status import status
    from toolformer_ray.toolbox.call import call
    from toolformer_ray.toolbox.index import index

__all__ = [
    "annotate",
    "audit",
    "call",
    "chains",
    "estimate",
    "evaluate",
    "explain",
    "export",
    "finetune",
    "generate",
    "index",
    "job",
    "refilter",
    "report",
    "status",
    "submit",
    "verify",
]

_PACKAGES = dict.fromkeys(("audit", "export", "refilter", "report", "verify"), "dataset") | {
    "call": "toolbox",
    "index": "toolbox",
    "status": "run",
}

Path = str | os.PathLike[str]


def job(*inputs: Path, config: Path | None = None, **settings: Any) -> Config:
    """A job file with settings on top. Keywords are the flags' names, or whole sections such as `method={...}`."""
    from toolformer_ray.config.job_file import load_config

    return load_config(config, _with_input(inputs, settings))


def annotate(*inputs: Path, config: Path | None = None, **settings: Any) -> dict[str, Any]:
    """Runs or resumes the job, and returns its manifest. The arguments are those of `job`."""
    from toolformer_ray.cluster.job import annotate

    return annotate(*_with_kind(_run_job(inputs, config, settings)))


def estimate(*inputs: Path, config: Path | None = None, sample: float | None = None, **settings: Any) -> dict[str, Any]:
    """The job's time and calls, from a `sample` of documents: their number or, under 1, their share."""
    from toolformer_ray.cluster.estimate import estimate

    return estimate(*_with_kind(_run_job(inputs, config, settings)), sample)


def explain(
    text: str,
    *,
    date: str | datetime.date | None = None,
    fields: Mapping[str, Any] | None = None,
    config: Path | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Every candidate in one text, with its result, losses and fate. `date` is the text's: by default, today."""
    from toolformer_ray.dataset.explain import explain

    return explain(text, _run_job((), config, settings), date, fields)


def submit(*inputs: Path, config: Path | None = None, follow: bool = True, **settings: Any) -> str:
    """Hands the job to the Jobs API at `address`, and returns its id."""
    from toolformer_ray.cluster.submit import submit

    return submit(_run_job(inputs, config, settings), follow=follow)


def chains(*questions: Path, config: Path | None = None, **settings: Any) -> dict[str, Any]:
    """Samples and filters traces, or resumes doing so, and returns the manifest. The arguments are those of `job`."""
    return annotate(*questions, config=config, **settings | {"chains": settings.get("chains") or {}})


def finetune(
    run: Path | None = None,
    out: Path | None = None,
    *,
    model: Path | None = None,
    config: Path | None = None,
    no_calls: bool = False,
    lora: bool = False,
    workers: int | None = None,
    max_tokens: int | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Trains on a finished run, or resumes doing so. Returns the checkpoint's record. `finetune={...}` has the rest."""
    from toolformer_ray.train.finetune import finetune

    flags: dict[str, Any] = {"out": out, "model": model, "workers": workers, "max_tokens": max_tokens}
    flags |= {"calls": False if no_calls else None, "lora": {} if lora else None}
    flags_in_section = {f"finetune.{name}": value for name, value in flags.items() if value is not None}
    return finetune(job(config=config, out=run, **flags_in_section | settings))


def generate(
    prompts: str | Sequence[str],
    *,
    model: Path,
    no_tools: bool = False,
    date: str | datetime.date | None = None,
    fields: Mapping[str, Any] | None = None,
    config: Path | None = None,
    **settings: Any,
) -> "list[Generation]":  # noqa: UP037  (so that `help` and `inspect.signature` need not import it)
    """One `Generation` a prompt, decoded as one batch. Settings are `job`'s, such as `top_k` and `max_calls`."""
    from toolformer_ray.chains.loop import NO_PAGE, answering
    from toolformer_ray.engines.models import check_model
    from toolformer_ray.infer.generate import decoding, generate
    from toolformer_ray.infer.taught import read_taught

    chosen = _naming_tools(config, settings | {"model": model} | ({"top_k": 0} if no_tools else {}))
    check_model(chosen)
    taught = read_taught(chosen.model, chosen.revision)
    way, fields = (answering, {**NO_PAGE, **(fields or {})}) if taught and taught["chains"] else (decoding, fields)
    return generate(
        chosen, _many(prompts), taught, way, own_tools=bool(settings.get("tools")), date=date, fields=fields
    )


def evaluate(
    *,
    model: Path | Sequence[Path],
    task: str | Sequence[str],
    data: Path | Sequence[Path] = (),
    method: str | Sequence[str] = (),
    top_k: int | Sequence[int] = (),
    no_tools: bool = False,
    limit: int | None = None,
    tokens: int | None = None,
    date: str | datetime.date | None = None,
    out: Path | None = None,
    config: Path | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Every model on every task, by every method and k. `data` has a path for each task but `dateset`."""
    from toolformer_ray.evals.evaluate import Study, evaluate

    paths = [pathlib.Path(each).expanduser() for each in _many(data)]
    sets = [(name, paths.pop(0) if paths and name != "dateset" else None) for name in _many(task)]
    if paths:
        raise UserError(f"--data {paths[0]} belongs to no task; give one for each task, and none for dateset")
    chosen = _naming_tools(config, settings)
    models = [os.fspath(each) for each in _many(model)]
    study = Study(models, sets, _many(method), _many(top_k), bool(settings.get("tools")), no_tools, limit, tokens, date)
    return evaluate(chosen, study, out)


def _run_job(inputs: Sequence[Path], config: Path | None, settings: Mapping[str, Any]) -> Config:
    from toolformer_ray.config.job_file import load_job

    return load_job(config, _with_input(inputs, settings))


def _with_kind(config: Config) -> tuple[Config, Kind]:
    from toolformer_ray.dataset.kinds import kind_of

    return config, kind_of(config)


def _with_input(inputs: Sequence[Path], settings: Mapping[str, Any]) -> dict[str, Any]:
    return {"input": [os.fspath(each) for each in inputs] or None, **settings}


def _naming_tools(config: Path | None, settings: Mapping[str, Any]) -> Config:
    """With no tool but those that the user names."""
    from toolformer_ray.config.job_file import load_config

    return load_config(config, settings, defaults={"tools": {}})


def _many(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | int | os.PathLike) else list(value)


def __getattr__(name: str) -> Any:
    if name not in _PACKAGES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"toolformer_ray.{_PACKAGES[name]}.{name}"), name)
