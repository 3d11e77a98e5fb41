import json
from importlib.resources import files

import jsonschema
import pytest
import yaml

from tests.support.loopback import ROOT
from toolformer_ray.config.job_file import load_config

CLUSTER = yaml.safe_load((ROOT / "cluster.yaml").read_text())


def test_the_cluster_file_fits_rays_schema_and_mounts_files_that_exist():
    jsonschema.validate(CLUSTER, json.loads((files("ray") / "autoscaler" / "ray-schema.json").read_text()))
    assert all((ROOT / path).exists() for path in CLUSTER["file_mounts"].values())


@pytest.mark.parametrize("name", ["paper", "llama-8b"])
def test_a_job_file_loads_and_fits_the_cluster(name):
    config = load_config(ROOT / "jobs" / f"{name}.yaml")
    nodes = CLUSTER["available_node_types"]
    assert config.cluster.workers <= nodes["gpu"]["max_workers"] * nodes["gpu"]["resources"]["GPU"]
    actors = sum(tool.pool.actors * tool.pool.resources.get("tools", 0) for tool in config.tools.values())
    assert 0 < actors <= nodes["tools"]["max_workers"] * nodes["tools"]["resources"]["tools"]


def test_the_kuberay_example_runs_files_of_this_checkout():
    _, *paths = yaml.safe_load((ROOT / "jobs" / "rayjob.yaml").read_text())["spec"]["entrypoint"].split()
    assert [(ROOT / path.removeprefix("/opt/toolformer/")).is_file() for path in paths] == [True, True]
