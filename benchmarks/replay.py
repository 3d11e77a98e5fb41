"""Replays engine requests on a model of a chosen shape, and compares the rate with the device's own matrix products.

    python -m benchmarks.replay requests.jsonl --shape gptj-6b --engine torch
    python -m benchmarks.replay --workload losses --model HuggingFaceTB/SmolLM2-135M --dtype float32

Only useful work counts: two FLOPs for each weight of the layers and each computed token, and for each weight of the
head and each distinct row. Padding, attention scores and cached tokens count for nothing.
"""

import argparse
import asyncio
import gc
import itertools
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

from tests.support.recording import Request, made_up, read_requests
from toolformer_ray.config import Config
from toolformer_ray.config.engine import EngineConfig
from toolformer_ray.engines.base import Engine
from toolformer_ray.engines.embedded.engine import TorchEngine, default_device
from toolformer_ray.engines.embedded.products import linear
from toolformer_ray.engines.samples import Decoder

_SIZES = ("vocab_size", "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
SHAPES: dict[str, dict[str, Any]] = {
    "gptj-6b": {"model_type": "gptj", "vocab_size": 50400, "n_embd": 4096, "n_layer": 28, "n_head": 16},
    "llama-8b": {"model_type": "llama", "num_key_value_heads": 8, "max_position_embeddings": 8192}
    | dict(zip(_SIZES, (128256, 4096, 14336, 32, 32), strict=True)),
    "tiny": {"model_type": "llama", "num_key_value_heads": 2}
    | dict(zip(_SIZES, (50400, 256, 1024, 4, 4), strict=True)),
}
NO_TEXT = Decoder(lambda ids: "", end_of_text=None)


def build_model(arguments: argparse.Namespace) -> Any:
    """The same weights at every call."""
    if arguments.model:
        return AutoModelForCausalLM.from_pretrained(arguments.model, dtype=arguments.dtype).to(arguments.device)
    torch.manual_seed(0)
    with torch.device(arguments.device):
        config = AutoConfig.for_model(**SHAPES[arguments.shape])
        return AutoModelForCausalLM.from_config(config, dtype=getattr(torch, arguments.dtype))


def flops_per_token_and_row(model: Any) -> tuple[int, int]:
    head = model.get_output_embeddings()
    layers = [each for each in model.modules() if isinstance(each, torch.nn.Linear | Conv1D) and each is not head]
    return 2 * sum(layer.weight.numel() for layer in layers), 2 * head.weight.numel()


def product_rate(device: str, dtype: torch.dtype, clock: Callable[[], float]) -> float:
    """FLOPs a second on large square matrices, by the faster of torch's default product and the engine's."""
    size = 8192 if device.startswith("cuda") else 1536
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    seconds = []
    for product in (linear, torch.nn.functional.linear) * 3:
        began = clock()
        for _ in range(5):
            result = product(matrix, matrix)
        result[0, 0].item()  # waits for the device
        seconds.append((clock() - began) / 5)
    return 2 * size**3 / min(seconds)


def distinct_rows(requests: Sequence[Request]) -> int:
    return len(
        {
            hash(tuple(request["tokens"][: request["start"] + row]))
            for request in requests
            for row, ids in enumerate(request["ids"])
            if ids
        }
    )


async def send(engine: Engine, requests: Sequence[Request], in_flight: int) -> list[Any]:
    gate = asyncio.Semaphore(in_flight)

    async def one(number: int, request: Request) -> Any:
        async with gate:
            if "ids" in request:
                return await engine.logprobs(**request)
            return await asyncio.gather(
                *(
                    engine.generate(request["tokens"], n=1, stop=(), seed=number << 16 | index, max_tokens=length)
                    for index, length in enumerate(request["lengths"])
                )
            )

    return await asyncio.gather(*itertools.starmap(one, enumerate(requests)))


async def timed(engine: Engine, requests: Sequence[Request], in_flight: int) -> tuple[list[Any], dict[str, float]]:
    computed, cached, wall, cpu = engine.usage.computed, engine.usage.cached, time.perf_counter(), time.process_time()
    answers = await send(engine, requests, in_flight)
    return answers, {
        "requests": len(requests),
        "computed_tokens": engine.usage.computed - computed,
        "cached_tokens": engine.usage.cached - cached,
        "wall_seconds": time.perf_counter() - wall,
        "cpu_seconds": time.process_time() - cpu,
    }


def drift(requests: Sequence[Request], narrow: Sequence[Any], exact: Sequence[Any]) -> dict[str, Any]:
    """A loss weighs a request's first five rows 5 to 1. A gain is between two requests that score the same tokens."""

    def loss(answer: list[list[float]]) -> float:
        return -sum(weight * row[0] for weight, row in zip(range(5, 0, -1), filter(None, answer), strict=False)) / 15

    moved = defaultdict(list)
    for request, first, second in zip(requests, narrow, exact, strict=True):
        moved[str([ids for ids in request["ids"] if ids][:5])].append(loss(first) - loss(second))
    shifts = {
        "loss": np.abs([each for group in moved.values() for each in group]),
        "gain": np.abs([each - group[0] for group in moved.values() for each in group[1:]]),
    }
    return {name: {"count": len(of), "mean": of.mean(), "max": of.max()} for name, of in shifts.items() if len(of)}


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


async def replay(arguments: argparse.Namespace, requests: Sequence[Request], scratch: str) -> dict[str, Any]:
    # On a CPU the rates are per core, from CPU time, which other load on the machine disturbs less.
    per_core = arguments.device == "cpu" and arguments.engine == "torch"
    clock, seconds = (time.process_time, "cpu_seconds") if per_core else (time.perf_counter, "wall_seconds")
    peak = product_rate(arguments.device, getattr(torch, arguments.dtype), clock)
    model = build_model(arguments)
    token_flops, row_flops = flops_per_token_and_row(model)
    engine: Engine
    if arguments.engine == "torch":
        engine = TorchEngine(model, NO_TEXT, **arguments.options)
        del model
    else:
        from toolformer_ray.engines.vllm_engine import load_vllm_engine

        model.save_pretrained(scratch)
        del model
        release_memory()
        settings = EngineConfig(kind="vllm", dtype=arguments.dtype, options=arguments.options)
        engine = load_vllm_engine(Config(model=scratch, engine=settings), NO_TEXT)

    report: dict[str, Any] = {"device": arguments.device, "product_gflops": peak / 1e9, "rates_from": seconds}
    scoring = [request for request in requests if any(request.get("ids", ()))]
    sampling = [request for request in requests if "lengths" in request]
    try:
        await send(engine, [{"tokens": [1] * 64, "lengths": [2]}], 1)  # warms up
        answers, spent = await timed(engine, scoring, arguments.in_flight)
        if scoring:
            rate = (spent["computed_tokens"] * token_flops + distinct_rows(scoring) * row_flops) / spent[seconds]
            speed = spent["computed_tokens"] / spent[seconds]
            report["scoring"] = spent | {"tokens_a_second": speed, "gflops": rate / 1e9, "share": rate / peak}
        if sampling:
            _, spent = await timed(engine, sampling, arguments.in_flight)
            sampled = sum(sum(request["lengths"]) for request in sampling)
            # The samples of one request share their first row.
            rows = sampled - sum(len(request["lengths"]) - 1 for request in sampling)
            rate = (spent["computed_tokens"] * token_flops + rows * row_flops) / spent[seconds]
            report["sampling"] = spent | {"sampled_a_second": sampled / spent[seconds], "share": rate / peak}
    finally:
        await engine.close()

    if arguments.dtype != "float32" and (some := scoring[: arguments.compare]):
        release_memory()
        exact = TorchEngine(build_model(arguments).float(), NO_TEXT)
        report["drift_from_float32"] = drift(some, answers[: len(some)], await send(exact, some, arguments.in_flight))
        await exact.close()
    return report


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, help="recorded requests; without it, --workload makes some up")
    parser.add_argument("--workload", choices=("losses", "positions", "calls"), default="losses")
    parser.add_argument("--windows", type=int, default=16, help="of the made-up workload")
    parser.add_argument("--limit", type=int, help="replay only the first requests")
    parser.add_argument("--engine", choices=("torch", "vllm"), default="torch")
    parser.add_argument("--shape", choices=SHAPES, default="tiny", help="of the model with random weights")
    parser.add_argument("--model", help="a pretrained model instead")
    parser.add_argument("--dtype", choices=("bfloat16", "float32"), default="bfloat16")
    parser.add_argument("--device", default=default_device())
    parser.add_argument("--options", type=json.loads, default={}, help="engine.options, as JSON")
    parser.add_argument("--in-flight", type=int, default=512, help="requests at once")
    parser.add_argument("--compare", type=int, default=256, help="scoring requests to repeat in float32")
    arguments = parser.parse_args(words)
    requests = read_requests(arguments.file) if arguments.file else list(made_up(arguments.workload, arguments.windows))
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(asyncio.run(replay(arguments, requests[: arguments.limit], scratch)), indent=2))


if __name__ == "__main__":
    main()
