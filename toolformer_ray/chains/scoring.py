"""The loss triple of each step, on the answer's tokens.

The answer follows the step at once, so no later step can stand in for it. The trace without step i is the trace with
step i - 1, so n steps take 2n + 1 passes; each begins with the one before, which the engine has cached.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from toolformer_ray.chains.traces import ANSWER, Step, render
from toolformer_ray.engines.base import Engine, ending_logprob
from toolformer_ray.text.tokens import Encoder


class Triple(NamedTuple):
    loss_none: float
    loss_empty: float
    loss_result: float


def sequences(encoder: Encoder, question: str, steps: Sequence[Step]) -> list[list[int]]:
    """What precedes the answer: with no step, then for each step with an empty result and with its own."""
    traces: list[Sequence[Step]] = [()]
    for number, step in enumerate(steps):
        assert step.call
        traces += [*steps[:number], replace(step, call=replace(step.call, result=""))], steps[: number + 1]
    return [encoder.sequence(f"{render(question, trace)}\n{ANSWER}") for trace in traces]


def answer_tokens(encoder: Encoder, answer: str) -> list[int]:
    """With the end of its line, or a result of 24 would pass for help with the answer 2."""
    return encoder.encode(f" {answer}\n")


async def score_steps(
    engine: Engine, encoder: Encoder, question: str, steps: Sequence[Step], answer: str
) -> list[Triple] | None:
    """A loss is the answer's negative log-probability. None if the trace is too long for the model."""
    contexts, target = sequences(encoder, question, steps), answer_tokens(encoder, answer)
    if max(map(len, contexts)) + len(target) >= engine.context_length:
        return None

    async def loss(context: list[int]) -> float:
        return -await ending_logprob(engine, context, target)

    whole = await loss(contexts[-1])  # first, so that the others find their prefixes cached
    losses = [*await asyncio.gather(*map(loss, contexts[:-1])), whole]
    return [Triple(*losses[at : at + 3]) for at in range(0, len(losses) - 1, 2)]
