"""One tool tried on one window: sample calls, execute them, filter them.

It runs in two halves, around the no-call pass that all tools share. Calls that a tool proposes are executed before that
pass, which most windows then never need. The model writes calls after it, at positions that could still gain.
"""

import asyncio
import math
from collections.abc import Mapping
from dataclasses import dataclass

from toolformer_ray.annotate.candidates import Candidate, distinct, sift
from toolformer_ray.annotate.execution import execute
from toolformer_ray.annotate.filtering import score
from toolformer_ray.annotate.guards.odds import choose
from toolformer_ray.annotate.guards.prose import Prose
from toolformer_ray.annotate.guards.repeats import without_repeats
from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.prompts import Prompt
from toolformer_ray.annotate.propose.sampling import marker_probabilities, sample_inputs, seed_for, top_positions
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.config import Config
from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.text.records import Proposal, ScoredCall, Site
from toolformer_ray.toolbox.outcome import Executor
from toolformer_ray.toolbox.toolspec import Tool


@dataclass(frozen=True)
class Begun:
    executed: list[Candidate]
    to_sample: list[int]  # positions at which the model is to write inputs

    @property
    def offsets(self) -> set[int]:
        """Those that need `loss_none`."""
        return {*self.to_sample, *(candidate.offset for candidate in self.executed)}


@dataclass(frozen=True)
class Trial:
    config: Config
    model: Model
    executor: Executor
    tool: Tool
    prompt: Prompt
    tokens: Tokenized
    prose: Prose
    funnel: Funnel

    @property
    def guided(self) -> bool:
        return self.config.recipe == "guided"

    async def begin(self, proposals: list[Proposal] | None) -> Begun:
        """With no `proposals`, the model chooses the positions."""
        proposals = await self._sample_positions() if proposals is None else self._place(proposals)
        written = [
            Candidate(each.offset, each.input, chance=each.chance) for each in proposals if each.input is not None
        ]
        return Begun(await self._execute(written), [each.offset for each in proposals if each.input is None])

    async def finish(self, begun: Begun, none: Mapping[int, float]) -> list[ScoredCall]:
        """`none` has `loss_none` at each of `begun.offsets`."""
        begun = self._hopeful(begun, none)
        sampled = await self._sample_calls(begun.to_sample)
        executed = begun.executed + await self._execute(sampled)
        return await score(self.model, self.tool, self.tokens, executed, none, self.funnel)

    async def _sample_positions(self) -> list[Proposal]:
        offsets = [offset for offset in self.tokens.positions if not self.guided or self.prose.allows(offset)]
        if not offsets:
            return []
        settings = self.tool.settings
        probabilities = await marker_probabilities(self.model, self.prompt, self.tokens, offsets, settings)
        chosen = top_positions(probabilities, settings)
        faults = sum(map(math.isnan, probabilities.values()))
        self.funnel.positions += len(chosen) + faults
        self.funnel.positions_dropped[Drop.NON_FINITE] += faults
        return [Proposal(offset) for offset in chosen]

    def _place(self, proposals: list[Proposal]) -> list[Proposal]:
        """The proposals at whose offset a call may go, up to the window's cap."""
        by_offset: dict[int, list[Proposal]] = {}
        for proposal in dict.fromkeys(proposals):
            by_offset.setdefault(proposal.offset, []).append(proposal)
        self.funnel.positions += len(by_offset)
        placed: list[Proposal] = []
        for offset, group in by_offset.items():
            if offset not in self.tokens.positions:
                self.funnel.positions_dropped[Drop.NO_TOKEN] += 1
            elif not self.prose.allows(offset):
                self.funnel.positions_dropped[Drop.NOT_PROSE] += 1
            elif len(placed) >= self.config.method.max_window_candidates:
                self.funnel.positions_dropped[Drop.WINDOW_CAP] += 1
            else:
                placed += group[: self.config.method.max_window_candidates]
        return placed

    def _hopeful(self, begun: Begun, none: Mapping[int, float]) -> Begun:
        """No call gains more than `loss_none`, so a position whose loss is under the floor is given up."""

        def hopeless(offset: int) -> Drop | None:
            if not math.isfinite(none[offset]):
                return Drop.NON_FINITE
            return Drop.PREDICTABLE if none[offset] < self.tool.settings.lowest_gain else None

        self.funnel.dropped.update(reason for each in begun.executed if (reason := hopeless(each.offset)))
        self.funnel.positions_dropped.update(filter(None, map(hopeless, begun.to_sample)))
        return Begun(
            [each for each in begun.executed if not hopeless(each.offset)],
            [offset for offset in begun.to_sample if not hopeless(offset)],
        )

    async def _sample_calls(self, offsets: list[int]) -> list[Candidate]:
        opening = self.prompt.name if self.guided else self.prompt.marker
        samples = await asyncio.gather(
            *(
                sample_inputs(
                    self.model,
                    self.tool,
                    self.prompt.before_call(self.tokens, offset),
                    opening,
                    seed=seed_for(self.config.seed, self.tokens.window, self.tool.name, offset),
                    temperature=self.config.method.temperature,
                )
                for offset in offsets
            )
        )
        malformed = sum(inputs.count(None) for inputs in samples)
        self.funnel.candidates += malformed
        self.funnel.dropped[Drop.MALFORMED] += malformed
        placed = zip(offsets, samples, strict=True)
        return [Candidate(offset, each) for offset, inputs in placed for each in inputs if each is not None]

    async def _execute(self, written: list[Candidate]) -> list[Candidate]:
        """Those that have a result, and pass the recipe's guards before and after the call."""
        tool, funnel, window = self.tool, self.funnel, self.tokens.window
        if not (candidates := distinct(written, funnel)):
            return []
        if self.guided or tool.paper_checks_look_ahead:
            candidates = sift(
                candidates, lambda c: tool.writable(Site(window, c.offset), c.input), Drop.LOOK_AHEAD, funnel
            )
        candidates = await execute(self.executor, tool, self.tokens, candidates, funnel)
        if self.guided:
            candidates = sift(
                candidates, lambda c: tool.evidence(Site(window, c.offset), c.input, c.result), Drop.NO_EVIDENCE, funnel
            )
            candidates = without_repeats(window, candidates, funnel)
            candidates = await choose(self.model, self.prompt, tool, self.tokens, candidates, funnel)
        return candidates
