"""A job's `Method`: all that a worker knows of the work, the corpus and the shard format."""

from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa

from toolformer_ray.config import Config
from toolformer_ray.corpus.plan import Shard, locate, read_shard
from toolformer_ray.engines.base import Engine
from toolformer_ray.errors import RunError
from toolformer_ray.run.fingerprint import RunFingerprint
from toolformer_ray.run.kind import Kind, Scored
from toolformer_ray.run.record import ShardStats
from toolformer_ray.run.shards import write_shard
from toolformer_ray.text.records import Document, Rejection
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.toolbox.outcome import Executor
from toolformer_ray.util.storage import Location


class Working:
    """The part that `estimate` shares, which has its own source of documents and keeps only the counts."""

    def __init__(self, kind: Kind, config: Config, engine: Engine, executor: Executor) -> None:
        encoder, tools = Encoder.load(config.model, config.revision), list(load_tools(config).values())
        self._work = kind.work(config, tools, encoder, engine, executor)

    async def process(self, document: Document, stats: ShardStats, tools: Collection[str]) -> Sequence[Scored]:
        return await self._work(document, stats, tools)


class ShardWork(Working):
    def __init__(
        self, run: Location, fingerprint: RunFingerprint, columns: pa.Schema, kind: Kind, config: Config, *rest: Any
    ) -> None:
        self._run, self._fingerprint, self._kind, self._config = run, fingerprint, kind, config
        self._columns = kind.columns(config, columns)
        super().__init__(kind, config, *rest)

    def read(self, shard: Shard) -> tuple[list[Document], list[Rejection]]:
        try:
            documents, rejections = read_shard(self._run, shard, self._config.corpus)
        except RunError as error:
            raise error.__cause__ if isinstance(error.__cause__, OSError) else error from None  # worth another try
        checked = [(each, self._kind.unfit(self._config, each)) for each in documents]
        rejections += (Rejection(*self.locate(shard, each), why) for each, why in checked if why)
        return [each for each, why in checked if not why], rejections

    def locate(self, shard: Shard, document: Document) -> tuple[str, int]:
        return locate(self._run, shard, document.id)

    def write(self, shard: Shard, results: Sequence[tuple[Document, Sequence[Scored]]], stats: ShardStats) -> None:
        # An object store has no lock: of two different jobs begun at one instant, the one whose record lost stops here.
        self._fingerprint.check(self._run)
        rows = [row for _, its in results for row in its]
        write_shard(self._run, shard.number, rows, stats, self._columns, self._kind.candidate)
