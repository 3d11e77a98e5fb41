"""The settings as a folder keeps them. A folder is made to be shared, so it gets only what is known to be public."""

from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.config.free_form import public_options, sections
from toolformer_ray.config.job_file import config_to_json
from toolformer_ray.util.redact import HIDDEN, without_secrets


def stored_settings(config: Config) -> dict[str, Any]:
    """Storing what was stored changes nothing."""
    settings = without_secrets(config_to_json(config))
    for key, section in sections(config).items():
        stored = settings["engine"] if key is None else settings["tools"][key]
        public = public_options(key, section)
        stored["options"] = {name: each if name in public else HIDDEN for name, each in stored["options"].items()}
        if mcp := stored.get("mcp"):
            if mcp["command"] and "command" not in public:
                mcp["command"] = [HIDDEN]
            if mcp["url"] and "url" not in public:
                mcp["url"] = HIDDEN
    return settings
