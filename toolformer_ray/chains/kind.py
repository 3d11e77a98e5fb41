"""Chains as a kind of job. A question makes a row for each of its traces, and a trace stands or falls as a whole."""

import datetime
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from toolformer_ray.chains.trace_view import TraceView
from toolformer_ray.chains.traces import ANSWER, from_source, pruned, source_of, trace_of
from toolformer_ray.config import Config
from toolformer_ray.config.job_file import config_from_json
from toolformer_ray.errors import UserError
from toolformer_ray.run.funnel import Drop, TraceDrop
from toolformer_ray.run.kind import Kind, Work
from toolformer_ray.run.manifest import Manifest, Row
from toolformer_ray.run.publishing.scored import ScoredRun
from toolformer_ray.run.publishing.selection import Rules, Verdict
from toolformer_ray.run.reasons import drop_lines, opening_lines, printable, step_advice, trace_advice, trace_reason
from toolformer_ray.run.record import RunRecord, ShardStats
from toolformer_ray.run.schema import CANDIDATE
from toolformer_ray.text.calls import Call
from toolformer_ray.text.records import Document, ScoredCall, ScoredStep

if TYPE_CHECKING:
    from toolformer_ray.engines.base import Engine
    from toolformer_ray.run.publishing.combinations import Grid
    from toolformer_ray.text.tokens import Encoder
    from toolformer_ray.toolbox.outcome import Executor
    from toolformer_ray.toolbox.toolspec import Tool

STEP = pa.struct([*CANDIDATE, ("step", pa.int32()), ("depends_on", pa.list_(pa.int32())), ("gives_answer", pa.bool_())])
_COLUMNS = pa.schema([("question", pa.string()), ("answer", pa.string()), ("trace", pa.int32())])


class Chains(Kind):
    call, candidate = ScoredStep, STEP
    gap = "\n"
    split_by = "question"
    card = "chains/templates/card.traces.md.j2"
    teaches_loop = rewrites = True

    def claims(self, settings: Mapping[str, Any]) -> bool:
        return settings.get("chains") is not None

    def check(self, config: Config) -> None:
        limits = (
            f"tools.{key}.{name}"
            for key, tool in config.tools.items()
            for name in ("cap", "target")
            if vars(tool)[name]
        )
        if wrong := [*limits, *["output.keep_no_call"] * config.output.keep_no_call]:
            raise UserError(f"{wrong[0]} does not apply to chains; leave it out, and size the run with --limit")

    def prepare(self, config: Config, recorded: RunRecord | None) -> Config:
        from toolformer_ray.chains.questions import for_questions

        self.check(config)
        first = config_from_json(recorded.config).chains if recorded else None
        return for_questions(config, (first and first.date) or datetime.date.today())

    def work(self, config: Config, tools: Sequence[Tool], encoder: Encoder, engine: Engine, executor: Executor) -> Work:
        from toolformer_ray.chains.sampler import Sampler
        from toolformer_ray.infer.runtime import Runtime

        return Sampler(config, Runtime(engine, encoder, {tool.name: tool for tool in tools}, executor)).process

    def unfit(self, config: Config, document: Document) -> str | None:
        from toolformer_ray.chains.questions import answers_of, own_columns

        return None if answers_of(document, own_columns(config)["answer"]) else "no answer"

    def columns(self, config: Config, kept: pa.Schema) -> pa.Schema:
        from toolformer_ray.chains.questions import own_columns

        taken = {*own_columns(config).values(), *_COLUMNS.names}
        return pa.schema([*_COLUMNS, *(column for column in kept if column.name not in taken)])

    def judge(self, rules: Rules, id: str, calls: Sequence[ScoredStep], tools: Collection[str]) -> list[Verdict]:
        """In order. Steps that gain stay, and those that supply the input of one that stays."""
        keep: set[int] = set()
        for step in reversed(calls):
            if step.step in keep or step.gain >= rules.thresholds[step.tool]:
                keep.update((step.step, *step.depends_on))
        whole = Drop.DOCUMENT_CAP if len(keep) > rules.max_document_calls else None
        if (answering := {step.step for step in calls if step.gives_answer}) and not answering & keep:
            whole = Drop.ANSWER_DROPPED
        return [(step, whole if step.step in keep else Drop.BELOW_THRESHOLD) for step in calls]

    def published(self, source: str, verdicts: Sequence[Verdict]) -> tuple[str, list[ScoredCall]]:
        """Without the dropped steps' lines."""
        question, steps, answer = trace_of(source, [call for call, _ in verdicts])
        keep = [at for at, (_, drop) in enumerate(verdicts) if drop is None]
        text, offsets = source_of(question, list(pruned(question, steps, keep)), answer)
        places = zip(keep, offsets, strict=True)
        return text, [replace(verdicts[at][0], offset=offset, window_end=len(text)) for at, offset in places]

    def given(self, text: str, offsets: Iterable[int]) -> int:
        """The question."""
        return text.rindex("\n", 0, min(offsets))

    def count(self, stats: ShardStats, verdicts: Iterable[Sequence[Verdict]]) -> Counter[str]:
        return stats.traces + Counter(fate for each in verdicts if each for fate in _fates(each))

    def totals(self, counts: Counter[str]) -> Manifest:
        dropped = {reason.value: counts[reason] for reason in TraceDrop if counts[reason]}
        return {"traces": {name: counts[name] for name in ("sampled", "kept", "chained")} | {"dropped": dropped}}

    def rows(self, manifest: Manifest) -> int:
        return manifest["traces"]["kept"]

    def count_problems(self, manifest: Manifest) -> Iterator[str]:
        traces = manifest["traces"]
        if traces["sampled"] != traces["kept"] + sum(traces["dropped"].values()):
            yield "traces.sampled is not kept + dropped"

    def needed(self, calls: Sequence[Row]) -> tuple[list[Row], list[str]]:
        needed = {step for call in calls for step in call["depends_on"]}
        missing = sorted(needed - {call["step"] for call in calls})
        problems = [f"a call depends on step {step}, which is not there" for step in missing[:1]]
        return [call for call in calls if call["step"] in needed], problems

    async def rescore(
        self, config: Config, encoder: Encoder, engine: Engine, source: str, calls: Sequence[ScoredCall], at: int
    ) -> Sequence[float]:
        from toolformer_ray.chains.scoring import score_steps

        question, steps, answer = trace_of(source, calls)
        triples = await score_steps(engine, encoder, question, steps[: at + 1], answer)
        return triples[-1] if triples else [math.nan] * 3

    def turns(self, said: list[str], calls: Sequence[Row], prompt: str | None) -> tuple[str, list[str]]:
        """The user asks the question, and the assistant says its thoughts."""
        question, steps, answer = from_source("".join(said), [(call["offset"], Call("", "")) for call in calls])
        return question, [*(step.thought for step in steps), f"{ANSWER} {answer}"]

    def view(self, scored: ScoredRun, grid: Grid) -> TraceView:
        return TraceView(scored, grid)

    def summary(self, manifest: Manifest, rows: Iterable[Row], folder: str) -> Iterator[str]:
        traces = manifest["traces"]
        yield from opening_lines(manifest, "questions", "a trace")
        yield "\n  ".join((f"\n{traces['sampled']:>13,} traces", *drop_lines(traces["dropped"], trace_reason)))
        yield f"{traces['kept']:>13,} kept, in {traces['chained']:,} of which a call uses another's result"
        for name, funnel in manifest["tools"].items():
            yield "\n  ".join((f"\n{name}\n{funnel['candidates']:>13,} steps", *drop_lines(funnel["dropped"])))
            yield f"{funnel['kept']:>13,} kept"
            if traces["kept"] and not funnel["kept"]:
                yield f"  Nothing kept: {step_advice(funnel)}."
        for row in islice(rows, 2):
            yield "\n" + "\n".join(map(printable, row["text"].split("\n")))
        if not traces["kept"]:
            yield f"\nNothing kept: {trace_advice(traces)}."
        yield f"\nThe traces are in {folder}"


def _fates(verdicts: Sequence[tuple[Any, Drop | None]]) -> list[str]:
    """A kept trace is also `chained` if one of its calls uses another's result."""
    if kept := [step for step, drop in verdicts if drop is None]:
        return ["kept", "chained"] if any(step.depends_on for step in kept) else ["kept"]
    whole = (drop.value for _, drop in verdicts if drop and drop is not Drop.BELOW_THRESHOLD)
    return [next(whole, TraceDrop.BELOW_THRESHOLD.value)]
