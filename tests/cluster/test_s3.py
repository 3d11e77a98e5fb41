"""A whole run on an S3 server."""

import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from toolformer_ray.run.status import status
from toolformer_ray.util.storage import Location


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
