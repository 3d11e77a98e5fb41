import pytest

from tests.dataset.runs import published, scored_documents


@pytest.fixture
def run(tmp_path, tokenizer_folder):
    """A published run with two splits and several files."""
    settings = {"model": tokenizer_folder, "output__validation_share": 0.2, "output__file_mb": 0.002}
    published(tmp_path / "run", scored_documents(60), **settings)
    return tmp_path / "run"
