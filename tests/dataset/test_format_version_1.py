"""Every release must open the folders in `stored/`. Never make one again: a new format gets a new folder beside it.

With SmolLM2-135M, `toolformer annotate` made `version_1` from `corpus.jsonl`, and `toolformer chains` made
`chains_version_1` from `questions.jsonl`. `checkpoint_version_1` is a tiny random model, tuned on the first.
"""

import json
import shutil
from pathlib import Path

import datasets
import pytest

from tests.support.runs import edit_first_call, rows_of
from toolformer_ray import UserError, api
from toolformer_ray.dataset.export import export
from toolformer_ray.dataset.refilter import refilter
from toolformer_ray.dataset.report import report
from toolformer_ray.dataset.verify import verify

STORED = Path(__file__).parent / "stored/version_1"
ORCHARD = "The orchard has 23 rows of 47 trees each, so there are [Calculator(23 * 47) -> 1081] 1081 trees in total."


def test_it_verifies_and_loads(tmp_path):
    result = verify(STORED)
    assert (result.problems, result.notes, result.calls) == ([], [], 3)
    assert ORCHARD in datasets.load_dataset(str(STORED), cache_dir=str(tmp_path))["train"]["text"]


def test_it_refilters_exports_and_reports(tmp_path):
    refilter(STORED, tmp_path / "same")
    assert rows_of(tmp_path / "same") == rows_of(STORED)
    refilter(STORED, tmp_path / "strict", threshold=2)
    assert [row["id"] for row in rows_of(tmp_path / "strict")] == ["notice", "orchard"]
    assert export(STORED, tmp_path / "messages", format="messages") == {"train": 3}
    assert "23 * 47" in Path(report(STORED, tmp_path)).read_text(encoding="utf-8")


@pytest.mark.model
def test_the_model_still_gives_its_losses_and_exposes_an_edit(tmp_path):
    run = shutil.copytree(STORED, tmp_path / "run")
    edit_first_call(run, loss_result=-0.05, gain=0.05)
    result = verify(run, rescore=3, engine={"options": {"device": "cpu"}})
    assert (result.rescored, result.problem_count) == (3, 1)
    assert result.largest_difference == pytest.approx(0.05, abs=1e-3)


def test_the_chains_run_verifies_refilters_and_exports(tmp_path):
    run = STORED.with_name("chains_version_1")
    assert (verify(run).problems, verify(run).calls) == ([], 3)
    assert refilter(run, tmp_path / "all", threshold=-1000)["tools"]["Calculator"]["kept"] == 4
    assert export(run, tmp_path / "messages", format="messages") == {"train": 2}


@pytest.mark.model
def test_the_chains_run_resumes_as_finished(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED.parent, tmp_path / "stored"))
    run, settings = Path("chains_version_1"), {"model": "HuggingFaceTB/SmolLM2-135M", "trace_column": "trace"}
    before = rows_of(run)
    assert api.chains("questions.jsonl", out=run, **settings)["traces"]["kept"] == 2
    assert rows_of(run) == before and not list(run.glob("README-*"))


def test_an_unfinished_run_is_refused_and_left_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED.parent, tmp_path / "stored"))
    monkeypatch.setattr("toolformer_ray.cluster.job.pin_model", lambda config: config.revision)
    for name in ("manifest.json", "shards/000001.parquet"):
        Path("version_1", name).unlink()
    for _ in ("with its record", "with a plan alone"):
        with pytest.raises(UserError, match=r"0\.3\.0.*finish it with that release, or give --out a new folder"):
            api.annotate("corpus.jsonl", out="version_1", model="HuggingFaceTB/SmolLM2-135M")
        assert Path("version_1/shards/000000.parquet").exists()
        Path("version_1/shards/run.json").unlink(missing_ok=True)


def test_refiltering_leaves_behind_what_the_manifest_should_not_have_held(tmp_path):
    run = shutil.copytree(STORED, tmp_path / "run")
    for file in (run / "manifest.json", run / "shards/run.json"):
        stored = json.loads(file.read_text())
        stored["config"]["tools"]["calculator"] |= {"source": "mine.py:make", "options": {"dsn": "me/sesame@db"}}
        stored["config"]["engine"]["options"] = {"licence": "sesame"}
        file.write_text(json.dumps(stored))
    (run / "shards/progress.json").write_text('{"error": "/v1?api_key=sesame"}')
    assert "sesame" not in str(refilter(run, tmp_path / "again"))
    assert not [file for file in (tmp_path / "again").rglob("*.*") if b"sesame" in file.read_bytes()]


def test_the_checkpoint_decodes():
    (made,) = api.generate("The orchard has", model=STORED.with_name("checkpoint_version_1"), max_tokens=4)
    assert made.text == "eeee"
