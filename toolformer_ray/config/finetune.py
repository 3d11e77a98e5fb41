"""The fine-tune job's settings. `annotate` ignores them, so one job file can describe both jobs."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Ge, Lt

from toolformer_ray.config.section import FREE, Count, Positive, Section, Share


@dataclass(frozen=True)
class LoraConfig(Section):
    rank: Count = 16
    alpha: Positive = 32
    dropout: Share = 0.0


@dataclass(frozen=True)
class FinetuneConfig(Section):
    out: str | None = field(default=None, metadata=FREE)
    model: str | None = None  # by default the one that scored C*
    revision: str | None = None
    calls: bool = True  # False trains the control: the same text without its calls
    mask_results: bool = True
    max_tokens: Annotated[int, Ge(16)] = 1024
    batch_size: Count = 16  # examples a step, over all workers
    micro_batch_size: Count | None = None  # the most that a worker takes at once: 8 on a GPU, 2 on CPU
    learning_rate: Positive | None = None  # 5e-5, or 3e-4 with LoRA
    schedule: Literal["linear", "cosine", "constant_with_warmup"] = "linear"
    warmup: Annotated[float, Ge(0), Lt(1)] = 0.1  # of the steps
    epochs: Positive = 1
    steps: Count | None = None  # in place of `epochs`
    checkpoint_steps: Count = 100  # between validations, each of which saves a checkpoint
    lora: LoraConfig | None = None
    workers: Count | None = None  # by default one a GPU, or one on CPU
    gradient_checkpointing: bool = field(default=False, metadata=FREE)
    restarts: Annotated[int, Ge(0)] = field(default=2, metadata=FREE)  # from the last checkpoint, after a failure
