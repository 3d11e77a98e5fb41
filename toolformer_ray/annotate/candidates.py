"""A call on its way to the filter. Each step drops some, counts why, and hands on the rest."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.text.calls import is_valid_input


@dataclass(frozen=True, slots=True)
class Candidate:
    offset: int
    input: str
    result: str = ""
    chance: float | None = None
    odds: float | None = None


def sift(
    candidates: Iterable[Candidate], passes: Callable[[Candidate], bool], reason: Drop, funnel: Funnel
) -> list[Candidate]:
    kept = []
    for candidate in candidates:
        if passes(candidate):
            kept.append(candidate)
        else:
            funnel.dropped[reason] += 1
    return kept


def distinct(written: Iterable[Candidate], funnel: Funnel) -> list[Candidate]:
    """Where candidates enter the funnel: the well-formed ones, each once."""
    found: dict[Candidate, None] = {}
    for each in written:
        funnel.candidates += 1
        if not is_valid_input(each.input):
            funnel.dropped[Drop.MALFORMED] += 1
        elif each in found:
            funnel.dropped[Drop.DUPLICATE] += 1
        else:
            found[each] = None
    return list(found)
