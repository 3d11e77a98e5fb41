"""The one place that asks which kind a job is. Settings only choose among these, so a folder never names code."""

from collections.abc import Mapping
from typing import Any

from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.chains.kind import Chains
from toolformer_ray.config import Config
from toolformer_ray.run.kind import Kind

KINDS: list[Kind] = [Chains(), Annotation()]  # the first that claims a config has it


def kind_of(config: Config | Mapping[str, Any]) -> Kind:
    """Of a command's config, or of the one in a manifest."""
    settings = vars(config) if isinstance(config, Config) else config
    return next(kind for kind in KINDS if kind.claims(settings))
