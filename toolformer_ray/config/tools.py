"""Where a tool comes from, and the settings that override its own."""

from dataclasses import dataclass, field
from typing import Any

from toolformer_ray.config.cluster import PoolConfig
from toolformer_ray.config.section import FREE, Count, Section, Share


@dataclass(frozen=True)
class ToolConfig(Section):
    source: str | None = None  # module:name or path.py:name; by default the entry point with this tool's key
    options: dict[str, Any] = field(default_factory=dict)  # keyword arguments of the tool's factory

    # These override `toolspec.Settings`.
    sampling_threshold: Share | None = None
    positions: Count | None = None
    samples: Count | None = None
    threshold: float | None = None
    floor: float | None = None
    max_call_tokens: Count | None = None
    min_odds: float | None = None

    target: Count | None = None  # stop spending on the tool once this many of its calls pass
    cap: Count | None = field(default=None, metadata=FREE)  # the most calls of the tool in C*
    pool: PoolConfig = field(default_factory=PoolConfig, metadata=FREE)
