"""A real multi-node Ray cluster on loopback, with logical GPUs, for the benchmarks and tests that break things.

It lives in a process of its own, which takes orders on standard input and ends the cluster when that closes.
"""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import pyarrow.parquet as pq

from tests.support import fakes
from toolformer_ray.cluster.local import LOOPBACK
from toolformer_ray.toolbox.hosting.process import kill_tree

ROOT = Path(__file__).parents[2]
PATIENCE = 600  # seconds; only what has hung takes so long, even on a busy machine


class LoopbackCluster:
    def __init__(self, process: subprocess.Popen[str], environment: dict[str, str]) -> None:
        self.process, self.environment = process, environment
        self.address, self.jobs_url, self.metrics_port = self._answer()

    def add_node(self, environment: Mapping[str, str] | None = None, **resources: Any) -> dict[str, Any]:
        """Returns the node's `id` and its `raylet`'s process id."""
        print(json.dumps([environment or {}, resources]), file=self.process.stdin, flush=True)
        return self._answer()

    def remove_node(self, node: Mapping[str, Any]) -> None:
        """As a pre-emption does it: every process at once, with no word to the head."""
        os.kill(node["raylet"], signal.SIGSTOP)  # or it could report its workers' deaths before its own
        kill_tree(node["raylet"])

    def actors(self, kind: str) -> list[psutil.Process]:
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                if "".join(process.cmdline()).startswith(f"ray::{kind}"):
                    found.append(process)
        return found

    def _answer(self) -> Any:
        assert self.process.stdout is not None
        return json.loads(self.process.stdout.readline())


@contextmanager
def loopback_cluster(*, jobs_api: bool = False) -> Iterator[LoopbackCluster]:
    """A head with no GPU. Run its drivers with the cluster's `environment`, which holds the token."""
    folder = Path(tempfile.mkdtemp(prefix="ray-", dir="/tmp"))
    (folder / "ray_bootstrap_config.yaml").write_text("{}")  # in HOME, this stops the probes of cloud metadata
    environment = (
        os.environ
        | LOOPBACK
        | {
            "HOME": str(folder),
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
            "RAY_TMPDIR": str(folder),
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_enable_worker_prestart": "0",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
    )
    command = [sys.executable, "-m", "tests.support.loopback", *(["jobs"] if jobs_api else [])]
    process = subprocess.Popen(
        command,
        cwd=folder,
        env=environment | {"PYTHONPATH": str(ROOT)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        with process:
            try:
                yield LoopbackCluster(process, environment)
            finally:
                kill_tree(process.pid)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def until[T](condition: Callable[[], T], seconds: float = PATIENCE) -> T:
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s: {condition}")
        time.sleep(0.1)
    return value


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def write_sums(folder: Path, documents: int) -> dict[str, Any]:
    """Writes a corpus and a tokenizer, and returns the settings of a job on them with the deterministic engine."""
    rows = fakes.sums_corpus(documents)
    (folder / "corpus.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    model = fakes.tiny_model(folder / "model")
    return {
        "input": str(folder / "corpus.jsonl"),
        "model": model,
        "engine": f"{fakes.__file__}:fake_engine",
        "tools": ["calculator"],
    }


def c_star(run: Path) -> list[dict[str, Any]]:
    rows = [row for file in (run / "data").glob("*.parquet") for row in pq.read_table(file).to_pylist()]
    return sorted(rows, key=lambda row: row["id"])


def _serve(jobs_api: bool) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.path.remove(str(ROOT))
    del os.environ["PYTHONPATH"]  # the nodes must get a user's code from the job
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    if not jobs_api:
        Node.start_api_server = lambda *arguments, **keywords: None  # type: ignore[method-assign]
    quick = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500, "health_check_failure_threshold": 3}
    head = {"include_dashboard": jobs_api, "dashboard_port": 0, "dashboard_agent_listen_port": 0, "no_monitor": True}
    cluster = Cluster(initialize_head=True, head_node_args=head | {"num_cpus": 1, "_system_config": quick})
    assert cluster.head_node
    print(
        json.dumps([cluster.address, f"http://{cluster.webui_url}", cluster.head_node.metrics_export_port]),
        file=answers,
        flush=True,
    )
    for line in sys.stdin:
        environment, resources = json.loads(line)
        node = cluster.add_node(env_vars=environment, **resources)
        raylet = node.all_processes["raylet"][0].process.pid
        print(json.dumps({"id": node.node_id, "raylet": raylet}), file=answers, flush=True)


if __name__ == "__main__":
    _serve(jobs_api="jobs" in sys.argv)
