"""Sampling API calls, as in the paper: the positions where the model would open a call, then the calls themselves."""

import asyncio
import math
from collections.abc import Collection
from dataclasses import dataclass, field

from toolformer_ray.annotate.judge import Judge
from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.prompts import Prompt
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.engines.base import derive_seed, ending_logprob
from toolformer_ray.run.funnel import Drop
from toolformer_ray.text.calls import CALL_STOPS, written_call
from toolformer_ray.text.records import Proposal, Window
from toolformer_ray.toolbox.toolspec import Settings, Tool
from toolformer_ray.util.concurrency import together


@dataclass
class FewShot:
    """It also writes the inputs at the positions that another proposer has left open."""

    chooses_positions: bool = True
    needs_model: bool = field(default=True, init=False)

    async def propose(self, trial: Trial) -> list[Proposal]:
        judge, tool, funnel = trial.judge, trial.tool, trial.funnel
        assert judge
        if self.chooses_positions:
            trial.place(map(Proposal, await _positions(trial, judge)))
        hopeless = await judge.hopeless(trial.unwritten)
        for offset, reason in hopeless.items():
            trial.drops.position(reason, [Proposal(offset)])
        offsets = sorted(set(trial.unwritten).difference(hopeless))
        samples = await together(
            sample_inputs(
                judge.model,
                tool,
                judge.prompt.before_call(trial.tokens, offset),
                judge.prompt.name if trial.guided else judge.prompt.marker,
                seed=seed_for(trial.config.seed, trial.window, tool.name, offset),
                temperature=trial.config.method.temperature,
            )
            for offset in offsets
        )
        malformed = sum(inputs.count(None) for inputs in samples)
        funnel.candidates += malformed
        funnel.dropped[Drop.MALFORMED] += malformed
        placed = zip(offsets, samples, strict=True)
        return [Proposal(offset, each) for offset, inputs in placed for each in inputs if each is not None]


async def _positions(trial: Trial, judge: Judge) -> list[int]:
    if not (offsets := [offset for offset in trial.tokens.positions if not trial.guided or trial.prose.allows(offset)]):
        return []
    probabilities = await marker_probabilities(judge.model, judge.prompt, trial.tokens, offsets, trial.tool.settings)
    faults = sum(map(math.isnan, probabilities.values()))
    trial.funnel.positions += faults
    trial.funnel.positions_dropped[Drop.NON_FINITE] += faults
    return top_positions(probabilities, trial.tool.settings)


async def marker_probabilities(
    model: Model, prompt: Prompt, tokens: Tokenized, offsets: Collection[int], settings: Settings
) -> dict[int, float]:
    """p_i of each offset, from one pass.

    With a marker of several tokens that pass gives upper bounds. They are made exact, highest first, until none that
    is left could reach the top k.
    """
    head = prompt.before_window(tokens)
    indices = {tokens.positions[offset]: offset for offset in offsets}
    first, last = min(indices), max(indices)
    ids = [prompt.marker[:1] if index in indices else [] for index in range(first, last + 1)]
    rows = await model.engine.logprobs([*head, *tokens.ids[:last]], len(head) + first, ids)
    found = {offset: math.exp(rows[index - first][0]) for index, offset in indices.items()}

    bounds = set(found) if len(prompt.marker) > 1 else set()
    while open_offsets := [offset for offset in top_positions(found, settings) if offset in bounds]:
        contexts = (prompt.before_call(tokens, offset) for offset in open_offsets)
        exact = await asyncio.gather(*(ending_logprob(model.engine, context, prompt.marker) for context in contexts))
        found.update(zip(open_offsets, map(math.exp, exact), strict=True))
        bounds.difference_update(open_offsets)
    return found


def top_positions(probabilities: dict[int, float], settings: Settings) -> list[int]:
    """The k likeliest offsets above tau_s, in the text's order."""
    likely = [offset for offset, p in probabilities.items() if p > settings.sampling_threshold]
    return sorted(sorted(likely, key=lambda offset: (-probabilities[offset], offset))[: settings.positions])


async def sample_inputs(
    model: Model, tool: Tool, context: list[int], opening: list[int], *, seed: int, temperature: float
) -> list[str | None]:
    """The inputs of m calls that continue `opening`. None stands for a sample that is no closed call of the tool."""
    continuations = await model.engine.generate(
        [*context, *opening],
        n=tool.settings.samples,
        stop=CALL_STOPS,
        seed=seed,
        max_tokens=tool.settings.max_call_tokens,
        temperature=temperature,
    )
    written = model.encoder.decode(opening)
    calls = (written_call(written + each.text) for each in continuations)
    return [call.input if call and call.tool == tool.name else None for call in calls]


def seed_for(job_seed: int, window: Window, tool: str, offset: int) -> int:
    """The same for any shard size and worker."""
    return derive_seed(job_seed, window.document.id, window.start, tool, offset)
