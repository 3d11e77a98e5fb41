"""Executing API calls: each distinct call of a window runs once."""

import asyncio
from dataclasses import replace

from toolformer_ray.annotate.candidates import Candidate
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.funnel import Drop, Funnel
from toolformer_ray.toolbox.outcome import Executor, Request
from toolformer_ray.toolspec import Tool


async def execute(
    executor: Executor, tool: Tool, tokens: Tokenized, candidates: list[Candidate], funnel: Funnel
) -> list[Candidate]:
    """Those that have a result."""
    fields = {name: tokens.window.document.get(name) for name in tool.fields}
    inputs = list(dict.fromkeys(candidate.input for candidate in candidates))
    answers = await asyncio.gather(*(executor.execute(tool.name, Request(each, fields)) for each in inputs))
    outcomes = dict(zip(inputs, answers, strict=True))
    funnel.executed += len(inputs)
    funnel.failed += sum(outcome.drop == Drop.TOOL_FAILED for outcome in answers)
    answered = []
    for candidate in candidates:
        outcome = outcomes[candidate.input]
        if outcome.result:
            answered.append(replace(candidate, result=outcome.result))
        else:
            funnel.dropped[outcome.drop or Drop.NO_RESULT] += 1
    return answered
