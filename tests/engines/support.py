"""Small random models, real engines over them, and the plain pass that both engines must match."""

import asyncio
import contextlib
import importlib.util
import random
import threading
from dataclasses import dataclass

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from toolformer_ray.config import Config
from toolformer_ray.config.engine import EngineConfig
from toolformer_ray.engines.base import Engine
from toolformer_ray.engines.choice import open_engine
from toolformer_ray.text.tokens import Encoder

needs_vllm = pytest.mark.skipif(importlib.util.find_spec("vllm") is None, reason="vLLM is not installed")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
KINDS = ["torch", pytest.param("vllm", marks=[pytest.mark.vllm, needs_vllm])]
TOKENIZERS = {"gpt2": "openai-community/gpt2", "llama": "HuggingFaceTB/SmolLM2-135M"}
VLLM_OPTIONS = {"enforce_eager": True, "max_num_seqs": 32, "gpu_memory_utilization": 0.3}


def random_model(model_type, vocab_size=300, **settings):
    """Its weights are large enough that a wrong key or position moves a log-probability by far more than 1e-3."""
    shape = {
        "vocab_size": vocab_size,
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": 1024,
        "initializer_range": 0.15,
        "bos_token_id": 0,
        "eos_token_id": 0,
        "pad_token_id": None,
    }
    if model_type not in ("gpt2", "gptj"):
        shape |= {"intermediate_size": 128, "num_key_value_heads": 1, "head_dim": 32}
    shape = {key: value for key, value in (shape | settings).items() if value is not ...}
    torch.manual_seed(0)
    config = AutoConfig.for_model(model_type, **shape)
    return AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()


def save_model(folder, model_type):
    """A random model with a real tokenizer, and with generation settings that an engine must ignore."""
    tokenizer = AutoTokenizer.from_pretrained(TOKENIZERS[model_type])
    model = random_model(model_type, len(tokenizer))
    model.generation_config.update(do_sample=True, top_k=1, repetition_penalty=5.0, eos_token_id=list(range(20000)))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return model


def plain_logprobs(model, tokens):
    """Row i is the distribution of the token after `tokens[: i + 1]`."""
    with torch.no_grad():
        return model(torch.tensor([tokens]), use_cache=False).logits[0].float().log_softmax(-1)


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
