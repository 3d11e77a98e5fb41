"""A deterministic engine and tokenizer for tests of everything around the model. Neither imports torch."""

import asyncio
import json
import random
import shutil
import zlib
from pathlib import Path

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from toolformer_ray.engines.base import Continuation, Usage
from toolformer_ray.text.calls import CALL
from toolformer_ray.text.tokens import Encoder


def sums_corpus(n, seed=0):
    """Documents with one product each. Every third has a date in its URL and in its text, and every fifth no sum."""
    rng = random.Random(seed)
    rows = []
    for i in range(n):
        a, b = rng.randint(11, 39), rng.randint(41, 99)
        text = f"The depot sent {a} crates of {b} apples, so the market got {a * b} apples in all."
        row = {"id": f"doc-{i}", "text": "The depot sent nothing that week." if i % 5 == 4 else text}
        if i % 3 == 0:
            row["url"] = f"https://example.org/2021/03/{i % 28 + 1:02}/depot"
            row["text"] += f" This note was posted on March {i % 28 + 1}, 2021 by the depot."
        rows.append(row)
    return rows


def tiny_model(folder):
    """Saves a byte-level tokenizer and a model config, without weights, and returns the name to use as `model`."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=500,
        special_tokens=["<s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(
        [*(row["text"] for row in sums_corpus(30)), *["a [Calculator(1) -> 1]"] * 30], trainer
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {"tokenizer_class": "TokenizersBackend", "bos_token": "<s>", "eos_token": "<s>"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    shape = {"n_embd": 16, "n_head": 2, "n_layer": 1, "n_positions": 4096, "vocab_size": tokenizer.get_vocab_size()}
    (folder / "config.json").write_text(
        json.dumps({"model_type": "gpt2", "bos_token_id": 0, "eos_token_id": 0, **shape})
    )
    return str(folder)


def checkpoint(tokenizer_folder, folder, *keys, configured=False, chains=False):
    """A copy of a tiny model that says it was taught these tools."""
    shutil.copytree(tokenizer_folder, folder)
    tools = [{"key": key, "name": key.title(), "configured": configured} for key in keys]
    (folder / "toolformer.json").write_text(json.dumps({"format_version": 1, "tools": tools, "chains": chains}))
    return folder


class FakeEngine:
    """A model that copies. A token costs about 4 nats, or next to nothing if a leading call's result holds it.

    After a few-shot prompt every token is likely. It samples by replaying the prompt's calls, or the given `script`.
    """

    context_length = 4096

    def __init__(self, encoder, script=None):
        self.encoder, self.script = encoder, script
        self.usage = Usage()

    async def logprobs(self, tokens, start, ids):
        await asyncio.sleep(0)
        self.usage.computed += start + len(ids) - 1
        head = self.encoder.decode(tokens[1:160])
        call = CALL.match(head)
        told = set(self.encoder.encode(f" {call[3]}")) if call and call[3] else set()
        cost = 0.1 if "A call is written" in head or ": " in head.partition(" ")[0] + " " else 4.0
        return [
            [-(0.05 if token in told else cost) * (1 + (token * 31 + start + row) % 7 / 20) for token in asked]
            for row, asked in enumerate(ids)
        ]

    async def generate(self, tokens, *, n, stop, seed, max_tokens, temperature=1.0, top_logprobs=0):
        await asyncio.sleep(0)
        self.usage.computed += len(tokens)
        text = self.encoder.decode(tokens[1:])
        opened = text[text.rindex("[") :]
        calls = self.script or [call[0] for call in CALL.finditer(text)][1:]
        rng = random.Random(zlib.crc32(str(seed).encode()))
        endings = [rng.choice(calls).removeprefix(opened) for _ in range(n)]
        return [Continuation(self.encoder.encode(each), each, "]" in each, []) for each in endings]

    async def close(self):
        pass


def fake_engine(config):
    return FakeEngine(Encoder.load(config.model))
