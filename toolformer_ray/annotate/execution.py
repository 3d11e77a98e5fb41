"""Executing API calls: each distinct call of a window runs once."""

import asyncio
from dataclasses import replace

from toolformer_ray.annotate.candidates import Candidate
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.text.copies import original
from toolformer_ray.text.records import Document
from toolformer_ray.toolbox.outcome import Executor, Outcome, Request
from toolformer_ray.toolbox.toolspec import PASS_OVER, Tool

MAX_SEARCHES = 6  # for one call, so that its cost does not grow with the document


async def execute(
    executor: Executor, tool: Tool, tokens: Tokenized, candidates: list[Candidate], funnel: Funnel
) -> list[Candidate]:
    """Those that have a result."""
    inputs = list(dict.fromkeys(candidate.input for candidate in candidates))
    answers = await asyncio.gather(*(_call(executor, tool, each, tokens.window.document) for each in inputs))
    outcomes = dict(zip(inputs, answers, strict=True))
    funnel.executed += sum(outcome.executed for outcome in answers)
    funnel.failed += sum(outcome.drop == Drop.TOOL_FAILED for outcome in answers)
    answered = []
    for candidate in candidates:
        outcome = outcomes[candidate.input]
        if outcome.result:
            answered.append(replace(candidate, result=outcome.result))
        else:
            funnel.dropped[outcome.drop or Drop.NO_RESULT] += 1
    return answered


async def _call(executor: Executor, tool: Tool, input: str, document: Document) -> Outcome:
    """Never an outcome that cites the document. That is checked here, as the document is too large to send along."""
    fields = {name: document.get(name) for name in tool.fields}
    own: set[str] = set()
    for _ in range(MAX_SEARCHES if tool.retrieves and tool.read_only else 1):
        request = Request(input, (fields | {PASS_OVER: tuple(sorted(own))}) if own else fields)
        outcome = await executor.execute(tool.name, request)
        if (cited := outcome.cited) is None:
            return outcome
        is_own = original(document.text).is_source_of
        if not (copies := {id for id, excerpt in cited.passages.items() if is_own(excerpt)}):
            return outcome
        own.update(copies, (id for id, excerpt in cited.next_hits.items() if is_own(excerpt)))
    return Outcome(drop=Drop.NO_RESULT)
