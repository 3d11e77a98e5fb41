"""Run folders made from scored candidates that a test chooses, with no model."""

import asyncio
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq

from tests.support import fakes
from tests.support.executor import LocalExecutor
from toolformer_ray.annotate.annotator import Annotator
from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.config.job_file import config_to_json, load_config
from toolformer_ray.dataset.kinds import kind_of
from toolformer_ray.engines.choice import open_engine
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.run.manifest import checksum, read_manifest, write_manifest
from toolformer_ray.run.publishing import publish as publishing
from toolformer_ray.run.record import RunRecord, ShardStats, ToolRecord, tool_record
from toolformer_ray.run.shards import write_record, write_shard
from toolformer_ray.text.records import Document, WeighedCall
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.util.storage import Location

EXPRESSION = {"type": "object", "properties": {"expression": {"type": "string"}}, "required": ["expression"]}
NO_PARAMETERS = {"type": "object", "properties": {}}
FAKE_ENGINE = f"{fakes.__file__}:fake_engine"
SETTINGS = {"threshold": 1.0, "floor": 0.5}
TOOLS = [
    ToolRecord("calculator", "Calculator", "Does sums.", EXPRESSION, [], "1", "MIT", SETTINGS),
    ToolRecord("calendar", "Calendar", "Gives the date.", NO_PARAMETERS, [], "1", None, SETTINGS),
]


def call(text, word, gain, tool="Calculator", input=None, result=None):
    """A candidate before the first `word`, with the whole text as its window."""
    input = ("2 + 3" if tool == "Calculator" else "") if input is None else input
    return WeighedCall(tool, input, result or word, text.index(f" {word}"), 0, len(text), 9.0, 8.0, 8.0 - gain)


def scored_documents(count, seed=0):
    """Gains are multiples of a quarter, so they tie, and land exactly on thresholds."""
    chance = random.Random(seed)
    documents = []
    for number in range(count):
        text = f"Crate {number} 🍐 held café pears: 2 and 3 make 5 on Monday and 7 later." + " More." * (number % 7)
        places = [("5", "Calculator"), ("5", "Calendar"), ("Monday", "Calendar"), ("7", "Calculator")]
        chosen = chance.sample(places, chance.randint(0, 4))
        calls = [call(text, word, chance.randint(1, 12) / 4, tool) for word, tool in chosen]
        documents.append((Document(f"doc-{number}", text, f"https://example.org/{number}"), calls))
    return documents


def shard_stats(documents, rejections=()):
    funnels = {}
    for tool in TOOLS:
        calls = [(doc.id, each) for doc, scored in documents for each in scored if each.tool == tool.name]
        funnels[tool.name] = Funnel(
            documents=len(documents),
            windows=len(documents),
            positions=len(calls) + len(documents),
            candidates=len(calls) + len(documents),
            dropped=Counter(no_gain=len(documents)),
            scored=len(calls),
            passed=len({(id, each.offset) for id, each in calls if each.gain >= 1}),
        )
    characters = sum(len(document.text) for document, _ in documents)
    return ShardStats(funnels, list(rejections), len(documents), characters, model_tokens=10 * len(documents))


def write_run(folder, documents, shard_docs=10, column_types=None, rejections=(), decoys=None, **settings):
    """Scored shards, not yet published. A dot in a setting's name is written as two underscores."""
    config = config_of(**settings)
    run = Location.of(folder)
    shards = [documents[start : start + shard_docs] for start in range(0, len(documents), shard_docs)] or [[]]
    write_record(run, RunRecord(config_to_json(config), TOOLS, len(shards)))
    for number, shard in enumerate(shards):
        stats = shard_stats(shard, rejections if number == 0 else ())
        stats.decoys = {"Calculator": decoys} if decoys and number == 0 else {}
        write_shard(run, number, shard, stats, column_types, Annotation.candidate)
    return run, config


def config_of(**settings):
    return load_config(None, {"input": ["corpus.jsonl"]} | {k.replace("__", "."): v for k, v in settings.items()})


def publish(run, config):
    return publishing.publish(run, config, kind_of(config))


def published(folder, documents, **settings):
    return publish(*write_run(folder, documents, **settings))


def rows_of(folder, split="*"):
    files = sorted(folder.glob(f"data/{split}-*.parquet"))
    return sorted((row for file in files for row in pq.read_table(file).to_pylist()), key=lambda row: row["id"])


def annotated(folder, rows, **settings):
    """The method itself over `rows`, in this process, published to `folder`."""
    config = config_of(**settings)
    tools = load_tools(config)
    documents = [Document(row["id"], row["text"], row.get("url"), row.get("date")) for row in rows]
    stats = ShardStats(documents=len(documents))

    async def annotate():
        engine, executor = await open_engine(config), LocalExecutor(tools.values())
        annotator = Annotator(config, list(tools.values()), Encoder.load(config.model), engine, executor)
        try:
            return await asyncio.gather(*(annotator.annotate(document, stats) for document in documents))
        finally:
            executor.close()
            await engine.close()

    run = Location.of(folder)
    write_record(run, RunRecord(config_to_json(config), [tool_record(*each) for each in tools.items()], 1))
    write_shard(
        run, 0, list(zip(documents, asyncio.run(annotate()), strict=True)), stats, None, kind_of(config).candidate
    )
    return publish(run, config)


def edit_first_call(folder, **changes):
    """Adds to fields of one call, and mends the checksum, so that only the content can give the edit away."""
    manifest = read_manifest(Location.of(folder))
    file = folder / manifest["files"][0]["path"]
    table = pq.read_table(file)
    rows = table.to_pylist()
    for name, change in changes.items():
        rows[0]["calls"][0][name] += change
    pq.write_table(pa.Table.from_pylist(rows, table.schema), file)
    manifest["files"][0]["sha256"] = checksum(Location.of(file))
    write_manifest(Location.of(folder), manifest)
