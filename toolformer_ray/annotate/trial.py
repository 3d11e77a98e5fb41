"""One tool tried on one window. The shared no-call pass runs between `gather` and `finish`."""

import asyncio
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from toolformer_ray.annotate.candidates import Candidate, execute, score, sift
from toolformer_ray.annotate.choose import choose
from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.prompts import Prompt
from toolformer_ray.annotate.prose import Prose
from toolformer_ray.annotate.repeats import without_repeats
from toolformer_ray.annotate.sampling import marker_probabilities, sample_inputs, seed_for, top_positions
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.calls import is_valid_input
from toolformer_ray.config import Config
from toolformer_ray.funnel import Drop, Funnel
from toolformer_ray.records import Proposal, ScoredCall, Site
from toolformer_ray.toolbox.outcome import Executor
from toolformer_ray.toolspec import Tool


@dataclass
class Trial:
    config: Config
    model: Model
    executor: Executor
    tool: Tool
    prompt: Prompt
    tokens: Tokenized
    prose: Prose
    funnel: Funnel
    candidates: list[Candidate] = field(default_factory=list)
    to_sample: list[int] = field(default_factory=list)  # positions at which the model is to write inputs

    @property
    def guided(self) -> bool:
        return self.config.recipe == "guided"

    async def gather(self, proposals: list[Proposal] | None) -> set[int]:
        """Goes as far as it can without `loss_none`, and returns the offsets that need it."""
        proposals = await self._sample_positions() if proposals is None else self._place(proposals)
        self.to_sample = [each.offset for each in proposals if each.input is None]
        self.candidates = await self._run(each for each in proposals if each.input is not None)
        return {*self.to_sample, *(candidate.offset for candidate in self.candidates)}

    async def finish(self, none: Mapping[int, float]) -> list[ScoredCall]:
        funnel = self.funnel

        def hopeless(offset: int) -> Drop | None:
            if not math.isfinite(none[offset]):
                return Drop.NON_FINITE
            return Drop.PREDICTABLE if none[offset] < self.tool.settings.lowest_gain else None

        funnel.dropped.update(reason for each in self.candidates if (reason := hopeless(each.offset)))
        funnel.positions_dropped.update(filter(None, map(hopeless, self.to_sample)))
        candidates = [each for each in self.candidates if not hopeless(each.offset)]
        if offsets := [offset for offset in self.to_sample if not hopeless(offset)]:
            candidates += await self._run(await self._sample_calls(offsets))
        return await score(self.model, self.tool, self.tokens, candidates, none, funnel)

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

    async def _sample_calls(self, offsets: list[int]) -> list[Proposal]:
        """A proposal for each sample. One with no input stands for a sample that is no call."""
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
        return [Proposal(offset, each) for offset, inputs in zip(offsets, samples, strict=True) for each in inputs]

    async def _run(self, written: Iterable[Proposal]) -> list[Candidate]:
        """From inputs to the executed candidates that pass the recipe's guards."""
        tool, funnel, window = self.tool, self.funnel, self.tokens.window
        distinct: dict[Candidate, None] = {}
        for each in written:
            funnel.candidates += 1
            if each.input is None or not is_valid_input(each.input):
                funnel.dropped[Drop.MALFORMED] += 1
            elif (candidate := Candidate(each.offset, each.input, chance=each.chance)) in distinct:
                funnel.dropped[Drop.DUPLICATE] += 1
            else:
                distinct[candidate] = None
        candidates = list(distinct)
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
