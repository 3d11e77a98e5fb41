"""The settings as a folder keeps them. A folder is made to be shared."""

from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.config.loading import config_to_json
from toolformer_ray.redact import without_secrets


def stored_settings(config: Config) -> dict[str, Any]:
    return without_secrets(config_to_json(config))
