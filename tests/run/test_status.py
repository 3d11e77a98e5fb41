import time

import pytest

from tests.support.runs import published, scored_documents
from toolformer_ray import UserError, api
from toolformer_ray.errors import ToolformerError
from toolformer_ray.run import heartbeat as note
from toolformer_ray.util.storage import Location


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
