"""A job in a program that has already started Ray, or joined a cluster, and that names no address."""

import json
import subprocess
import sys

import pytest

from toolformer_ray import api
from toolformer_ray.cluster.local import is_local

PROGRAM = """
import json, sys
from toolformer_ray import api
from toolformer_ray.cluster import estimate, local, session
from toolformer_ray.train.launch import training_session

session.has_vllm = lambda: False
config = api.job(engine="vllm", cluster={"resources": {"elsewhere": 1}, "gpu": True}, finetune={"workers": 16})
with local.ray_session(sys.argv[1]):
    with session.job_session(config, {}) as annotating, training_session(config) as training:
        sample = estimate._for_sample(config).cluster.resources
        print(json.dumps([annotating.config.engine.kind, sample, training.resources]))
"""


def test_with_no_ray_running_the_address_decides(monkeypatch):
    monkeypatch.delitem(sys.modules, "ray", raising=False)
    assert is_local(api.job()) and not is_local(api.job(address="auto"))


@pytest.mark.ray
def test_a_joined_cluster_is_not_sized_by_the_drivers_machine(cluster):
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, cluster.address], env=cluster.environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == ["vllm", {"elsewhere": 1}, {"CPU": 1, "GPU": 1, "elsewhere": 1}]
