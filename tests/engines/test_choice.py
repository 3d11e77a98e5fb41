import asyncio
import os
import subprocess
import sys

import pytest

from toolformer_ray.config import Config
from toolformer_ray.config.engine import EngineConfig
from toolformer_ray.engines import choice
from toolformer_ray.engines.models import pin_model
from toolformer_ray.errors import SetupError, UserError


@pytest.mark.parametrize(
    ("gpu", "installed", "kind", "dtype"),
    [(True, True, "vllm", "bfloat16"), (True, False, "torch", "bfloat16"), (False, True, "torch", "float32")],
)
def test_auto_picks_vllm_only_with_a_gpu_and_never_float16(gpu, installed, kind, dtype):
    assert choice.resolve_engine(EngineConfig(), gpu, installed) == EngineConfig(kind=kind, dtype=dtype)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"kind": "vllm"}, SetupError, "pip install"),
        ({"kind": "troch"}, UserError, "troch.*torch"),
        ({"tensor_parallel_size": 2}, UserError, "one device"),
        ({"options": {"batch_token": 5}}, UserError, "'batch_tokens'"),
        ({"options": {"batch_tokens": 0}}, UserError, "whole number"),
    ],
)
def test_a_wrong_setting_names_its_remedy(settings, error, message):
    with pytest.raises(error, match=message):
        choice.resolve_engine(EngineConfig(**settings), gpu=False, vllm=False)


@pytest.mark.parametrize("definition", ["def", "async def"])
def test_a_factory_of_your_own_gets_the_config(tmp_path, definition):
    (tmp_path / "mine.py").write_text(f"{definition} make(config): return config.seed")
    config = Config(seed=5, engine=EngineConfig(kind=f"{tmp_path}/mine.py:make"))
    assert asyncio.run(choice.open_engine(config)) == 5


def test_a_folder_needs_a_causal_model_and_its_revision_follows_its_weights(tmp_path):
    with pytest.raises(UserError, match=r"no config\.json"):
        pin_model(Config(model=str(tmp_path)))
    (tmp_path / "config.json").write_text('{"model_type": "t5", "is_encoder_decoder": true}')
    with pytest.raises(UserError, match="causal"):
        pin_model(Config(model=str(tmp_path)))
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    revisions = []
    for weights in (b"first", b"first", b"other"):
        (tmp_path / "model.safetensors").write_bytes(weights)
        revisions.append(pin_model(Config(model=str(tmp_path))))
    assert revisions[0] == revisions[1] != revisions[2]
    with pytest.raises(UserError, match="neither a folder"):
        pin_model(Config(model=str(tmp_path / "missing")))


def test_offline_a_cached_model_is_pinned_without_torch(tmp_path):
    commit, repository = "c0" * 20, tmp_path / "models--some--model"
    for name, text in {"refs/main": commit, f"snapshots/{commit}/config.json": "{}"}.items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_text(text)
    script = """
import sys
from toolformer_ray.config import Config
from toolformer_ray.engines import choice, models
choice.resolve_engine(Config().engine, gpu=True, vllm=choice.has_vllm())
print(models.pin_model(Config(model="some/model")), "torch" in sys.modules)
models.pin_model(Config(model="some/other"))
"""
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    ran = subprocess.run([sys.executable, "-c", script], env=offline, capture_output=True, text=True)
    assert ran.stdout.split() == [commit, "False"]
    assert "UserError: the model 'some/other'" in ran.stderr


def test_a_folder_without_weights_is_a_setup_error(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(SetupError, match="cannot load"):
        asyncio.run(choice.open_engine(Config(model=str(tmp_path), engine=EngineConfig(kind="torch"))))
