"""The one pass over a corpus: its rows as Arrow tables with final ids, and a record of what was read."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from toolformer_ray.config import CorpusConfig
from toolformer_ray.corpus.columns import kept_columns
from toolformer_ray.corpus.rejections import RejectionTally
from toolformer_ray.corpus.rows import Row, read_rows
from toolformer_ray.corpus.sources import Source
from toolformer_ray.errors import UserError
from toolformer_ray.text.records import Rejection

log = logging.getLogger(__name__)

_BATCH_ROWS = 2048
_BATCH_CHARACTERS = 4_000_000
_LOG_SECONDS = 30
_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("file", "reason", "id", "text", "url", "date", "given")),
        *((name, pa.int64()) for name in ("line", "characters")),
    ]
)


@dataclass(frozen=True)
class Fingerprint:
    """What a source gave. The digest is of its rows, so it costs no second read and survives a copy."""

    name: str
    stamp: str | None
    records: int
    digest: str


class Scan:
    def __init__(self, sources: Sequence[Source], corpus: CorpusConfig) -> None:
        self.sources, self.corpus = sources, corpus
        self.fingerprints: list[Fingerprint] = []
        self.rejections = RejectionTally()
        self.records = 0
        self._types = dict.fromkeys(kept_columns(corpus), pa.null())
        self._ids = UniqueIds()

    @property
    def column_types(self) -> pa.Schema:
        """Types that fit the pass-through values of every row so far."""
        return pa.schema({name: pa.string() if kind == pa.null() else kind for name, kind in self._types.items()})

    def tables(self) -> Iterator[pa.Table]:
        batch: list[tuple[str, Row]] = []
        characters, logged = 0, time.monotonic()
        for name, row in self.rows():
            batch.append((name, row))
            characters += len(row.text)
            if len(batch) == _BATCH_ROWS or characters >= _BATCH_CHARACTERS:
                yield self._table(batch)
                batch, characters = [], 0
                if time.monotonic() - logged > _LOG_SECONDS:
                    logged, done = time.monotonic(), len(self.fingerprints)
                    log.info("Planning: %s records read, in file %d of %d", self.records, done + 1, len(self.sources))
        if batch:
            yield self._table(batch)

    def rows(self) -> Iterator[tuple[str, Row]]:
        limit = self.corpus.limit
        for source in self.sources:
            name, digest, before = source.name, xxhash.xxh3_128(), self.records
            for row in islice(read_rows(source, self.corpus), limit and limit - self.records):
                self.records += 1
                digest.update(repr((row.reason, row.id, row.url, row.date, row.kept, len(row.text))).encode())
                digest.update((row.text + (row.given or "")).encode())
                if row.reason:
                    self.rejections.add(Rejection(name, row.line, row.reason))
                yield name, row
            if self.records == before:
                log.warning("%s holds no record", name)
            self.fingerprints.append(Fingerprint(name, source.stamp, self.records - before, digest.hexdigest()))
            if self.records == limit:
                return

    def _table(self, batch: list[tuple[str, Row]]) -> pa.Table:
        files, rows = zip(*batch, strict=True)
        values: dict[str, Any] = dict(zip(Row._fields, zip(*rows, strict=True), strict=True))
        values |= {"file": files, "id": self._ids.assign(values["id"]), "characters": list(map(len, values["text"]))}
        table = pa.Table.from_pydict(values, _SCHEMA)
        for index, name in enumerate(self._types):
            try:
                array = pa.array([row.kept[index] if row.kept else None for row in rows])
                both = [pa.schema({name: kind}) for kind in (self._types[name], array.type)]
                self._types[name] = pa.unify_schemas(both, promote_options="permissive").field(0).type
            except (pa.ArrowException, OverflowError) as error:
                raise UserError(
                    f"the kept column {name!r} has values of no one type by {files[-1]} line {rows[-1].line} "
                    f"({error}): give them one type, or leave it out of --keep-columns"
                ) from None
            table = table.append_column(f"kept/{name}", array)
        return table


class UniqueIds:
    """The first document with an id keeps it. A later one gets `#` and its rank added. Takes eight bytes a document."""

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []  # sorted hashes; each run is over twice the size of the next
        self._documents = 0

    def assign(self, ids: Sequence[str | None]) -> list[str | None]:
        """Takes the corpus in order, in batches of any size. A None, which is a rejection, stays None."""
        hashes = [_hash(each or "") for each in ids]
        known = self._known(hashes)
        fresh: set[int] = set()
        unique: list[str | None] = []
        for name, key, taken in zip(ids, hashes, known, strict=True):
            if name is not None:
                self._documents += 1
                while taken or key in fresh:
                    name = f"{name}#{self._documents}"
                    key = _hash(name)
                    (taken,) = self._known([key])
                fresh.add(key)
            unique.append(name)
        self._remember(fresh)
        return unique

    def _known(self, hashes: list[int]) -> list[bool]:
        keys = np.array(hashes, np.uint64)
        found = np.zeros(len(keys), bool)
        for run in self._runs:
            found |= run.take(run.searchsorted(keys), mode="clip") == keys
        return found.tolist()

    def _remember(self, hashes: set[int]) -> None:
        if hashes:
            run = np.fromiter(hashes, np.uint64)
            while self._runs and len(self._runs[-1]) <= 2 * len(run):
                run = np.concatenate([self._runs.pop(), run])
            run.sort()
            self._runs.append(run)


def _hash(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode())
