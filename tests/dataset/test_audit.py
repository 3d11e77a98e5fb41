import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.support.runs import EXPRESSION, call, published, rows_of
from toolformer_ray import api
from toolformer_ray.cli.main import main
from toolformer_ray.dataset.same_call import same_call
from toolformer_ray.errors import UserError
from toolformer_ray.text.records import Document, ListedCall, Site, Window

TEXT = "We had 2 pears and 3 plums, so 5 fruits, then 6 bowls and 7 cups."
SHOP = "Of 100 coats at $140, with 20% off, 1/4 of the 48 blue and 3/4 of the 24 red went in 2 days to 4 towns: "


def known_file(folder, *records):
    (folder / "known.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    return folder / "known.jsonl"


def known(word, input, **more):
    return {"offset": TEXT.index(f" {word}"), "input": input, **more}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit") / "run"
    calls = [call(TEXT, "5", 2), call(TEXT, "6", 0.75, input="2 * 3"), call(TEXT, "7", 2, input="2 + 5")]
    published(folder, [(Document(id, TEXT), calls) for id in ("1", "unlabelled")])
    return folder


@pytest.mark.parametrize(
    ("one", "other", "results", "same"),
    [
        ("140 * 0.2", "20/100*140", ("28", "28.00"), True),
        ("140 * 0.2", "20*140*.01", ("28", 28), True),
        ("48 * 1/4", "48 / 4", ("12", "12"), True),
        ("48 * 0.25", "48/4", ("12", None), True),
        ("24 * 3/4", ".75*24", ("18", "18"), True),
        ("48 * 0.5", "48/2", ("24", "24"), True),
        ("24 + 24", "24 * 2", ("48", "48"), False),  # the second takes the text's 2
        ("24 / 140", "24 / 140 * 100", ("0.17", "17.14"), True),
        ("48 / 2", "20 + 4", ("24", "24"), False),
        ("48 - 24", "48 + 24", ("24", "72"), False),
        ("48 + 24", "48 + 20 + 4", ("72", "72"), False),
    ],
)
def test_expressions_match_by_the_values_they_use(one, other, results, same):
    text = SHOP + "17% in all."
    site = Site(Window(Document("d", text), 0, len(text), 0), len(SHOP) - 1)
    calls = [ListedCall(0, input, None, result) for input, result in zip((one, other), results, strict=True)]
    assert same_call(site, EXPRESSION, *calls) == same_call(site, EXPRESSION, *reversed(calls)) == same


def test_typed_arguments_match_as_values_and_in_their_order():
    types = {"a": {"type": "number"}, "b": {"type": "number"}, "unit": {"type": "string", "default": "km"}}
    site = Site(Window(Document("d", TEXT), 0, len(TEXT), 0), 30)

    def same(other):
        return same_call(
            site, {"type": "object", "properties": types}, ListedCall(0, '2, 3, "km"'), ListedCall(0, other)
        )

    assert same("b=3.0, a=2") and same("2, 3, 'KM'") and not same("3, 2")


def test_figures_and_the_step_that_lost_each_call(run, tmp_path, capsys):
    gold = [
        known("5", "3+2", tool="calculator") | {"offset": TEXT.index("5")},
        known("6", "3*2"),
        known("7", "6 + 1"),
        known("cups", "1 + 1"),
        known("plums", "x", tool="Weather"),
    ]
    file = known_file(tmp_path, {"id": 1, "gold": gold}, {"id": "absent", "gold": gold})
    assert main(["audit", str(run), "--known", str(file), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["known"], found["kept"], found["precision"], found["recall"]) == (5, 2, 0.5, 0.2)
    assert found["same_operands"]["matched"] == found["documents_not_read"] == 1
    assert [each["reason"] for each in found["missed_calls"][:2]] == ["below_threshold", "other_input"]
    assert sum(found["missed"].values()) == 4 and found["missed"]["tool_not_run"] == 1
    assert [each["input"] for each in found["unmatched_calls"]] == ["2 + 5"]
    main(["audit", str(run), "--known", str(file)])
    assert "precision 50.0%, recall 20.0%" in capsys.readouterr().out


@pytest.mark.parametrize("spell", [json.dumps, repr])
def test_known_calls_in_a_csv_file(run, tmp_path, spell):
    with (tmp_path / "known.csv").open("w") as file:
        csv.writer(file).writerows([("id", "gold"), (1, spell([known("5", "2 + 3")])), ("unlabelled", "")])
    found = api.audit(run, tmp_path / "known.csv")
    assert (found["precision"], found["recall"]) == (0.25, 1)


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([{"id": "1", "calls": []}], "no column `gold`"),
        ([{"gold": []}], "line 1: it has no id"),
        ([{"id": "1", "gold": []}] * 2, "line 2: its id '1' is an earlier"),
        ([{"id": "1", "gold": [{"input": "2"}]}], "cannot read a call's offset"),
        ([{"id": "other", "gold": []}], "no id in"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(run, tmp_path, records, message):
    with pytest.raises(UserError, match=message):
        api.audit(run, known_file(tmp_path, *records))


def test_a_run_of_format_version_1(tmp_path):
    run = shutil.copytree(Path(__file__).parent / "stored/version_1", tmp_path / "run")
    records = [{"id": row["id"], "gold": [*row["calls"], {"offset": 0, "input": "1"}]} for row in rows_of(run)]
    found = api.audit(run, known_file(tmp_path, *records))
    assert found["precision"] == 1 and found["missed"] == {"not_scored": len(records)}
