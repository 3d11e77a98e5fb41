"""A job and its tools as they travel to another process, which may be on another node."""

import filecmp
import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolformer_ray.config import Config
from toolformer_ray.config.cluster import PoolConfig
from toolformer_ray.config.free_form import hide_private_values, job_variables
from toolformer_ray.config.variables import with_engine_variables
from toolformer_ray.errors import UserError
from toolformer_ray.toolbox.toolspec import Tool

_ROOT = Path(__file__).parents[3]  # on a node, the folder that the job's code was shipped to
_MOST_SHARED = 0.7  # of a GPU, for the tools that run beside an engine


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


def with_shipped_code(config: Config) -> Config:
    """The config with each `path.py:name` pointing at its shipped copy, where there is one."""

    def shipped(reference: str) -> str:
        source, _, name = reference.rpartition(":")
        copy = _ROOT / staged_name(source)
        if not (source.endswith(".py") and copy.is_file()):
            return reference
        # On shared storage the original serves better, as the files that it reads lie beside it.
        return reference if os.path.isfile(source) and filecmp.cmp(source, copy, shallow=False) else f"{copy}:{name}"

    tools = {key: replace(tool, source=tool.source and shipped(tool.source)) for key, tool in config.tools.items()}
    return replace(config, tools=tools, engine=replace(config.engine, kind=shipped(config.engine.kind)))


def staged_name(source: str) -> str:
    return f"_files/{hashlib.sha256(source.encode()).hexdigest()[:12]}/{Path(source).name}"
