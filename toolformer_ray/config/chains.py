"""How traces are sampled, by `toolformer chains` and by the methods of `evaluate`."""

from dataclasses import dataclass
from datetime import date as Date
from typing import Annotated, Literal

from annotated_types import Ge, Le

from toolformer_ray.config.section import Count, Section


@dataclass(frozen=True)
class ChainsConfig(Section):
    samples: Count | None = None  # traces a question: 4 in `chains`, and ReAct's 21 for self-consistency
    temperature: Annotated[float, Ge(0), Le(2)] = 0.7
    max_steps: Annotated[int, Ge(1), Le(100)] | None = None  # ReAct's: 7, and 5 for claims
    max_step_tokens: Count = 96
    dialect: Literal["text", "functions"] = "text"  # `functions` speaks a chat model's own format
    demonstrations: tuple[str, ...] | None = None  # whole traces, in place of the built-in ones
    answer_column: str | None = None  # by default `answer`, or `label` beside a `claim`
    trace_column: str | None = None  # holds a ready-made trace, which is run and filtered in place of samples
    date: Date | None = None  # Calendar's, for a question with none; by default the day that the run began
