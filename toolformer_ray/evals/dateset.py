"""DATESET, from the templates of the paper's table 11. Its sizes fit 200 current dates with 47 questions each."""

import random
from collections.abc import Iterator
from datetime import date, timedelta

import holidays
from dateutil.relativedelta import relativedelta

from toolformer_ray.evals.items import Item

DATES = 200

_PARTS = ("day of the week", "day of the month", "month", "year")
_UNITS = ("days", "weeks", "months", "years")
_NEAR = ("the day before yesterday", "yesterday", "today", "tomorrow", "the day after tomorrow")
_RANGE = 4 * 365


def dateset() -> Iterator[Item]:
    rng = random.Random(0)
    for _ in range(DATES):
        today = date(2010, 1, 1) + timedelta(rng.randrange(15 * 365))
        for question, answers in _questions(today, rng):
            yield Item(question, answers, date=today.isoformat())


def _questions(today: date, rng: random.Random) -> Iterator[tuple[str, tuple[str, ...]]]:
    past, future = (today + sign * timedelta(rng.randint(2, _RANGE)) for sign in (-1, 1))
    yield f"How many days ago was {_written(past)}?", _count(past, today, "days")
    yield f"How many days are there until {_written(future)}?", _count(today, future, "days")
    for part in _PARTS:
        unit = rng.choice([unit for unit in _UNITS if _between(past, today, unit) > 1])
        count = _between(past, today, unit)
        then = today - relativedelta(**{unit: count})  # type: ignore[arg-type]
        yield f"What {part} was it {count} {unit} ago?", _part(then, part)
        yield f"What {part} will it be in {(future - today).days} days?", _part(future, part)
        for days, name in enumerate(_NEAR, -2):
            yield f"What {part} {'was' if days < 0 else 'is'} it {name}?", _part(today + timedelta(days), part)
    yield f"What day of the week was it on {_written(past)}?", _part(past, _PARTS[0])
    yield f"What day of the week is it on {_written(future)}?", _part(future, _PARTS[0])
    federal = holidays.country_holidays(
        "US", years=today.year, observed=False, categories="government", language="en_US"
    )
    days_off = sorted(federal.items())
    for day, name in rng.sample(days_off, 3):
        for part in _PARTS[:3]:
            yield f"What {part} {'was' if day < today else 'is'} {name} this year?", _part(day, part)
    for day, name in rng.sample(days_off, 6):
        unit = rng.choice(_UNITS)
        when = "ago was" if day < today else "are there until"
        yield f"How many {unit} {when} {name} this year?", _count(min(day, today), max(day, today), unit)


def _written(day: date) -> str:
    return f"{day:%B} {day.day}, {day.year}"


def _between(first: date, last: date, unit: str) -> int:
    """Whole units."""
    days, gap = (last - first).days, relativedelta(last, first)
    return {"days": days, "weeks": days // 7, "months": 12 * gap.years + gap.months, "years": gap.years}[unit]


def _count(first: date, last: date, unit: str) -> tuple[str, ...]:
    count = _between(first, last, unit)
    return tuple(dict.fromkeys((str(count), f"{count:,}")))


def _part(day: date, part: str) -> tuple[str, ...]:
    if part == "day of the month":
        suffix = "th" if 4 <= day.day % 30 <= 20 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
        return str(day.day), f"{day.day}{suffix}"
    return (day.strftime({"day of the week": "%A", "month": "%B", "year": "%Y"}[part]),)
