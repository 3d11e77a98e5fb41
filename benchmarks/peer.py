"""Our scoring against `filter_tokens_with_api_response` of toolformer-pytorch, on the same candidates and model.

    pip install --no-deps toolformer-pytorch beartype einops
    python -m benchmarks.peer CORPUS --tools calculator [--windows 2] [annotate's flags]

The candidates are those that the paper's algorithm samples. The peer gets our faster matrix products, and batches of
similar length. It scores a call inline, so its decisions are not the paper's: only the times compare.
"""

import argparse
import asyncio
import json
import sys
import time
from dataclasses import replace
from itertools import islice
from typing import Any
from unittest.mock import Mock

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM

from benchmarks.baseline import Baseline
from benchmarks.harness import open_bench, read_documents
from toolformer_ray.annotate.candidates import Candidate
from toolformer_ray.annotate.filtering import score
from toolformer_ray.annotate.losses import losses
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.cli.options import add_job_options, job_config
from toolformer_ray.config import Config
from toolformer_ray.engines.embedded.products import speed_up
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.text.calls import Call
from toolformer_ray.text.tokens import Encoder

BATCH = 8

Work = list[tuple[Tokenized, list[Candidate]]]


class Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.model(tokens, use_cache=False).logits


async def sample(config: Config, windows: int) -> Work:
    async with open_bench(config) as bench:
        baseline = Baseline(bench)
        chosen = list(islice((w for document in read_documents(config) for w in baseline.windows(document)), windows))
        proposed = await asyncio.gather(*map(baseline.candidates, chosen))
        return [(Tokenized(w, bench.model.encoder, "tokens"), c) for w, c in zip(chosen, proposed, strict=True) if c]


async def time_ours(config: Config, work: Work) -> dict[str, Any]:
    async with open_bench(config) as bench:
        model, (tool,) = bench.model, bench.tools

        async def filter_window(tokens: Tokenized, candidates: list[Candidate]) -> None:
            none = await losses(model, model.encoder.sequence(""), tokens, {each.offset for each in candidates})
            hopeful = [each for each in candidates if none[each.offset] >= tool.settings.lowest_gain]
            await score(model, tool, tokens, hopeful, none, Funnel())

        await asyncio.gather(*(filter_window(*each) for each in work))
        return bench.cost() | {"tool": tool.name}


def time_peer(config: Config, tool: str, work: Work) -> dict[str, Any]:
    # The filter does not use CLIP's tokenizer, whose package needs torchvision.
    sys.modules.update(dict.fromkeys(("x_clip", "x_clip.tokenizer"), Mock()))
    from toolformer_pytorch import filter_tokens_with_api_response

    encoder = Encoder.load(config.model)
    model = Logits(AutoModelForCausalLM.from_pretrained(config.model, dtype=torch.float32))
    speed_up(model)
    (start,), (end,) = encoder.encode(" ["), encoder.encode("]")

    def inline(tokens: Tokenized, offset: int, call: Call | None) -> torch.Tensor:
        inserted = [*encoder.encode(f" {call}"[:-1]), end] if call else []
        index = tokens.positions[offset]
        return torch.tensor([encoder.start_id, *tokens.ids[:index], *inserted, *tokens.ids[index:]])

    rows = [
        [inline(tokens, c.offset, call) for call in (None, Call(tool, c.input), Call(tool, c.input, c.result))]
        for tokens, candidates in work
        for c in candidates
    ]
    rows.sort(key=lambda row: len(row[2]))
    wall, cpu = time.perf_counter(), time.process_time()
    for first in range(0, len(rows), BATCH):
        plain, empty, full = (pad_sequence(list(each), True) for each in zip(*rows[first : first + BATCH], strict=True))
        filter_tokens_with_api_response(
            model,
            tokens=plain,
            tokens_without_api_response=empty,
            tokens_with_api_response=full,
            api_start_token_id=start,
            api_end_token_id=end,
        )
    return {"seconds": round(time.perf_counter() - wall, 2), "cpu_seconds": round(time.process_time() - cpu, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_job_options(parser)
    parser.add_argument("--windows", type=int, default=3)
    arguments = parser.parse_args()
    config = replace(job_config(arguments), recipe="paper")
    work = asyncio.run(sample(config, arguments.windows))
    ours = asyncio.run(time_ours(config, work))
    peer = time_peer(config, ours["tool"], work)
    report = {"candidates": sum(len(each) for _, each in work), "ours": ours, "peer": peer}
    print(json.dumps(report | {"speed_up": round(peer["seconds"] / ours["seconds"], 2)}, indent=1))


if __name__ == "__main__":
    main()
