"""Where the job runs. Nothing here changes its results."""

from dataclasses import dataclass

from toolformer_ray.config.section import Count, Positive, Section


@dataclass(frozen=True)
class ClusterConfig(Section):
    address: str | None = None  # of a running Ray cluster; by default a local Ray starts
    workers: Count | None = None  # by default one a GPU, or one on CPU


@dataclass(frozen=True)
class PoolConfig(Section):
    """How one tool's actors run."""

    actors: Count = 1
    timeout: Positive = 60.0
