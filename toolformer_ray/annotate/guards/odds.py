"""No coincidence: gain says that a result helps, not that anyone would have asked for it.

`48 / 2` and `20 + 4` earn the same gain before "24", and `2015 + 7` earns one before "2022". What tells them apart is
how likely the model is to write the input from the text before the call. So among equal results the likeliest input
stays. And an input found by working backwards from the next word, as the calculator's is, must be a better explanation
than luck: the odds `log p(input) - log chance` must reach the tool's `min_odds`. A long number is hard to hit by
accident, and pays for an unlikely input; a small one among many pays for none.
"""

import asyncio
import math
import os
from collections import defaultdict

from toolformer_ray.annotate.candidates import Candidate
from toolformer_ray.annotate.judge import Judge
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.engines.base import ending_logprob
from toolformer_ray.run.funnel import Drop


async def input_logprob(judge: Judge, tokens: Tokenized, candidate: Candidate) -> float:
    """log p(input and its closing bracket | the text before, and that this tool is called here)."""
    model, prompt = judge.model, judge.prompt
    call = model.encoder.encode(f" [{prompt.tool.name}({candidate.input})]")
    given = len(os.path.commonprefix([call, prompt.name]))
    context = [*prompt.before_call(tokens, candidate.offset), *call[:given]]
    return (
        await ending_logprob(model.engine, context, call[given:]) if model.fits(len(context) + len(call)) else -math.inf
    )


async def choose(trial: Trial, judge: Judge, candidates: list[Candidate]) -> list[Candidate]:
    if not trial.guided:
        return candidates
    tool, funnel = trial.tool, trial.funnel
    rivals: dict[tuple[int, str], list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        rivals[candidate.offset, candidate.result].append(candidate)

    async def best_of(group: list[Candidate]) -> Candidate | None:
        if len(group) == 1 and group[0].chance is None:
            return group[0]
        logprobs = await asyncio.gather(*(input_logprob(judge, trial.tokens, each) for each in group))
        best = max(logprobs)
        if any(map(math.isnan, logprobs)) or best == -math.inf:
            funnel.dropped[Drop.TOO_LONG if best == -math.inf else Drop.NON_FINITE] += len(group)
            return None
        funnel.dropped[Drop.LESS_LIKELY] += len(group) - 1
        chosen = group[logprobs.index(best)]
        if (
            chosen.chance
            and tool.settings.min_odds is not None
            and best - math.log(chosen.chance) < tool.settings.min_odds
        ):
            funnel.dropped[Drop.COINCIDENCE] += 1
            return None
        return chosen

    return [chosen for chosen in await asyncio.gather(*map(best_of, rivals.values())) if chosen]
