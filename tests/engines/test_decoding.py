"""Decoding with tools on each engine, against one plain pass a token."""

import pytest

from tests.support.models import plain_logprobs
from toolformer_ray.config.engine import DecodingConfig
from toolformer_ray.infer.decoding import Decoder
from toolformer_ray.infer.runtime import Runtime
from toolformer_tools.calculator import calculator


@pytest.mark.parametrize("tools", [{}, {"Calculator": calculator}])
def test_a_marker_that_is_refused_or_taken_back_leaves_the_greedy_text(rig, monkeypatch, tools):
    """A random model names no tool, so any token can play the marker: here one that it wants at the third step."""
    prompt = "The depot sent"
    tokens = [rig.encoder.start_id, *rig.encoder.encode(prompt)]
    start, marker = len(tokens), None
    for step in range(8):
        ranked = plain_logprobs(rig.model, tokens)[-1].topk(3).indices.tolist()
        marker = ranked[1 if tools else 0] if step == 2 else marker
        tokens.append(next(token for token in ranked if tools or token != marker))
    monkeypatch.setattr(rig.encoder, "marker", lambda: [marker])
    decoder = Decoder(Runtime(rig.engine, rig.encoder, tools, None), DecodingConfig(max_tokens=8), taught=True)
    made = rig.together([decoder.decode(prompt, {}), decoder.decode("Another prompt", {})])[0]
    assert (made.text, made.calls) == (rig.encoder.decode(tokens[start:]), [])
