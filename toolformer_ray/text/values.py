"""The values that a text states, read in one place for every tool and every guard."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, lru_cache

import regex

from toolformer_ray.text.dates import Date, read_dates
from toolformer_ray.text.languages import ENGLISH, Language
from toolformer_ray.text.number_words import read_number_words
from toolformer_ray.text.numbers import Number, read_numbers
from toolformer_ray.text.spelling import LETTER, OPENS_UNSPACED

# Digits that are part of something else: a code, a time, a range, a telephone number, an ordinal, an item's number.
_JOINED_BEFORE = regex.compile(rf"(?<={LETTER}[-./]?|[_#^]|\d[-–:/.,])|0\d|(?<=^|\n)\d{{1,2}}[.)](?!\d)")
_JOINED_AFTER = regex.compile(rf"[-–:/^]\d|-\p{{Lu}}|_|(?P<letter>{LETTER})")
_AFTER_SPACE = regex.compile(r"(?<=( )(?:[\p{Ps}\p{Pi}\"'~≈+*]{0,2}|\p{Lu}{1,3}(?=\p{Sc})))")  # as in "(US$5"
_THOUSANDS = regex.compile(r"(-?\d+[1-9])(0{3,})")  # "522,000" rounds as "522 thousand" does


class Values:
    """Offsets count from the start of `text`."""

    def __init__(self, text: str, language: Language = ENGLISH) -> None:
        self.text, self.language = text, language

    @cached_property
    def dates(self) -> list[Date]:
        return list(read_dates(self.text, self.language))

    @cached_property
    def figures(self) -> list[Number]:
        """The quantities that are written in digits."""
        if not (numbers := list(read_numbers(self.text, self.language))):
            return []
        dated = {at for date in self.dates for at in range(date.start, date.end)}
        return [each for each in map(self._with_unit, numbers) if each.start not in dated and self._stands_alone(each)]

    @cached_property
    def numbers(self) -> list[Number]:
        """The quantities in digits and in words, in order."""
        read: list[Number | Date] = [*self.figures, *self.dates]
        taken = {at for each in read for at in range(each.start, each.end)}
        words = (
            self._with_unit(each) for each in read_number_words(self.text, self.language) if each.start not in taken
        )
        return sorted([*self.figures, *words], key=lambda each: each.start)

    @cached_property
    def lowered(self) -> str:
        return self.text.casefold()

    def mentions(self, names: frozenset[str]) -> list[regex.Match[str]]:
        """Of any of these words or phrases, in any case."""
        return list(_any_of(names).finditer(self.text))

    def place(self, start: int) -> int | None:
        """Where a call would go for the value that starts here, if it opens a word."""
        if match := _AFTER_SPACE.match(self.text, start):
            return match.start(1)
        return start if OPENS_UNSPACED.match(self.text, start) else None

    def equals(self, result: Fraction) -> Iterator[Number]:
        """The first figure that the result rounds to, and each later one that gives it more exactly.

        The result may count in the text's millions or in ones, and a percentage may be a ratio.
        """
        near, least = float(result), None
        for low, high, unit, each in self._ranges:
            if low <= near <= high and each.is_rounded(result / unit):
                error = abs(result - each.written * unit)
                if least is None or error < least:
                    least = error
                    yield each

    @cached_property
    def _ranges(self) -> list[tuple[float, float, Fraction, Number]]:
        """Bounds on what each figure could be rounded from, which spare nearly all exact comparisons."""
        ranges = []
        for figure in (each for each in self.figures if each.written):
            readings = [(figure, unit) for unit in {Fraction(1), Fraction(10**figure.scale, 100**figure.percent)}]
            if match := _THOUSANDS.fullmatch(figure.text):
                coarse = replace(figure, text=match[1], scale=figure.scale + len(match[2]))
                readings.append((coarse, Fraction(10**coarse.scale)))
            for each, unit in readings:
                middle, step = float(each.written), 10.0**-each.places + abs(float(each.written)) * 1e-12
                ranges.append(((middle - step) * unit, (middle + step) * unit, unit, each))
        return ranges

    def look_alikes(self, number: Number) -> float:
        """How many others the writer might as well have given: few if it is round, or close to an earlier one."""
        size, step = abs(float(number.value)), 10.0 ** (number.scale - number.places)
        gaps = (abs(size - abs(float(each.value))) for each in self.numbers if each.start < number.start)
        spread = min(2 * size, 6 * min(gaps, default=size) + 8 * step)
        return max(2.0, spread / step * math.exp(-number.roundness))

    def _with_unit(self, number: Number) -> Number:
        match = _unit_after(self.language).match(self.text, number.end)
        if not match:
            return number
        unit = self.language.units.get(" ".join(match[1].casefold().split()), "") if match[1] else ""
        return replace(number, unit=unit, percent=number.percent or not match[1])

    def _stands_alone(self, number: Number) -> bool:
        after = _JOINED_AFTER.match(self.text, number.end)
        if after and not (after["letter"] and number.unit):
            return False
        return not _JOINED_BEFORE.match(self.text, number.start) or not self.text[number.start].isdigit()


@lru_cache(maxsize=256)
def _any_of(names: frozenset[str]) -> regex.Pattern[str]:
    return regex.compile(rf"(?<!{LETTER})\L<names>(?!{LETTER})", regex.IGNORECASE, names=names)


@cache
def _unit_after(language: Language) -> regex.Pattern[str]:
    names = {"units": list(language.units), "percent": list(language.unit_names("concentr-percent"))}
    return regex.compile(rf"[ \u00a0-]?(?:(\L<units>)|\L<percent>)(?!{LETTER})", regex.IGNORECASE, **names)


@lru_cache(maxsize=1024)  # the windows that a worker has in hand
def values_of(text: str, language: Language = ENGLISH) -> Values:
    return Values(text, language)
