"""Filtering API calls: the loss with the result, with an empty one, and with no call.

A shard stores all three. The cut at tau_f is made when it is published (`run/publishing/selection.py`), so that
`refilter` can move it.
"""

import asyncio
import math
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from toolformer_ray.annotate.candidates import Candidate, Drops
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
    drops = Drops(tool.name, tokens.window.document, funnel)
    proposed: dict[Call, dict[int, Candidate]] = defaultdict(dict)
    for candidate in candidates:
        at = proposed[Call(tool.name, candidate.input, candidate.result)]
        if candidate.offset in at:  # two proposers found it, one before the model's turn and one in it
            funnel.dropped[Drop.DUPLICATE] += 1
        at.setdefault(candidate.offset, candidate)

    async def triples(call: Call, at: dict[int, Candidate]) -> list[WeighedCall]:
        async def finite(prefix: list[int], offsets: Collection[int]) -> dict[int, float]:
            found = await losses(model, prefix, tokens, offsets)
            drops.add(Drop.NON_FINITE, *(at[offset] for offset, loss in found.items() if not math.isfinite(loss)))
            return {offset: loss for offset, loss in found.items() if math.isfinite(loss)}

        prefix = model.encoder.sequence(str(call))
        if not model.fits(len(prefix) + len(tokens.ids)):
            drops.add(Drop.TOO_LONG, *at.values())
            return []
        result, hopeful = await finite(prefix, at), []
        for offset, loss in result.items():
            # The gain is at most loss_none - loss_result, so under the floor the third pass cannot matter.
            if none[offset] - loss >= tool.settings.lowest_gain:
                hopeful.append(offset)
            else:
                drops.add(Drop.NO_GAIN, at[offset], loss_none=none[offset], loss_result=loss)
        if not hopeful:
            return []
        empty = await finite(model.encoder.sequence(str(replace(call, result=""))), hopeful)
        written, place = (call.tool, call.input, call.result or ""), (tokens.window.start, tokens.window.end)
        return [
            WeighedCall(*written, offset, *place, none[offset], loss, result[offset], at[offset].odds)
            for offset, loss in empty.items()
        ]

    scored = [call for calls in await asyncio.gather(*(triples(*each) for each in proposed.items())) for call in calls]
    funnel.scored += len(scored)
    funnel.passed += len({call.offset for call in scored if call.gain >= tool.settings.threshold})
    return scored
