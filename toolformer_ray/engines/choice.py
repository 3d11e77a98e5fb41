"""Which engine a job gets. Importing this loads neither torch nor vLLM."""

import asyncio
import importlib.util
import inspect
from dataclasses import replace

from toolformer_ray.config import Config
from toolformer_ray.config.engine import EngineConfig
from toolformer_ray.engines.base import Engine
from toolformer_ray.errors import SetupError, UserError, nearest
from toolformer_ray.util import plugins

KINDS = ("auto", "vllm", "torch")
TORCH_OPTIONS = {"device": str, "batch_tokens": int, "cache_tokens": int}


def has_vllm() -> bool:
    return importlib.util.find_spec("vllm") is not None


def resolve_engine(engine: EngineConfig, gpu: bool, vllm: bool) -> EngineConfig:
    """`engine` with its kind and dtype spelled out, for workers with or without a GPU and vLLM."""
    kind = engine.kind
    if kind == "auto":
        kind = "vllm" if gpu and vllm else "torch"
    if kind not in KINDS and ":" not in kind:
        raise UserError(f"there is no engine {kind!r}; use {', '.join(KINDS)}, or module:factory for your own")
    if kind == "vllm" and not vllm:
        raise SetupError("vLLM is not installed; run `pip install 'toolformer-ray[vllm]'`, or use --engine torch")
    if kind == "torch":
        _check_torch(engine)
    dtype = engine.dtype
    if dtype == "auto":
        dtype = "bfloat16" if gpu else "float32"
    return replace(engine, kind=kind, dtype=dtype)


def _check_torch(engine: EngineConfig) -> None:
    if engine.tensor_parallel_size > 1:
        raise UserError(
            f"engine.tensor_parallel_size is {engine.tensor_parallel_size}, but the torch engine uses one device; "
            "set it to 1, or use --engine vllm"
        )
    for name, value in engine.options.items():
        if name not in TORCH_OPTIONS:
            raise UserError(f"the torch engine has no option {name!r}; the nearest is {nearest(name, TORCH_OPTIONS)!r}")
        if type(value) is not TORCH_OPTIONS[name] or (isinstance(value, int) and value < 1):
            expected = "a name such as cpu, cuda or mps" if name == "device" else "a whole number from 1"
            raise UserError(f"engine.options.{name} is {value!r}; give {expected}")


async def open_engine(config: Config) -> Engine:
    if ":" in config.engine.kind:
        made = plugins.load_object(config.engine.kind)(config)
        return await made if inspect.isawaitable(made) else made

    import torch

    config = replace(config, engine=resolve_engine(config.engine, torch.cuda.is_available(), has_vllm()))
    if config.engine.kind == "vllm":
        from toolformer_ray.engines.vllm_engine import load_vllm_engine

        return await asyncio.to_thread(load_vllm_engine, config)

    from toolformer_ray.engines.embedded.engine import load_torch_engine

    return await asyncio.to_thread(load_torch_engine, config)
