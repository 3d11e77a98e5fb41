"""Where a continuation ends and what seeds it: one rule for every engine."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Self

from toolformer_ray.engines.base import Continuation
from toolformer_ray.text.tokens import Encoder


@dataclass(frozen=True)
class Decoder:
    decode: Callable[[Sequence[int]], str]
    end_of_text: int | None

    @classmethod
    def load(cls, model: str, revision: str | None) -> Self:
        encoder = Encoder.load(model, revision)
        return cls(encoder.decode, encoder.end_id)


def sample_seed(seed: int, index: int) -> int:
    """A hash, because with `seed + index` neighbouring seeds would share their samples."""
    return int.from_bytes(hashlib.blake2b(f"{seed} {index}".encode(), digest_size=7).digest())


@dataclass
class Draft:
    """A continuation while it grows."""

    decoder: Decoder
    stop: Sequence[str]
    max_tokens: int
    tokens: list[int] = field(default_factory=list)
    top: list[dict[int, float]] = field(default_factory=list)

    def add(self, token: int, top: dict[int, float] | None) -> Continuation | None:
        """The continuation, if this token ends it."""
        ended = token == self.decoder.end_of_text
        if not ended:
            self.tokens.append(token)
        if top:
            self.top.append(top)
        ended |= len(self.tokens) == self.max_tokens
        if not (ended or self.stop):
            return None
        text = self.decoder.decode(self.tokens)
        stopped = any(each in text for each in self.stop)
        return Continuation(self.tokens, text, stopped, self.top) if ended or stopped else None
