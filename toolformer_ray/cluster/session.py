"""A job's time on Ray: the cluster joined or started, the user's code shipped, the tool actors up and checked."""

import logging
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from toolformer_ray.cluster.local import is_local, ray_session
from toolformer_ray.cluster.shipping import job_runtime_env, stage
from toolformer_ray.config import Config, EngineConfig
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
    local = is_local(config)
    with shipped_session(config), ExitStack() as stack:
        import ray

        from toolformer_ray.cluster.tool_pools import ToolPools

        resources = ray.cluster_resources()
        gpu = config.cluster.gpu
        if gpu is None:  # a cluster that autoscales may have no GPU yet
            gpu = bool(resources.get("GPU")) or (not local and config.engine.kind == "vllm")
        config = replace(config, engine=workers_engine(config, gpu))
        job = JobSpec(config)
        pools = ToolPools(job, tool_specs(job, tools, gpu))
        stack.callback(pools.close, gently=False)
        if local:
            gpus = config.engine.tensor_parallel_size if gpu else 0
            _check_fit([*pools.needs, {"GPU": gpus, **config.cluster.resources}], resources)
        told: set[str] = set()
        while not pools.checked(timeout=0.5):
            for missing in set(pools.watch()) - told:
                log.warning("waiting for %s", missing)
                told.add(missing)
        yield Session(config, gpu, pools)
        pools.close(gently=True)


def workers_engine(config: Config, gpu: bool) -> EngineConfig:
    """The engine as the workers will run it. With `gpu` False this needs no Ray, and so serves as an early check."""
    return resolve_engine(config.engine, gpu, _workers_have_vllm(config, gpu))


def _workers_have_vllm(config: Config, gpu: bool) -> bool:
    """A CPU head often lacks it. Where the user has asked for it, a worker that lacks it says so itself."""
    if has_vllm() or is_local(config):
        return has_vllm()
    if config.engine.kind != "auto" or not gpu:
        return config.engine.kind == "vllm"
    import ray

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
