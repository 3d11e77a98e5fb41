"""Every release must open `stored/version_1`. Never make it again: a new format gets a new folder beside it.

`toolformer annotate` made it from `stored/corpus.jsonl` with SmolLM2-135M.
"""

import shutil
from pathlib import Path

import datasets
import pytest

from tests.dataset.runs import edit_first_call, rows_of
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
