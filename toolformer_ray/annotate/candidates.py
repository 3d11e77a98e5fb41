"""A call on its way to the filter. Each step drops some, counts why, and hands on the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.text.calls import is_valid_input
from toolformer_ray.text.records import Document, Dropped, Proposal


@dataclass(frozen=True, slots=True)
class Candidate:
    offset: int
    input: str
    result: str = ""
    chance: float | None = None
    odds: float | None = None


@dataclass(frozen=True)
class Drops:
    """Counts each of a tool's drops in its funnel, and names it to the document, for `explain` and `audit`."""

    tool: str
    document: Document
    funnel: Funnel

    def add(self, reason: str, *candidates: Candidate, **losses: float) -> None:
        self.funnel.dropped.update(reason for _ in candidates)
        self.document.dropped.update(
            Dropped(self.tool, reason, each.offset, None, each.input, each.result or None, each.odds, **losses)
            for each in candidates
        )

    def position(self, reason: Drop, proposals: Iterable[Proposal]) -> None:
        self.funnel.positions_dropped[reason] += 1
        self.document.dropped.update(Dropped(self.tool, reason, each.offset, input=each.input) for each in proposals)

    def stretch(self, reason: Drop, start: int, end: int) -> None:
        """Text that was not searched, or not in full."""
        self.document.dropped.add(Dropped(self.tool, reason, start, end))

    def sift(
        self, candidates: Iterable[Candidate], passes: Callable[[Candidate], bool], reason: Drop
    ) -> list[Candidate]:
        kept = []
        for candidate in candidates:
            if passes(candidate):
                kept.append(candidate)
            else:
                self.add(reason, candidate)
        return kept

    def distinct(self, written: Iterable[Candidate]) -> list[Candidate]:
        """Where candidates enter the funnel: the well-formed ones, each once."""
        found: dict[Candidate, None] = {}
        for each in written:
            self.funnel.candidates += 1
            if not is_valid_input(each.input):
                self.add(Drop.MALFORMED, each)
            elif each in found:
                self.funnel.dropped[Drop.DUPLICATE] += 1  # its twin goes on, and has the fate of both
            else:
                found[each] = None
        return list(found)
