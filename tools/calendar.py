"""Calendar: today's date, which for a corpus is the date of the document."""

import datetime
import math
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain, product
from typing import NamedTuple

import regex

from toolformer_ray import Arguments, Date, KnownAnswer, Proposal, Settings, Site, Tool, Values, Window
from toolformer_tools.relative_dates import UNITS, Relative, nearest_day, read_relatives, steps_to

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

NEAR_DAYS, NEAR_WEEKDAYS = 7, 2  # how far from today a date, and a weekday alone, may be with nothing to fix them
BESIDE, WITHIN_REACH = 24, 200  # characters: between two namings of one time, and from a date to a count since it

_ALIKE = {"year": 5, "month": 12, "day": 30, "weekday": 7}  # how many others a writer might as well have named
_YEAR = regex.compile(r"[12]\d{3}")
_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}|\n")


class Clue(NamedTuple):
    """Words that follow from today's date."""

    start: int
    end: int
    needs: Collection[str]  # the parts of today's date that they follow from
    chance: float


def _today(calls: Sequence[Arguments]) -> list[str | None]:
    return [describe(datetime.date.fromisoformat(call["date"])) if call.get("date") else None for call in calls]


def describe(date: datetime.date) -> str:
    return f"Today is {WEEKDAYS[date.weekday()]}, {MONTHS[date.month - 1]} {date.day}, {date.year}."


def _dates(values: Values) -> list[Date]:
    """With the numbers that could be years, and without dates such as 03/04/2019, whose order is unknown."""
    bare = (each for each in values.figures if each.unit in ("", "duration-year"))  # as in "2019年"
    years = [Date(n.start, n.end, int(n.text)) for n in bare if n.end - n.start == 4 and _YEAR.fullmatch(n.text)]
    return [*(date for date in values.dates if date.parts.keys() != {"year"}), *years]


def _chance(date: Date) -> float:
    return 1 / math.prod(_ALIKE[part] for part in date.parts if part != "weekday" or not date.day)


def _leads_to(text: str, end: int, start: int) -> bool:
    return 0 <= start - end <= BESIDE and not _SENTENCE_END.search(text, end, start)


def _present(text: str, dates: list[Date], relatives: list[Relative], today: datetime.date) -> Iterator[Clue]:
    """Today, its parts, and the days around it. "March 3, 1995" is none of these, even on a third of March."""
    for date in dates:
        alone = len(date.parts) == 1 and not date.year
        if alone and (earlier := [each for each in dates if each.day and _leads_to(text, each.end, date.start)]):
            day = nearest_day(earlier[-1], today)  # "on March 3, which is next Friday"
            if day and date.weekday == day.weekday() and abs(day - today).days <= 2 * NEAR_DAYS:
                yield Clue(date.start, date.end, ("day", "weekday"), _chance(date))
        elif not date.year and any(_moves(each, date, today) for each in relatives):
            continue
        elif date.fits(today):
            yield Clue(date.start, date.end, date.parts, _chance(date))
        else:
            for days in map(abs, steps_to(date, "day", today)):
                if days <= (NEAR_DAYS if date.day else NEAR_WEEKDAYS):
                    yield Clue(date.start, date.end, date.parts, (2 * days + 1) * _chance(date))


def _moves(relative: Relative, date: Date, today: datetime.date) -> bool:
    """Whether it puts the date at another time, as in "last Friday" and "March 6 last year"."""
    apart = max(0, relative.start - date.end, date.start - relative.end)
    return bool(relative.steps) and apart <= len(" of ") and not relative.fixes(date, today)


def _fixed(text: str, dates: list[Date], relatives: list[Relative], today: datetime.date) -> Iterator[Clue]:
    """The second of two namings of one time: "three years ago, in 2016", or "on March 7, tomorrow"."""
    for relative, date in product(relatives, dates):
        if relative.start < date.start or (relative.start == date.start and relative.end < date.end):
            start = max(date.start, relative.end)  # in "next Friday, March 8" they share a word
            if start < date.end and _leads_to(text, relative.end, start) and relative.fixes(date, today):
                yield Clue(start, date.end, date.parts, _chance(date))
        elif relative.unit in UNITS and _leads_to(text, date.end, relative.start) and relative.fixes(date, today):
            yield Clue(relative.start, relative.end, date.parts, 1 / 3)


def _counts(values: Values, dates: list[Date], relatives: list[Relative], today: datetime.date) -> Iterator[Clue]:
    """The time between today and an earlier mention: "opened in 1998, 21 years ago", or "has stood for 21 years"."""
    directed = {each.number: each for each in relatives if each.number}
    for number in values.numbers:
        relative, size = directed.get(number), number.value
        unit = relative.unit if relative else number.unit.removeprefix("duration-")
        if unit in UNITS and size > 1:
            earlier = (d for d in dates if (d.year or d.month) and 0 <= number.start - d.end <= WITHIN_REACH)
            spans = [steps for date in earlier if (steps := steps_to(date, unit, today))]
            if any(relative.steps in steps if relative else not steps.isdisjoint((size, -size)) for steps in spans):
                needs = ("day", "month") if unit in ("day", "week") else (unit,)
                yield Clue(number.start, number.end, needs, min(1, len(spans) / float(size) / (4 if relative else 1)))


@lru_cache(maxsize=256)
def _places(values: Values, today: datetime.date) -> dict[int, float]:
    """Each with its chance. There is none where the window has already given what is needed of today's date."""
    if not (dates := _dates(values)):
        return {}
    text, relatives, places = values.text, list(read_relatives(values)), dict[int, float]()
    present = [date for date in dates if date.fits(today)]
    for clue in chain(
        _present(text, dates, relatives, today),
        _fixed(text, dates, relatives, today),
        _counts(values, dates, relatives, today),
    ):
        if not {part for date in present if date.end <= clue.start for part in date.parts}.issuperset(clue.needs):
            starts = map(values.place, range(clue.start, clue.end))  # a date that opens a line takes the call inside it
            if (place := next((each for each in starts if each is not None), None)) is not None:
                places[place] = min(clue.chance, places.get(place, 1))
    return places


def _propose(window: Window) -> Iterator[Proposal]:
    """They all share one call, and so one pass."""
    if window.document.date:
        for place, chance in sorted(_places(window.values, datetime.date.fromisoformat(window.document.date)).items()):
            if window.start + place >= window.calls_from:
                yield Proposal(window.start + place, "", chance)


def _evidence(site: Site, input: str, result: str) -> bool:
    return any(each.offset == site.offset for each in _propose(site.window))


calendar = Tool(
    name="Calendar",
    description="Gives today's date.",
    parameters={"type": "object", "properties": {}, "additionalProperties": False},
    demonstrations=(
        "The library is closed today, [Calendar()] Monday, for repairs.",
        "The bridge opened in 1998, so it has stood for [Calendar()] 21 years now.",
        "Posted on [Calendar()] June 4, 2016 by the parks office.",
        "We have planted more trees in [Calendar()] 2021 than in any year before.",
        "The fair begins on May 9, which is [Calendar()] three days from now.",
    ),
    open=lambda: _today,
    settings=Settings(min_odds=-2.0),
    fields=("date",),
    propose=_propose,
    evidence=_evidence,
    known_answer=KnownAnswer("", "Monday, January 30, 2023", {"date": "2023-01-30"}),
    batch_size=1024,
)
