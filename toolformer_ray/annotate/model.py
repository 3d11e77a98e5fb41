"""An engine with its tokenizer."""

from dataclasses import dataclass

from toolformer_ray.engines.base import Engine
from toolformer_ray.text.tokens import Encoder


@dataclass(frozen=True)
class Model:
    encoder: Encoder
    engine: Engine

    def fits(self, length: int) -> bool:
        return length < self.engine.context_length
