"""What the tools with optional dependencies and models share."""

from importlib.util import find_spec
from typing import Any

from toolformer_ray import SetupError, UserError


def require_extra(extra: str, *modules: str) -> None:
    if missing := [module for module in modules if find_spec(module) is None]:
        raise SetupError(f"{missing[0]} is not installed; run: pip install 'toolformer-ray[{extra}]'")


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
