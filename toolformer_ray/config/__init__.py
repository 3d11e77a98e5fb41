"""Every setting of a job, in one typed config."""

from dataclasses import dataclass, field

from toolformer_ray.config.chains import ChainsConfig
from toolformer_ray.config.cluster import ClusterConfig
from toolformer_ray.config.corpus import CorpusConfig, OutputConfig
from toolformer_ray.config.engine import DecodingConfig, EngineConfig
from toolformer_ray.config.finetune import FinetuneConfig
from toolformer_ray.config.method import MethodConfig, Recipe, Weights
from toolformer_ray.config.section import FREE, Section
from toolformer_ray.config.tools import ToolConfig


@dataclass(frozen=True)
class Config(Section):
    input: tuple[str, ...] = ()
    out: str | None = field(default=None, metadata=FREE)
    model: str = "HuggingFaceTB/SmolLM2-360M"
    revision: str | None = None
    recipe: Recipe = "guided"
    seed: int = 0
    index: str | None = None  # for every tool whose factory takes an `index`
    tools: dict[str, ToolConfig] = field(default_factory=lambda: {"calculator": ToolConfig(), "calendar": ToolConfig()})
    corpus: CorpusConfig = field(default_factory=CorpusConfig)
    method: MethodConfig = field(default_factory=MethodConfig)
    chains: ChainsConfig | None = None  # with this section the input is questions, and the job samples traces
    engine: EngineConfig = field(default_factory=EngineConfig)
    cluster: ClusterConfig = field(default_factory=ClusterConfig, metadata=FREE)
    output: OutputConfig = field(default_factory=OutputConfig, metadata=FREE)
    finetune: FinetuneConfig = field(default_factory=FinetuneConfig, metadata=FREE)
    decoding: DecodingConfig = field(default_factory=DecodingConfig, metadata=FREE)

    @property
    def weights(self) -> Weights:
        return self.method.weights or ("words" if self.recipe == "guided" else "tokens")

    @property
    def context_tokens(self) -> int:
        default = 64 if self.recipe == "guided" else 0
        return default if self.method.context_tokens is None else self.method.context_tokens
