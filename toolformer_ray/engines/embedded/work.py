"""The engine's units of work, and how a pass's log-probabilities advance them."""

import contextlib
import math
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from typing import Any

import numpy as np
import torch
from torch import Tensor

from toolformer_ray.engines.samples import Draft


class Job:
    """A sequence, and the positions in it whose next-token distribution the coming pass must give."""

    def __init__(self, tokens: Sequence[int], positions: list[int], growth: int = 0) -> None:
        self.tokens = list(tokens)
        self.positions = positions
        self.longest = len(tokens) + growth
        self.path = np.empty(0, np.int64)  # the cache slots of the tokens that have one
        self.future: Future[Any] = Future()

    def finish(self, outcome: object) -> None:
        with contextlib.suppress(InvalidStateError):  # the caller may cancel at any moment
            if isinstance(outcome, Exception):
                self.future.set_exception(outcome)
            else:
                self.future.set_result(outcome)


class Scoring(Job):
    def __init__(self, tokens: Sequence[int], start: int, ids: Sequence[Sequence[int]]) -> None:
        positions = [start + row - 1 for row, wanted in enumerate(ids) if wanted]
        super().__init__(tokens[: positions[-1] + 1], positions)
        self.ids = ids


class Sampling(Job):
    def __init__(self, tokens: Sequence[int], draft: Draft, seed: int, temperature: float, top: int) -> None:
        super().__init__(tokens, [len(tokens) - 1], growth=draft.max_tokens - 1)
        self.draft = draft
        self.random = np.random.default_rng(seed)
        self.temperature = temperature
        self.top = top


def advance(jobs: Sequence[Job], rows: Sequence[Sequence[int]], logprobs: Tensor) -> None:
    """Finishes or extends each job. `rows[j]` are the rows of `logprobs` for `jobs[j].positions`."""
    pairs = list(zip(jobs, rows, strict=True))
    if scorings := [(job, its) for job, its in pairs if isinstance(job, Scoring)]:
        _score(scorings, logprobs)
    if samplings := [(job, its[0]) for job, its in pairs if isinstance(job, Sampling)]:
        _extend([job for job, _ in samplings], logprobs[[row for _, row in samplings]])


def _score(scorings: Sequence[tuple[Scoring, Sequence[int]]], logprobs: Tensor) -> None:
    cells = [
        row * logprobs.shape[1] + each
        for job, rows in scorings
        for row, wanted in zip(rows, filter(None, job.ids), strict=True)
        for each in wanted
    ]
    values = iter(logprobs.flatten()[torch.tensor(cells, device=logprobs.device)].tolist())
    for job, _ in scorings:
        job.finish([[next(values) for _ in wanted] for wanted in job.ids])


def _extend(jobs: Sequence[Sampling], logprobs: Tensor) -> None:
    best = logprobs.topk(min(max(job.top for job in jobs), logprobs.shape[1]))
    steps = zip(jobs, _draw(jobs, logprobs), best.indices.tolist(), best.values.tolist(), strict=True)
    for job, token, ids, values in steps:
        if continuation := job.draft.add(token, dict(zip(ids[: job.top], values, strict=False))):
            job.finish(continuation)
        else:
            job.positions = [len(job.tokens)]
            job.tokens.append(token)


def _draw(jobs: Sequence[Sampling], logprobs: Tensor) -> list[int]:
    """Gumbel-max in two stages: a block of the vocabulary, then an id in that block.

    Rounding differs from batch to batch. It changes a Gumbel draw only at a near tie, whereas it shifts an inverted
    CDF across many rare ids. Two stages need 2 * sqrt(vocabulary) random numbers a draw, so that each sample can have
    a generator of its own, the same on every device.
    """
    count, vocabulary = logprobs.shape
    side = math.isqrt(vocabulary) + 1
    noise = logprobs.new_tensor(np.stack([job.random.gumbel(size=(2, side)) for job in jobs]))
    temperatures = logprobs.new_tensor([job.temperature for job in jobs])
    blocks = logprobs.new_full((count, side * side), -math.inf)
    torch.div(logprobs, temperatures.clamp(min=1e-6)[:, None], out=blocks[:, :vocabulary])
    blocks = blocks.view(count, side, side)
    noise *= (temperatures > 0)[:, None, None]
    block = (blocks.logsumexp(-1) + noise[:, 0]).argmax(-1)
    within = (blocks[torch.arange(count), block] + noise[:, 1]).argmax(-1)
    return (block * side + within).tolist()
