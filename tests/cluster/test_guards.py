"""What keeps a job from mixing results, losing a folder or shipping a secret. None of it needs Ray."""

import time

import pytest

from tests.dataset.runs import published, scored_documents
from toolformer_ray import UserError, api
from toolformer_ray.cluster import note
from toolformer_ray.cluster.shipping import stage
from toolformer_ray.cluster.tool_digests import ToolDigests
from toolformer_ray.storage import Location


def test_a_changed_source_file_or_hidden_option_is_noticed_until_the_user_vouches_for_it(tmp_path):
    run, source = Location.of(tmp_path / "run"), tmp_path / "mine.py"
    source.write_text("city = 'Lisbon'")

    def job(sort_key="sesame", **more):
        return api.job(
            tools={
                "mine": {
                    "source": f"{source}:city",
                    "options": {"sort_key": sort_key, "codes": {404: 1, "other": 2}},
                    **more,
                }
            }
        )

    ToolDigests(run, job()).record()
    assert "sesame" not in (tmp_path / "run/shards/tools.json").read_text()
    ToolDigests(run, job(cap=3)).check()
    with pytest.raises(UserError, match=r"tools\.mine\.same_results"):
        ToolDigests(run, job("name")).check()
    source.write_text("city = 'Leeds'")
    with pytest.raises(UserError, match="have changed"):
        ToolDigests(run, job()).check()
    ToolDigests(run, job(same_results=True)).check()
    ToolDigests(run, job()).forget()
    ToolDigests(run, job()).check()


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
