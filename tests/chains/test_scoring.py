import pytest

from tests.engines.support import open_rig
from tests.support.models import plain_logprobs
from toolformer_ray.chains.scoring import score_steps
from toolformer_ray.chains.traces import Step
from toolformer_ray.text.calls import Call

QUESTION = "Eight boxes hold 6 pens each, and 5 of the pens are lost. How many pens are left?"
LINES = ["\nThought: All pens. [Calculator(8 * 6) -> 48]", "\nAction: [Calculator(48 - 5) -> 43]"]
STEPS = [Step("All pens.", Call("Calculator", "8 * 6", "48")), Step("", Call("Calculator", "48 - 5", "43"))]


def test_each_triple_is_three_plain_passes_at_under_half_their_tokens(tmp_path):
    with open_rig("torch", "llama", tmp_path) as rig:
        answer, plain_tokens = rig.encoder.encode(" 43\n"), 0

        def loss(steps):
            nonlocal plain_tokens
            tokens = [rig.encoder.start_id, *rig.encoder.encode(f"Question: {QUESTION}{steps}\nAnswer:"), *answer]
            plain_tokens += len(tokens)
            return -plain_logprobs(rig.model, tokens)[range(-len(answer) - 1, -1), answer].sum().item()

        triples = rig.run(score_steps(rig.engine, rig.encoder, QUESTION, STEPS, "43"))
        for number, (line, triple) in enumerate(zip(LINES, triples, strict=True)):
            before = "".join(LINES[:number])
            expected = loss(before), loss(before + line.partition("-> ")[0] + "-> ]"), loss(before + line)
            assert triple == pytest.approx(expected, abs=1e-3)
        assert rig.engine.usage.computed <= plain_tokens / 2
