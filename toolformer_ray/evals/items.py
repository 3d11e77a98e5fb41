"""A benchmark's question, and a model's answer to it."""

from dataclasses import dataclass, field

from toolformer_ray.text.calls import Call


@dataclass(frozen=True, slots=True)
class Item:
    question: str  # or the text to complete, or a claim
    answers: tuple[str, ...]  # any one is right
    subset: str = ""
    context: str = ""  # MLQA's paragraph
    date: str | None = None  # what Calendar says


@dataclass(frozen=True)
class Prediction:
    output: str  # all that was written
    answer: str  # what is judged: never a call or its result
    calls: list[Call] = field(default_factory=list)
