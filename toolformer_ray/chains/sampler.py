"""One question's work: sample traces, keep the correct ones, and score their steps. Pruning is left to publishing."""

import asyncio
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from toolformer_ray.chains.demonstrations import built_in, claim_question, parse_demonstration
from toolformer_ray.chains.loop import PAGE, Trace, loop_for, open_page
from toolformer_ray.chains.questions import CLAIM, answers_of, own_columns
from toolformer_ray.chains.scoring import score_steps
from toolformer_ray.chains.traces import Step, gives_answer, parse_trace, pruned, render, source_of, suppliers
from toolformer_ray.config import Config
from toolformer_ray.config.chains import ChainsConfig
from toolformer_ray.engines.base import derive_seed
from toolformer_ray.infer.runtime import Runtime, in_flight
from toolformer_ray.run.funnel import Drop, TraceDrop
from toolformer_ray.run.kind import Scored
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.answers import exact_match
from toolformer_ray.text.records import Document, ScoredStep

SAMPLES = 4

_STEP_DROPS = {TraceDrop.DUPLICATE: Drop.DUPLICATE, TraceDrop.NON_FINITE: Drop.NON_FINITE}


class Sampler:
    def __init__(self, config: Config, runtime: Runtime) -> None:
        self._settings = settings = config.chains or ChainsConfig()
        self._runtime, self._seed, self._columns = runtime, config.seed, own_columns(config)
        self._claims = config.corpus.text_column == CLAIM
        shown = built_in("claims" if self._claims else None, runtime.tools)
        if settings.demonstrations is not None:
            shown = [parse_demonstration(text) for text in settings.demonstrations]
        self._loop = loop_for(runtime, config, shown, claims=self._claims)
        self._samples = 1 if settings.trace_column else settings.samples or SAMPLES
        if not settings.trace_column:
            runtime.check_room("the prompt of chains", len(self._loop.dialect.prompt("", ())), settings.max_step_tokens)
        self._turn = asyncio.Semaphore(max(1, in_flight(config) // self._samples))

    async def process(self, document: Document, stats: ShardStats, tools: Collection[str]) -> list[Scored]:
        """A row for each distinct correct trace. With none, one row with no call, so that the question is counted."""
        question = claim_question(document.text.strip()) if self._claims else document.text.strip()
        answers = answers_of(document, self._columns["answer"]) or [""]
        rows: list[Scored] = []
        seen: set[tuple[str, ...]] = set()
        async with self._turn:
            traces = await asyncio.gather(*(self._trace(document, question, n) for n in range(self._samples)))
            for number, trace in enumerate(traces):
                trace.steps[:] = map(_unless_echo, trace.steps)
                answer = next((each for each in answers if exact_match(trace.answer or "", [each])), "")
                steps = _sound_steps(trace)
                scored = _fault(trace, answer, steps.values(), seen) or await self._score(question, steps, answer)
                if isinstance(scored, list):
                    source, _ = source_of(question, list(steps.values()), answer)
                    rows.append((_row(document, source, question, answer, number), scored))
                self._count(stats, trace, scored)
        for funnel in stats.funnels.values():
            funnel.documents += 1
        return rows or [(_row(document, render(question, (), answers[0]), question, answers[0], None), [])]

    async def _trace(self, document: Document, question: str, sample: int) -> Trace:
        fields = {**document.columns, "id": document.id, "url": document.url}
        fields["date"] = document.date or str(self._settings.date)
        if not self._settings.trace_column:
            seed = derive_seed(self._seed, document.id, sample)
            return await self._loop.run(question, fields, temperature=self._settings.temperature, seed=seed)
        steps, answer = parse_trace(str(document.columns[self._columns["trace"]] or ""))
        trace = Trace(question, fields, answer=answer, unfinished=None if answer else TraceDrop.MALFORMED)
        await self._loop.take(trace, steps)
        return trace

    async def _score(self, question: str, numbered: dict[int, Step], answer: str) -> list[ScoredStep] | TraceDrop:
        numbers, steps = list(numbered), list(numbered.values())
        triples = await score_steps(self._runtime.engine, self._runtime.encoder, question, steps, answer)
        if triples is None or not all(math.isfinite(loss) for triple in triples for loss in triple):
            return TraceDrop.TOO_LONG if triples is None else TraceDrop.NON_FINITE
        source, offsets = source_of(question, steps, answer)
        scored = []
        for at, (step, triple) in enumerate(zip(steps, triples, strict=True)):
            assert step.call
            needed = set(suppliers(question, steps[:at], step.call.input))
            if PAGE in self._runtime.tools[step.call.tool].fields and (page := open_page(steps[:at])) is not None:
                needed.add(page)
                needed.update(each for each in range(page, at) if _same_call(steps[each], step))
            call = (step.call.tool, step.call.input, step.observation, offsets[at], 0, len(source), *triple)
            depends_on = [numbers[each] for each in sorted(needed)]
            scored.append(ScoredStep(*call, numbers[at], depends_on, gives_answer(question, step, answer)))
        return scored

    def _count(self, stats: ShardStats, trace: Trace, scored: list[ScoredStep] | TraceDrop) -> None:
        stats.traces.update(["sampled"] if isinstance(scored, list) else ["sampled", scored.value])
        for funnel in stats.funnels.values():
            funnel.windows += 1
        for step in trace.steps:
            if step.call and (its := stats.funnels.get(step.call.tool)):
                its.positions += 1
                its.candidates += 1
                its.executed += step.fault is not Drop.INVALID_ARGUMENTS
                its.failed += step.fault is Drop.TOOL_FAILED
                if drop := step.fault or (
                    None if isinstance(scored, list) else _STEP_DROPS.get(scored, Drop.NOT_SOLVED)
                ):
                    its.dropped[drop.value] += 1
        for each in scored if isinstance(scored, list) else ():
            stats.funnels[each.tool].scored += 1
            stats.funnels[each.tool].passed += each.gain >= self._runtime.tools[each.tool].settings.threshold


def _fault(trace: Trace, answer: str, steps: Iterable[Step], seen: set[tuple[str, ...]]) -> TraceDrop | None:
    """Why the trace is not worth scoring. `answer` is the right one that it gave, if any."""
    if trace.unfinished or not answer:
        return trace.unfinished or TraceDrop.WRONG_ANSWER
    calls = tuple(f"{step.call.tool} {step.call.input.replace(' ', '')}" for step in steps if step.call)
    if not calls or calls in seen:
        return TraceDrop.DUPLICATE if calls else TraceDrop.NO_CALL
    seen.add(calls)
    return None


def _unless_echo(step: Step) -> Step:
    """`Calculator(48) -> 48` tells nothing, yet it gains: the model copies the last result."""
    return replace(step, fault=Drop.NO_EVIDENCE) if step.call and step.call.input == step.call.result else step


def _sound_steps(trace: Trace) -> dict[int, Step]:
    """The steps whose tool answered, by their place in the trace. A thought with no action joins the next one."""
    steps, numbers = _joined(trace.steps), [at for at, step in enumerate(trace.steps) if step.call]
    keep = [at for at, step in enumerate(steps) if not step.fault]
    return dict(zip((numbers[at] for at in keep), pruned(trace.question, steps, keep), strict=True))


def _joined(steps: Sequence[Step]) -> list[Step]:
    joined, thoughts = [], []
    for step in steps:
        thoughts.append(step.thought)
        if step.call:
            joined.append(replace(step, thought=" ".join(filter(None, thoughts))))
            thoughts = []
    return joined


def _same_call(one: Step, other: Step) -> bool:
    return bool(one.call and other.call and (one.call.tool, one.call.input) == (other.call.tool, other.call.input))


def _row(document: Document, text: str, question: str, answer: str, trace: int | None) -> Document:
    columns = {**document.columns, "question": question, "answer": answer, "trace": trace}
    return replace(document, text=text, columns=columns)
