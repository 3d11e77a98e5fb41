"""A command's output is put in place whole, or what was there stands."""

import os
import shutil
import stat

import datasets
import pytest

from tests.support.runs import config_of, publish, published, scored_documents
from toolformer_ray.dataset.export import export
from toolformer_ray.dataset.refilter import refilter
from toolformer_ray.dataset.report import report
from toolformer_ray.dataset.verify import verify
from toolformer_ray.errors import RunError, UserError
from toolformer_ray.util import aside
from toolformer_ray.util.aside import OutputKind, built_aside, files_in
from toolformer_ray.util.storage import Location

COMMANDS = {
    "export": lambda run, out, new: export(run, out, format="jsonl" if new else "messages"),
    "refilter": lambda run, out, new: refilter(run, out, threshold=2 if new else 1, file_mb=1 if new else None),
    "publish": lambda run, out, new: publish(Location.of(out), config_of(output__file_mb=1 if new else 0.001)),
}


def contents(folder):
    location = Location.of(folder)
    return {name: (location / name).read_bytes() for name in files_in(location)}


def visible(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(".new-")}


@pytest.fixture(params=["disk", "bucket"])
def out(request, tmp_path):
    if request.param == "disk":
        return str(tmp_path / "out")
    request.getfixturevalue("s3")
    return f"s3://corpora/{tmp_path.name}"


def test_a_failed_export_or_refilter_leaves_the_earlier_one(tmp_path, tokenizer_folder, out):
    run = tmp_path / "run"
    published(run, scored_documents(15), model=tokenizer_folder)
    export(run, f"{out}/e", format="jsonl")
    refilter(run, f"{out}/r", threshold=2)
    refilter(run, f"{out}/r", threshold=1)
    before = contents(out)
    with pytest.raises(UserError, match="raise --max-tokens"):
        export(run, f"{out}/e", format="tokens", max_tokens=3)
    os.truncate(run / "shards/000001.parquet", 100)
    with pytest.raises(RunError, match=r"run/shards/000001\.parquet"):
        refilter(run, f"{out}/r", threshold=2)
    assert contents(out) == before == visible(out)
    assert verify(f"{out}/r").ok


@pytest.mark.parametrize("name", COMMANDS)
def test_a_kill_at_any_step_loses_nothing_and_shows_no_mixture(tmp_path, monkeypatch, name):
    """A copy of the folder before each rename is what a kill would leave."""
    run, out, kills = tmp_path / "run", tmp_path / "out", []
    published(run, scored_documents(20), output__file_mb=0.001)
    if name == "publish":
        shutil.copytree(run, out)
    COMMANDS[name](run, out, False)
    old = contents(out)

    def watched(rename):
        def copy_first(*paths):
            kills.append(shutil.copytree(out, tmp_path / f"kill-{len(kills)}"))
            rename(*paths)

        return copy_first

    with monkeypatch.context() as patch:
        patch.setattr(aside, "FILES_AT_ONCE", 1)
        patch.setattr("toolformer_ray.dataset.refilter.FILES_AT_ONCE", 1)
        patch.setattr(os, "replace", watched(os.replace))
        patch.setattr(os, "rename", watched(os.rename))
        COMMANDS[name](run, out, True)
    new = contents(out)
    assert new != old == visible(kills[0])

    def full(*_):
        raise OSError("the disk is full")

    monkeypatch.setattr("pyarrow.parquet.ParquetWriter.write_table", full)
    for folder in kills:
        moving = any(folder.glob(".new-*/.whole"))
        if visible(folder) != old:
            assert moving and not (folder / "manifest.json").exists()
        with pytest.raises(OSError, match="disk is full"):
            if name == "publish":
                publish(Location.of(folder), config_of(output__keep_no_call=True))
            COMMANDS[name](run, folder, False)
        assert contents(folder) == (new if moving else old)


def test_a_folder_that_is_half_moved_does_not_load(run, tmp_path, monkeypatch):
    def fail_on_data(source, target):
        if target.endswith(".parquet"):
            raise OSError("the disk is gone")
        os.rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="disk is gone"):
        patch.setattr(shutil, "move", fail_on_data)
        publish(Location.of(run), config_of())
    with pytest.raises(FileNotFoundError, match="not-finished"):
        datasets.load_dataset(str(run), cache_dir=str(tmp_path / "cache"))


@pytest.mark.parametrize("name", COMMANDS)
def test_what_a_user_put_inside_survives(run, tmp_path, name):
    out = Location.of(run if name == "publish" else tmp_path / "out")
    COMMANDS[name](run, out.uri, False)
    mine = [
        "report.html",
        "train-1.jsonl",
        "data/notes.txt",
        "shards/notes.txt",
        "model/config.json",
        "e/train-00000.jsonl",
    ]
    for file in (*mine, "README.md"):
        (out / file).write_bytes(b"mine")
    COMMANDS[name](run, out.uri, True)
    COMMANDS[name](run, out.uri, False)
    kept = {file for file, data in contents(out.uri).items() if data == b"mine"}
    assert kept == {*mine, *(file.name for file in (tmp_path / out.path).glob("README-before-*.md"))}
    assert len(kept) == len(mine) + 1


def test_an_outdated_report_goes(run):
    report(run)
    publish(Location.of(run), config_of())
    assert not (run / "report.html").exists()


def test_a_library_may_write_to_a_disk_for_any_store(out):
    with built_aside(Location.of(out), OutputKind("model", {"config.json": None}), on_disk=True) as folder:
        for name in ("config.json", "weights"):
            with open(f"{folder.path}/{name}", "wb") as file:
                file.write(b"1")
    assert contents(out) == {"config.json": b"1", "weights": b"1"}


@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_every_file_and_folder_follows_the_umask(tmp_path, umask):
    before = os.umask(umask)
    try:
        published(tmp_path / "run", scored_documents(5))
        refilter(tmp_path / "run", tmp_path / "again")
        export(tmp_path / "run", tmp_path / "export", format="jsonl")
    finally:
        os.umask(before)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in tmp_path.rglob("*")}
    assert modes == {(True, 0o777 & ~umask), (False, 0o666 & ~umask)}
