import gzip
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.corpus.helpers import ROWS, contents, job, json_lines, numbered, read, write
from toolformer_ray.corpus import plan as planning
from toolformer_ray.corpus.intake import UniqueIds
from toolformer_ray.corpus.plan import discard_staging, freeze_plan, load_plan, locate, read_shard, restore_staging
from toolformer_ray.corpus.staging import shard_characters
from toolformer_ray.errors import RunError, UserError
from toolformer_ray.util.storage import Location


@pytest.fixture
def run(tmp_path):
    return Location.of(tmp_path / "out")


@pytest.fixture
def file(tmp_path):
    return write(tmp_path / "in/a.jsonl", numbered(200))


def test_one_gzip_file_spreads_over_shards_that_no_longer_need_it(tmp_path, run):
    config = job(file := write(tmp_path / "a.jsonl.gz", gzip.compress(json_lines(numbered(5000)))), shard_docs=30)
    plan = freeze_plan(config, run)
    file.unlink()
    assert [each.number for each in plan.shards] == list(range(167))
    assert sorted(each.documents for each in plan.shards) == [20] + [30] * 166
    documents, _ = contents(run, plan, config)
    assert [{"id": each.id, "text": each.text} for each in documents] == numbered(5000)
    assert (plan.documents, plan.characters) == (5000, sum(len(each.text) for each in documents))


def test_the_shard_size_follows_the_corpus(file, run):
    assert 12 <= len(freeze_plan(job(file), run).shards) <= 20
    assert 2_000 < 4_000_000_000 / shard_characters(4_000_000_000) < 10_000


def test_the_seed_alone_decides_the_order(file, run):
    one, again, other = (
        [each.group for each in freeze_plan(job(file, seed=seed), run / name).shards]
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    )
    assert one == again != other
    assert one != sorted(one) == sorted(other)


def test_ids_are_unique_and_the_same_at_any_shard_size_and_place(tmp_path):
    rows = [{"id": 7, "text": "A."}, {"id": "7", "text": "B."}, {"id": 0.0, "text": "C."}, *[{"text": "D."}] * 2]
    ids = [each.id for each in read(write(tmp_path / "a.jsonl", rows))[0]]
    assert ids[:3] == ["7", "7#2", "0"]
    assert ids[4] == f"{ids[3]}#5"
    assert [each.id for each in read(write(tmp_path / "far/b.jsonl", rows), shard_docs=2)[0]] == ids


@given(st.lists(st.sampled_from([None, "a", "b", "a#2", "a#3", "a#3#4"]), max_size=20), st.integers(1, 5))
def test_no_ids_collide_however_they_are_batched(given_ids, size):
    ids = UniqueIds()
    batched = [each for at in range(0, len(given_ids), size) for each in ids.assign(given_ids[at : at + size])]
    assert batched == UniqueIds().assign(given_ids)
    assert len(set(batched) - {None}) == len(given_ids) - given_ids.count(None)


def test_chosen_columns_pass_through_with_types_that_fit_every_row(tmp_path, run):
    early = write(tmp_path / "a.jsonl", [{"doc": {"body": "A."}, "meta": {"score": 1}, "date": None}] * 3000)
    late = write(tmp_path / "b.jsonl", [{"doc": {"body": "B."}, "meta": {"score": 0.5}, "date": "crawled"}])
    config = job(early, late, text_column="doc.body", keep_columns=("meta.score", "date"))
    plan = freeze_plan(config, run)
    assert plan.column_types == pa.schema({"meta.score": pa.float64(), "source_date": pa.string()})
    documents, _ = contents(run, plan, config)
    assert documents[0].columns == {"meta.score": 1, "source_date": None}
    assert (documents[-1].columns, documents[-1].date) == ({"meta.score": 0.5, "source_date": "crawled"}, None)


def test_a_kept_column_of_mixed_types_is_refused(tmp_path):
    with pytest.raises(UserError, match="'tag' has values of no one type"):
        read(write(tmp_path / "a.jsonl", [{"text": "A.", "tag": tag} for tag in (1, "x")]), keep_columns=("tag",))


def test_a_limit_stops_reading(tmp_path, run):
    cut = write(tmp_path / "in/a.jsonl.gz", gzip.compress(json_lines(numbered(40_000)))[:-100])
    write(tmp_path / "in/b.parquet", b"never opened")
    plan = freeze_plan(job(cut.parent, limit=5), run)
    assert plan.documents == 5
    os.utime(cut, (1, 1))
    assert freeze_plan(job(cut.parent, limit=5), run) == plan


def test_too_many_rejections_stop_the_run_and_freeze_nothing(tmp_path, run):
    file = write(tmp_path / "a.jsonl", json_lines(numbered(80)) + b"oops\n" * 20)
    with pytest.raises(UserError, match=r"20 of 100 .*20 not JSON, first at .*a\.jsonl line 81.*max_rejected_share"):
        freeze_plan(job(file), run)
    assert not any(each.is_file for each in run.children(recursive=True))
    assert freeze_plan(job(file, max_rejected_share=0.2), run).rejected == 20


def test_a_few_bad_lines_stop_a_small_file_only_under_a_given_share(tmp_path):
    file = write(tmp_path / "a.jsonl", json_lines(ROWS) + b"oops\n")
    assert len(read(file)[0]) == 3
    with pytest.raises(UserError, match="1 of 4"):
        read(file, max_rejected_share=0.05)


def test_a_copy_of_the_input_resumes(file, run, tmp_path):
    plan = freeze_plan(job(file.parent), run)
    shutil.copytree(file.parent, tmp_path / "copy", copy_function=shutil.copy)
    assert freeze_plan(job(tmp_path / "copy"), run) == plan == load_plan(run)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", json_lines(numbered(200)).replace(b"birds", b"bards", 1)),
        ("a.jsonl", numbered(201)),
        ("b.jsonl", ROWS),
    ],
    ids=["same size", "longer", "new file"],
)
def test_a_changed_input_is_refused(file, run, name, content):
    freeze_plan(job(file.parent), run)
    write(file.parent / name, content)
    with pytest.raises(UserError, match=f"input has changed.*{name}"):
        freeze_plan(job(file.parent), run)


@pytest.mark.parametrize("name", ["limit", "shard_docs", "seed"])
def test_a_changed_setting_is_refused_by_name(file, run, name):
    freeze_plan(job(file), run)
    with pytest.raises(UserError, match=f"{name} is 3"):
        freeze_plan(job(file, **{name: 3}), run)


def test_a_driver_that_dies_while_planning_blocks_nothing(file, run, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(planning, "astuple", lambda _: 1 / 0)  # after staging, with no clean-up
        freeze_plan(job(file), run)
    assert len(contents(run, freeze_plan(job(file), run), job(file))[0]) == 200


def test_drivers_that_plan_at_once_get_the_same_shards(file, run):
    config = job(file)
    with ThreadPoolExecutor(4) as pool:
        plans = list(pool.map(lambda _: freeze_plan(config, run), range(4)))
    shards = [[read_shard(run, each, config.corpus) for each in plan.shards] for plan in [*plans, load_plan(run)]]
    assert all(each == shards[0] for each in shards)


def test_a_plan_that_another_job_wrote_meanwhile_is_kept(file, run, monkeypatch):
    def stage_after_a_rival(*arguments):
        monkeypatch.undo()
        freeze_plan(job(file, limit=9), run)
        return planning.stage(*arguments)

    monkeypatch.setattr(planning, "stage", stage_after_a_rival)
    with pytest.raises(UserError, match=r"corpus\.limit"):
        freeze_plan(job(file), run)
    assert len(contents(run, load_plan(run), job(file))[0]) == 9


def test_discarded_staging_comes_back_on_request(file, run):
    config = job(file)
    plan = freeze_plan(config, run)
    before = contents(run, plan, config)
    discard_staging(run)
    assert freeze_plan(config, run) == load_plan(run) == plan
    with pytest.raises(RunError, match="staged input"):
        contents(run, plan, config)
    restore_staging(config, run)
    assert contents(run, plan, config) == before


def test_a_document_can_be_traced_to_its_line(file, run):
    (shard,) = freeze_plan(job(file, shard_docs=200), run).shards
    assert locate(run, shard, "00041") == (str(file), 42)
