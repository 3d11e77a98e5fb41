"""`Location` on other file systems, and a whole run on an S3 server."""

import json
import pickle
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from toolformer_ray.errors import ToolformerError
from toolformer_ray.run.status import status
from toolformer_ray.util.storage import Location


def test_a_uri_keeps_its_query_last_and_shows_no_secret():
    file = Location.of("s3://key:secret@bucket/run/?region=x&token=t") / "a b.json"
    assert file.uri == "s3://key:secret@bucket/run/a b.json?region=x&token=t"
    assert str(file) == "s3://bucket/run/a b.json"
    assert pickle.loads(pickle.dumps(file)) == file


@pytest.mark.parametrize("scheme", ["memory://", "file://", ""])
def test_a_write_is_whole_or_absent(tmp_path, scheme):
    folder = Location.of(f"{scheme}{tmp_path}/new")
    with pytest.raises(KeyError), (folder / "half").writer() as file:
        file.write(b"some")
        raise KeyError
    (folder / "whole.gz").write_bytes(b"all")
    assert [info.base_name for info in folder.children()] == ["whole.gz"]
    assert (folder / "whole.gz").read_bytes() == b"all"
    (folder / "whole.gz").remove()
    (folder / "whole.gz").remove()
    assert not folder.children()


def test_an_unknown_scheme_is_named():
    with pytest.raises(ToolformerError, match="s4"):
        Location.of("s4://bucket/run").exists()


@pytest.mark.ray
def test_a_run_reads_from_writes_to_and_resumes_on_s3(job, s3, undisturbed):
    Location.of("s3://corpora/in put/sums.jsonl").write_bytes(Path(job.settings["input"]).read_bytes())
    run = Location.of("s3://corpora/run")
    job.settings |= {"input": "s3://corpora/in put/", "out": run.uri}
    job.environment |= s3
    job.cue("hold")
    driver = job.start()
    job.held()
    job.until(lambda: status(run.uri)["shards"]["done"])
    driver.kill()
    assert not (run / "manifest.json").exists()

    job.run()
    assert "of 12 shards are done" in job.log and ": 0 of" not in job.log
    files = json.loads((run / "manifest.json").read_bytes())["files"]
    rows = [row for file in files for row in pq.read_table((run / file["path"]).open()).to_pylist()]
    assert sorted(rows, key=lambda row: row["id"]) == undisturbed
    for info in run.children(recursive=True):
        assert not info.is_file or b"not-for-the" not in Location(f"s3://{info.path}").read_bytes()
