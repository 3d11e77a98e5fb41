"""The `Method` of `toolformer annotate`: all that a worker knows of the annotator, the corpus and the shard format."""

from collections.abc import Collection, Sequence

import pyarrow as pa

from toolformer_ray.annotate.annotator import Annotator
from toolformer_ray.cluster.resume import check_record
from toolformer_ray.config import Config
from toolformer_ray.corpus.plan import Shard, locate, read_shard
from toolformer_ray.dataset.shards import write_shard
from toolformer_ray.engines.base import Engine
from toolformer_ray.errors import RunError
from toolformer_ray.records import Document, Rejection, ScoredCall
from toolformer_ray.run_record import RunRecord, ShardStats
from toolformer_ray.storage import Location
from toolformer_ray.tokens import Encoder
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.toolbox.outcome import Executor


class Annotating:
    """The part that `estimate` shares, which has its own source of documents and keeps only the counts."""

    def __init__(self, config: Config, engine: Engine, executor: Executor) -> None:
        encoder = Encoder.load(config.model, config.revision)
        self._annotator = Annotator(config, list(load_tools(config).values()), encoder, engine, executor)

    async def process(self, document: Document, stats: ShardStats, tools: Collection[str]) -> list[ScoredCall]:
        return await self._annotator.annotate(document, stats, tools)


class Annotation(Annotating):
    def __init__(
        self, run: Location, record: RunRecord, columns: pa.Schema, config: Config, engine: Engine, executor: Executor
    ) -> None:
        self._run, self._record, self._columns, self._config = run, record, columns, config
        super().__init__(config, engine, executor)

    def read(self, shard: Shard) -> tuple[list[Document], list[Rejection]]:
        try:
            return read_shard(self._run, shard, self._config.corpus)
        except RunError as error:
            raise error.__cause__ if isinstance(error.__cause__, OSError) else error from None  # worth another try

    def locate(self, shard: Shard, document: Document) -> tuple[str, int]:
        return locate(self._run, shard, document.id)

    def write(self, shard: Shard, results: Sequence[tuple[Document, list[ScoredCall]]], stats: ShardStats) -> None:
        # An object store has no lock: of two different jobs begun at one instant, the one whose record lost stops here.
        check_record(self._run, self._config, self._record)
        write_shard(self._run, shard.number, results, stats, self._columns)
