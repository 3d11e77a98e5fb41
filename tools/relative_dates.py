"""Expressions such as "tomorrow", "next Friday" and "three years ago", from each language's locale data."""

import datetime
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import regex

from toolformer_ray import Date, Language, Number, Values

UNITS = ("day", "week", "month", "year")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_YEARS_AROUND = (0, -1, 1)


class _Counted(NamedTuple):
    unit: str
    sign: int
    before: regex.Pattern[str]
    after: regex.Pattern[str]


class Relative(NamedTuple):
    start: int
    end: int
    unit: str  # one of UNITS, or a weekday such as "fri"
    steps: int  # from today: -3 for "three years ago"
    number: Number | None = None

    def fixes(self, date: Date, today: datetime.date) -> bool:
        """Whether `date` is the time that this means."""
        if self.unit in UNITS:
            return self.steps in steps_to(date, self.unit, today)
        if not (day := nearest_day(date, today)) or _WEEKDAYS[day.weekday()] != self.unit:
            return False
        days = (day - today).days  # speakers differ on which Friday is the next one
        return 0 < days * self.steps < 14 if self.steps else abs(days) < 7


def nearest_day(date: Date, today: datetime.date) -> datetime.date | None:
    """The day that a date names. One with no year is the nearest such day."""
    days = (day for step in _YEARS_AROUND if (day := date.in_year(today.year + step)) and date.fits(day))
    return min(days, key=lambda day: abs(day - today), default=None)


def steps_to(date: Date, unit: str, today: datetime.date) -> set[int]:
    """How many of a unit may be said to lie from today to the date: by the calendar, or in whole ones."""
    day = nearest_day(date, today)
    if unit == "year" and date.year:
        return {date.year - today.year, *([int((day - today).days / 365.24)] if day else [])}
    if unit == "month" and date.month:
        months = date.month - today.month
        return {months + 12 * (date.year - today.year)} if date.year else {(months + 6) % 12 - 6}
    if unit == "week" and day:
        return {((day - today).days + today.weekday()) // 7, int((day - today).days / 7)}
    if unit == "day" and day:
        return {(day - today).days}
    if unit == "day" and date.weekday is not None and len(date.parts) == 1:
        return {(date.weekday - today.weekday() + 3) % 7 - 3}
    return set()


def read_relatives(values: Values) -> Iterator[Relative]:
    phrases, counted = _expressions(values.language)
    for match in values.mentions(frozenset(phrases)):
        if meaning := phrases.get(match[0].casefold()):
            yield Relative(match.start(), match.end(), *meaning)
    for number in values.numbers:
        for unit, sign, before, after in counted if number.value.denominator == 1 else ():
            if (end := after.match(values.text, number.end)) and before.match(values.text, number.start):
                yield Relative(number.start, end.end(), unit, sign * int(number.value), number)


@cache
def _expressions(language: Language) -> tuple[dict[str, tuple[str, int]], list[_Counted]]:
    """The fixed phrases, and what stands on either side of a count."""
    fields = language.locales[0]._data["date_fields"]
    phrases, counted = dict[str, tuple[str, int]](), []
    for unit in (*UNITS, *_WEEKDAYS):
        forms = fields.get(unit, {})
        phrases |= {phrase.casefold(): (unit, steps) for steps, phrase in forms.get("relative", {}).items()}
        for sign, tense in ((-1, "past"), (1, "future")) if unit in UNITS else ():
            for form in sorted({form for form in forms.get(tense, {}).values() if "{0}" in form}):
                before, after = (regex.escape(side.strip()) for side in form.split("{0}"))
                sides = regex.compile(rf"(?i)(?<={before}\s?)"), regex.compile(rf"(?i)\s?{after}(?!\p{{Ll}})")
                counted.append(_Counted(unit, sign, *sides))
    return phrases, counted
