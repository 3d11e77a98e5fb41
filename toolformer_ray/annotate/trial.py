"""One tool tried on one window. Whoever proposed them, its calls are placed, executed and guarded here."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from toolformer_ray.annotate.candidates import Candidate, Drops
from toolformer_ray.annotate.execution import Calls, budget
from toolformer_ray.annotate.guards.look_ahead import can_be_written
from toolformer_ray.annotate.guards.prose import Prose
from toolformer_ray.annotate.guards.repeats import without_repeats
from toolformer_ray.annotate.judge import Judge
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.config import Config
from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.text.records import Proposal, Site, Window
from toolformer_ray.toolbox.outcome import Executor
from toolformer_ray.toolbox.toolspec import Tool


@dataclass
class Trial:
    config: Config
    executor: Executor
    tool: Tool
    tokens: Tokenized
    prose: Prose
    funnel: Funnel
    judge: Judge | None = None  # the scan has none
    unwritten: list[int] = field(default_factory=list)  # placed offsets at which the model is to write inputs

    def __post_init__(self) -> None:
        self.drops = Drops(self.tool.name, self.window.document, self.funnel)
        self.calls = Calls(self.executor, self.tool, self.window, self.funnel)
        if self.guided:
            self.calls.left = budget(self.tool, self.window)

    @property
    def window(self) -> Window:
        return self.tokens.window

    @property
    def guided(self) -> bool:
        return self.config.recipe == "guided"

    def cut_short(self) -> None:
        """The budget of calls has ended a search."""
        self.funnel.windows_cut += 1
        self.drops.stretch(Drop.OVER_BUDGET, self.window.calls_from, self.window.end)

    async def admit(self, proposals: Iterable[Proposal]) -> list[Candidate]:
        """Those that have a result, and pass the guards that read text."""
        tool, drops, window = self.tool, self.drops, self.window
        if not (candidates := drops.distinct(self.place(proposals))):
            return []
        if self.guided or tool.paper_checks_look_ahead:
            candidates = drops.sift(
                candidates, lambda c: can_be_written(tool, Site(window, c.offset), c.input), Drop.LOOK_AHEAD
            )
        candidates = await self._executed(candidates)
        if self.guided:
            candidates = drops.sift(
                candidates, lambda c: tool.evidence(Site(window, c.offset), c.input, c.result), Drop.NO_EVIDENCE
            )
            candidates = without_repeats(window, candidates, drops)
        return candidates

    def place(self, proposals: Iterable[Proposal]) -> list[Candidate]:
        """Those at whose offset a call may go, up to the window's cap. One with no input joins `unwritten`."""
        by_offset: dict[int, list[Proposal]] = {}
        for proposal in proposals:
            by_offset.setdefault(proposal.offset, []).append(proposal)
        placed = [each for offset in self.unwritten for each in by_offset.pop(offset, ())]
        self.funnel.positions += len(by_offset)
        cap = self.config.method.max_window_candidates
        for offset, group in by_offset.items():
            if offset not in self.tokens.positions:
                self.drops.position(Drop.NO_TOKEN, group)
            elif self.guided and not self.prose.allows(offset):
                self.drops.position(Drop.NOT_PROSE, group)
            elif self.guided and len(placed) >= cap:
                self.drops.position(Drop.WINDOW_CAP, group)
            else:
                placed += (distinct := list(dict.fromkeys(group)))[:cap]
                over = [Candidate(offset, each.input) for each in distinct[cap:] if each.input is not None]
                self.funnel.candidates += len(over)
                self.drops.add(Drop.WINDOW_CAP, *over)
        self.unwritten += [each.offset for each in placed if each.input is None]
        return [Candidate(each.offset, each.input, chance=each.chance) for each in placed if each.input is not None]

    async def _executed(self, candidates: list[Candidate]) -> list[Candidate]:
        calls = {each: self.calls.outcome(each.input) for each in candidates}
        candidates = self.drops.sift(candidates, lambda each: calls[each] is not None, Drop.OVER_BUDGET)
        outcomes = await asyncio.gather(*filter(None, calls.values()))
        pairs = list(zip(candidates, outcomes, strict=True))
        for candidate, outcome in pairs:
            if not outcome.result:
                self.drops.add(outcome.drop or Drop.NO_RESULT, candidate)
        return [replace(candidate, result=outcome.result) for candidate, outcome in pairs if outcome.result]
