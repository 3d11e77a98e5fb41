"""Where the job runs. Nothing here changes its results."""

from dataclasses import dataclass, field
from typing import Annotated

from annotated_types import Ge

from toolformer_ray.config.section import Count, Positive, Section, Share


@dataclass(frozen=True)
class ClusterConfig(Section):
    address: str | None = None  # of a running Ray cluster; by default a local Ray starts
    workers: Count | None = None  # by default as many as the GPUs allow, or one on CPU
    gpu: bool | None = None  # whether workers need GPUs; by default, whether the cluster has any at the start
    resources: dict[str, Positive] = field(default_factory=dict)  # Ray's custom resources, for each worker
    shards_in_flight: Count = 2  # for each worker
    document_tries: Count = 3  # alone on a worker, before a document that brings it down is rejected
    stall_timeout: Positive = 600.0  # seconds without progress, after which a worker is replaced
    start_timeout: Positive = 1800.0  # seconds for a placed worker or tool to load
    storage_timeout: Positive = 120.0  # seconds for which a failing read or write is tried again
    ship: tuple[str, ...] = ()  # further modules and packages of yours, by path, that the nodes must import


@dataclass(frozen=True)
class PoolConfig(Section):
    """How one tool's actors run."""

    actors: Count = 1
    timeout: Positive = 60.0  # seconds for one invocation: a call, or a batch of a batched tool
    retries: Annotated[int, Ge(0)] = 2  # of a failed call, if the tool is read-only
    rate_limit: Positive | None = None  # calls a second over the whole cluster, retries included
    cache_size: Annotated[int, Ge(0)] = 100_000  # results, for each actor
    max_failure_rate: Share = 0.01
    num_cpus: Annotated[float, Ge(0)] = 0  # reserved for each actor
    resources: dict[str, Positive] = field(default_factory=dict)  # Ray's custom resources, for each actor
