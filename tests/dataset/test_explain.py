import json

import pytest

from tests.support import fakes
from tests.support.runs import FAKE_ENGINE, annotated, rows_of
from toolformer_ray import api
from toolformer_ray.cli.main import main

TEXT = "The depot sent 12 crates of 43 apples, so the market got 516 apples, and 55 in all."


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return {"model": fakes.tiny_model(tmp_path_factory.mktemp("model")), "engine": FAKE_ENGINE, "tools": "calculator"}


@pytest.mark.parametrize("min_odds", [-1000, 1000])
def test_explain_and_audit_tell_what_annotate_decided(job, tmp_path, min_odds):
    job = job | {"tools.calculator.min_odds": min_odds}
    found = api.explain(TEXT, **job)
    first = found["candidates"][0]
    assert (first["result"], first["fate"]) == ("516", "kept" if min_odds < 0 else "coincidence")
    assert first["odds"] is not None and (first["gain"] is None) == (min_odds > 0)

    funnel = annotated(tmp_path / "run", [{"id": "d", "text": TEXT}], output__keep_no_call=True, **job)["tools"]
    assert [row["text"] for row in rows_of(tmp_path / "run")] == [found["annotated"]]
    assert funnel["Calculator"]["candidates"] == len(found["candidates"])

    gold = [{"offset": first["offset"], "input": "43*12"}, {"offset": 3, "input": "1 + 1"}]
    (tmp_path / "known.jsonl").write_text(json.dumps({"id": "d", "gold": gold}))
    missed = api.audit(tmp_path / "run", tmp_path / "known.jsonl")["missed"]
    assert missed == {"no_proposal": 1} | ({} if min_odds < 0 else {"coincidence": 1})


def test_a_text_with_no_candidate_needs_no_model_and_says_why(job, capsys):
    flags = ["--model", job["model"], "--tools", "calculator", "--engine", "absent.py:engine"]
    assert main(["explain", "The depot sent nothing.", *flags]) == 0
    assert "Calculator: no candidate. Its own proposer found no place" in capsys.readouterr().out


def test_a_field_may_hold_the_calls_column(job):
    calls = json.dumps([{"offset": TEXT.index("516"), "input": "500 + 17"}])
    (only,) = api.explain(TEXT, fields={"calls": calls}, calls_column="calls", **job)["candidates"]
    assert (only["result"], only["fate"]) == ("517", "no_evidence")
