"""`OUT/manifest.json`, whose presence means that the run is complete, and the data files that it lists."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from toolformer_ray.errors import UserError
from toolformer_ray.run.shards import RECORD
from toolformer_ray.util.storage import Location

FORMAT_VERSION = 2  # it only adds to 1, which is read as it is
MANIFEST = "manifest.json"
REPORT = "report.html"
SPLITS = ("train", "validation")

Manifest = dict[str, Any]
Row = dict[str, Any]  # of C*, or one of its calls

DATA_PATH = re.compile(r"data/(train|validation)-\d+\.parquet")
_PARTS = {"config": dict, "model": str, "files": list, "documents": dict, "tools": dict, "tool_definitions": dict}


def write_manifest(run: Location, manifest: Manifest) -> None:
    (run / MANIFEST).write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")


def read_manifest(run: Location) -> Manifest:
    file = run / MANIFEST
    try:
        manifest = json.loads(file.read_bytes())
    except FileNotFoundError, NotADirectoryError:
        if (run / RECORD).exists():
            raise UserError(f"the run in {run} is not finished; run its command again to complete it") from None
        raise UserError(f"{run} has no {MANIFEST}; give the --out folder of `toolformer annotate`") from None
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {file} ({error}); restore it, or run the job's command again") from None
    version = manifest.get("format_version") if isinstance(manifest, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UserError(f"{run} has format version {version}, and this release reads {FORMAT_VERSION}; upgrade it")
    if version not in (1, FORMAT_VERSION) or not all(
        isinstance(manifest.get(key), kind) for key, kind in _PARTS.items()
    ):
        raise UserError(f"{file} is not a run's manifest; give the --out folder of `toolformer annotate`")
    for entry in manifest["files"]:
        if not DATA_PATH.fullmatch(path := str(entry.get("path") if isinstance(entry, dict) else entry)):
            raise UserError(f"{file} lists {path!r}, which is no data file of a run; restore the manifest")
    return manifest


def read_intact_manifest(run: Location) -> Manifest:
    """For a reader of the whole of C*: every data file is checked first."""
    manifest = read_manifest(run)
    for entry in manifest["files"]:
        if problem := file_problem(run, entry):
            raise UserError(f"in {run}, {problem}; restore it, or run the job's command again")
    return manifest


def checksum(file: Location) -> str:
    with file.open() as source:
        return hashlib.file_digest(source, "sha256").hexdigest()


def file_problem(run: Location, entry: dict[str, Any]) -> str | None:
    """Why a data file is not the one that the manifest lists, if it is not."""
    try:
        return None if checksum(run / entry["path"]) == entry["sha256"] else f"{entry['path']} fails its checksum"
    except FileNotFoundError:
        return f"{entry['path']} is missing"


def unlisted_files(run: Location, manifest: Manifest) -> list[str]:
    """Parquet files in `data/` that a reader's glob would take for part of C*."""
    found = {f"data/{info.base_name}" for info in (run / "data").children() if info.base_name[0] != "."}
    return sorted(path for path in found - {entry["path"] for entry in manifest["files"]} if path.endswith(".parquet"))


def read_rows(file: Location) -> Iterator[Row]:
    """C*'s own columns of each row of a data file, with one row group in memory at a time."""
    with file.open() as source:
        parquet = pq.ParquetFile(source, page_checksum_verification=True)
        for group in range(parquet.num_row_groups):
            table: pa.Table = parquet.read_row_group(group, ["id", "text", "url", "date", "calls"], use_threads=False)
            for batch in table.to_batches(max_chunksize=1024):
                yield from batch.to_pylist()
