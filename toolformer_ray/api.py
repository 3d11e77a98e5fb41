"""The commands, from Python. Each imports its machinery on first use, as the command line does."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from toolformer_ray.config import Config

if TYPE_CHECKING:
    from toolformer_ray.cluster.status import status
    from toolformer_ray.dataset.export import export
    from toolformer_ray.dataset.refilter import refilter
    from toolformer_ray.dataset.report import report
    from toolformer_ray.dataset.verify import verify
    from toolformer_ray.toolbox.call import call
    from toolformer_ray.toolbox.index import index

__all__ = ["annotate", "call", "estimate", "export", "index", "job", "refilter", "report", "status", "submit", "verify"]

_PACKAGES = dict.fromkeys(("export", "refilter", "report", "verify"), "dataset") | {
    "call": "toolbox",
    "index": "toolbox",
    "status": "cluster",
}

Path = str | os.PathLike[str]


def job(*inputs: Path, config: Path | None = None, **settings: Any) -> Config:
    """A job file with settings on top. Keywords are the flags' names, or whole sections such as `method={...}`."""
    from toolformer_ray.config.loading import load_config

    return load_config(config, {"input": [os.fspath(each) for each in inputs] or None, **settings})


def annotate(*inputs: Path, config: Path | None = None, **settings: Any) -> dict[str, Any]:
    """Runs or resumes the job, and returns its manifest. The arguments are those of `job`."""
    from toolformer_ray.cluster.job import annotate

    return annotate(job(*inputs, config=config, **settings))


def estimate(*inputs: Path, config: Path | None = None, sample: float | None = None, **settings: Any) -> dict[str, Any]:
    """The job's time and calls, from a `sample` of documents: their number or, under 1, their share."""
    from toolformer_ray.cluster.estimate import estimate

    return estimate(job(*inputs, config=config, **settings), sample)


def submit(*inputs: Path, config: Path | None = None, follow: bool = True, **settings: Any) -> str:
    """Hands the job to the Jobs API at `address`, and returns its id."""
    from toolformer_ray.cluster.submit import submit

    return submit(job(*inputs, config=config, **settings), follow=follow)


def __getattr__(name: str) -> Any:
    if name not in _PACKAGES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"toolformer_ray.{_PACKAGES[name]}.{name}"), name)
