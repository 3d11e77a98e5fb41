"""The ways to answer an item: Toolformer's decoding, ReAct and its baselines, and PAL."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from toolformer_ray.chains.demonstrations import Demonstration, built_in, claim_question, parse_demonstration
from toolformer_ray.chains.dialects import TextDialect
from toolformer_ray.chains.loop import Loop, Trace, loop_for
from toolformer_ray.chains.traces import ANSWER, QUESTION, Step, render
from toolformer_ray.config import Config
from toolformer_ray.config.chains import ChainsConfig
from toolformer_ray.engines.base import derive_seed
from toolformer_ray.errors import UserError, nearest
from toolformer_ray.evals.items import Item, Prediction
from toolformer_ray.evals.metrics import without_calls
from toolformer_ray.evals.tasks import Task
from toolformer_ray.infer.decoding import Decoder
from toolformer_ray.infer.runtime import Runtime
from toolformer_ray.infer.taught import Taught
from toolformer_ray.run.funnel import Drop
from toolformer_ray.text.answers import normalized

METHODS = ("toolformer", "direct", "cot", "cot-sc", "act", "react", "react-cot-sc", "cot-sc-react", "pal")
VOTERS = 21  # ReAct's

_PROGRAM_TOKENS = 192


@dataclass(frozen=True)
class Solver:
    prompt: Callable[[Item], list[int]]  # the longest that it starts from
    new_tokens: int
    solve: Callable[[Item], Awaitable[Prediction]]
    width: int = 1  # requests at once for an item


def check_method(method: str) -> None:
    if method not in METHODS:
        raise UserError(
            f"unknown method {method!r}; the nearest is {nearest(method, METHODS)}, of {', '.join(METHODS)}"
        )


def taught_method(taught: Taught | None) -> str | None:
    return None if not taught else "react" if taught["chains"] else "toolformer"


def uses_tools(method: str) -> bool:
    """Other than by Toolformer's decoding."""
    return "act" in method


def default_tools(task: Task) -> tuple[str, ...]:
    """For a model that was taught none."""
    if "Search" in task.off:
        return ("qa",)
    return {"math": ("calculator",), "dates": ("calendar", "calculator")}.get(task.kind, ("search", "lookup"))


def solver_for(method: str, runtime: Runtime, config: Config, task: Task, taught: Taught | None) -> Solver:
    if method == "toolformer":
        return _toolformer(runtime, config, task, taught)
    if method == "pal":
        return _pal(runtime, task)
    return _Prompted(runtime, config, task, taught).solver(method)


def _toolformer(runtime: Runtime, config: Config, task: Task, taught: Taught | None) -> Solver:
    settings = replace(config.decoding, max_tokens=task.max_tokens)
    usable = runtime if settings.top_k else replace(runtime, tools={})
    decoder = Decoder(usable, settings, taught=bool(taught and taught["tools"]))

    async def solve(item: Item) -> Prediction:
        made = await decoder.decode(task.prompt(item), {"date": item.date})
        return Prediction(made.text, without_calls(made.plain), made.calls)

    return Solver(lambda item: runtime.encoder.sequence(task.prompt(item)), task.max_tokens, solve)


def _question(task: Task, item: Item) -> str:
    if task.kind == "claims":
        return claim_question(item.question)
    return f"{item.context} {item.question}{task.blank}".strip()


def _pal(runtime: Runtime, task: Task) -> Solver:
    from toolformer_ray.evals.sandbox import run_program

    def opening(question: str) -> str:
        return f"# {QUESTION} {' '.join(question.split())}\n"

    shown = "".join(f"{opening(each.question)}{each.program}\n\n" for each in built_in(task.kind, None))
    running = asyncio.Semaphore(2)  # the limit on time is by the clock

    def prompt(item: Item) -> list[int]:
        return runtime.encoder.sequence(shown + opening(_question(task, item)))

    async def solve(item: Item) -> Prediction:
        stop = f"# {QUESTION}"
        (written,) = await runtime.engine.generate(
            prompt(item), n=1, stop=[stop], seed=0, max_tokens=_PROGRAM_TOKENS, temperature=0
        )
        program = written.text.partition(stop)[0].rstrip()
        async with running:
            return Prediction(program, await run_program(program, str(item.date)) or "")

    return Solver(prompt, _PROGRAM_TOKENS, solve)


class _Prompted:
    """ReAct's table 1. Every method is the same loop, prompted with the same examples less what it leaves out."""

    def __init__(self, runtime: Runtime, config: Config, task: Task, taught: Taught | None) -> None:
        self._runtime, self._config, self._task = runtime, config, task
        self._settings = config.chains or ChainsConfig()
        self._voters = self._settings.samples or VOTERS
        own = self._settings.demonstrations
        self._own = None if own is None else [parse_demonstration(text) for text in own]
        self._tuned = taught_method(taught) == "react"

    def solver(self, method: str) -> Solver:
        loops = {name: self._loop(name) for name in method.split("-") if name != "sc"}

        async def solve(item: Item) -> Prediction:
            if method == "cot-sc-react":
                voted, votes = await self._vote(loops["cot"], item)
                return voted if 2 * votes >= self._voters else _after(voted, await self._once(loops["react"], item))
            if method == "react-cot-sc":
                acted = await self._once(loops["react"], item)
                return acted if acted.answer else _after(acted, (await self._vote(loops["cot"], item))[0])
            return (
                (await self._vote(loops["cot"], item))[0]
                if method == "cot-sc"
                else await self._once(loops[method], item)
            )

        def prompt(item: Item) -> list[int]:
            return max((loop.dialect.prompt(_question(self._task, item), ()) for loop in loops.values()), key=len)

        return Solver(prompt, self._settings.max_step_tokens, solve, self._voters if "sc" in method else 1)

    def _loop(self, method: str) -> Loop:
        acts = uses_tools(method)
        runtime = self._runtime if acts else replace(self._runtime, tools={})
        shown = self._own if self._own is not None else built_in(self._task.kind, runtime.tools if acts else None)
        if method == "react" and self._tuned and self._own is None:
            shown = []
        shown = [replace(each, steps=_steps_shown(each, method)) for each in shown]
        config = self._config if acts else replace(self._config, chains=replace(self._settings, dialect="text"))
        loop = loop_for(runtime, config, shown, claims=self._task.kind == "claims")
        return replace(loop, dialect=TextDialect(runtime, shown, cue=ANSWER)) if method == "direct" else loop

    async def _trace(self, loop: Loop, item: Item, temperature: float, sample: int) -> Trace:
        question = _question(self._task, item)
        seed = derive_seed(self._config.seed, question, sample)
        return await loop.run(question, {"date": item.date}, temperature=temperature, seed=seed)

    async def _once(self, loop: Loop, item: Item) -> Prediction:
        return _prediction(await self._trace(loop, item, 0, 0))

    async def _vote(self, loop: Loop, item: Item) -> tuple[Prediction, int]:
        """The first trace with the commonest answer, and its votes."""
        temperature = self._settings.temperature
        traces = await asyncio.gather(*(self._trace(loop, item, temperature, n) for n in range(self._voters)))
        said = [normalized(trace.answer or "") for trace in traces]
        winner, votes = next(iter(Counter(filter(None, said)).most_common(1)), ("", 0))
        return _prediction(traces[said.index(winner)]), votes


def _steps_shown(shown: Demonstration, method: str) -> tuple[Step, ...]:
    if method == "cot":
        told = shown.reasoning or " ".join(f"{step.thought} {step.observation}".strip() for step in shown.steps)
        return (Step(told),)
    if method == "act":
        return tuple(replace(step, thought="") for step in shown.steps if step.call)
    return shown.steps if method == "react" else ()


def _prediction(trace: Trace) -> Prediction:
    output = render("", trace.steps, trace.answer).partition("\n")[2]
    calls = [step.call for step in trace.steps if step.call and step.fault is not Drop.MALFORMED]
    return Prediction(output, without_calls(trace.answer or ""), calls)


def _after(first: Prediction, second: Prediction) -> Prediction:
    """A fall-back. If it gives no answer either, the first one's stands."""
    return Prediction(f"{first.output}\n\n{second.output}", second.answer or first.answer, first.calls + second.calls)
