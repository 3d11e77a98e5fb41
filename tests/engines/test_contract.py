"""What every engine promises, checked against plain transformers passes."""

import asyncio
import math
from dataclasses import replace

import pytest

from tests.engines.support import assert_rows_match, expected, needs_gpu, noise, open_rig, own_tokens
from tests.support.models import plain_logprobs


def check(rig, requests, tolerance=1e-3):
    answers = rig.together([rig.engine.logprobs(*request) for request in requests])
    for request, answer in zip(requests, answers, strict=True):
        assert_rows_match(answer, expected(rig.model, *request), tolerance)


def generate(rig, tokens, **settings):
    return rig.engine.generate(tokens, **{"n": 1, "stop": [], "seed": 0, "max_tokens": 4} | settings)


def greedy(model, tokens, count):
    made = []
    for _ in range(count):
        made.append(int(plain_logprobs(model, tokens + made)[-1].argmax()))
    return made


def test_logprobs_match_a_plain_pass(each_rig):
    tokens = noise(1, 24)
    check(
        each_rig,
        [
            own_tokens(tokens, 1),
            (tokens, 24, [[5, 6]]),
            (tokens, 3, [[], [7], [], list(range(20)), [9, 9], []]),
            (tokens[:1], 1, [[3]]),
            (tokens, 5, [[], []]),
            (tokens, 5, []),
        ],
    )


def test_answers_do_not_depend_on_the_order_of_requests_or_on_the_cache(rig):
    for seed, order in enumerate([(0, 1, 2, 3), (3, 2, 1, 0)]):
        prompt = noise(10 + seed, 140)
        window = prompt + noise(12, 20)
        requests = [
            own_tokens(window, 150),
            own_tokens(window[:145] + noise(13, 6), 141),
            (window, 120, [[4]] * 20),
            own_tokens(window + noise(14, 5), 160),
        ]
        for index in order:
            check(rig, [requests[index]])
        check(rig, requests)


def test_a_shared_prompt_is_computed_once(rig):
    prompt = noise(20, 256)
    before = replace(rig.engine.usage)
    check(rig, [own_tokens(prompt + noise(21, 8), 258)])
    assert rig.engine.usage.computed - before.computed >= 256
    before = replace(rig.engine.usage)
    check(rig, [own_tokens([*prompt, 300 + i, *noise(i, 7)], 258) for i in range(3)])
    rig.run(generate(rig, [*prompt, 400], n=2, max_tokens=2))
    assert rig.engine.usage.cached - before.cached >= 5 * 256
    assert 3 * 7 + 2 <= rig.engine.usage.computed - before.computed <= 3 * 8 + 2 * 2


def test_tokens_after_the_last_row_are_not_computed(rig):
    before = rig.engine.usage.computed
    check(rig, [(noise(30, 200), 4, [[1], [2]] + [[]] * 100)])
    assert rig.engine.usage.computed - before <= 6


def test_greedy_decoding_and_its_top_match_a_plain_pass(each_rig):
    rig, prompt = each_rig, noise(40, 9)
    (made,) = rig.run(generate(rig, prompt, temperature=0, top_logprobs=5))
    assert made.tokens == greedy(rig.model, prompt, 4)
    assert (made.text, made.stopped) == (rig.encoder.decode(made.tokens), False)
    best = plain_logprobs(rig.model, prompt + made.tokens)[8:-1].topk(5)
    assert [list(step) for step in made.top] == best.indices.tolist()
    assert_rows_match([list(step.values()) for step in made.top], best.values.tolist())


def test_the_top_ignores_the_temperature_and_the_sampled_token(rig):
    prompt = noise(41, 9)
    (made,) = rig.run(generate(rig, prompt, temperature=2.0, top_logprobs=2, max_tokens=1))
    best = plain_logprobs(rig.model, prompt)[-1].topk(2)
    assert made.top == [pytest.approx(dict(zip(best.indices.tolist(), best.values.tolist(), strict=True)), abs=1e-3)]


def test_stops_are_matched_on_decoded_text(rig):
    prompt = noise(50, 9)
    tokens = greedy(rig.model, prompt, 5)
    pieces = [rig.encoder.decode([token]) for token in tokens]
    inside, across = pieces[1][:-1], pieces[1][-2:] + pieces[2][:1]
    made = rig.together(
        [generate(rig, prompt, temperature=0, max_tokens=5, stop=["never said", stop]) for stop in (inside, across)]
    )
    assert [(each.tokens, each.text, each.stopped, each.top) for (each,) in made] == [
        (tokens[:count], "".join(pieces[:count]), True, []) for count in (2, 3)
    ]


def test_a_stop_string_may_be_in_thousands_of_tokens(rig):
    (made,) = rig.run(generate(rig, noise(50, 9), temperature=0, max_tokens=8, stop=["e", "a", "]", "\n"]))
    assert made.stopped and not {"e", "a"} & set(rig.encoder.decode(made.tokens[:-1]))


def test_a_sample_depends_only_on_its_seed_and_index(rig):
    prompt = noise(60, 9)
    alone = rig.run(generate(rig, prompt, n=3, seed=7))
    _, crowded, reseeded = rig.together(
        [
            generate(rig, noise(61, 30), n=2, seed=7),
            generate(rig, prompt, n=4, seed=7),
            generate(rig, prompt, n=3, seed=8),
        ]
    )
    assert crowded[:3] == alone
    # The checkpoint's top_k of 1 would make these equal, and its many end tokens would cut them short.
    assert len({tuple(each.tokens) for each in crowded + reseeded}) == 7
    assert {len(each.tokens) for each in crowded + reseeded} == {4}


def test_any_integer_is_a_seed(rig):
    made = rig.together([generate(rig, [1, 2], seed=seed, max_tokens=2) for seed in (-1, 2**64 + 1)])
    assert made[0] != made[1]


def test_the_whole_context_can_be_used(rig):
    tokens = noise(70, rig.engine.context_length - 1)
    check(rig, [(tokens, len(tokens), [[1, 2]])])
    assert rig.run(generate(rig, tokens, temperature=0, max_tokens=1))[0].tokens == greedy(rig.model, tokens, 1)


def test_a_bad_request_fails_alone(rig):
    engine, full = rig.engine, [1] * rig.engine.context_length
    bad = [
        engine.logprobs(full, 1, [[1]]),
        engine.logprobs([1, 2], 0, [[1]]),
        engine.logprobs([1, 2], 2, [[1], [1]]),
        engine.logprobs([1, 2], 1, [list(range(21))]),
        engine.logprobs([1, 2], 1, [[10**6]]),
        engine.logprobs([-1, 2], 1, [[1]]),
        generate(rig, full[:-3]),
        generate(rig, []),
        generate(rig, [1], n=0),
        generate(rig, [1], temperature=math.nan),
        generate(rig, [1], temperature=2.5),
        generate(rig, [1], top_logprobs=21),
    ]
    *errors, answer = rig.together([*bad, engine.logprobs([1, 2], 1, [[2]])], return_exceptions=True)
    assert [type(error) for error in errors] == [ValueError] * len(bad)
    assert_rows_match(answer, expected(rig.model, [1, 2], 1, [[2]]))


def test_a_cancelled_request_leaves_the_engine_running(rig):
    with pytest.raises(TimeoutError):
        rig.run(asyncio.wait_for(generate(rig, [1, 2], n=2, max_tokens=1000), 0.02))
    check(rig, [own_tokens(noise(80, 5), 1)])


@pytest.mark.gpu
@needs_gpu
def test_bfloat16_stays_near_float32_and_has_a_float32_head(kind, tmp_path):
    with open_rig(kind, "llama", tmp_path, dtype="bfloat16") as rig:
        prompt = noise(90, 200)
        check(rig, [own_tokens(prompt + noise(i, 30), 205) for i in range(40)], tolerance=0.25)
        (made,) = rig.run(generate(rig, prompt, top_logprobs=20, max_tokens=1))
        # The likeliest logits lie above 2, where bfloat16 ones would be whole 64ths apart.
        best, *others = made.top[0].values()
        assert any(abs((gap := 64 * (best - value)) - round(gap)) > 0.01 and gap > 0 for value in others)
