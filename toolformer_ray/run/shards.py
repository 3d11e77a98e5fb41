"""`OUT/shards/`: the frozen record of the job, and one Parquet file a finished shard with its counts in the footer."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter

from toolformer_ray.config.job_file import config_from_json
from toolformer_ray.config.stored import stored_settings
from toolformer_ray.errors import RunError, UserError, quote
from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.run.record import Decoys, RunRecord, ShardStats
from toolformer_ray.run.schema import CANDIDATE, DROPPED, shard_schema
from toolformer_ray.text.records import Document, Rejection, ScoredCall
from toolformer_ray.util.redact import without_secrets
from toolformer_ray.util.storage import Location

RECORD = "shards/run.json"

_SHARD_NAME = re.compile(r"(\d+)\.parquet")
_RECORD = TypeAdapter(RunRecord)
_STATS = b"toolformer.stats"


def write_record(run: Location, record: RunRecord) -> None:
    stored = replace(record, config=stored_settings(config_from_json(record.config)))
    (run / RECORD).write_bytes(json.dumps(asdict(stored), indent=2).encode())


def read_record(run: Location) -> RunRecord | None:
    file = run / RECORD
    if not file.exists():
        return None
    try:
        record = _RECORD.validate_python({"method_version": 1} | json.loads(file.read_bytes()))
        if not all(isinstance(each, dict) for each in record.config["tools"].values()):
            raise ValueError
        config_from_json(record.config)
    except ValueError, KeyError, TypeError, AttributeError, UserError:
        raise RunError(
            f"{file} is damaged, or a later release wrote it; restore it, upgrade, or annotate into a new folder"
        ) from None
    return record


def shard_file(run: Location, number: int) -> Location:
    return run / f"shards/{number:06d}.parquet"


def write_shard(
    run: Location,
    number: int,
    documents: Sequence[tuple[Document, Sequence[ScoredCall]]],
    stats: ShardStats,
    column_types: pa.Schema | None = None,
    candidate: pa.StructType = CANDIDATE,
) -> None:
    """The first attempt to finish stands: a late worker leaves alone a shard that may have been published."""
    file = shard_file(run, number)
    if file.exists():
        return
    schema = shard_schema(candidate)
    if column_types:
        schema = schema.append(pa.field("columns", pa.struct(column_types)))
    rows = [
        {
            "id": document.id,
            "text": document.text,
            "url": document.url,
            "date": document.date,
            "bytes": len(document.text.encode()),
            "candidates": [asdict(call) for call in calls],
            "dropped": _dropped(document),
            "columns": dict(document.columns),
        }
        for document, calls in documents
    ]
    table = pa.Table.from_pylist(rows, schema)
    with file.writer() as sink, parquet_writer(sink, schema) as writer:
        if rows:
            writer.write_table(table)
        writer.add_key_value_metadata({_STATS: json.dumps(_stats_to_json(stats))})


def _dropped(document: Document) -> list[dict[str, Any]]:
    """In a fixed order. A malformed input is left out, as it may not be valid Unicode."""
    return [
        {name: getattr(each, name) for name in DROPPED.names}
        | ({} if each.reason != Drop.MALFORMED else {"input": None})
        for each in sorted(document.dropped, key=lambda each: (each.offset, each.tool, each.reason, each.input or ""))
    ]


def parquet_writer(sink: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    return pq.ParquetWriter(sink, schema, compression="zstd", write_page_checksum=True, write_statistics=False)


def finished_shards(run: Location) -> set[int]:
    names = (_SHARD_NAME.fullmatch(info.base_name) for info in (run / "shards").children())
    return {int(name[1]) for name in names if name}


def read_stats(run: Location, number: int) -> ShardStats:
    with _opened(run, number) as shard:
        return _stats_of(shard)


def read_scored(run: Location, number: int, columns: list[str] | None = None) -> tuple[pa.Table, ShardStats]:
    with _opened(run, number) as shard:
        return shard.read(columns, use_threads=False), _stats_of(shard)


def candidates_of(table: pa.Table, call: type[ScoredCall]) -> list[list[ScoredCall]]:
    """Each row's scored candidates. A field that an older shard lacks has its default."""
    lists = table["candidates"].combine_chunks()
    calls = map(call, *(field.to_pylist() for field in lists.flatten().flatten()), strict=False)
    return [[next(calls) for _ in range(count)] for count in lists.value_lengths().to_pylist()]


@contextmanager
def _opened(run: Location, number: int) -> Iterator[pq.ParquetFile]:
    file = shard_file(run, number)
    try:
        with file.open() as source:
            yield pq.ParquetFile(source, page_checksum_verification=True)
    except FileNotFoundError:
        raise RunError(f"{file} is missing; run the job's `toolformer annotate` again to make it") from None
    except (OSError, pa.ArrowException, ValueError, KeyError, TypeError) as error:
        raise RunError(f"cannot read {file} ({quote(error)}); if it is damaged, delete it and annotate again") from None


def _stats_to_json(stats: ShardStats) -> dict[str, Any]:
    return vars(stats) | {
        "funnels": {name: funnel.to_json() for name, funnel in stats.funnels.items()},
        "decoys": {name: asdict(decoys) for name, decoys in stats.decoys.items()},
        "rejections": [without_secrets(asdict(rejection)) for rejection in stats.rejections],
    }


def _stats_of(shard: pq.ParquetFile) -> ShardStats:
    data = json.loads(shard.metadata.metadata[_STATS])
    data["funnels"] = {name: Funnel.from_json(funnel) for name, funnel in data["funnels"].items()}
    data["decoys"] = {name: Decoys(**decoys) for name, decoys in data.get("decoys", {}).items()}
    data["rejections"] = [Rejection(**rejection) for rejection in data["rejections"]]
    return ShardStats(**data | {"traces": Counter(data.get("traces"))})
