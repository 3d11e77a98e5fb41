"""The method on each real engine, against the filter's formulas."""

import pytest
from transformers import AutoTokenizer

from tests.annotate.reference import loss_triple
from tests.annotate.running import annotate_async, lookup_tool
from toolformer_ray import Proposal, Settings
from toolformer_ray.annotate.rescore import rescore
from toolformer_ray.config import Config, MethodConfig
from toolformer_ray.text.records import ScoredCall

SOURCE = (
    "It rained all week.\nOf 1400 entries, 400 (or 29%) passed  the <|endoftext|> test.\n\n"
    "The rest paid $1,250.75 each."
)
ANSWERS = {"400 / 1400": "0.29", "rest": "Today is Monday, January 30, 2023."}


def propose(window):
    places = (SOURCE.index(words) for words in (" 29%", " passed", " the <", " $1,250", " each"))
    return [
        Proposal(offset, query) for offset in places if window.calls_from <= offset < window.end for query in ANSWERS
    ]


def run(rig, weights, threshold, floor):
    config = Config(method=MethodConfig(window_tokens=24, context_tokens=8, weights=weights))
    settings = Settings(threshold=threshold, floor=floor)
    tool = lookup_tool(ANSWERS, propose=propose, writable=lambda *_: True, evidence=lambda *_: True, settings=settings)
    calls, funnels = rig.run(annotate_async(config, [tool], rig.encoder, rig.engine, [SOURCE]))
    return config, calls, funnels["Lookup"]


def triple(call):
    return call.loss_none, call.loss_empty, call.loss_result


@pytest.mark.parametrize("weights", ["words", "tokens"])
def test_the_losses_match_the_formulas_and_the_savings_change_no_decision(each_rig, weights, monkeypatch):
    # Neighbouring positions of one call are the hard case for a shared pass.
    monkeypatch.setattr("toolformer_ray.annotate.trial.without_repeats", lambda window, candidates, funnel: candidates)
    tokenizer = AutoTokenizer.from_pretrained(each_rig.config.model)
    config, every, funnel = run(each_rig, weights, threshold=0, floor=-1000)
    assert len(every) == funnel.candidates >= 8 and len({call.window_start for call in every}) > 1

    gains = {}
    for call in every:
        none, empty, result = loss_triple(each_rig.model, tokenizer, SOURCE, call, weights)
        assert triple(call) == pytest.approx((none, empty, result), abs=1e-3)
        gains[call.offset, call.input] = min(none, empty) - result

    # A threshold between two real gains, with the floor right at it, lets the savings cut as much as they may.
    threshold = sum(sorted(gains.values())[-3:-1]) / 2
    _, saved, funnel = run(each_rig, weights, threshold, floor=threshold)
    assert funnel.dropped["no_gain"] > 0
    kept = {(call.offset, call.input) for call in saved if call.gain >= threshold}
    assert kept == {key for key, gain in gains.items() if gain >= threshold}

    blank = ScoredCall(*(getattr(every[0], name) for name in ScoredCall.__slots__[:6]), 0, 0, 0)
    again = each_rig.run(rescore(config, each_rig.encoder, each_rig.engine, SOURCE, blank))
    assert tuple(again) == pytest.approx(triple(every[0]), abs=1e-3)
