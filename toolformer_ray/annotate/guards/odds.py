"""No coincidence: gain says that a result helps, not that anyone would have asked for it.

`48 / 2` and `20 + 4` earn the same gain before "24", and `2015 + 7` earns one before "2022". What tells them apart is
how likely the model is to make the call there, from the text before it. So among equal results the likeliest call
stays. And a call that was found by working backwards from the next word must be a better explanation than luck:

    odds = 0.4 * log p(call) - log chance

must reach the tool's `min_odds`. A long number is hard to hit by accident, and pays for an unlikely call; a small one
among many pays for none. The model has only a few examples to go by, so it is surer than it should be, and its
log-probability is discounted.
"""

import asyncio
import math
from collections import defaultdict
from dataclasses import replace

from toolformer_ray.annotate.candidates import Candidate
from toolformer_ray.annotate.judge import Judge
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.engines.base import ending_logprob
from toolformer_ray.run.funnel import Drop

TRUST = 0.4


async def _odds(judge: Judge, tokens: Tokenized, candidate: Candidate) -> float:
    model, prompt = judge.model, judge.prompt
    context = prompt.before_call(tokens, candidate.offset)
    call = model.encoder.encode(f" [{prompt.tool.name}({candidate.input})]")
    if not model.fits(len(context) + len(call)):
        return -math.inf
    return TRUST * await ending_logprob(model.engine, context, call) - math.log(candidate.chance or 1)


async def choose(trial: Trial, judge: Judge, candidates: list[Candidate]) -> list[Candidate]:
    if not trial.guided:
        return candidates
    drops, rivals = trial.drops, defaultdict(list)
    for candidate in candidates:  # all that were worked backwards from one word explain the same thing
        rivals[candidate.offset, None if candidate.chance else candidate.result].append(candidate)

    async def best_of(group: list[Candidate]) -> Candidate | None:
        if len(group) == 1 and not group[0].chance:
            return group[0]
        odds = await asyncio.gather(*(_odds(judge, trial.tokens, each) for each in group))
        best = max(odds)
        if any(map(math.isnan, odds)) or best == -math.inf:
            drops.add(Drop.TOO_LONG if best == -math.inf else Drop.NON_FINITE, *group)
            return None
        rated = [replace(each, odds=its) if each.chance else each for each, its in zip(group, odds, strict=True)]
        chosen = rated.pop(odds.index(best))
        drops.add(Drop.LESS_LIKELY, *rated)
        if chosen.chance and best < trial.tool.settings.min_odds:
            drops.add(Drop.COINCIDENCE, chosen)
            return None
        return chosen

    return [chosen for chosen in await asyncio.gather(*map(best_of, rivals.values())) if chosen]
