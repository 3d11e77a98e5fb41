"""A result helps from any of the five places before the word that it supplies. A text needs it at one."""

from toolformer_ray.annotate.candidates import Candidate, Drops
from toolformer_ray.run.funnel import Drop
from toolformer_ray.text.evidence import WEIGHTED_WORDS, words_until_supplied
from toolformer_ray.text.records import Site, Window
from toolformer_ray.text.spelling import WORD


def without_repeats(window: Window, candidates: list[Candidate], drops: Drops) -> list[Candidate]:
    """Of equal results under five words apart, the one that is used soonest stays, and of those the first."""

    def rank(each: Candidate) -> tuple[int, int]:
        return words_until_supplied(Site(window, each.offset), each.input, each.result) or 0, each.offset

    def apart(a: int, b: int) -> bool:
        return len(WORD.findall(window.document.text, min(a, b), max(a, b))) >= WEIGHTED_WORDS

    if len(candidates) < 2:
        return candidates
    places: dict[str, list[int]] = {}
    for candidate in sorted(candidates, key=rank):
        taken = places.setdefault(candidate.result, [])
        if all(apart(candidate.offset, offset) for offset in taken):
            taken.append(candidate.offset)
    return drops.sift(candidates, lambda each: each.offset in places[each.result], Drop.REPEATED)
