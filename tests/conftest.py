import logging
import os

import pytest
from hypothesis import settings

from tests.support.fakes import tiny_model
from toolformer_ray.util.storage import _native

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
# Ray's own limit on how long a worker takes to start is too short for a busy machine.
os.environ["RAY_worker_register_timeout_seconds"] = "600"  # noqa: SIM112

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    """When processes share the files, those that start Ray go first, so that no long one is left for the end."""
    if hasattr(config, "workerinput"):
        slow = {item.path for item in items if item.get_closest_marker("ray")}
        items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def tokenizer_folder(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(autouse=True)
def _own_log_handlers(monkeypatch):
    """`main` points the log at the standard error of the test that calls it."""
    monkeypatch.setattr(logging.getLogger("toolformer_ray"), "handlers", [])


@pytest.fixture(autouse=True)
def _own_private_values(monkeypatch):
    """One test's options are not blanked in the messages of the next."""
    monkeypatch.setattr("toolformer_ray.util.redact._private", set())


@pytest.fixture
def s3(monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
        "AWS_ACCESS_KEY_ID": "tester",
        "AWS_SECRET_ACCESS_KEY": "not-for-the-run-folder",
        "AWS_DEFAULT_REGION": "us-east-1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    _native.cache_clear()  # a client of an earlier test would ask that test's port
    boto3.client("s3").create_bucket(Bucket="corpora")
    yield settings
    server.stop()


@pytest.fixture
def run(tmp_path, tokenizer_folder):
    """A published run with two splits and several files."""
    from tests.support.runs import published, scored_documents

    settings = {"model": tokenizer_folder, "output__validation_share": 0.2, "output__file_mb": 0.002}
    published(tmp_path / "run", scored_documents(60), **settings)
    return tmp_path / "run"
