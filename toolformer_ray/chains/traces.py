"""A ReAct trace as text, which steps feed which, and what a trace becomes without some of them.

    Question: Eight boxes hold 6 pens each, and 5 are lost. How many are left?
    Thought: First, the pens in all boxes. [Calculator(8 * 6) -> 48]
    Action: [Calculator(48 - 5) -> 43]
    Answer: 43

A line holds a thought, its action and the observation, in C*'s own syntax. The `Answer:` line is ReAct's `finish`.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from toolformer_ray.run.funnel import Drop
from toolformer_ray.text.calls import Call, safe_result, written_call
from toolformer_ray.text.numbers import read_numbers
from toolformer_ray.text.records import ScoredCall
from toolformer_ray.text.wording.words import content_words

QUESTION, THOUGHT, ACTION, ANSWER = "Question:", "Thought:", "Action:", "Answer:"

_CALL_START = re.compile(r"\[\w+\(")
_NUMBER = re.compile(r"-?[\d,]*\.?\d+")
_LOOKS_BACK = re.compile(
    r"^(?:that|this|it|so|then|next|now|also)\b|\b(?:instead|again|another|however|not|nothing|wrong|failed)\b|n['’]t\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Step:
    thought: str
    call: Call | None = None  # its `result` is the observation
    fault: Drop | None = None  # why the observation is an error message

    @property
    def lead(self) -> str:
        """Its line up to the call."""
        return f"\n{THOUGHT} {self.thought}" if self.thought else f"\n{ACTION}"

    @property
    def observation(self) -> str:
        return (self.call and self.call.result) or ""


def render(question: str, steps: Sequence[Step], answer: str | None = None) -> str:
    lines = (f"{step.lead} {step.call}" if step.call else step.lead for step in steps)
    return "".join((f"{QUESTION} {question}", *lines, "" if answer is None else f"\n{ANSWER} {answer}"))


def parse_step(line: str) -> Step | None:
    """A line as a model writes it. A result in it is not taken: only the tool gives one."""
    if not line.startswith((THOUGHT, ACTION)):
        return None
    text = line.partition(":")[2]
    start = _CALL_START.search(text)
    call = written_call(text[start.start() :]) if start else None
    step = Step(safe_result(text[: start.start()] if start else text), call)
    return step if step.thought or step.call else None


def parse_trace(text: str) -> tuple[list[Step], str | None]:
    """The steps and the answer of the lines that follow a question. Neither, if the text is anything else."""
    *lines, last = [line.strip() for line in text.split("\n") if line.strip()] or [""]
    steps = [step for line in lines if (step := parse_step(line))]
    if len(steps) < len(lines) or not last.startswith(ANSWER):
        return [], None
    return steps, last.removeprefix(ANSWER).strip()


def source_of(question: str, steps: Sequence[Step], answer: str) -> tuple[str, list[int]]:
    """The trace without its calls, and the offset at which each belongs: the end of its line."""
    source, offsets = render(question, ()), []
    for step in steps:
        source += step.lead
        offsets.append(len(source))
    return f"{source}\n{ANSWER} {answer}", offsets


def from_source(source: str, calls: Sequence[tuple[int, Call]]) -> tuple[str, list[Step], str]:
    """The inverse of `source_of`, for a trace with at least one call."""
    starts = [source.rindex("\n", 0, offset) for offset, _ in calls]
    steps = [
        Step(source[start:offset].partition(": ")[2], call) for start, (offset, call) in zip(starts, calls, strict=True)
    ]
    return source[len(QUESTION) + 1 : starts[0]], steps, source[calls[-1][0] + len(ANSWER) + 2 :]


def trace_of(source: str, steps: Sequence[ScoredCall]) -> tuple[str, list[Step], str]:
    """The question, steps and answer of a shard's row."""
    return from_source(source, [(step.offset, Call(step.tool, step.input, step.result)) for step in steps])


def _terms(text: str) -> set[str]:
    """Content words, and numbers by their value."""
    words = content_words(re.sub(r"(?<![\w.])\.(?=\d)", "0.", text))
    shares = (
        each.value / (100 if each.percent else 1) for each in read_numbers(text) if each.percent or "/" in each.text
    )
    words += [f"{float(abs(each)):f}" for each in shares if abs(each) < 1]  # 25% and 1/4 are 0.25 too
    return {word.rstrip("0").rstrip(".") if "." in word else word for word in words}


def _found(question: str, step: Step) -> set[str]:
    """What the step's result adds. A computed number counts even if the question or the input holds it too."""
    given = "" if _NUMBER.fullmatch(step.observation) else f"{question} {step.call and step.call.input}"
    return _terms(step.observation) - _terms(given)


def suppliers(question: str, earlier: Sequence[Step], input: str) -> list[int]:
    """The steps whose results this input uses: each that computed one of its numbers, and the first to give a word."""
    used = _terms(input)
    unseen, found = set(used), []
    for number, step in enumerate(earlier):
        gave = _found(question, step)
        if gave & (used if _NUMBER.fullmatch(step.observation) else unseen):
            found.append(number)
        unseen -= gave
    return found


def gives_answer(question: str, step: Step, answer: str) -> bool:
    wanted = _terms(answer)
    return bool(wanted & _found(question, step)) and wanted <= _terms(f"{question} {step.observation}")


def pruned(question: str, steps: Sequence[Step], keep: Collection[int]) -> Iterator[Step]:
    """The steps in `keep`. A thought goes too if it uses what only a dropped step found, or reacts to that step."""
    known, lost, after_dropped = _terms(question), set[str](), False
    for number, step in enumerate(steps):
        said = _terms(step.thought)
        if number in keep:
            stale = said & (lost - known) or (after_dropped and _LOOKS_BACK.search(step.thought))
            yield replace(step, thought="") if stale else step
        known |= said - lost  # the model had these words before any result gave them
        if number in keep:
            known |= _terms(step.observation)
        else:
            lost |= _found(question, step)
        after_dropped = number not in keep
