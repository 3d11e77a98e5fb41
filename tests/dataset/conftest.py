import pytest

from tests.dataset.runs import published, scored_documents
from tests.fakes import tiny_model


@pytest.fixture(scope="session")
def tokenizer_folder(tmp_path_factory):
    return tiny_model(tmp_path_factory.mktemp("model"))


@pytest.fixture
def run(tmp_path, tokenizer_folder):
    """A published run with two splits and several files."""
    settings = {"model": tokenizer_folder, "output__validation_share": 0.2, "output__file_mb": 0.002}
    published(tmp_path / "run", scored_documents(60), **settings)
    return tmp_path / "run"
