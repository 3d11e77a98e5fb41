"""Annotation as a kind of job. Its rules are thresholds, then odds, then one call an offset, then caps."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from toolformer_ray.annotate.call_view import CallView
from toolformer_ray.config import Config
from toolformer_ray.run.funnel import Drop
from toolformer_ray.run.kind import Kind, Scored, Work
from toolformer_ray.run.manifest import Manifest, Row
from toolformer_ray.run.publishing.chance import Chance
from toolformer_ray.run.publishing.scored import WITHOUT_TEXT, ScoredRun
from toolformer_ray.run.publishing.selection import Rank, Rules, Verdict, rank
from toolformer_ray.run.reasons import advice, funnel_lines, measured, opening_lines, printable
from toolformer_ray.run.record import ShardStats
from toolformer_ray.run.schema import CANDIDATE
from toolformer_ray.text.records import Document, ScoredCall, WeighedCall

if TYPE_CHECKING:
    from toolformer_ray.engines.base import Engine
    from toolformer_ray.run.publishing.combinations import Grid
    from toolformer_ray.text.tokens import Encoder
    from toolformer_ray.toolbox.outcome import Executor
    from toolformer_ray.toolbox.toolspec import Tool

EXAMPLES_A_TOOL = 3
ROWS_SEARCHED = 2000


class Annotation(Kind):
    call = WeighedCall
    candidate = pa.struct([*CANDIDATE, ("odds", pa.float64())])
    unlisted = ("chains",)
    prompt = "Write a text. Call a tool wherever it helps you to get a fact or a number right."

    def claims(self, settings: Mapping[str, Any]) -> bool:
        return True

    def warnings(self, config: Config, tools: Iterable[Tool]) -> Iterator[str]:
        from toolformer_ray.annotate.propose.proposers import default_proposers, left_to_model

        for tool in tools:
            default_proposers(tool, config)
            yield from filter(None, [left_to_model(tool, config)])

    def work(self, config: Config, tools: Sequence[Tool], encoder: Encoder, engine: Engine, executor: Executor) -> Work:
        from toolformer_ray.annotate.annotator import Annotator

        annotator = Annotator(config, tools, encoder, engine, executor)

        async def process(document: Document, stats: ShardStats, names: Collection[str]) -> list[Scored]:
            return [(document, await annotator.annotate(document, stats, names))]

        return process

    def unfit(self, config: Config, document: Document) -> str | None:
        if len(config.tools) > 1 and not all(call.tool for call in document.given):
            return "a given call has no `tool`, and the job has several; add it, or choose one tool with --tools"
        return None

    def settled(self, scored: ScoredRun) -> Rules:
        """The decoys say what odds a call needs. A cap then keeps a tool's highest gains."""
        scored = replace(scored, rules=replace(scored.rules, chance=_chance(scored)))
        caps = scored.rules.caps
        best: dict[str, list[Rank]] = {name: [] for name in caps}
        for shard in scored.scan(WITHOUT_TEXT) if caps else ():
            for id, verdicts in zip(shard.ids, shard.verdicts, strict=True):
                for call, drop in verdicts:
                    if drop is None and (heap := best.get(call.tool)) is not None:
                        push = heapq.heappush if len(heap) < caps[call.tool] else heapq.heappushpop
                        push(heap, rank(id, call))
        return replace(scored.rules, cutoffs={name: heap[0] for name, heap in best.items() if len(heap) == caps[name]})

    def judge(self, rules: Rules, id: str, calls: Sequence[WeighedCall], tools: Collection[str]) -> list[Verdict]:
        """Best first."""
        verdicts: list[Verdict] = []
        taken: set[int] = set()
        for call in sorted((call for call in calls if call.tool in tools), key=_best_first):
            drop = None
            if not call.gain >= rules.thresholds[call.tool]:
                drop = Drop.BELOW_THRESHOLD
            elif call.odds is not None and call.odds < rules.estimate(call.tool).odds:
                drop = Drop.LIKELY_CHANCE
            elif call.offset in taken:
                drop = Drop.SAME_OFFSET
            else:
                taken.add(call.offset)
                if len(taken) > rules.max_document_calls:
                    drop = Drop.DOCUMENT_CAP
                elif call.tool in rules.cutoffs and rank(id, call) < rules.cutoffs[call.tool]:
                    drop = Drop.TOOL_CAP
            verdicts.append((call, drop))
        return verdicts

    async def rescore(
        self, config: Config, encoder: Encoder, engine: Engine, source: str, calls: Sequence[ScoredCall], at: int
    ) -> Sequence[float]:
        from toolformer_ray.annotate.rescore import rescore

        return await rescore(config, encoder, engine, source, calls[at])

    def view(self, scored: ScoredRun, grid: Grid) -> CallView:
        return CallView(scored, grid)

    def summary(self, manifest: Manifest, rows: Iterable[Row], folder: str) -> Iterator[str]:
        yield from opening_lines(manifest, "documents", "calls")
        examples: dict[str, list[str]] = {name: [] for name in manifest["tools"]}
        for row in islice(rows, ROWS_SEARCHED):
            for name, call in {call["tool"]: call for call in row["calls"]}.items():
                if len(examples[name]) < EXAMPLES_A_TOOL:
                    passage = row["text"][max(0, call["start"] - 90) : call["end"] + 30]
                    examples[name].append(f"gain {call['gain']:.2f}: …{printable(passage)}…")
        for name, funnel in manifest["tools"].items():
            yield "\n  ".join((f"\n{name}", *funnel_lines(funnel), *measured(funnel), *examples[name]))
            if not funnel["kept"]:
                yield f"  Nothing kept: {advice(funnel)}."
        yield f"\nC* is in {folder}"


def _chance(scored: ScoredRun) -> dict[str, Chance]:
    found = {tool.name: Chance(scored.rules.max_chance_share) for tool in scored.record.tools}
    tried = set()
    for shard in scored.scan(WITHOUT_TEXT) if scored.record.method_version > 1 else ():
        for call in (call for verdicts in shard.verdicts for call, _ in verdicts if isinstance(call, WeighedCall)):
            found[call.tool].add_call(call.gain, call.odds, call.result)
        for name in shard.stats.decoys.keys() & shard.stats.funnels.keys():
            found[name].add_decoys(shard.stats.decoys[name])
            tried.add(name)
    return {name: found[name] for name in tried}


def _best_first(call: ScoredCall) -> tuple[float, int, str, str, str]:
    return -call.gain, call.offset, call.tool, call.input, call.result
