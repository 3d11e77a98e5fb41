"""A job's time on Ray: the cluster joined or started, the user's code shipped, the tool actors up and checked."""

import logging
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from toolformer_ray.cluster.local import ray_session
from toolformer_ray.cluster.shipping import job_runtime_env, stage
from toolformer_ray.config import Config
from toolformer_ray.engines.choice import has_vllm, resolve_engine
from toolformer_ray.errors import SetupError
from toolformer_ray.toolbox.hosting.specs import JobSpec, tool_specs
from toolformer_ray.toolbox.toolspec import Tool

if TYPE_CHECKING:
    from toolformer_ray.cluster.tool_pools import ToolPools

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Session:
    config: Config  # with the engine's kind and dtype spelled out
    gpu: bool
    pools: ToolPools


@contextmanager
def shipped_session(config: Config) -> Iterator[None]:
    """Ray, with this package and the user's code on every node."""
    address = config.cluster.address
    with ExitStack() as stack:
        runtime_env = None
        if address and not (job_runtime_env() or {}).get("working_dir"):
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            stage(config, Path(folder))
            runtime_env = {"working_dir": folder}
        stack.enter_context(ray_session(address, runtime_env))
        yield


@contextmanager
def job_session(config: Config, tools: Mapping[str, Tool]) -> Iterator[Session]:
    address = config.cluster.address
    with shipped_session(config), ExitStack() as stack:
        import ray

        from toolformer_ray.cluster.tool_pools import ToolPools

        resources = ray.cluster_resources()
        gpu = config.cluster.gpu
        if gpu is None:  # a cluster that autoscales may have no GPU yet
            gpu = bool(resources.get("GPU")) or (address is not None and config.engine.kind == "vllm")
        config = replace(config, engine=resolve_engine(config.engine, gpu, _workers_have_vllm(config, gpu)))
        job = JobSpec(config)
        pools = ToolPools(job, tool_specs(job, tools, gpu))
        stack.callback(pools.close, gently=False)
        if address is None:
            gpus = config.engine.tensor_parallel_size if gpu else 0
            _check_fit([*pools.needs, {"GPU": gpus, **config.cluster.resources}], resources)
        told: set[str] = set()
        while not pools.checked(timeout=0.5):
            for missing in set(pools.watch()) - told:
                log.warning("waiting for %s", missing)
                told.add(missing)
        yield Session(config, gpu, pools)
        pools.close(gently=True)


def _workers_have_vllm(config: Config, gpu: bool) -> bool:
    """A CPU head often lacks it. Where the user has asked for it, a worker that lacks it says so itself."""
    import ray

    if has_vllm() or config.cluster.address is None:
        return has_vllm()
    if config.engine.kind != "auto" or not gpu:
        return config.engine.kind == "vllm"
    answer = ray.remote(has_vllm).options(num_cpus=0, num_gpus=0.01).remote()
    if not ray.wait([answer], timeout=10)[0]:
        log.warning("waiting for a GPU, to see whether its node has vLLM")
    return ray.get(answer)


def _check_fit(needs: list[dict[str, float]], resources: Mapping[str, float]) -> None:
    """No node will ever join a local Ray, so waiting would be for ever."""
    for name in {name for each in needs for name in each}:
        if (wanted := sum(each.get(name, 0) for each in needs)) > resources.get(name, 0):
            raise SetupError(
                f"one worker and the tool actors need {wanted:g} {name}, and this machine has "
                f"{resources.get(name, 0):g}; give a cluster's --address, or lower what `cluster`, "
                "engine.tensor_parallel_size and the tools' `pool` ask for"
            )
