"""Which engine runs the model, and how."""

from dataclasses import dataclass, field
from typing import Any, Literal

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
