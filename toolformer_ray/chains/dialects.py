"""How a trace so far is put to a model, and how its next turn is read. This is the plain-text way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from toolformer_ray.chains.demonstrations import Demonstration
from toolformer_ray.chains.traces import ANSWER, Step, parse_step, render
from toolformer_ray.infer.runtime import Runtime
from toolformer_ray.text.calls import CALL, CALL_STOPS, Call
from toolformer_ray.toolbox.toolspec import Tool


@dataclass(frozen=True)
class Turn:
    """Steps to run, or the answer. With neither, the model wrote something else."""

    steps: Sequence[Step] = ()
    answer: str | None = None


class Dialect(Protocol):
    stops: Sequence[str]

    def prompt(self, question: str, steps: Sequence[Step]) -> list[int]: ...

    def read(self, text: str, cut: bool = False) -> Turn:
        """`cut` says that the model had not finished when it ran out of tokens."""
        ...


class TextDialect:
    """With no demonstrations the prompt is the trace alone, as a model tuned on traces has seen it."""

    stops: Sequence[str] = CALL_STOPS

    def __init__(self, runtime: Runtime, demonstrations: Sequence[Demonstration], cue: str = "") -> None:
        """Every line of the model's starts with the `cue`."""
        self._runtime, self._cue = runtime, cue
        shown = [render(each.question, each.steps, each.answer) for each in demonstrations]
        tools = "\n".join(f"{_example(tool)} {' '.join(tool.description.split())}" for tool in runtime.tools.values())
        heading = [f"Questions answered step by step, with these tools.\n{tools}"] if tools and shown else []
        self._preamble = "".join(f"{part}\n\n" for part in (*heading, *shown))

    def prompt(self, question: str, steps: Sequence[Step]) -> list[int]:
        return self._runtime.encoder.sequence(f"{self._preamble}{render(question, steps)}\n{self._cue}")

    def read(self, text: str, cut: bool = False) -> Turn:
        line = (self._cue + text).partition("\n")[0]
        if line.startswith(ANSWER):
            return Turn(answer=line.removeprefix(ANSWER).strip())
        step = parse_step(line)
        return Turn([step] if step else [])


def _example(tool: Tool) -> Call:
    call = CALL.search(tool.demonstrations[0])
    return Call(tool.name, call[2] if call else "")
