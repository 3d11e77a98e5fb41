"""What an actor checks and sets on the node where it lands."""

import os
from contextlib import suppress

import psutil

from toolformer_ray.cluster.shipping import job_runtime_env

_THREADS = "OMP_NUM_THREADS"


def users_threads() -> str | None:
    """In the driver. A submitted one has inherited Ray's default, which is not the user's wish."""
    job = job_runtime_env()
    return (os.environ if job is None else job.get("env_vars", {})).get(_THREADS)


def use_cores(share: float) -> None:
    """Ray gives an actor one thread unless it reserves CPUs, and on a small machine reserving them starves the rest."""
    import ray

    with suppress(psutil.Error):
        if (raylet := psutil.Process().parent()) and _THREADS in raylet.environ():  # the user's, for this node
            return
    node = ray.get_runtime_context().get_node_id()
    cores = next(each["Resources"].get("CPU", 1) for each in ray.nodes() if each["NodeID"] == node)
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    os.environ[_THREADS] = str(max(1, int(cores * share)))
