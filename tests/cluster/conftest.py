import asyncio
import json
import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from tests.support.executor import LocalExecutor
from tests.support.fakes import fake_engine
from tests.support.faults import MARKED
from tests.support.loopback import PATIENCE, ROOT, c_star, loopback_cluster, until, write_sums
from tests.support.runs import publish
from toolformer_ray.annotate.annotator import Annotator
from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.config.job_file import load_config
from toolformer_ray.corpus.plan import freeze_plan, read_shard
from toolformer_ray.run.fingerprint import record_of
from toolformer_ray.run.record import ShardStats
from toolformer_ray.run.shards import write_record, write_shard
from toolformer_ray.toolbox.hosting.process import kill_tree
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.util.storage import Location

DOCUMENTS, MARKED_ROW = 60, 31


@pytest.fixture(scope="package")
def sums(tmp_path_factory):
    settings = write_sums(tmp_path_factory.mktemp("sums"), DOCUMENTS)
    corpus = Path(settings["input"])
    rows = [json.loads(line) for line in corpus.read_text().splitlines()]
    rows[MARKED_ROW]["text"] = f"The {MARKED} depot sent 38 crates of 65 apples, so the market got 2470 apples in all."
    corpus.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return settings


@pytest.fixture(scope="package")
def undisturbed(sums, tmp_path_factory):
    """C* as a plain loop makes it, a document at a time, with no Ray."""
    folder = tmp_path_factory.mktemp("undisturbed")
    config, run = load_config(None, sums), Location.of(folder)
    tools, plan, engine = load_tools(config), freeze_plan(config, run), fake_engine(config)
    write_record(run, record_of(config, tools, len(plan.shards)))

    async def loop():
        annotator = Annotator(config, list(tools.values()), engine.encoder, engine, LocalExecutor(tools.values()))
        for shard in plan.shards:
            documents, _ = read_shard(run, shard, config.corpus)
            stats = ShardStats(documents=len(documents))
            rows = [(each, await annotator.annotate(each, stats)) for each in documents]
            write_shard(run, shard.number, rows, stats, None, Annotation.candidate)

    asyncio.run(loop())
    publish(run, config)
    rows = c_star(folder)
    assert len(rows) > 20 and f"doc-{MARKED_ROW}" in {row["id"] for row in rows}
    return rows


class Job:
    """A job file in a folder of its own, and the command line run on it."""

    def __init__(self, folder, settings):
        self.folder, self.out, self.control = folder, folder / "out", folder / "control"
        self.control.mkdir()
        engine = {"kind": "tests.support.faults:engine", "options": {"control": str(self.control)}}
        self.settings = settings | {"out": "out", "engine": engine, "corpus": {"shard_docs": 5}, "cluster": {}}
        self.environment = dict(os.environ)
        self.processes = []

    def on(self, cluster, **settings):
        until(lambda: not cluster.actors("ToolHost") + cluster.actors("Worker"))  # those of the test before
        self.environment = dict(cluster.environment)
        self.settings["cluster"] = {"address": cluster.address, "gpu": True, **settings}
        return self

    def with_flaky_calculator(self, pool=None, **options):
        options = {"control": str(self.control), **options}
        source = "tests.support.faults:flaky_calculator"
        self.settings["tools"] = {"calculator": {"source": source, "options": options, "pool": pool or {}}}

    def start(self, *flags, command="annotate", **popen):
        (self.folder / "job.yaml").write_text(yaml.safe_dump(self.settings))
        self.log_file = self.folder / f"log-{len(self.processes)}"
        with self.log_file.open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "toolformer_ray", command, "--config", "job.yaml", *flags],
                **{"stdout": subprocess.PIPE, "stderr": log, "text": True, **popen},
                cwd=self.folder,
                env=self.environment | {"PYTHONPATH": str(ROOT)},
            )
        self.processes.append(process)
        return process

    def finish(self, process=None, code=0):
        process = process or self.processes[-1]
        output, _ = process.communicate(timeout=PATIENCE)
        assert process.returncode == code, self.log
        assert "Traceback" not in self.log, self.log
        return output

    def run(self, *flags, code=0, **details):
        return self.finish(self.start(*flags, **details), code)

    def until(self, condition):
        def checked():
            running = self.processes[-1].poll() is None
            value = condition()
            assert value or running, self.log
            return value

        return until(checked)

    def cue(self, name, text=""):
        (self.control / name).write_text(text)

    def uncue(self, name):
        (self.control / name).unlink()

    def pids(self, prefix):
        return [int(file.name.split("-")[1]) for file in self.control.glob(f"{prefix}-*")]

    def held(self):
        """Waits for the worker that stops in the middle of the marked document's shard."""
        return self.until(lambda: self.pids("held"))[0]

    def release(self, pid):
        self.uncue(f"held-{pid}")

    def shards(self):
        return {file.name: file.stat().st_mtime_ns for file in self.out.glob("shards/[0-9]*.parquet")}

    @property
    def log(self):
        return self.log_file.read_text()

    @property
    def manifest(self):
        return json.loads((self.out / "manifest.json").read_text())

    @property
    def rows(self):
        return c_star(self.out)

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                kill_tree(process.pid)
            process.wait()
            process.stdout.close()


@pytest.fixture
def job(sums, tmp_path):
    with closing(Job(tmp_path, sums)) as job:
        yield job


@pytest.fixture(scope="package")
def cluster():
    """A head, and a node with two logical GPUs that stays for all tests."""
    with loopback_cluster() as cluster:
        cluster.add_node(num_gpus=2, resources={"steady": 100})
        yield cluster
