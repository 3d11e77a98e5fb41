"""Where a text is about to state something that could be looked up: a name, a date or a number that is new to it."""

from dataclasses import dataclass
from functools import lru_cache

from toolformer_ray.text.dates import Date
from toolformer_ray.text.numbers import Number
from toolformer_ray.text.values import Values
from toolformer_ray.text.wording.names import Name, read_names
from toolformer_ray.text.wording.words import sentence_spans, stems


@dataclass(frozen=True)
class Fact:
    """Offsets count from the start of the text."""

    value: Name | Date | Number
    place: int  # for a call
    sentence: int  # where its sentence starts
    names: tuple[Name, ...]  # all that come before it

    @property
    def is_distinctive(self) -> bool:
        """False for what any passage might hold: a short number, or letters that need not be a name."""
        if isinstance(self.value, Number):
            return len(self.value.text) > 3
        return isinstance(self.value, Date) or self.value.marked


@lru_cache(maxsize=1024)  # the windows that a worker has in hand
def facts_of(values: Values) -> dict[int, Fact]:
    """By their place. One that opens its sentence has no words that lead up to it, and is left out."""
    text, found = values.text, {}
    dated = {at for date in values.dates for at in range(date.start, date.end)}
    names = [name for name in read_names(text) if name.start not in dated]
    stated: list[Name | Date | Number] = [*names, *values.figures]
    stated += (date for date in values.dates if date.year or date.day)
    starts = [start for start, _ in sentence_spans(text)]
    for value in stated:
        place, sentence = values.place(value.start), max(start for start in starts if start <= value.start)
        if place is not None and stems(text[sentence:place]) and _is_new(text[value.start : value.end], text[:place]):
            earlier = tuple(name for name in names if name.marked and name.end <= place)
            found[place] = Fact(value, place, sentence, earlier)
    return found


def _is_new(said: str, before: str) -> bool:
    return not set(stems(said)) <= set(stems(before))
