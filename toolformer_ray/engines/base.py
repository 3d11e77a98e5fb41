"""The engine interface. Callers keep many requests in flight; batching and prefix reuse are the engine's work."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from toolformer_ray.errors import RunError


class EngineDied(RunError):
    """The engine can answer no more requests. Only a new one helps."""


@dataclass
class Usage:
    """Tokens since the engine started. Padding counts in neither."""

    computed: int = 0  # went through the model
    cached: int = 0  # came from a shared prefix


@dataclass(frozen=True)
class Continuation:
    tokens: list[int]  # up to and including the one that completed a stop string; never an end-of-text token
    text: str  # of all of `tokens`, so it may run past the stop string
    stopped: bool  # by a stop string, not by length or the end of text
    top: list[dict[int, float]]  # the `top_logprobs` likeliest ids of each step, and of one that ended the text


def derive_seed(*parts: int | str) -> int:
    """A request's seed, from what it is about and never from where or when it runs."""
    return int.from_bytes(hashlib.blake2b(json.dumps(parts).encode(), digest_size=8).digest()) >> 2


class Engine(Protocol):
    context_length: int
    usage: Usage

    async def logprobs(self, tokens: Sequence[int], start: int, ids: Sequence[Sequence[int]]) -> list[list[float]]:
        """`result[r][j] = log p(ids[r][j] | tokens[:start + r])`, in float32.

        `start >= 1` and `start + len(ids) - 1 <= len(tokens) < context_length`; tokens that no row depends on are not
        computed. A row has at most 20 ids, and an empty row costs no logits. A missing value is NaN.
        """
        ...

    async def generate(
        self,
        tokens: Sequence[int],
        *,
        n: int,
        stop: Sequence[str],
        seed: int,
        max_tokens: int,
        temperature: float = 1.0,
        top_logprobs: int = 0,
    ) -> list[Continuation]:
        """`n` continuations, which depend on the seed and not on what else is in flight. Temperature 0 is greedy.

        Stops are matched on decoded text. `len(tokens) + max_tokens <= context_length`.
        """
        ...

    async def close(self) -> None: ...


async def ending_logprob(engine: Engine, context: Sequence[int], ending: Sequence[int]) -> float:
    """log p(ending | context)."""
    rows = await engine.logprobs([*context, *ending[:-1]], len(context), [[token] for token in ending])
    return sum(row[0] for row in rows)
