"""Publishing a scored trace: which of its steps stay, and the row that they make."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from toolformer_ray.chains.traces import Step, from_source, pruned, source_of
from toolformer_ray.run.funnel import Drop
from toolformer_ray.text.calls import Call
from toolformer_ray.text.records import ScoredCall, ScoredStep


def judge_steps(
    steps: Sequence[ScoredStep], thresholds: Mapping[str, float], most: int
) -> list[tuple[ScoredCall, Drop | None]]:
    """Those that gain stay, and those that supply the input of one that stays."""
    keep: set[int] = set()
    for step in reversed(steps):
        if step.step in keep or step.gain >= thresholds[step.tool]:
            keep.update((step.step, *step.depends_on))
    answering = {step.step for step in steps if step.gives_answer}
    whole = (
        Drop.ANSWER_DROPPED if answering and not answering & keep else Drop.DOCUMENT_CAP if len(keep) > most else None
    )
    return [(step, whole if step.step in keep else Drop.BELOW_THRESHOLD) for step in steps]


def trace_of(source: str, steps: Sequence[ScoredCall]) -> tuple[str, list[Step], str]:
    """The question, steps and answer of a shard's row."""
    return from_source(source, [(step.offset, Call(step.tool, step.input, step.result)) for step in steps])


def prune(source: str, verdicts: Sequence[tuple[ScoredCall, Drop | None]]) -> tuple[str, list[ScoredCall]]:
    """The source without the dropped steps' lines, and the kept calls at their places in it."""
    question, steps, answer = trace_of(source, [call for call, _ in verdicts])
    keep = [at for at, (_, drop) in enumerate(verdicts) if drop is None]
    text, offsets = source_of(question, list(pruned(question, steps, keep)), answer)
    places = zip(keep, offsets, strict=True)
    return text, [replace(verdicts[at][0], offset=offset, window_end=len(text)) for at, offset in places]
