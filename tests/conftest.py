import logging
import os

import pytest
from hypothesis import settings

from tests.fakes import tiny_model

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tokenizer_folder(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture(autouse=True)
def _own_log_handlers(monkeypatch):
    """`main` points the log at the standard error of the test that calls it."""
    monkeypatch.setattr(logging.getLogger("toolformer_ray"), "handlers", [])
