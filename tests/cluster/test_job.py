"""Whole runs on a cluster: what may differ between them, and what may not."""

import json
import shutil
import subprocess
import sys
import urllib.request
from contextlib import chdir
from pathlib import Path

import pytest

from tests.support.loopback import until
from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.cli.main import main
from toolformer_ray.cluster.job import annotate
from toolformer_ray.config.job_file import load_config
from toolformer_ray.errors import ToolformerError, UserError
from toolformer_ray.run.status import status


@pytest.fixture
def no_ray(monkeypatch):
    monkeypatch.setattr("toolformer_ray.cluster.job.job_session", lambda *_: pytest.fail("Ray was started"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"input": "nowhere.jsonl"}, "nowhere.jsonl"),
        ({"text_column": "body"}, "body"),
        ({"model": "./no/such/model"}, "no/such/model"),
        ({"engine": "trch"}, "trch"),
        ({"engine": "nowhere.py:engine"}, "nowhere.py"),
        ({"tools": ["calculater"]}, "calculator"),
        ({"tools": ["wikisearch"]}, "index"),
        ({"out": None}, "--out"),
    ],
)
def test_a_mistake_fails_before_ray_starts(sums, tmp_path, no_ray, settings, message):
    with pytest.raises(ToolformerError, match=message):
        annotate(load_config(None, sums | {"out": tmp_path / "out"} | settings), Annotation())
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["thesis.txt", "shards/0.parquet", "data/train.parquet"])
def test_a_folder_of_other_files_is_left_alone(sums, tmp_path, no_ray, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match="new or empty folder"):
        annotate(load_config(None, sums | {"out": tmp_path}), Annotation())
    assert [file for file in tmp_path.rglob("*") if file.is_file()] == [tmp_path / name]


@pytest.mark.ray
def test_two_drivers_and_two_workers_give_the_same_calls_and_export_metrics(job, cluster, undisturbed):
    job.on(cluster, resources={"steady": 1}).cue("hold")
    job.settings["corpus"] = {"shard_docs": 1}
    job.settings["tools"] = {"calculator": {"pool": {"actors": 2}}}
    job.cue("gate")
    first = job.start()
    job.until(lambda: len(job.pids("engine")) == 2)
    job.uncue("gate")
    held = job.held()
    second = job.start()
    job.until(lambda: "waiting for the other driver" in job.log)
    assert len(job.pids("engine")) == 2

    def metrics():
        token = {"Authorization": f"Bearer {cluster.environment['RAY_AUTH_TOKEN']}"}
        request = urllib.request.Request(f"http://127.0.0.1:{cluster.metrics_port}/metrics", headers=token)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.read().decode()

    until(lambda: 'tool="Calculator"' in metrics())
    assert "ray_toolformer_shards_done{" in metrics()
    job.until(lambda: status(job.out)["seconds_left"])
    assert status(job.out)["state"] == "running"
    job.release(held)
    assert job.finish(first) == job.finish(second)
    assert job.rows == undisturbed


@pytest.mark.ray
def test_a_resume_names_what_changed_and_allows_what_is_free(job, cluster, undisturbed, no_ray, capsys):
    shutil.copy(job.settings["input"], job.folder / "corpus.jsonl")
    job.on(cluster, workers=1).settings |= {"input": "corpus.*", "corpus": {"shard_docs": 60}}
    (job.folder / "corpus.xlsx").touch()
    assert "Skipped corpus.xlsx (a spreadsheet: save it as CSV UTF-8)." in job.run()
    assert job.log.count("corpus.xlsx") == 1
    assert job.rows == undisturbed
    assert job.manifest["config"]["input"] == ["corpus.*"]

    def again(**settings):
        with chdir(job.folder):
            return annotate(load_config("job.yaml", settings), Annotation())

    for key, value in {
        "seed": 1,
        "recipe": "paper",
        "model": shutil.copytree(job.settings["model"], job.folder / "model"),
        "method.window_tokens": 64,
        "corpus.shard_docs": 2,
        "tools.calculator.threshold": 3,
        "tools.calculator.demonstrations": ["It is [Calculator(1 + 1)] 2 now."],
        "tools.calendar.threshold": 1,
    }.items():
        with pytest.raises(UserError, match=key.removesuffix(".threshold")):
            again(**{key: value})
    free = {"workers": 9, "engine.options.batch_tokens": 5, "tools.calculator.pool.actors": 3}
    assert again(**free, input=str(job.folder / "corpus.jsonl"))["files"] == job.manifest["files"]
    assert job.rows == undisturbed
    with (job.folder / "corpus.jsonl").open("a") as corpus:
        corpus.write('{"text": "One more."}\n')
    with pytest.raises(UserError, match="input has changed"):
        again()

    assert main(["status", str(job.out), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["state"] == "complete" and report["shards"] == {"done": 1, "planned": 1}
    assert report["tools"]["Calculator"]["kept"] == len(undisturbed)


@pytest.mark.ray
def test_a_target_stops_the_run_at_a_prefix_that_timing_does_not_move(job, cluster):
    job.on(cluster, workers=1, shards_in_flight=1).settings["tools"] = {"calculator": {"target": 10}}
    job.run()
    rows = job.rows
    assert 10 <= len(rows) < 15 and len(job.shards()) < 10
    shutil.rmtree(job.out)
    job.run("--workers", "2", "--set", "cluster.shards_in_flight=12")
    assert job.rows == rows


@pytest.mark.ray
def test_a_tool_gets_a_gpu_of_its_own_and_the_workers_take_the_rest(job, cluster, undisturbed):
    job.on(cluster, workers=2).with_flaky_calculator(num_gpus=1)
    job.run()
    assert job.rows == undisturbed
    assert len(job.pids("engine")) == 1
    assert {file.read_text() for file in job.control.glob("tool-*")} in ({"0"}, {"1"})


@pytest.mark.ray
def test_estimate_brackets_the_run_and_writes_nothing(job, cluster, undisturbed):
    result = json.loads(job.on(cluster).run("--sample", "0.5", "--json", command="estimate"))
    kept = result["tools"]["Calculator"]["kept"]
    assert result["sample"]["documents"] == 30
    assert kept["low"] < len(undisturbed) < kept["high"] < 2 * len(undisturbed)
    assert result["gpu_hours"]["expected"] > 0
    assert not Path(job.out).exists()


@pytest.mark.ray
def test_a_gpu_node_is_asked_whether_it_has_vllm(cluster):
    code = (
        "import sys; from toolformer_ray import api; from toolformer_ray.cluster import local, session\n"
        "session.has_vllm = lambda: bool(__import__('ray').get_gpu_ids())\n"
        "with local.ray_session(sys.argv[1]): print(session._workers_have_vllm(api.job(address=sys.argv[1]), True))"
    )
    done = subprocess.run([sys.executable, "-c", code, cluster.address], env=cluster.environment, capture_output=True)
    assert done.stdout == b"True\n", done.stderr
