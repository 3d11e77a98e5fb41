"""Clean rows, staged as Parquet pieces with a row group for each shard.

A gzip stream cannot be entered in the middle, nor a CSV file with quoted line ends. After one pass, any worker reads
any shard of any format with a ranged read, and needs to reach nothing but the run folder.
"""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from toolformer_ray.errors import UserError
from toolformer_ray.util.storage import Location

PLAN, STAGING = "shards/plan.json", "shards/input"  # in a run folder

_LARGEST_SHARD = 500_000  # characters: a billion tokens make about 8,000 shards
_BATCHABLE_SHARD = 16_000  # under this an engine's batches run thin
_FEW_SHARDS, _MANY_SHARDS = 16, 128
_SHARD_ROWS = 10_000  # bounds a shard of tiny or rejected records
_LOOK_AHEAD_BYTES = 200_000_000
_PIECE_BYTES = 32_000_000
_PIECE_GROUPS = 128  # every read of a shard parses its piece's whole footer


class Group(NamedTuple):
    piece: int
    group: int
    documents: int
    characters: int


def shard_characters(total: int) -> int:
    """A small corpus still makes enough shards for progress, estimates and several workers."""
    size = max(total // _MANY_SHARDS, min(total // _FEW_SHARDS, _BATCHABLE_SHARD), 1)
    return min(size, _LARGEST_SHARD)


def stage(tables: Iterator[pa.Table], folder: Location, shard_docs: int | None) -> list[Group]:
    """The same rows always give the same groups."""
    groups: list[Group] = []
    for number, shards in enumerate(_pieces(_cut(tables, shard_docs))):
        try:
            # A pass-through column that has been empty so far has no type yet.
            piece = pa.concat_tables(shards, promote_options="permissive")
            with (
                (folder / f"{number}.parquet").writer() as file,
                pq.ParquetWriter(
                    file,
                    piece.schema,
                    compression="zstd",
                    use_dictionary=["file"],
                    write_statistics=False,
                    write_page_checksum=True,
                ) as writer,
            ):
                start = 0
                for index, shard in enumerate(shards):
                    writer.write_table(piece.slice(start, len(shard)), row_group_size=len(shard))
                    groups.append(Group(number, index, shard["reason"].null_count, _characters(shard)))
                    start += len(shard)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid) as error:
            raise UserError(f"a kept column does not fit Parquet ({error}): leave it out of --keep-columns") from None
    return groups


def read_group(folder: Location, piece: int, group: int) -> pa.Table:
    with (folder / f"{piece}.parquet").open() as file:
        return pq.ParquetFile(file, page_checksum_verification=True).read_row_group(group, use_threads=False)


def _characters(table: pa.Table) -> int:
    return pc.sum(table["characters"]).as_py()


def _look_ahead(tables: Iterator[pa.Table]) -> tuple[int, Iterator[pa.Table]]:
    """The shard size, from as much of the corpus as can change it, and the tables from their start."""
    held: deque[pa.Table] = deque()
    total = size = 0
    for table in tables:
        held.append(table)
        total, size = total + _characters(table), size + table.nbytes
        if total >= _LARGEST_SHARD * _MANY_SHARDS or size >= _LOOK_AHEAD_BYTES:
            break

    def replay() -> Iterator[pa.Table]:
        while held:
            yield held.popleft()
        yield from tables

    return shard_characters(total), replay()


def _cut(tables: Iterator[pa.Table], shard_docs: int | None) -> Iterator[pa.Table]:
    target, tables = (shard_docs, tables) if shard_docs else _look_ahead(tables)
    parts: list[pa.Table] = []
    filled = rows = 0
    for table in tables:
        start = 0
        for end, characters in enumerate(table["characters"].to_pylist(), 1):
            filled, rows = filled + (characters > 0 if shard_docs else characters), rows + 1
            if filled >= target or rows >= _SHARD_ROWS + (shard_docs or 0):
                yield pa.concat_tables([*parts, table[start:end]], promote_options="permissive")
                parts, start, filled, rows = [], end, 0, 0
        if start < len(table):
            parts.append(table[start:])
    if parts:
        yield pa.concat_tables(parts, promote_options="permissive")


def _pieces(shards: Iterator[pa.Table]) -> Iterator[list[pa.Table]]:
    piece: list[pa.Table] = []
    size = 0
    for shard in shards:
        piece.append(shard)
        size += shard.nbytes
        if size >= _PIECE_BYTES or len(piece) == _PIECE_GROUPS:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece
