"""Real engines over small random models, and the plain pass that both engines must match."""

import asyncio
import contextlib
import importlib.util
import random
import threading
from dataclasses import dataclass

import pytest
import torch

from tests.support.models import plain_logprobs, save_model
from toolformer_ray.config import Config
from toolformer_ray.config.engine import EngineConfig
from toolformer_ray.engines.base import Engine
from toolformer_ray.engines.choice import open_engine
from toolformer_ray.text.tokens import Encoder

needs_vllm = pytest.mark.skipif(importlib.util.find_spec("vllm") is None, reason="vLLM is not installed")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
KINDS = ["torch", pytest.param("vllm", marks=[pytest.mark.vllm, needs_vllm])]
VLLM_OPTIONS = {"enforce_eager": True, "max_num_seqs": 32, "gpu_memory_utilization": 0.3}


def expected(model, tokens, start, ids):
    table = plain_logprobs(model, tokens)
    return [table[start + row - 1, list(wanted)].tolist() for row, wanted in enumerate(ids)]


def assert_rows_match(actual, wanted, tolerance=1e-3):
    assert [len(row) for row in actual] == [len(row) for row in wanted]
    flat = [value for row in wanted for value in row]
    assert [value for row in actual for value in row] == pytest.approx(flat, abs=tolerance)


def noise(seed, length, vocabulary=300):
    rng = random.Random(seed)
    return [rng.randrange(1, vocabulary) for _ in range(length)]


def own_tokens(tokens, start):
    """The request that scores each token from `start` on."""
    return tokens, start, [[token] for token in tokens[start:]]


@dataclass
class Rig:
    """An open engine. vLLM stays on the event loop that first used it, so pass every coroutine to `run`."""

    engine: Engine
    loop: asyncio.AbstractEventLoop
    config: Config
    model: torch.nn.Module  # the same weights, untouched, for plain passes
    encoder: Encoder

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(timeout=300)

    def together(self, coroutines, **options):
        async def gather():
            return await asyncio.gather(*coroutines, **options)

        return self.run(gather())


@contextlib.contextmanager
def open_rig(kind, model_type, folder, dtype="float32"):
    model = save_model(folder, model_type)
    engine = EngineConfig(kind=kind, dtype=dtype, options=VLLM_OPTIONS if kind == "vllm" else {})
    config = Config(model=str(folder), engine=engine)
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        opened = asyncio.run_coroutine_threadsafe(open_engine(config), loop).result()
        rig = Rig(opened, loop, config, model, Encoder.load(config.model))
        try:
            yield rig
        finally:
            rig.run(opened.close())
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
