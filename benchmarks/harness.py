"""What the method's benchmarks share: documents, a timed run in this process, and kept calls to read."""

import asyncio
import json
import random
import tempfile
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from tests.support.executor import LocalExecutor
from toolformer_ray.annotate.annotator import Annotator
from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.annotate.model import Model
from toolformer_ray.config import Config
from toolformer_ray.corpus.plan import freeze_plan, read_shard
from toolformer_ray.engines.choice import open_engine
from toolformer_ray.run.publishing.selection import Rules, kept_calls
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.calls import Call
from toolformer_ray.text.records import Document, ScoredCall
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.toolbox.outcome import Request
from toolformer_ray.toolbox.toolspec import Tool
from toolformer_ray.util.storage import Location

Found = tuple[Document, ScoredCall]


def read_documents(config: Config) -> list[Document]:
    """The job's input, in an order shuffled by its seed."""
    with tempfile.TemporaryDirectory() as folder:
        run = Location.of(folder)
        shards = freeze_plan(config, run).shards
        documents = [document for shard in shards for document in read_shard(run, shard, config.corpus)[0]]
    documents.sort(key=lambda document: document.id)
    random.Random(config.seed).shuffle(documents)
    return documents


def opening(document: Document, characters: int) -> Document:
    """The document cut at white space, so that a few long pages do not fill a whole timed run."""
    long = len(document.text) > characters
    return replace(document, text=document.text[:characters].rsplit(maxsplit=1)[0]) if long else document


@dataclass
class Bench:
    """A fresh engine and open tools. Loading them is not timed."""

    config: Config
    model: Model
    tools: list[Tool]
    executor: LocalExecutor
    stats: ShardStats = field(default_factory=ShardStats)
    started: tuple[float, float] = field(default_factory=lambda: (time.perf_counter(), time.process_time()))

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started[0]

    def cost(self) -> dict[str, Any]:
        return {
            "seconds": round(self.seconds, 2),
            "cpu_seconds": round(time.process_time() - self.started[1], 2),
            "model_tokens": self.model.engine.usage.computed,
        }

    async def annotate(self, documents: Sequence[Document]) -> list[Found]:
        annotator = Annotator(self.config, self.tools, self.model.encoder, self.model.engine, self.executor)
        scored = await asyncio.gather(*(annotator.annotate(document, self.stats) for document in documents))
        return [(document, call) for document, calls in zip(documents, scored, strict=True) for call in calls]

    def kept(self, found: Iterable[Found]) -> list[Found]:
        """Those that publishing would keep."""
        rules = Rules(
            {tool.name: tool.settings.threshold for tool in self.tools}, {}, self.config.output.max_document_calls
        )
        kept: list[Found] = []
        for id, group in groupby(sorted(found, key=lambda each: each[0].id), key=lambda each: each[0].id):
            documents, calls = zip(*group, strict=True)
            kept += (
                (documents[0], call) for call in kept_calls(Annotation().judge(rules, id, calls, rules.thresholds))
            )
        return kept


@asynccontextmanager
async def open_bench(config: Config) -> AsyncIterator[Bench]:
    tools = list(load_tools(config).values())
    executor = LocalExecutor(tools)
    engine = await open_engine(config)
    try:
        for tool in tools:
            known = tool.known_answer
            await executor.execute(tool.name, Request(known.input, dict(known.fields)) if known else Request(""))
        yield Bench(config, Model(Encoder.load(config.model, config.revision), engine), tools, executor)
    finally:
        executor.close()
        await engine.close()


def write_audit(file: Path, found: Sequence[Found]) -> None:
    """Calls in their windows, a JSON line each, in random order: the first hundred of a tool are its audit sample."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w", encoding="utf-8") as out:
        for document, call in random.Random(0).sample(found, len(found)):
            before, after = document.text[call.window_start : call.offset], document.text[call.offset : call.window_end]
            text = f"{before} {Call(call.tool, call.input, call.result)}{after[:80]}"
            row = {
                "id": document.id,
                "offset": call.offset,
                "tool": call.tool,
                "gain": round(call.gain, 2),
                "text": text,
            }
            print(json.dumps(row, ensure_ascii=False), file=out)
