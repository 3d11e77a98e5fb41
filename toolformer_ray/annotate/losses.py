"""The paper's weighted loss L_i(z). One pass gives it for any number of positions of a window."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.sequences import Tokenized


@dataclass(frozen=True, slots=True)
class Loss:
    value: float  # not finite where the engine gave no usable log-probability
    token_losses: list[float]  # unweighted, from the position on


async def losses(model: Model, prefix: Sequence[int], tokens: Tokenized, offsets: Collection[int]) -> dict[int, Loss]:
    """The loss at each offset after `prefix`, which is `model.start(z)`.

    The sequence is cut at the last weighted token, and only weighted tokens get logits.
    """
    weights = {offset: tokens.weights(offset) for offset in offsets}
    stretches = {at: range(tokens.positions[at], tokens.positions[at] + len(weights[at])) for at in offsets}
    weighted = set().union(*stretches.values())
    first, last = min(weighted), max(weighted)
    ids = [[tokens.ids[index]] if index in weighted else [] for index in range(first, last + 1)]
    rows = await model.engine.logprobs([*prefix, *tokens.ids[:last]], len(prefix) + first, ids)

    found = {}
    for offset, stretch in stretches.items():
        token_losses = [-rows[index - first][0] for index in stretch]
        value = sum(weight * loss for weight, loss in zip(weights[offset], token_losses, strict=True))
        found[offset] = Loss(value, token_losses)
    return found
