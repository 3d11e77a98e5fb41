"""A real head with its Jobs API, and working directories that are not the checkout."""

import json
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
import yaml

from tests.support.loopback import PATIENCE, ROOT, c_star, loopback_cluster

pytestmark = pytest.mark.ray

BIN = Path(sys.executable).parent
SECRET = "open-sesame-1234"
TOOL = """
import os
import re

from my_rules import product
from toolformer_ray import Proposal, tool


def propose(window):
    if found := re.search("([0-9]+) crates of ([0-9]+).* got(?= )", window.text):
        yield Proposal(window.start + found.end(), " ".join(found.groups()))


@tool(demonstrations=["It got [Times(2 3)] 6 apples."], propose=propose, writable=lambda *_: True)
def times(numbers: str) -> str:
    '''Multiplies.'''
    assert os.environ["SERVICE_KEY"].startswith("open") and "runtime_resources" in __file__
    return product(numbers)
"""


@pytest.fixture(scope="module")
def head():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SERVICE_KEY", SECRET)
        with loopback_cluster(jobs_api=True) as cluster:
            yield cluster


def run(head, folder, program, *arguments, code=0):
    done = subprocess.run(
        [BIN / program, *arguments], cwd=folder, env=head.environment, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def jobs(head):
    token = {"Authorization": f"Bearer {head.environment['RAY_AUTH_TOKEN']}"}
    request = urllib.request.Request(f"{head.jobs_url}/api/jobs/", headers=token)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return response.read().decode()


@pytest.mark.model
def test_submit_runs_the_demo_job(head, tmp_path):
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs")
    run(head, tmp_path, "toolformer", "index", "jobs/demo/passages.jsonl", "--out", "runs/demo-index")
    done = run(head, tmp_path, "toolformer", "submit", "jobs/demo.yaml", "--address", head.jobs_url, "--limit", "4")
    assert "4 documents read" in done.stderr
    assert c_star(tmp_path / "runs" / "demo")
    run(head, tmp_path, "toolformer", "verify", "runs/demo")


def test_a_users_code_reaches_nodes_that_lack_it_and_secrets_stay_in_the_environment(head, sums, tmp_path):
    (tmp_path / "my_tool.py").write_text(TOOL)
    (tmp_path / "my_rules.py").write_text(
        "def product(text):\n    a, b = text.split()\n    return str(int(a) * int(b))\n"
    )
    settings = sums | {"out": "out", "tools": {"times": {"source": "my_tool.py:times"}}}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(settings))
    job = run(
        head, tmp_path, "toolformer", "submit", "job.yaml", "--address", head.jobs_url, "--no-wait"
    ).stdout.strip()
    for name in ("my_tool.py", "my_rules.py", "job.yaml"):
        (tmp_path / name).unlink()
    log = run(head, tmp_path, "ray", "job", "logs", "--follow", job, "--address", head.jobs_url).stdout
    assert "[Times(" in c_star(tmp_path / "out")[0]["text"], log
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert SECRET not in log + jobs(head) and SECRET.encode() not in written
    assert json.loads((tmp_path / "out" / "manifest.json").read_text())["config"]["out"] == "out"


def test_plain_ray_job_submit_works(head, sums, undisturbed, tmp_path):
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(sums | {"out": str(tmp_path / "out")}))
    command = [sys.executable, ROOT / "jobs" / "annotate.py", tmp_path / "job.yaml"]
    run(head, tmp_path, "ray", "job", "submit", "--address", head.jobs_url, "--", *command)
    assert c_star(tmp_path / "out") == undisturbed


def test_a_failed_job_fails_submit(head, sums, tmp_path):
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(sums | {"out": "out", "input": "nowhere.jsonl"}))
    done = run(head, tmp_path, "toolformer", "submit", "job.yaml", "--address", head.jobs_url, code=2)
    assert "nowhere.jsonl" in done.stderr and "FAILED" in done.stderr
