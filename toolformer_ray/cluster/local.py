"""Joins a Ray cluster, or starts a private one that listens on loopback only and contacts nothing.

Ray reads some settings as it is imported, so import it, and the modules that define actors, inside the session.
"""

import logging
import os
import secrets
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from toolformer_ray.config import Config
from toolformer_ray.errors import SetupError, UserError, quote

_ALWAYS = {
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # it answers SIGTERM with a native stack
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or, under `uv run`, each worker rebuilds the environment
}
LOOPBACK = _ALWAYS | {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this is what binds every port to 127.0.0.1
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
}
_PLAIN_LOG = {"RAY_DISABLE_WORKER_LOG_PREFIX": "1", "RAY_DEDUP_LOGS": "0"}  # one machine's lines need no label

_token = secrets.token_hex(32)  # one a process, as Ray keeps the first that it reads


def is_local(config: Config) -> bool:
    """Whether the job has this machine alone. A Ray that is running decides, since the job will use it as it is."""
    if not _is_running():
        return config.cluster.address is None
    from ray._private.worker import _global_node

    return _global_node is not None and _global_node.is_head()  # this process started it, and did not join it


def _is_running() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def ray_session(address: str | None, runtime_env: dict[str, Any] | None = None) -> Iterator[None]:
    """A Ray that the caller has already started is used as it is, and left running."""
    if _is_running():
        yield
        return
    with patch.dict(os.environ, _ALWAYS), ExitStack() as stack:
        if address is None:
            _start(stack)
        else:
            _join(stack, address, runtime_env)
        yield


def _start(stack: ExitStack) -> None:
    os.environ.update(LOOPBACK | _PLAIN_LOG | {"RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", _token)})
    import ray
    from ray._private import node, ray_constants

    # In case the caller had imported Ray before.
    stack.enter_context(patch.multiple(ray_constants, ENABLE_RAY_CLUSTER=False, RAY_ENABLE_UV_RUN_RUNTIME_ENV=False))
    # Not under TMPDIR, which can be too long for the path of a socket.
    folder = tempfile.mkdtemp(prefix="toolformer-", dir=os.environ.get("RAY_TMPDIR", "/tmp"))
    stack.callback(shutil.rmtree, folder, ignore_errors=True)
    _prepare(stack)
    # The API server probes cloud metadata addresses even with no dashboard, and the monitor serves only autoscaling.
    # Ray's one public way to stop the probes needs a false HOME, which every worker and tool would inherit.
    with patch.multiple(node.Node, start_api_server=_nothing, start_monitor=_nothing):
        ray.init(
            address="local",
            include_dashboard=False,
            object_store_memory=256 << 20,  # only descriptors and tool calls pass through it
            logging_level=logging.ERROR,
            _temp_dir=folder,
        )


def _join(stack: ExitStack, address: str, runtime_env: dict[str, Any] | None) -> None:
    if "://" in address:
        raise UserError(f"{address} is not a Ray head's HOST:PORT; to go through the Jobs API, use `toolformer submit`")
    import ray

    _prepare(stack)
    try:
        ray.init(address=address, runtime_env=runtime_env, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise SetupError(f"cannot join the Ray cluster at {address}: {quote(error)}") from None


def _prepare(stack: ExitStack) -> None:
    """Ray ends with the session. A program that handles SIGTERM keeps its handler, which Ray would replace."""
    import ray
    from ray._private import ray_constants, utils

    stack.enter_context(patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True))
    if callable(signal.getsignal(signal.SIGTERM)):
        stack.enter_context(patch.object(utils, "set_sigterm_handler", _nothing))
    stack.callback(ray.shutdown)


def _nothing(*arguments: object, **keywords: object) -> None:
    pass
