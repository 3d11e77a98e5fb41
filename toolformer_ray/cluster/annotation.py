"""The `Method`s of `annotate` and `chains`: all that a worker knows of the work, the corpus and the shard format."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any

import pyarrow as pa

from toolformer_ray.annotate.annotator import Annotator
from toolformer_ray.chains.questions import answers_of, own_columns
from toolformer_ray.chains.sampler import Sampler
from toolformer_ray.config import Config
from toolformer_ray.corpus.plan import Shard, locate, read_shard
from toolformer_ray.engines.base import Engine
from toolformer_ray.errors import RunError
from toolformer_ray.infer.runtime import Runtime
from toolformer_ray.run.fingerprint import RunFingerprint
from toolformer_ray.run.record import ShardStats
from toolformer_ray.run.schema import STEP, TRACE_COLUMNS
from toolformer_ray.run.shards import write_shard
from toolformer_ray.text.records import Document, Rejection, ScoredCall
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.toolbox.outcome import Executor
from toolformer_ray.util.storage import Location


class Annotating:
    """The part that `estimate` shares, which has its own source of documents and keeps only the counts."""

    _work: Callable[[Document, ShardStats, Collection[str]], Awaitable[Any]]

    def __init__(self, config: Config, engine: Engine, executor: Executor) -> None:
        encoder, tools = Encoder.load(config.model, config.revision), list(load_tools(config).values())
        if config.chains:
            sampler = Sampler(config, Runtime(engine, encoder, {tool.name: tool for tool in tools}, executor))
            self._work = sampler.process
        else:
            self._work = Annotator(config, tools, encoder, engine, executor).annotate

    async def process(self, document: Document, stats: ShardStats, tools: Collection[str]) -> Any:
        return await self._work(document, stats, tools)


class Annotation(Annotating):
    def __init__(
        self,
        run: Location,
        fingerprint: RunFingerprint,
        columns: pa.Schema,
        config: Config,
        engine: Engine,
        executor: Executor,
    ) -> None:
        self._run, self._fingerprint, self._columns, self._config = run, fingerprint, columns, config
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
        self._fingerprint.check(self._run)
        write_shard(self._run, shard.number, results, stats, self._columns)


class Chaining(Annotation):
    """A question needs an answer, and makes a row for each of its traces."""

    def read(self, shard: Shard) -> tuple[list[Document], list[Rejection]]:
        documents, rejections = super().read(shard)
        column = own_columns(self._config)["answer"]
        unanswered = (each for each in documents if not answers_of(each, column))
        rejections += (Rejection(*self.locate(shard, each), "no answer") for each in unanswered)
        return [each for each in documents if answers_of(each, column)], rejections

    def write(self, shard: Shard, results: Sequence[tuple[Document, Any]], stats: ShardStats) -> None:
        self._fingerprint.check(self._run)
        taken = {*own_columns(self._config).values(), *TRACE_COLUMNS.names}
        columns = pa.schema([*TRACE_COLUMNS, *(column for column in self._columns if column.name not in taken)])
        write_shard(self._run, shard.number, [row for _, rows in results for row in rows], stats, columns, STEP)
