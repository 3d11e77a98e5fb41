"""Settings of the method that all tools share."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le

from toolformer_ray.config.section import FREE, Count, Section, Share

Recipe = Literal["guided", "paper"]
Weights = Literal["words", "tokens"]


@dataclass(frozen=True)
class MethodConfig(Section):
    window_tokens: Annotated[int, Ge(8)] = 128
    context_tokens: Annotated[int, Ge(0)] | None = None  # 64 under `guided`, 0 under `paper`
    weights: Weights | None = None  # words under `guided`, tokens under `paper`
    temperature: Annotated[float, Gt(0), Le(2)] = 1.0
    max_window_candidates: Count = 64  # for each tool, of those proposed from the text
    decoy_share: Share | None = None  # of the windows with digits: 0.5 under `guided`
    windows_in_flight: Count = field(default=256, metadata=FREE)  # in each worker
