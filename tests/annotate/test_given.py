import csv
import json

import pytest

from tests.annotate.running import annotate
from tests.support import fakes
from tests.support.runs import config_of
from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.corpus.columns import given_calls
from toolformer_ray.corpus.plan import freeze_plan, read_shard
from toolformer_ray.errors import UserError
from toolformer_ray.text.records import Document, ListedCall
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.util.storage import Location

TEXT = "The depot sent 12 crates of 43 apples, so the market got 516 apples, and 55 in all."
AT = TEXT.index(" 516")
CALL = {"offset": AT, "input": "43 * 12"}


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return fakes.FakeEngine(Encoder.load(fakes.tiny_model(tmp_path_factory.mktemp("model"))))


def filtered(engine, calls, text=TEXT, tools="calculator", **settings):
    config = config_of(tools=tools, calls_column="calls", **settings)
    return annotate(
        config, list(load_tools(config).values()), engine, Document("d", text, given=given_calls(text, calls))
    )


@pytest.mark.parametrize("recipe", ["guided", "paper"])
@pytest.mark.parametrize("more", [{}, {"tool": "Calculator"}, {"tool": "calculator", "offset": AT + 1}])
def test_only_the_given_calls_are_scored(engine, recipe, more):
    calls, _ = filtered(engine, [CALL | more], recipe=recipe)
    assert [(each.offset, each.input, each.result) for each in calls] == [(AT, "43 * 12", "516")]


def test_the_papers_heuristic_does_not_hide_a_given_call(engine):
    text = "The depot sent a dozen crates, so the market got 516 apples."
    calls, _ = filtered(engine, [CALL | {"offset": text.index("516")}], text, recipe="paper")
    assert len(calls) == 1


def test_other_proposers_can_be_added(engine):
    more = {"tools__calculator__proposers": ["own"], "tools__calculator__min_odds": -1000}
    calls, _ = filtered(engine, [CALL], **more)
    assert {each.result for each in calls} == {"516", "55"}


def test_every_call_that_is_lost_is_counted(engine):
    text = f"{TEXT} {'q' * 400} The end."
    lost = [
        {"offset": -1},
        {"offset": 10**30},
        {"offset": len(TEXT)},
        {"offset": AT + 2},
        {"tool": "weather"},
        {"tool": "Calendar", "input": ""},
        {"input": "a[0]"},
        {"input": "516 * 1"},
    ]
    calls, funnels = filtered(
        engine, [CALL | {"tool": "calculator"} | each for each in lost], text, "calculator,calendar"
    )
    assert not calls
    assert funnels["Calculator"].positions_dropped == {"no_window": 3, "no_token": 1, "unknown_tool": 1}
    assert funnels["Calculator"].dropped == {"malformed": 1, "look_ahead": 1}
    assert funnels["Calendar"].positions_dropped == {"no_fields": 1}


def test_a_call_with_no_tool_is_rejected_where_the_job_has_several():
    document = Document("d", TEXT, given=given_calls(TEXT, [CALL]))
    assert "--tools" in Annotation().unfit(config_of(), document)
    assert Annotation().unfit(config_of(tools="calculator"), document) is None


def read(file, folder):
    config, run = config_of(input=[str(file)], calls_column="calls", shard_docs=9), Location.of(folder / "run")
    (shard,) = freeze_plan(config, run).shards
    return read_shard(run, shard, config.corpus)


def test_the_column_is_read_from_csv_and_is_not_passed_through(tmp_path):
    cells = [json.dumps([CALL]), repr([CALL]), "", "[{", '[{"offset": "soon", "input": "1"}]', '{"offset": 1}']
    with (tmp_path / "in.csv").open("w") as file:
        csv.writer(file).writerows([("text", "calls"), *((TEXT, cell) for cell in cells)])
    documents, rejections = read(tmp_path / "in.csv", tmp_path)
    assert [each.given for each in documents] == [(ListedCall(AT, "43 * 12"),)] * 2 + [()]
    assert not any(each.columns for each in documents)
    causes = ["the calls are not JSON", "cannot read a call's offset", "cannot read the calls"]
    assert all(each.reason.startswith(cause) for each, cause in zip(rejections, causes, strict=True))


def test_changed_calls_are_a_changed_input_and_a_missing_column_is_named(tmp_path):
    file = tmp_path / "in.jsonl"
    file.write_text(json.dumps({"text": TEXT, "cals": [CALL]}))
    with pytest.raises(UserError, match=r"nearest is 'cals'.*--calls-column"):
        read(file, tmp_path)
    file.write_text(json.dumps({"text": TEXT, "calls": [CALL]}))
    read(file, tmp_path)
    file.write_text(json.dumps({"text": TEXT, "calls": []}))
    with pytest.raises(UserError, match="input has changed"):
        read(file, tmp_path)
