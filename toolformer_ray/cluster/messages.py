"""What the driver tells its actors, and what they answer."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from toolformer_ray.cluster.shipping import with_shipped_code
from toolformer_ray.config import Config
from toolformer_ray.config.cluster import PoolConfig
from toolformer_ray.config.free_form import hide_private_values, job_variables
from toolformer_ray.config.variables import with_engine_variables
from toolformer_ray.errors import UserError
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.records import Document, Rejection
from toolformer_ray.toolbox.toolspec import Tool

if TYPE_CHECKING:
    from toolformer_ray.engines.base import Engine
    from toolformer_ray.toolbox.outcome import Executor

_MOST_SHARED = 0.7  # of a GPU, for the tools that run beside an engine


class Method(Protocol):
    """What a worker does with each document. `read` and `write` run in threads, and may be tried again."""

    def read(self, shard: Any) -> tuple[list[Document], list[Rejection]]: ...

    def locate(self, shard: Any, document: Document) -> tuple[str, int]:
        """The file and line to name if the document is rejected."""
        ...

    async def process(self, document: Document, stats: ShardStats, tools: Collection[str]) -> Any: ...

    def write(self, shard: Any, results: Sequence[tuple[Document, Any]], stats: ShardStats) -> None: ...


MethodFactory = Callable[[Config, "Engine", "Executor"], Method]
"""Travels to each worker, and is called there once the engine has loaded."""


@dataclass(frozen=True)
class JobSpec:
    config: Config
    directory: str = field(default_factory=os.getcwd)  # which the config's relative paths start from
    paths: tuple[str, ...] = ()  # that a worker's node must see
    variables: dict[str, str] = field(init=False, repr=False)  # the driver's, of those that the config refers to

    def __post_init__(self) -> None:
        object.__setattr__(self, "variables", job_variables(self.config))

    def enter(self) -> Config:
        """Makes the config's paths, devices and variables mean in this process what they mean to the user."""
        os.environ.update(self.variables)
        hide_private_values(self.config)
        if self.config.cluster.gpu is False:  # Ray hides no GPU from an actor that asked for none
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        with suppress(OSError):  # a node need not have the directory, if the job reads nothing from it
            os.chdir(self.directory)
        return with_engine_variables(with_shipped_code(self.config))


@dataclass(frozen=True)
class ToolSpec:
    """What a pool needs of a `Tool`, whose functions cannot travel."""

    key: str
    name: str
    pool: PoolConfig
    read_only: bool = True
    batch_size: int = 1
    num_gpus: float = 0
    paths: tuple[str, ...] = ()

    @property
    def shares_gpu(self) -> bool:
        """Such a tool runs inside each worker, on that worker's GPU, so the two never compete for a device."""
        return 0 < self.num_gpus < 1


def tool_specs(job: JobSpec, tools: Mapping[str, Tool], gpu: bool) -> list[ToolSpec]:
    """Where workers run on CPU, so do the tools."""
    specs = []
    for key, tool in tools.items():
        pool = job.config.tools[key].pool
        gpus = tool.num_gpus if gpu else 0
        spec = ToolSpec(key, tool.name, pool, tool.read_only, tool.batch_size, gpus, tuple(tool.paths))
        if (spec.shares_gpu and pool.rate_limit) or (gpus > 1 and gpus % 1):
            why = "has a rate limit, so it cannot run beside every worker" if gpus < 1 else f"asks for {gpus} GPUs"
            raise UserError(f"{tool.name} {why}; set its num_gpus to a whole number")
        specs.append(spec)
    if (shares := sum(spec.num_gpus for spec in specs if spec.shares_gpu)) > _MOST_SHARED:
        raise UserError(
            f"the tools ask for {shares:g} of each worker's GPU, which leaves the model too little; "
            "lower a tool's num_gpus, or set it to 1 for a GPU of the tool's own"
        )
    return specs


@dataclass(frozen=True)
class Task:
    """A shard to run. With `trial`, only the document at that position runs, and nothing is written."""

    shard: Any
    tools: tuple[str, ...]
    trial: int | None = None
    poison: dict[int, str] = field(default_factory=dict)  # by position, the documents to reject and why


@dataclass
class ToolTally:
    """By `Tool.name`, since the worker's last report."""

    calls: Counter[str] = field(default_factory=Counter)
    failed: Counter[str] = field(default_factory=Counter)
    errors: dict[str, str] = field(default_factory=dict)  # the latest


@dataclass(frozen=True)
class Pulse:
    activity: int  # grows as long as the worker gets anything done
    documents: int  # finished, in the shards that are still in flight
    waiting: str | None  # for something that is not the worker's fault, and that the user should hear of
    in_tools: bool  # has calls out, which the tools' own time-outs bound
    tools: ToolTally


@dataclass(frozen=True)
class Report:
    pulse: Pulse
    stats: ShardStats | None = None  # of a written shard
    error: str | None = None  # that a document raised
    more: bool = False  # after a trial: whether documents follow
