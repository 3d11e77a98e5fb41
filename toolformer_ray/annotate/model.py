"""An engine with its tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolformer_ray.engines.base import Engine
from toolformer_ray.tokens import Encoder


@dataclass(frozen=True)
class Model:
    encoder: Encoder
    engine: Engine

    def start(self, text: str) -> list[int]:
        """The ids of a sequence that begins with `text`."""
        return [self.encoder.start_id, *self.encoder.encode(text)]

    def fits(self, length: int) -> bool:
        return length < self.engine.context_length

    async def logprob(self, context: Sequence[int], ending: Sequence[int]) -> float:
        """log p(ending | context)."""
        rows = await self.engine.logprobs([*context, *ending[:-1]], len(context), [[token] for token in ending])
        return sum(row[0] for row in rows)
