"""Checks a model's name and pins its revision, without loading it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import xxhash
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import (
    EntryNotFoundError,
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)

from toolformer_ray.config import Config
from toolformer_ray.engines.limits import stated_context
from toolformer_ray.errors import SetupError, UserError, quote
from toolformer_ray.util.folders import BEGUN, TAUGHT

_NOT_CAUSAL = ("ForMaskedLM", "ForQuestionAnswering", "Classification")
_MODEL_FILES = ("config.json", "tokenizer*", "*.safetensors", "pytorch_model*.bin")


def pin_model(config: Config) -> str:
    """The commit that every worker must load (offline, the local cache's), or the digest of a folder's model."""
    folder = check_model(config)
    return _digest(folder) if Path(config.model).is_dir() else folder.name  # the cache keeps a file under its commit


def check_model(config: Config) -> Path:
    """Returns the folder of its config.json."""
    local = Path(config.model).is_dir()
    file = Path(config.model, "config.json") if local else _fetch_config(config)
    if Path(config.model, BEGUN).exists() and not Path(config.model, TAUGHT).exists():
        raise UserError(f"the fine-tune in {config.model} is not finished; run its command again to complete it")
    if not file.is_file():
        raise UserError(f"the model folder {config.model} has no config.json; name one that save_pretrained wrote")
    try:
        settings = json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f"{file} is not JSON ({error}); save or download the model again") from error
    # transformers would load half of such a model, or an encoder with a random head, and its losses would be noise.
    heads = settings.get("architectures") or ()
    if settings.get("is_encoder_decoder") or (heads and all(head.endswith(_NOT_CAUSAL) for head in heads)):
        raise UserError(f"{config.model} is not a causal language model; choose one that continues text")
    return file.parent


def model_context(config: Config) -> int:
    from transformers import AutoConfig

    try:
        shape = AutoConfig.from_pretrained(config.model, revision=config.revision, trust_remote_code=False)
    except (OSError, ValueError) as error:
        remedy = f"check its files. {quote(error)}"
        raise UserError(f"cannot load {config.model} without running code of its own; {remedy}") from None
    return stated_context(shape.get_text_config())


def load_causal_model(model: str, revision: str | None, dtype: Any) -> Any:
    from transformers import AutoModelForCausalLM
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        result: Any = AutoModelForCausalLM.from_pretrained(
            model, revision=revision, dtype=dtype, trust_remote_code=False, output_loading_info=True
        )
    except (OSError, ValueError) as error:
        raise SetupError(f"cannot load {model} as a causal model; check its files. {quote(error)}") from error
    loaded, report = result
    if missing := sorted(report["missing_keys"]):  # transformers would only warn, and draw them at random
        raise UserError(f"{model} lacks {len(missing)} of its weights, such as {missing[0]}; save or download it again")
    return loaded


def _digest(folder: Path) -> str:
    """So that a run does not resume on a model that was trained again into the same folder."""
    digest: Any = xxhash.xxh3_128()
    for path in sorted(path for pattern in _MODEL_FILES for path in folder.glob(pattern)):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _fetch_config(config: Config) -> Path:
    model = config.model
    try:
        return Path(hf_hub_download(model, "config.json", revision=config.revision))
    except GatedRepoError as error:
        raise UserError(f"the model {model} is gated; accept its terms on the Hub, and set HF_TOKEN") from error
    except RevisionNotFoundError as error:
        raise UserError(f"the model {model} has no revision {config.revision!r}; check `revision`") from error
    except (HFValidationError, RepositoryNotFoundError) as error:
        raise UserError(
            f"the model {model!r} is neither a folder nor on the Hugging Face Hub; "
            "check the name, and set HF_TOKEN if it is private"
        ) from error
    except (LocalEntryNotFoundError, HfHubHTTPError) as error:
        raise UserError(
            f"the model {model!r} is not a folder, and neither the local cache nor the Hugging Face Hub gave "
            f"its revision {config.revision or 'main'}; check the name and the connection"
        ) from error
    except EntryNotFoundError as error:
        raise UserError(f"found no config.json for the model {model!r}; check that it names a causal model") from error
