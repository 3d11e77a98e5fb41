"""What a tool's result supplies to a text: where the text goes on with one of the result's values.

Two values are equal when the text's is the result's, rounded as far as the text rounds: 619.6 and "620", 2023-12-01 and
"December 1", 0.293 and "29%". Any field of a structured result may match.
"""

import json
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

import regex

from toolformer_ray.text.dates import Date
from toolformer_ray.text.numbers import Number
from toolformer_ray.text.spelling import LETTER
from toolformer_ray.text.values import Values

PHRASE_WORDS = 6  # a longer field is prose, and supplies the names in it

_ALIKE_DATES, _ALIKE_PHRASES = 365, 10_000
_LIST_MARKS = regex.compile(r'"(?:[^"\\]|\\.)*+"(*SKIP)(*FAIL)|[()]')
_NAME = regex.compile(r"(?<!^|[.!?] )\b\p{Lu}[\w’'-]+(?: \p{Lu}[\w’'-]+)*")


class Stated(NamedTuple):
    numbers: tuple[Fraction, ...]
    dates: tuple[Date, ...]
    phrases: tuple[str, ...]


class Supplied(NamedTuple):
    place: int  # for the call
    chance: float  # that one of the result's values would stand there by accident


@lru_cache(maxsize=4096)
def stated(result: str) -> Stated:
    numbers, dates, phrases = [], [], []
    for field in fields_of(result):
        values = Values(field)
        numbers += [each.value / (100 if each.percent else 1) for each in values.figures]
        numbers += [each.value for each in values.figures if each.percent]
        dates += [each for each in values.dates if len(each.parts) > 1]
        if len(field.split()) <= PHRASE_WORDS and len(field) > 1 and any(map(str.isalpha, field)):
            phrases.append(field.strip(" ."))
        phrases += _NAME.findall(field)
    return Stated(tuple(numbers), tuple(dates), tuple(dict.fromkeys(filter(None, phrases))))


def supplied(values: Values, input: str, result: str) -> Iterator[Supplied]:
    """The first place of each value that the result has and the input has not."""
    given, made = stated(input), stated(result)
    count = sum(map(len, made))
    found: list[tuple[int, float]] = []
    for value in (each for each in made.numbers if each not in given.numbers):
        found += [(number.start, values.look_alikes(number)) for number in values.equals(value)]
    for date in made.dates:
        fitting = (each for each in values.dates if len(each.parts) > 1 and agree(each, date))
        found += [(each.start, _ALIKE_DATES) for each in fitting if not any(agree(each, g) for g in given.dates)][:1]
    for phrase in (each for each in made.phrases if each.casefold() not in input.casefold()):
        if phrase.casefold() in values.lowered and (match := phrase_pattern(phrase).search(values.text)):
            found.append((match.start(), _ALIKE_PHRASES))
    return (Supplied(place, count / alike) for start, alike in found if (place := values.place(start)) is not None)


def given_late(values: Values, place: int, input: str) -> tuple[bool, str]:
    """Whether the input has a number or a date that the text gives only after `place`, and the input without those."""
    own, late, rest = Values(input), False, list(input)
    inputs: list[Number | Date] = [*own.figures, *(date for date in own.dates if date.day)]
    for each in inputs:
        if isinstance(each, Date):
            starts = [date.start for date in values.dates if date.day and agree(date, each)]
        else:
            starts = [number.start for number in values.numbers if abs(each.value) in _readings(number)]
        late = late or (bool(starts) and min(starts) >= place)
        rest[each.start : each.end] = " " * (each.end - each.start)
    return late, "".join(rest)


def _readings(number: Number) -> tuple[Fraction, ...]:
    return abs(number.value), abs(number.written), abs(number.value) / (100 if number.percent else 1)


def agree(said: Date, known: Date) -> bool:
    """A weekday that only the text gives is let be."""
    return all(known.parts.get(name, part if name == "weekday" else None) == part for name, part in said.parts.items())


def phrase_pattern(phrase: str) -> regex.Pattern[str]:
    return regex.compile(
        rf"(?<!{LETTER}|\d[.,](?=\d)|\d){regex.escape(phrase)}(?!{LETTER}|\d|(?<=\d)[.,]\d)", regex.IGNORECASE
    )


def fields_of(result: str) -> list[str]:
    """The leaves of JSON, whose lists a result has in round brackets. Any other result is one field."""
    try:
        data = json.loads(_LIST_MARKS.sub(lambda mark: "[]"[mark[0] == ")"], result), parse_float=Decimal)
        return list(_leaves(data))
    except ValueError, ArithmeticError, RecursionError:
        return [result]


def _leaves(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for each in data.values() if isinstance(data, dict) else data:
            yield from _leaves(each)
    elif data is not None and not isinstance(data, bool):
        yield f"{data:f}" if isinstance(data, Decimal) and abs(data.adjusted()) < 30 else str(data)
