"""The model at both ends of training: the base that is tuned, and the ordinary folder that comes out."""

import shutil
from pathlib import Path
from typing import Any

from toolformer_ray.config.finetune import FinetuneConfig
from toolformer_ray.engines.models import load_causal_model
from toolformer_ray.text.tokens import load_tokenizer
from toolformer_ray.util.aside import OutputKind, built_aside
from toolformer_ray.util.storage import Location

_MODEL_FILES = ("config.json", "generation_config.json", "model*.safetensors", "model.safetensors.index.json")
_MODEL = OutputKind("model", {"config.json": None})


def save_model(settings: FinetuneConfig, checkpoint: Any, out: Location) -> None:
    """`checkpoint` is Ray Train's."""
    with checkpoint.as_directory() as source, built_aside(out, _MODEL, on_disk=True) as aside:
        _write_folder(settings, Path(source), Path(aside.path))


def _write_folder(settings: FinetuneConfig, checkpoint: Path, folder: Path) -> None:
    """Weights, config and tokenizer. The trainer's pickles stay behind, and an adapter is merged into its base."""
    from transformers import AutoConfig
    from transformers.utils import logging

    logging.disable_progress_bar()
    base: dict[str, Any] = {"revision": settings.revision, "trust_remote_code": False}
    load_tokenizer(str(settings.model), settings.revision).save_pretrained(folder)
    if settings.lora:
        from peft import PeftModel

        # In bfloat16, the sum would round most of a small update away.
        model = load_causal_model(str(settings.model), settings.revision, "float32")
        PeftModel.from_pretrained(model, str(checkpoint)).merge_and_unload().save_pretrained(folder)
        return
    for file in (file for pattern in _MODEL_FILES for file in checkpoint.glob(pattern)):
        shutil.copyfile(file, folder / file.name)
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    config.use_cache = True  # the trainer turns it off, which would make `generate` quadratic
    config.architectures = AutoConfig.from_pretrained(str(settings.model), **base).architectures  # FSDP renames them
    config.save_pretrained(folder)
