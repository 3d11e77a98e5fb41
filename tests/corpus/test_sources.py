import os
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import fsspec
import pytest

from tests.corpus.helpers import ROWS, job, json_lines, plain, read, texts, write
from tests.corpus.test_file_formats import parquet, table
from toolformer_ray.corpus.plan import check_input, discard_staging, freeze_plan
from toolformer_ray.corpus.sources import search_input
from toolformer_ray.errors import UserError
from toolformer_ray.util.storage import Location


@pytest.fixture
def folder(tmp_path):
    for name in ("b.jsonl", "a.jsonl", "deep/er/c.jsonl", ".cache/d.jsonl", "README.md", "logo.png"):
        write(tmp_path / "in" / name, [{"text": name[-7]}])
    return tmp_path / "in"


def test_a_folder_gives_its_data_files_in_order_and_names_what_it_skips(folder, caplog):
    assert texts(folder) == ["a", "b", "c"]
    check_input(job(folder))
    assert all(name in caplog.text for name in ("logo.png", "README.md", ".cache"))


def test_the_plan_counts_the_skipped_files_by_reason(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.jsonl", *(f"{number}.pdf" for number in range(7))):
        write(tmp_path / "in" / name, ROWS)
    [skipped] = freeze_plan(job("in"), Location.of("run")).skipped_files
    assert str(skipped).endswith("in/3.pdf, in/4.pdf and 2 more (a formatted document: save it as plain text)")


def test_what_another_input_reads_is_not_counted_as_skipped(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    write(folder / "_extra/e.jsonl", ROWS)
    _, skipped = search_input(job("in", "in/_extra", "in/*"))
    assert sorted(name for each in skipped for name in each.names) == ["in/.cache", "in/README.md", "in/logo.png"]


@pytest.mark.parametrize(
    ("glob", "found"), [("*.jsonl", "ab"), ("**/*.jsonl", "abc"), ("d*/*/?.jsonl", "c"), ("*", "abc")]
)
def test_globs_match_as_in_a_shell(folder, glob, found):
    assert texts(folder / glob) == list(found)


def test_a_file_that_is_reached_twice_is_read_once(folder):
    (folder / "loop").symlink_to(folder)
    assert texts(folder / "b.jsonl", folder) == ["b", "a", "c"]


@pytest.mark.parametrize("glob", ["", "**/*"])
def test_run_folders_inside_the_input_are_not_input(folder, glob):
    write(folder / "out/notes.jsonl", ROWS)
    for out in ("out", "out", "second"):
        assert texts(folder / glob, out=folder / out) == ["a", "b", "c"]


def test_the_input_folder_cannot_be_the_output(folder):
    with pytest.raises(UserError, match="both the input and the output"):
        read(folder, out=folder)


@pytest.mark.parametrize(("name", "cause"), [("no.jsonl", "not exist"), ("*.csv", "no file"), ("logo.png", "format")])
def test_a_wrong_path_is_refused(folder, name, cause):
    with pytest.raises(UserError, match=cause):
        check_input(job(folder / name))


def test_files_without_a_suffix_are_read_in_the_given_format(tmp_path):
    write(tmp_path / "part-00000", ROWS)
    write(tmp_path / "_SUCCESS", b"done")
    assert plain(tmp_path, format="jsonl") == ROWS


def test_input_and_run_folder_may_be_on_an_fsspec_file_system():
    root = f"memory://{uuid.uuid4().hex}"
    fsspec.filesystem("memory").pipe(
        {f"{root}/in/1.jsonl": json_lines(ROWS[:1]), f"{root}/in/2.jsonl": json_lines(ROWS[1:])}
    )
    for typed in ("in/*.jsonl", "in"):
        assert plain(f"{root}/{typed}", out=f"{root}/in/out") == ROWS
    assert [each.uri for each in check_input(job(f"{root}/in"))] == [f"{root}/in/1.jsonl", f"{root}/in/2.jsonl"]


def test_a_saved_dataset_gives_one_split_without_its_caches(tmp_path):
    from datasets import Dataset, DatasetDict

    splits = DatasetDict(train=Dataset.from_list(ROWS[:2]), test=Dataset.from_list(ROWS[2:]))
    splits.save_to_disk(tmp_path, num_shards={"train": 2, "test": 1})
    first = tmp_path / "train/data-00000-of-00002.arrow"
    write(tmp_path / "train/cache-1.arrow", first.read_bytes())
    assert plain(tmp_path) == ROWS[:2]
    assert plain(tmp_path, split="test") == plain(tmp_path / "test") == ROWS[2:]
    first.unlink()
    with pytest.raises(UserError, match=f"lacks its file {first.name}"):
        read(tmp_path)


@pytest.mark.parametrize("file", ["train.jsonl", "train.csv"])
def test_a_hub_dataset_is_streamed_at_one_revision(tmp_path, monkeypatch, file):
    import datasets
    from huggingface_hub import HfApi

    (tmp_path / "repo").mkdir()
    table = datasets.Dataset.from_list(ROWS)
    (table.to_csv if file.endswith(".csv") else table.to_json)(tmp_path / "repo" / file)
    load, asked = datasets.load_dataset, []

    def load_from_folder(name, subset, revision, streaming):
        asked.append((name, subset, revision))
        return load(str(tmp_path / "repo"), streaming=streaming, cache_dir=str(tmp_path / "cache"))

    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets, "load_dataset", load_from_folder)
    monkeypatch.setattr(HfApi, "dataset_info", lambda *_, **__: SimpleNamespace(sha="abc"))
    assert plain("owner/notes", subset="en", limit=2, out=tmp_path / "out") == ROWS[:2]
    monkeypatch.setattr(HfApi, "dataset_info", lambda *_, **__: SimpleNamespace(sha="newer"))
    discard_staging(Location.of(tmp_path / "out"))
    assert plain("owner/notes", subset="en", limit=2, out=tmp_path / "out") == ROWS[:2]
    assert set(asked) == {("owner/notes", "en", "abc")}
    with pytest.raises(UserError, match="one of train"):
        read("owner/notes", split="dev")
    with pytest.raises(UserError, match="does not exist: check the path"):
        read("owner/notes.jsonl")


def test_a_broken_link_to_a_data_file_stops_the_run(folder):
    (folder / "gone.jsonl").symlink_to(folder / "nowhere")
    with pytest.raises(UserError, match=r"cannot read .*gone\.jsonl"):
        read(folder)


def test_an_input_typed_as_a_relative_path_is_recorded_as_one(tmp_path, monkeypatch):
    write(tmp_path / "in/a.jsonl", json_lines(ROWS) + b"not json\n")
    monkeypatch.chdir(tmp_path)
    assert [each.file for each in read("in", out="out")[1]] == ["in/a.jsonl"]
    assert str(tmp_path) not in (tmp_path / "out/shards/plan.json").read_text()


@pytest.mark.parametrize(
    "names",
    [(".exported", "README.md"), (".evaluated", "predictions.jsonl"), ("toolformer.json",), ("training/job.json",)],
)
def test_what_other_commands_wrote_inside_the_input_is_not_input(folder, names):
    for name in (*names, "train-00000.jsonl"):
        write(folder / "made" / name, ROWS)
    assert texts(folder) == ["a", "b", "c"]


@pytest.mark.parametrize("glob", ["", "*", "**/*.jsonl"])
def test_working_folders_are_passed_over_and_named(folder, glob, caplog):
    for name in ("_temporary/0/x.jsonl", "deep/_spark_metadata/0.jsonl"):
        write(folder / name, [{"text": "x"}])
    assert texts(folder / glob) == ["a", "b", "c"]
    check_input(job(folder / glob))
    assert "_temporary" in caplog.text and "deep/_spark_metadata" in caplog.text
    assert texts(folder / "_temporary") == texts(folder / "_t*/**/*.jsonl") == ["x"]


@pytest.mark.parametrize("typed", ["", "t", "t/data", "t/data/lang=en", "**/*.parquet", "t/data/*/*.parquet"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta"), (".hoodie/1.commit", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_that_keeps_old_files_is_refused(tmp_path, log, kind, typed):
    write(tmp_path / "t" / log, [{"add": {}}])
    file = write(tmp_path / "t/data/lang=en/0.parquet", parquet(ROWS))
    with pytest.raises(UserError, match=f"{kind} table.*export"):
        read(tmp_path / typed)
    assert plain(file) == ROWS


@pytest.mark.parametrize("typed", ["", "*/*/*/*/*", "Lang=pt%2FBR"])
@pytest.mark.parametrize(("name", "encode"), [("a.jsonl", json_lines), ("a.parquet", parquet), ("a.csv", table)])
def test_partition_folders_are_columns(tmp_path, name, encode, typed):
    path = tmp_path / "Lang=pt%2FBR/day=2024-02-13/site=__HIVE_DEFAULT_PARTITION__/id=folder" / name
    write(path, encode(ROWS[:1]))
    (document,), _ = read(tmp_path / typed, keep_columns=("lang", "site"), date_column="day")
    assert (document.id, document.date, document.columns) == ("a", "2024-02-13", {"lang": "pt/BR", "site": None})


@pytest.mark.parametrize("name", [b"caf\xe9.jsonl", b"caf\xe9/a.jsonl"])
def test_a_name_that_is_not_utf_8_matters_only_for_data(folder, name):
    write(folder / os.fsdecode(b"\xe9.png"), b"")
    assert texts(folder) == ["a", "b", "c"]
    file = write(folder / os.fsdecode(name), ROWS)
    for typed in (folder, file):
        with pytest.raises(UserError, match=r"caf\\xe9.*rename it"):
            read(typed)


@pytest.mark.parametrize("kind", [None, "csv"])
@pytest.mark.parametrize(
    ("name", "remedy"), [("a.xlsx", "as CSV"), ("a.ODS", "as CSV"), ("renamed.csv", "as CSV"), ("a.tar.gz", "unpack")]
)
def test_a_file_of_another_kind_gets_its_remedy(tmp_path, name, remedy, kind):
    for typed in (write(tmp_path / name, b"PK\x03\x04"), tmp_path):
        with pytest.raises(UserError, match=remedy):
            read(typed, format=kind)


def test_urls_that_differ_only_in_their_query_are_both_read_and_no_credential_is_stored(tmp_path):
    class Parts(BaseHTTPRequestHandler):
        def do_GET(self):
            body = json_lines([{"text": self.path[-1]}])
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Parts) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            url = f"http://ann:hunter2@127.0.0.1:{server.server_port}/get.jsonl?sig=opensesame&part="
            assert texts(f"{url}1", f"{url}2", out=tmp_path) == ["1", "2"]
            stored = (tmp_path / "shards/plan.json").read_text()
            assert "get.jsonl" in stored and "hunter2" not in stored and "opensesame" not in stored
        finally:
            server.shutdown()
