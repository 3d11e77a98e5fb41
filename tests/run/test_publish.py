import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyarrow as pa
import pytest

from tests.support.runs import call, config_of, publish, published, rows_of, scored_documents, shard_stats, write_run
from toolformer_ray.dataset.verify import verify
from toolformer_ray.errors import RunError, UserError
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.run.manifest import read_manifest
from toolformer_ray.run.publishing import splits
from toolformer_ray.run.record import ShardStats
from toolformer_ray.run.shards import finished_shards, read_stats, write_shard
from toolformer_ray.run.targets import TargetCuts
from toolformer_ray.text.calls import remove_spans
from toolformer_ray.text.records import Document, Rejection
from toolformer_ray.util.redact import without_secrets
from toolformer_ray.util.storage import Location

TEXT = "So 2 and 3 make 5 on Monday and 7 or 9 later."


def test_thresholds_come_first_then_one_call_an_offset_then_caps(tmp_path):
    calls = [
        call(TEXT, "5", 1.5),
        call(TEXT, "5", 2.5, "Calendar"),  # would win the offset, but misses its own threshold
        call(TEXT, "5", 1.25, input="1 + 4"),
        call(TEXT, "Monday", 3.0, "Calendar"),
        call(TEXT, "7", 1.25),
        call(TEXT, "9", 1.0),
    ]
    settings = {"tools__calendar__threshold": 3.0, "tools__calculator__cap": 1, "output__max_document_calls": 3}
    manifest = published(tmp_path, [(Document("a", TEXT), calls)], **settings)
    [row] = rows_of(tmp_path)
    assert row["text"] == TEXT.replace("5 on", "[Calculator(2 + 3) -> 5] 5 on [Calendar() -> Monday]")
    calculator, calendar = manifest["tools"].values()
    assert calculator["dropped"] == {"no_gain": 1, "same_offset": 1, "document_cap": 1, "tool_cap": 1}
    assert (calculator["passed"], calculator["kept"]) == (3, 1)
    assert calendar["dropped"] == {"no_gain": 1, "below_threshold": 1}


def test_removing_the_spans_gives_back_every_source(tmp_path):
    documents = scored_documents(40)
    manifest = published(tmp_path, documents, output__keep_no_call=True)
    rows = rows_of(tmp_path)
    sources = {row["id"]: remove_spans(row["text"], [(c["start"], c["end"]) for c in row["calls"]]) for row in rows}
    assert sources == {document.id: document.text for document, _ in documents}
    assert manifest["documents"]["no_call"] == sum(not row["calls"] for row in rows) > 0


def test_shard_size_and_order_change_nothing_even_where_gains_tie_at_a_cap(tmp_path):
    documents = scored_documents(120)
    settings = {"tools__calculator__cap": 25, "output__validation_share": 0.2}
    one = published(tmp_path / "one", documents, shard_docs=120, **settings)
    many = published(tmp_path / "many", documents[::-1], shard_docs=7, **settings)
    for split in ("train", "validation"):
        assert rows_of(tmp_path / "one", split) == rows_of(tmp_path / "many", split) != []
    assert one["tools"] == many["tools"]
    assert one["tools"]["Calculator"]["kept"] == 25


def test_target_cuts_do_not_depend_on_the_order_in_which_shards_finish():
    cuts = TargetCuts({"A": 5, "B": None})
    for number in (3, 1, 1, 2):
        cuts.add(number, ShardStats({"A": Funnel(passed=2)}))
    assert cuts.tools_for(9) == ["A", "B"]
    cuts.add(0, ShardStats({"A": Funnel(passed=1)}))
    assert (cuts.tools_for(2), cuts.tools_for(3)) == (["A", "B"], ["B"])


def test_shards_past_every_target_are_ignored_and_need_not_exist(tmp_path):
    documents = [(Document(f"{n}", TEXT), [call(TEXT, "5", 2), call(TEXT, "Monday", 2, "Calendar")]) for n in range(9)]
    run, config = write_run(tmp_path, documents, shard_docs=2, tools__calculator__target=1, tools__calendar__target=5)
    (tmp_path / "shards/000003.parquet").unlink()
    manifest = publish(run, config)
    assert [(tool["documents"], tool["kept"]) for tool in manifest["tools"].values()] == [(2, 2), (6, 6)]
    assert manifest["shards"] == {"planned": 5, "used": 3}
    assert verify(tmp_path).ok


def test_a_missing_shard_stops_publishing(tmp_path):
    run, config = write_run(tmp_path, scored_documents(30))
    (tmp_path / "shards/000001.parquet").unlink()
    with pytest.raises(RunError, match=r"000001\.parquet is missing"):
        publish(run, config)
    with pytest.raises(UserError, match="not finished"):
        read_manifest(run)


def test_a_late_worker_leaves_a_finished_shard_alone(tmp_path):
    documents, rejections = scored_documents(5), [Rejection("a.jsonl", 3, "not JSON")]
    run, _ = write_run(tmp_path, documents, rejections=rejections)
    write_shard(run, 0, [], ShardStats())
    assert finished_shards(run) == {0}
    assert read_stats(run, 0) == shard_stats(documents, rejections)


@pytest.mark.parametrize("documents", [[], [(Document("a", TEXT), [call(TEXT, "5", 0.75)])]])
def test_a_run_that_keeps_nothing_completes_its_folder(tmp_path, documents):
    manifest = published(tmp_path, documents, rejections=[Rejection("a.jsonl", 3, "not JSON")])
    count = len(documents)
    assert manifest["documents"] == {"read": count + 1, "annotated": 0, "no_call": count, "rejected": 1}
    assert manifest["rejections"] == [{"file": "a.jsonl", "line": 3, "reason": "not JSON"}]
    assert "kept no call" in (tmp_path / "README.md").read_text()
    assert verify(tmp_path).ok


def test_chosen_columns_pass_through_with_their_types(tmp_path):
    types = pa.schema([("bytes", pa.int8()), ("meta.tags", pa.list_(pa.string()))])
    values = [{"bytes": 7, "meta.tags": ["x"]}, {}]
    documents = [(Document(f"{n}", TEXT, columns=each), [call(TEXT, "5", 2)]) for n, each in enumerate(values)]
    published(tmp_path, documents, column_types=types)
    assert [(row["bytes"], row["meta.tags"]) for row in rows_of(tmp_path)] == [(7, ["x"]), (None, None)]


def test_files_are_even(tmp_path):
    documents = [(Document(f"{n}", TEXT), [call(TEXT, "5", 2)]) for n in range(101)]
    manifest = published(tmp_path, documents, shard_docs=13, output__file_mb=len(TEXT) * 25 / 1e6)
    assert sorted(entry["rows"] for entry in manifest["files"]) == [20, 20, 20, 20, 21]


@pytest.mark.parametrize(
    ("documents", "asked", "applied"),
    [(9_999, None, 0), (10_000, None, 0.01), (1, 0.999, 0), (3, 1e-9, 0), (500, 0.2, 0.2)],
)
def test_a_validation_split_is_planned_only_where_neither_split_is_empty(documents, asked, applied):
    plan = splits.plan_splits(((splits.text_fraction(f"doc-{n}"), 1) for n in range(documents)), asked)
    assert plan.validation_share == applied
    assert all(plan.sizes.values()) and sum(plan.sizes.values()) == documents
    assert plan.sizes.get("validation", 0) == pytest.approx(documents * applied, rel=0.3)


def test_publishing_again_leaves_no_stale_file(tmp_path):
    run, config = write_run(tmp_path, scored_documents(60), output__file_mb=0.001, output__validation_share=0.3)
    first = publish(run, config)
    written = (tmp_path / "data/train-00000.parquet").stat().st_ino
    assert publish(run, config) == first
    assert (tmp_path / "data/train-00000.parquet").stat().st_ino == written
    (tmp_path / "data/.train-00001.parquet.0123").write_text("half")
    publish(run, config_of())
    assert [file.name for file in (tmp_path / "data").iterdir()] == ["train-00000.parquet"]
    assert verify(tmp_path).ok


def test_an_interrupted_publish_leaves_the_earlier_one(tmp_path, monkeypatch):
    run, config = write_run(tmp_path, scored_documents(60))
    whole = publish(run, config)

    def interrupt(file):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(splits, "checksum", interrupt)
        publish(run, replace(config, output=replace(config.output, file_mb=0.001)))
    assert read_manifest(run) == whole
    assert verify(tmp_path).ok


@pytest.mark.parametrize("other", [{}, {"output__file_mb": 0.002, "tools__calendar__cap": 9}])
def test_two_drivers_at_once_leave_a_right_folder(tmp_path, other):
    run, config = write_run(tmp_path, scored_documents(200))
    with ThreadPoolExecutor() as pool:
        manifests = list(pool.map(publish, [run, run], [config, config_of(**other)]))
    assert read_manifest(run) in manifests
    assert verify(tmp_path).problems == []


def test_credentials_reach_no_file_of_the_run(tmp_path):
    settings = {
        "input": ["s3://AKIA:hunter2@bucket/part-?.jsonl", "https://example.org/a.jsonl?sig=hunter2"],
        "cluster__address": "ray://me:hunter2@head:10001",
        "tools__calculator__options": {"api_key": "hunter2", "headers": {"X": "hunter2"}, "tokenizer": "gpt2"},
    }
    rejections = [Rejection("s3://AKIA:hunter2@bucket/part-1.jsonl", 1, "empty")]
    manifest = published(tmp_path, scored_documents(5), rejections=rejections, **settings)
    assert not [file for file in tmp_path.rglob("*.*") if b"hunter2" in file.read_bytes()]
    assert manifest["config"]["input"] == ["s3://bucket/part-?.jsonl", "https://example.org/a.jsonl"]
    assert manifest["config"]["tools"]["calculator"]["options"]["tokenizer"] == "gpt2"
    command = ["serve", "--token", "hunter2", "--api-key=hunter2", "--port", "80"]
    assert without_secrets(command) == ["serve", "--token", "<hidden>", "--api-key=<hidden>", "--port", "80"]


def test_the_card_says_what_was_left_out_and_keeps_names_as_text(tmp_path):
    documents = [(Document(f"{n}", TEXT), [call(TEXT, "5", 2)] * (n == 0)) for n in range(4)]
    published(tmp_path, documents, input=["<b>|*.jsonl"])
    card = (tmp_path / "README.md").read_text()
    assert "75.0% of the 4 documents that were read are left out" in card
    assert r"| Source | \<b\>\|\*.jsonl |" in card
    assert "| Calculator | 1 | MIT | 1.0 | 0.5 | none | 1 |" in card


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 3}, "upgrade"),
        ({"files": [{"path": "../x.parquet"}]}, "no data file"),
        ({"files": 3}, "not a"),
    ],
)
def test_a_manifest_that_cannot_be_followed_is_refused(tmp_path, change, message):
    run, config = write_run(tmp_path, [])
    (tmp_path / "manifest.json").write_text(json.dumps(publish(run, config) | change))
    with pytest.raises(UserError, match=message):
        read_manifest(run)


def test_publishing_again_loses_no_file_of_the_users(tmp_path):
    published(tmp_path, scored_documents(5))
    publish(Location.of(tmp_path), config_of())
    assert not list(tmp_path.glob("README-*"))
    (tmp_path / "README.md").write_text("My notes.")
    publish(Location.of(tmp_path), config_of())
    assert [file.read_text() for file in tmp_path.glob("README-*")] == ["My notes."]
    (tmp_path / "data/test-mine.parquet").write_text("mine")
    with pytest.raises(UserError, match=r"test-mine\.parquet is no part"):
        publish(Location.of(tmp_path), config_of())
    assert (tmp_path / "data/test-mine.parquet").exists() and (tmp_path / "manifest.json").exists()
