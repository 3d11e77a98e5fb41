"""Filtering API calls: the loss with the result, with an empty one, and with no call.

A shard stores all three. The cut at tau_f is made when it is published (`run/publishing/selection.py`), so that
`refilter` can move it.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from toolformer_ray.annotate.candidates import Candidate
from toolformer_ray.annotate.losses import losses
from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.text.calls import Call
from toolformer_ray.text.records import WeighedCall
from toolformer_ray.toolbox.toolspec import Tool


async def score(
    model: Model, tool: Tool, tokens: Tokenized, candidates: list[Candidate], none: Mapping[int, float], funnel: Funnel
) -> list[WeighedCall]:
    """The loss triples. One pass serves every position that proposes a call."""
    offsets: dict[Call, list[int]] = defaultdict(list)
    odds = {(each.offset, each.input): each.odds for each in candidates}
    for candidate in candidates:
        offsets[Call(tool.name, candidate.input, candidate.result)].append(candidate.offset)

    async def triples(call: Call, at: list[int]) -> list[WeighedCall]:
        prefix = model.encoder.sequence(str(call))
        if not model.fits(len(prefix) + len(tokens.ids)):
            funnel.dropped[Drop.TOO_LONG] += len(at)
            return []
        result = _finite(await losses(model, prefix, tokens, at), funnel)
        # The gain is at most loss_none - loss_result, so under the floor the third pass cannot matter.
        hopeful = [offset for offset, loss in result.items() if none[offset] - loss >= tool.settings.lowest_gain]
        funnel.dropped[Drop.NO_GAIN] += len(result) - len(hopeful)
        if not hopeful:
            return []
        empty = _finite(
            await losses(model, model.encoder.sequence(str(replace(call, result=""))), tokens, hopeful), funnel
        )
        written, place = (call.tool, call.input, call.result or ""), (tokens.window.start, tokens.window.end)
        return [
            WeighedCall(*written, offset, *place, none[offset], loss, result[offset], odds[offset, call.input])
            for offset, loss in empty.items()
        ]

    scored = [call for calls in await asyncio.gather(*(triples(*each) for each in offsets.items())) for call in calls]
    funnel.scored += len(scored)
    funnel.passed += len({call.offset for call in scored if call.gain >= tool.settings.threshold})
    return scored


def _finite(found: Mapping[int, float], funnel: Funnel) -> dict[int, float]:
    values = {offset: loss for offset, loss in found.items() if math.isfinite(loss)}
    funnel.dropped[Drop.NON_FINITE] += len(found) - len(values)
    return values
