"""ReAct: thought, action, observation, until the answer or a limit. The engine batches concurrent traces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from toolformer_ray.chains.demonstrations import Demonstration
from toolformer_ray.chains.dialects import Dialect, TextDialect
from toolformer_ray.chains.function_calling import FunctionDialect
from toolformer_ray.chains.traces import Step, render
from toolformer_ray.config import Config
from toolformer_ray.config.chains import ChainsConfig
from toolformer_ray.engines.base import derive_seed
from toolformer_ray.infer.decoding import Generation
from toolformer_ray.infer.generate import Answer
from toolformer_ray.infer.runtime import Runtime
from toolformer_ray.run.funnel import Drop, TraceDrop
from toolformer_ray.text.calls import Call, safe_result

PAGE, OCCURRENCE = "page", "occurrence"
"""Fields that the loop itself supplies: the input of the last Search, and how often this call has answered since."""

NO_PAGE = {PAGE: "", OCCURRENCE: 0}
_OPENS_PAGE = "Search"


@dataclass
class Trace:
    question: str
    fields: Mapping[str, Any]
    steps: list[Step] = field(default_factory=list)
    answer: str | None = None
    unfinished: TraceDrop | None = None  # why there is no answer
    made: list[tuple[str, str]] = field(default_factory=list)  # each call so far, with the fields that it read


@dataclass(frozen=True)
class Loop:
    runtime: Runtime
    dialect: Dialect
    max_steps: int
    step_tokens: int

    async def run(self, question: str, fields: Mapping[str, Any], *, temperature: float, seed: int) -> Trace:
        trace = Trace(question, fields)
        while not trace.unfinished:
            prompt = self.dialect.prompt(question, trace.steps)
            if len(prompt) + self.step_tokens > self.runtime.engine.context_length:
                return replace(trace, unfinished=TraceDrop.TOO_LONG)
            (written,) = await self.runtime.engine.generate(
                prompt,
                n=1,
                stop=self.dialect.stops,
                seed=derive_seed(seed, len(trace.steps)),
                max_tokens=self.step_tokens,
                temperature=temperature,
            )
            turn = self.dialect.read(written.text, cut=len(written.tokens) == self.step_tokens and not written.stopped)
            if turn.answer:
                return replace(trace, answer=turn.answer)
            if not turn.steps:
                return replace(trace, unfinished=TraceDrop.MALFORMED)
            await self.take(trace, turn.steps)
        return trace

    async def take(self, trace: Trace, steps: Sequence[Step]) -> None:
        """Runs the steps, and adds them to the trace with their observations."""
        for step in steps:
            if len(trace.steps) >= self.max_steps:
                trace.unfinished = TraceDrop.STEP_LIMIT
                return
            fields = {**trace.fields, **_place(trace.steps, step.call)}
            known = step.call and step.call.tool in self.runtime.tools
            read = self.runtime.request(step.call.tool, "", fields).fields if step.call and known else {}
            if (made := (str(step.call or step.thought), repr(read))) in trace.made:
                trace.unfinished = TraceDrop.REPEATED_CALL
                return
            trace.made.append(made)
            trace.steps.append(await self._observe(step, step.call, fields) if step.call and not step.fault else step)

    async def _observe(self, step: Step, call: Call, fields: Mapping[str, Any]) -> Step:
        if call.tool not in self.runtime.tools:
            tools = ", ".join(self.runtime.tools) or "none"
            return Step(step.thought, replace(call, result=f"error: no such tool; there are {tools}"), Drop.MALFORMED)
        outcome = await self.runtime.call(call.tool, call.input, fields)
        observation = outcome.result or safe_result(f"error: {outcome.error}" if outcome.error else "no result")
        return Step(step.thought, replace(call, result=observation), Drop(outcome.drop) if outcome.drop else None)


def open_page(steps: Sequence[Step]) -> int | None:
    """The step whose page a Lookup after these would read."""
    opened = (at for at, step in enumerate(steps) if step.call and step.call.tool == _OPENS_PAGE and not step.fault)
    return max(opened, default=None)


def _place(steps: Sequence[Step], call: Call | None) -> dict[str, Any]:
    if call is None or (at := open_page(steps)) is None:
        return NO_PAGE
    search, *since = (step.call for step in steps[at:] if step.call and not step.fault)
    return {PAGE: search.input, OCCURRENCE: sum(replace(each, result=None) == call for each in since)}


def loop_for(runtime: Runtime, config: Config, demonstrations: Sequence[Demonstration], *, claims: bool) -> Loop:
    settings = config.chains or ChainsConfig()
    dialect: Dialect
    if settings.dialect == "functions":
        dialect = FunctionDialect.load(runtime, demonstrations, config)
    else:
        dialect = TextDialect(runtime, demonstrations)
    return Loop(runtime, dialect, settings.max_steps or (5 if claims else 7), settings.max_step_tokens)


def answering(runtime: Runtime, config: Config, taught: object) -> Answer:
    """For `generate`: a model tuned on chains takes the prompt as a question. Its plain text is the answer alone."""
    loop = loop_for(runtime, config, (), claims=False)

    async def answer(question: str, fields: Mapping[str, Any]) -> Generation:
        trace = await loop.run(question, fields, temperature=0, seed=0)
        made = [step for step in trace.steps if step.call]
        return Generation(
            render("", trace.steps, trace.answer).removeprefix(render("", ())),
            trace.answer or "",
            [step.call for step in made if step.call and not step.fault],
            [{"call": str(step.call), "error": step.observation} for step in made if step.fault],
        )

    return answer
