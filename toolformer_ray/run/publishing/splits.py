"""Deals C*'s rows into splits by a hash of their text, and each split into files of an even size."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from toolformer_ray.run.kind import Kind
from toolformer_ray.run.manifest import Row, checksum
from toolformer_ray.run.shards import parquet_writer
from toolformer_ray.text.calls import source_text
from toolformer_ray.util.storage import Location

DEFAULT_SHARE = 0.01
DEFAULT_FROM_DOCUMENTS = 10_000  # under this, 1% measures little and the calls are missed in training

_ROW_GROUP_BYTES = 32 << 20
_ROW_GROUP_CHUNKS = 4096  # each costs memory beyond its data


def text_fraction(source: str) -> float:
    """A number in [0, 1) that all copies of a text share, whatever their white space and Unicode form."""
    bare = unicodedata.normalize("NFC", source).encode().translate(None, b" \t\r\n")
    return (xxhash.xxh3_64_intdigest(bare) >> 16) / (1 << 48)


def source_fraction(kind: Kind, source: str, offsets: Iterable[int]) -> float:
    """What picks the split of a row with calls at these offsets."""
    return text_fraction(source[: kind.given(source, offsets) or None])


def row_fraction(kind: Kind, row: Row) -> float:
    return source_fraction(kind, source_text(row), (call["offset"] for call in row["calls"]))


def split_of(fraction: float, validation_share: float) -> str:
    return "validation" if fraction < validation_share else "train"


@dataclass(frozen=True)
class SplitPlan:
    validation_share: float  # as applied: 0 where there is no such split
    sizes: dict[str, int]  # bytes of source text


def plan_splits(documents: Iterable[tuple[float, int]], asked: float | None) -> SplitPlan:
    """`documents` are each row's fraction and size. `datasets` cannot load an empty split, so none is planned."""
    share = DEFAULT_SHARE if asked is None else asked
    rows = 0
    sizes: Counter[str] = Counter()
    for fraction, size in documents:
        rows += 1
        sizes[split_of(fraction, share)] += size
    if len(sizes) < 2 or (asked is None and rows < DEFAULT_FROM_DOCUMENTS):
        return SplitPlan(0.0, {"train": sizes.total()})
    return SplitPlan(share, {"train": sizes["train"], "validation": sizes["validation"]})


class SplitWriter(ExitStack):
    """Writes one split. Leaving the block on an error discards the file in progress."""

    def __init__(self, run: Location, split: str, schema: pa.Schema, size: int, file_bytes: float) -> None:
        super().__init__()
        self._run, self._split, self._schema = run, split, schema
        self._even_bytes = max(size, 1) / max(math.ceil(size / file_bytes), 1)
        self._files: list[dict[str, Any]] = []
        self._written = self._slot = self._rows = self._pending_bytes = 0
        self._pending: list[pa.Table] = []
        self._writer: Any = None

    def write(self, table: pa.Table, sizes: np.ndarray) -> None:
        """A row goes into the file in whose share of the split its middle falls."""
        slots = (self._written + np.cumsum(sizes) - sizes / 2) // self._even_bytes
        self._written += int(sizes.sum())
        for slot, first, count in zip(*np.unique(slots, return_index=True, return_counts=True), strict=True):
            if slot != self._slot and self._rows:
                self._end_file()
            self._slot = slot
            self._rows += int(count)
            self._pending.append(table.slice(first, count))
            self._pending_bytes += self._pending[-1].nbytes
            if self._pending_bytes >= _ROW_GROUP_BYTES or len(self._pending) >= _ROW_GROUP_CHUNKS:
                self._flush()

    def finish(self) -> list[dict[str, Any]]:
        """The manifest's entries. A run that keeps nothing still has one file, for its schema."""
        if self._rows or not self._files:
            self._end_file()
        return self._files

    def _path(self) -> str:
        return f"data/{self._split}-{len(self._files):05d}.parquet"

    def _flush(self) -> None:
        if self._writer is None:
            sink = self.enter_context((self._run / self._path()).writer())
            self._writer = self.enter_context(parquet_writer(sink, self._schema))
        if self._pending:
            self._writer.write_table(pa.concat_tables(self._pending))
        self._pending, self._pending_bytes = [], 0

    def _end_file(self) -> None:
        self._flush()
        self.close()
        file = self._run / self._path()
        entry = {"path": self._path(), "split": self._split, "rows": self._rows}
        self._files.append(entry | {"bytes": file.info().size, "sha256": checksum(file)})
        self._writer, self._rows = None, 0
