"""The paper's weighted loss L_i(z). One pass gives it for any number of positions of a window."""

from collections.abc import Collection, Sequence

from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.sequences import Tokenized


async def losses(model: Model, prefix: Sequence[int], tokens: Tokenized, offsets: Collection[int]) -> dict[int, float]:
    """The loss at each offset after `prefix`, which is `model.encoder.sequence(z)`.

    The sequence is cut at the last weighted token, and only weighted tokens get logits. A loss is not finite
    where the engine gave no usable log-probability.
    """
    weights = {offset: tokens.weights(offset) for offset in offsets}
    stretches = {at: range(tokens.positions[at], tokens.positions[at] + len(weights[at])) for at in offsets}
    weighted = set().union(*stretches.values())
    first, last = min(weighted), max(weighted)
    ids = [[tokens.ids[index]] if index in weighted else [] for index in range(first, last + 1)]
    rows = await model.engine.logprobs([*prefix, *tokens.ids[:last]], len(prefix) + first, ids)
    return {
        offset: -sum(weight * rows[index - first][0] for weight, index in zip(weights[offset], stretch, strict=True))
        for offset, stretch in stretches.items()
    }
