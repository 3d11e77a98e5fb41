"""`toolformer.json`: what a fine-tuned model was taught. It is data, and nothing that it names is ever imported."""

import json
import os
from pathlib import Path
from typing import Any

from toolformer_ray.errors import UserError
from toolformer_ray.util.folders import TAUGHT

FORMAT_VERSION = 1

Taught = dict[str, Any]


def read_taught(model: str, revision: str | None = None) -> Taught | None:
    """None for a model that `toolformer finetune` did not write."""
    if os.path.isdir(model):
        file = Path(model, TAUGHT)
    else:
        from transformers.utils import cached_file

        missing_is_none = {
            "_raise_exceptions_for_missing_entries": False,
            "_raise_exceptions_for_connection_errors": False,
        }
        file = Path(cached_file(model, TAUGHT, revision=revision, **missing_is_none) or "")
    return parse_taught(file.read_bytes(), model) if file.is_file() else None


def parse_taught(data: bytes, model: str) -> Taught:
    try:
        taught = json.loads(data)
        version = taught["format_version"]
        if version > FORMAT_VERSION:
            raise UserError(
                f"{model} has format version {version}, and this release reads {FORMAT_VERSION}; upgrade it"
            )
        taught["chains"] = bool(taught["chains"])
        if not all(
            isinstance(tool["key"], str) and tool["name"] and isinstance(tool["configured"], bool)
            for tool in taught["tools"]
        ):
            raise ValueError("a tool's entry is damaged")
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"cannot read the {TAUGHT} of {model} ({error}); restore it") from None
    return taught
