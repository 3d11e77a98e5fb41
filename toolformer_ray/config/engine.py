"""Which engine runs the model, and how `generate` and `evaluate` decode with it."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Ge, Le

from toolformer_ray.config.section import FREE, Count, Section

SIZING_OPTIONS = (
    *("device", "batch_tokens", "cache_tokens"),
    *("max_num_seqs", "max_num_batched_tokens", "gpu_memory_utilization", "enforce_eager"),
)
"""The options that size batches and caches. They are public, and change no result."""


@dataclass(frozen=True)
class EngineConfig(Section):
    kind: str = "auto"  # auto, vllm, torch, or an engine of your own as module:factory or path.py:factory
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    tensor_parallel_size: Count = field(default=1, metadata=FREE)
    options: dict[str, Any] = field(default_factory=dict)  # the torch engine's, or vLLM's engine arguments
    public: tuple[str, ...] = field(default=(), metadata=FREE)  # the options that a run folder may show
    same_results: bool = field(default=False, metadata=FREE)  # resume although its code or a private option has changed


@dataclass(frozen=True)
class DecodingConfig(Section):
    top_k: Annotated[int, Ge(0), Le(20)] = 10  # a call starts when its marker is among this many; 0 disables tools
    max_calls: Annotated[int, Ge(0)] = 1
    max_tokens: Count = 64  # of text, not counting calls
    max_call_tokens: Count = 64  # from the name to the arrow
    in_flight: Count | None = None  # prompts; by default 512 with a GPU, else 48
