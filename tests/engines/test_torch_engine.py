"""What is particular to the torch engine: architectures, the tree, its bounded cache, and the sampler."""

import asyncio
import copy
import random
from collections import Counter

import pytest
import torch

from tests.engines.support import assert_rows_match, expected, needs_gpu, noise, own_tokens
from tests.support.models import plain_logprobs, random_model
from toolformer_ray.engines.base import EngineDied, Usage
from toolformer_ray.engines.embedded.attention import TreeAttention
from toolformer_ray.engines.embedded.engine import TorchEngine
from toolformer_ray.engines.samples import Decoder

LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "short_factor": [1.0] * 16,
    "long_factor": [4.0] * 16,
    "original_max_position_embeddings": 24,
}
ALTERNATING = {"sliding_window": 8, "layer_types": ["sliding_attention", "full_attention"]}
SHARING = {
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "gptj": {"rotary_dim": 16},
    "gpt_neox": {},
    "opt": {"ffn_dim": 128, "word_embed_proj_dim": 32, "init_std": 0.15},
    "llama": {"num_attention_heads": 4, "num_key_value_heads": 2},
    "qwen2": {"use_sliding_window": True, **ALTERNATING},
    "qwen3": {},
    "mistral": {"sliding_window": 8},
    "mixtral": {"num_local_experts": 4},
    "gemma2": {"attn_logit_softcapping": 1.0, "final_logit_softcapping": 2.0, **ALTERNATING},
    "gemma3_text": ALTERNATING,
    "granite": {"logits_scaling": 3.0, "attention_multiplier": 0.3},
    "cohere": {"logit_scale": 0.5},
    "phi3": {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 24},
}
PLAIN = {
    "bloom": {},
    "falcon": {"alibi": True, "head_dim": ...},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 8},
    "gpt_oss": {"num_local_experts": 4, **ALTERNATING},
    "mamba": {},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


def drive(model, use, end_of_text=None, **options):
    """Runs `use(engine)` on an engine over a copy of `model`. Token 7 decodes to "<7>"."""

    async def main():
        decoder = Decoder(lambda ids: "".join(f"<{each}>" for each in ids), end_of_text)
        engine = TorchEngine(copy.deepcopy(model), decoder, **options)
        try:
            return await asyncio.wait_for(use(engine), 600)
        finally:
            await engine.close()

    return asyncio.run(main())


async def check(engine, model, requests, tolerance=1e-3):
    answers = await asyncio.gather(*(engine.logprobs(*request) for request in requests))
    for request, answer in zip(requests, answers, strict=True):
        assert_rows_match(answer, expected(model, *request), tolerance)


async def check_samples(engine, model, prompt, **settings):
    samples = await engine.generate(prompt, stop=[], top_logprobs=1, **settings)
    for sample in samples:
        best = plain_logprobs(model, prompt + sample.tokens[:-1])[len(prompt) - 1 :].max(-1).values
        assert [max(step.values()) for step in sample.top] == pytest.approx(best.tolist(), abs=1e-3)
    return samples


@pytest.mark.parametrize("model_type", SHARING | PLAIN)
def test_an_architecture_matches_its_plain_pass_and_shares_only_where_that_is_safe(model_type):
    model = random_model(model_type, **(SHARING | PLAIN)[model_type])
    prompt = noise(0, 12)

    async def use(engine):
        await check(engine, model, [own_tokens(prompt + noise(i, length), 3) for i, length in enumerate((2, 9, 7, 30))])
        await asyncio.gather(
            check(engine, model, [own_tokens(prompt[:7] + noise(5, 9), 1)]),
            check_samples(engine, model, prompt, n=2, seed=1, max_tokens=4),
        )
        return engine.usage.cached

    assert (drive(model, use) > 0) == (model_type in SHARING)


def test_every_token_of_a_tree_is_computed_once():
    model = random_model("llama")
    trunk = noise(0, 100)
    requests = [
        own_tokens([*trunk[:cut], 0, ending, *noise(cut, 4)], cut) for cut in (60, 70, 99) for ending in (1, 2, 3)
    ]

    async def use(engine):
        await check(engine, model, requests)
        return engine.usage

    distinct = 99 + 3 * (1 + 3 * 4)
    assert drive(model, use, batch_tokens=32) == Usage(distinct, sum(len(each[0]) - 1 for each in requests) - distinct)


def test_decoding_leaves_the_prompt_in_place(monkeypatch):
    gathered = []
    prepare = TreeAttention.prepare

    def spy(self, *arguments):
        prepare(self, *arguments)
        gathered.append(sum(len(tile.gather) for tile in self._tiles))

    async def use(engine):
        monkeypatch.setattr(TreeAttention, "prepare", spy)
        await engine.generate(noise(0, 600), n=5, stop=[], seed=0, max_tokens=8)

    drive(random_model("llama"), use)
    assert gathered[0] == 600
    assert len(gathered) == 8
    assert max(gathered[1:]) <= 5 * 8


@pytest.mark.parametrize("seed", range(4))
def test_a_cache_far_smaller_than_the_work_changes_no_answer(seed):
    model, rng = random_model("llama"), random.Random(seed)
    trunks = [noise(i, 70) for i in range(3)]

    async def client(engine):
        for _ in range(8):
            tokens = rng.choice(trunks)[: rng.randint(1, 70)] + noise(rng.randrange(4), rng.randint(1, 6))
            if rng.random() < 0.4:
                await check_samples(engine, model, tokens, n=3, seed=rng.randrange(2), max_tokens=rng.randint(1, 6))
            else:
                await check(engine, model, [own_tokens(tokens, rng.randrange(1, len(tokens)))])

    drive(model, lambda engine: asyncio.gather(*(client(engine) for _ in range(6))), cache_tokens=64, batch_tokens=40)


@pytest.mark.parametrize("temperature", [0.5, 1.0])
def test_samples_follow_the_distribution(temperature):
    model = random_model("llama", vocab_size=30)
    samples = drive(model, lambda e: e.generate([1, 2], n=4000, stop=[], seed=0, max_tokens=1, temperature=temperature))
    counts = Counter(sample.tokens[0] for sample in samples)
    wanted = (plain_logprobs(model, [1, 2])[-1] / temperature).softmax(-1)
    assert [counts[token] / 4000 for token in range(30)] == pytest.approx(wanted.tolist(), abs=0.02)


def test_the_end_of_text_ends_a_sample_and_its_work():
    model = random_model("llama")

    async def use(engine):
        (made,) = await engine.generate([1, 2], n=1, stop=[], seed=3, max_tokens=20, top_logprobs=1)
        return made, engine.usage.computed

    whole, _ = drive(model, use)
    cut, computed = drive(model, use, end_of_text=whole.tokens[3])
    assert (cut.tokens, len(cut.top), cut.stopped, computed) == (whole.tokens[:3], 4, False, 2 + 3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, needs_gpu])])
@pytest.mark.parametrize("model_type", ["gptj", "llama"])
def test_bfloat16_still_shares_and_has_a_float32_head(model_type, device):
    model = random_model(model_type, **SHARING[model_type])

    async def use(engine):
        await check(engine, model, [own_tokens(noise(0, 20) + noise(i, 9), 15) for i in range(3)], tolerance=0.25)
        assert engine.usage.cached >= 40
        return torch.tensor((await engine.logprobs([1, 2], 2, [range(20)]))[0])

    values = drive(copy.deepcopy(model).to(device, torch.bfloat16), use)
    assert (values != values.bfloat16()).all()


def test_a_failed_pass_fails_every_request_now_and_later(monkeypatch):
    def fail(*arguments):
        raise torch.OutOfMemoryError("no room")

    async def use(engine):
        monkeypatch.setattr(TreeAttention, "attend", fail)
        requests = (engine.logprobs(*own_tokens(noise(i, 20), 1)) for i in range(9))
        errors = await asyncio.gather(*requests, return_exceptions=True)
        assert [type(error) for error in errors] == [EngineDied] * 9
        with pytest.raises(EngineDied, match=r"no room.*batch_tokens"):
            await engine.generate([1], n=1, stop=[], seed=0, max_tokens=1)

    drive(random_model("llama"), use, batch_tokens=32)


def test_closing_fails_the_requests_in_flight():
    async def use(engine):
        request = asyncio.create_task(engine.generate([1], n=2, stop=[], seed=0, max_tokens=1000))
        await asyncio.sleep(0)
        await engine.close()
        with pytest.raises(EngineDied, match="closed"):
            await request

    drive(random_model("llama"), use)
