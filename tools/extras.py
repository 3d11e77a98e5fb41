"""What the tools with optional dependencies and models share."""

import hashlib
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from toolformer_ray import SetupError, UserError

# The commits of the default models, so that every machine loads the same weights without asking the Hub.
_COMMITS = {
    "deepset/roberta-base-squad2": "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
    "facebook/nllb-200-distilled-600M": "f8d333a098d19b4fd9a8b18f94170487ad3f821d",
}
_SAMPLES, _SAMPLE_BYTES = 256, 1 << 14


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise SetupError(f"{missing[0]} is not installed; run: pip install 'toolformer-ray[{extra}]'")


def pinned(name: str, revision: str | None) -> tuple[str | None, str]:
    """The revision to load, and what identifies those weights in a tool's version."""
    if Path(name).is_dir():
        return revision, _folder_digest(Path(name))
    commit = _commit(name, revision or _COMMITS.get(name, "main"))
    return commit, f"{name}@{commit}"


def _commit(name: str, revision: str) -> str:
    """The local cache comes first, so the Hub is asked once, and a push to it does not change a run that has begun."""
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return revision
    from huggingface_hub import hf_hub_download

    for offline in (True, False):
        with suppress(OSError, ValueError):  # loading the model says what is wrong
            return Path(hf_hub_download(name, "config.json", revision=revision, local_files_only=offline)).parent.name
    return revision


def _folder_digest(folder: Path) -> str:
    """Of small files whole, and of evenly spread samples of large ones: training changes weights throughout."""
    digest = hashlib.sha256()
    for path in sorted(path for path in folder.glob("[!.]*") if path.is_file()):
        size = path.stat().st_size
        with path.open("rb") as file:
            for start in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES)):
                file.seek(start)
                digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:16]


def load_pretrained(kind: Any, name: str, revision: str | None, num_gpus: float) -> tuple[Any, Any]:
    """A tokenizer and a model of the given transformers class, on a GPU if the tool asked for a share of one."""
    import torch
    from transformers import AutoTokenizer, logging

    logging.disable_progress_bar()
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
        model, report = kind.from_pretrained(name, revision=revision, dtype=torch.float32, output_loading_info=True)
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"cannot load the model {name}: {reason} Name another in the tool's option `model`") from None
    if any(key.startswith("qa_outputs") for key in report["missing_keys"]):  # transformers draws them at random
        raise UserError(f"{name} was not trained to answer questions; name another in the tool's option `model`")
    return tokenizer, model.to("cuda" if num_gpus and torch.cuda.is_available() else "cpu").eval()
