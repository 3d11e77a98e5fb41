"""How `generate` and `evaluate` decode with tools."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Le

from toolformer_ray.config.section import Count, Section


@dataclass(frozen=True)
class DecodingConfig(Section):
    top_k: Annotated[int, Ge(0), Le(20)] = 10  # a call starts when its marker is among this many; 0 disables tools
    max_calls: Annotated[int, Ge(0)] = 1
    max_tokens: Count = 64  # of text, not counting calls
    max_call_tokens: Count = 64  # from the name to the arrow
    in_flight: Count | None = None  # prompts; by default 512 with a GPU, else 48
