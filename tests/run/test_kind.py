"""A kind of job that the source knows nothing of."""

import asyncio
import json
from dataclasses import dataclass

import pyarrow as pa

from tests.support.runs import TOOLS, config_of, rows_of
from toolformer_ray import api
from toolformer_ray.cluster import annotation
from toolformer_ray.config.job_file import config_to_json
from toolformer_ray.corpus.plan import freeze_plan
from toolformer_ray.dataset import kinds
from toolformer_ray.run.fingerprint import RunFingerprint
from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.publishing.publish import publish
from toolformer_ray.run.record import RunRecord, ShardStats
from toolformer_ray.run.schema import CANDIDATE
from toolformer_ray.run.shards import write_record
from toolformer_ray.text.records import ScoredCall
from toolformer_ray.util.storage import Location


@dataclass(frozen=True)
class Counted(ScoredCall):
    words: int


class WordCounts(Kind):
    """Says after a text's first word how many it has, and keeps the even counts."""

    call, candidate = Counted, pa.struct([*CANDIDATE, ("words", pa.int32())])

    def claims(self, settings):
        return settings["model"] == "words"

    def unfit(self, config, document):
        return None if " " in document.text else "one word"

    def work(self, *loaded):
        async def process(document, stats, tools):
            text, words = document.text, len(document.text.split())
            stats.funnels["Calculator"].candidates += 1
            return [(document, [Counted("Calculator", "n", str(words), text.index(" "), 0, len(text), 2, 2, 0, words)])]

        return process

    def judge(self, rules, id, calls, tools):
        return [(call, Drop.NO_EVIDENCE if call.words % 2 else None) for call in calls]


def test_a_third_kind_goes_from_a_corpus_to_a_verified_run(tmp_path, monkeypatch):
    monkeypatch.setattr(kinds, "KINDS", [WordCounts(), *kinds.KINDS])
    monkeypatch.setattr(annotation.Encoder, "load", lambda *_: None)
    corpus, out = tmp_path / "corpus.jsonl", tmp_path / "run"
    corpus.write_text("".join(json.dumps({"id": f"{n}", "text": " ".join(["word"] * n)}) + "\n" for n in range(1, 6)))
    run, config = Location.of(out), config_of(input=[str(corpus)], model="words", corpus__shard_docs=2)
    kind, plan = kinds.kind_of(config), freeze_plan(config, run)
    fingerprint = RunFingerprint.take(run, config, {})
    method = annotation.ShardWork(run, fingerprint, plan.column_types, kind, config, None, None)
    write_record(run, RunRecord(config_to_json(config), TOOLS[:1], len(plan.shards)))
    for shard in plan.shards:
        documents, rejections = method.read(shard)
        stats = ShardStats({"Calculator": Funnel()}, rejections, len(documents))
        method.write(shard, [(each, asyncio.run(method.process(each, stats, ()))) for each in documents], stats)

    manifest = publish(run, config, kind)
    assert manifest["shards"]["used"] > 1
    assert manifest["documents"] == {"read": 5, "annotated": 2, "no_call": 2, "rejected": 1}
    assert [(row["text"], row["calls"][0]["words"]) for row in rows_of(out)] == [
        ("word [Calculator(n) -> 2] word", 2),
        ("word [Calculator(n) -> 4] word word word", 4),
    ]
    assert api.verify(out).problems == []
    kinds.KINDS.pop(0)
    assert not api.verify(out)
