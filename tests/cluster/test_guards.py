"""What keeps a job from mixing results, losing a folder or shipping a secret. None of it needs Ray."""

import time

import pytest

from tests.support.runs import published, scored_documents
from toolformer_ray import UserError, api
from toolformer_ray.cluster.shipping import stage
from toolformer_ray.errors import ToolformerError
from toolformer_ray.run import heartbeat as note
from toolformer_ray.util.storage import Location


def test_annotate_does_not_undo_a_refilter(tmp_path):
    published(tmp_path / "run", scored_documents(5))
    api.refilter(tmp_path / "run", tmp_path / "strict", threshold=9)
    with pytest.raises(UserError, match="which this would undo"):
        api.annotate("corpus.jsonl", out=tmp_path / "strict")


def test_status_shows_a_stage_that_failed_or_fell_silent(tmp_path, monkeypatch):
    run = Location.of(tmp_path)
    with pytest.raises(UserError), note.noted(run, {"state": "planning"}):
        assert api.status(tmp_path)["state"] == "planning"
        raise UserError("the file is damaged")
    assert [api.status(tmp_path)[key] for key in ("state", "error")] == ["stopped", "the file is damaged"]
    note.write_note(run, {"state": "publishing"})
    later = time.time() + 100
    monkeypatch.setattr(time, "time", lambda: later)
    assert api.status(tmp_path)["state"] == "silent"


def test_a_packages_credentials_are_not_shipped(tmp_path):
    (package := tmp_path / "helpers").mkdir()
    for name in (
        "__init__.py",
        "secrets.py",
        "secretaries.csv",
        "tokenizer.json",
        "service-account.json",
        "prod.env",
        ".env",
    ):
        (package / name).touch()
    stage(api.job(cluster={"ship": [str(package)]}), tmp_path / "staged")
    shipped = {file.name for file in (tmp_path / "staged/helpers").iterdir()}
    assert shipped == {"__init__.py", "secrets.py", "secretaries.csv", "tokenizer.json"}


@pytest.mark.parametrize(
    "text",
    [
        "",
        '{"state": "run',
        "[1]",
        "null",
        '{"state": "running", "documents_per_second": 2}',
        '{"state": 3, "updated_at": "now", "lost": 1, "error": [], "waiting_for": 2}',
    ],
)
def test_status_does_without_a_damaged_note(tmp_path, text):
    published(tmp_path, scored_documents(5))
    (tmp_path / note.PROGRESS).write_text(text)
    assert api.status(tmp_path)["state"] == "complete"
    (tmp_path / "manifest.json").unlink()
    found = api.status(tmp_path)
    assert (found["state"], found["documents"]["done"]) == ("silent", 5)


@pytest.mark.parametrize("name", ["shards/run.json", "manifest.json"])
@pytest.mark.parametrize("text", ["", "[]", '{"config": {}, "tools": [], "shards": 1}'])
def test_a_damaged_record_is_named(tmp_path, name, text):
    published(tmp_path, scored_documents(5))
    (tmp_path / name).write_text(text)
    with pytest.raises(ToolformerError, match=name):
        api.status(tmp_path)


@pytest.mark.parametrize("command", [api.annotate, api.estimate, api.submit])
@pytest.mark.parametrize("setting", [{"samples": 10}, {"answer_column": "a"}, {"top_k": 3}])
def test_another_commands_keyword_is_refused_by_name(tmp_path, command, setting):
    with pytest.raises(UserError, match=f"`{next(iter(setting))}` is a setting of"):
        command("traces.jsonl", out=tmp_path / "out", **setting)
