"""Whether two calls of one tool at one place are the same call, however each is spelled."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from toolformer_ray.text.numbers import read_numbers
from toolformer_ray.text.records import ListedCall, Site
from toolformer_ray.text.results import supplied
from toolformer_ray.toolbox.arguments import InvalidArguments, parse_arguments
from toolformer_ray.toolbox.schemas import schema_of

_NUMBER = re.compile(r"(?:\d{1,100}(?:,\d{3})*(?:\.\d{1,100})?|\.\d{1,100})")
_OVER = re.compile(rf"\s*/\s*({_NUMBER.pattern})")
_SCALING = {Fraction(1), Fraction(100), Fraction(1, 100)}  # these spell a fraction or a percentage


def operands(input: str) -> list[Fraction]:
    return sorted(map(_number, _NUMBER.findall(input)))


def same_call(site: Site, parameters: Mapping[str, Any], one: ListedCall, other: ListedCall) -> bool:
    """Expressions are the same if they make the same result from the same values of the text."""
    if _arguments(parameters, one.input) == _arguments(parameters, other.input):
        return True
    if not schema_of(parameters).is_lone_string or any(map(str.isalpha, (one.input + other.input).replace("x", ""))):
        return False
    before = site.offset - site.window.start
    stated = [
        {abs(each.written), abs(each.value), abs(each.value) / (100 if each.percent else 1)}
        for each in site.window.values.numbers
        if each.start < before
    ]
    ours, theirs = (list(_readings(call.input, stated)) for call in (one, other))
    return _covered(ours, theirs) and _covered(theirs, ours) and _same_result(site, one.result, other.result)


def _arguments(parameters: Mapping[str, Any], input: str) -> Any:
    try:
        arguments = parse_arguments(parameters, input)
    except InvalidArguments:
        return input
    defaults = {name: each["default"] for name, each in schema_of(parameters).properties.items() if "default" in each}
    return {
        name: " ".join(each.casefold().split()) if isinstance(each, str) else each
        for name, each in (defaults | arguments).items()
    }


def _number(text: str) -> Fraction:
    return Fraction(text.replace(",", ""))


def _readings(input: str, stated: list[set[Fraction]]) -> Iterator[tuple[set[Fraction], bool]]:
    """For each operand: what it may stand for, and whether the text states it. The 4 of 3/4 may be 4, 0.25 or 0.75."""
    fraction: set[Fraction] = set()
    for match in _NUMBER.finditer(input):
        value = _number(match[0])
        own = {value}.union(*(each for each in stated if value in each))
        readings = own | fraction
        if value and input[: match.start()].rstrip().endswith("/"):
            readings.add(1 / value)
        over = _OVER.match(input, match.end())
        fraction = {value / _number(over[1])} if over and _number(over[1]) else set()
        yield readings | fraction, value not in _SCALING and any(value in each for each in stated)


def _covered(ours: list[tuple[set[Fraction], bool]], theirs: list[tuple[set[Fraction], bool]]) -> bool:
    known = {value for readings, _ in theirs for value in readings}
    shared = [(not known.isdisjoint(readings), is_stated) for readings, is_stated in ours]
    return any(found for found, _ in shared) and all(found for found, is_stated in shared if is_stated)


def _same_result(site: Site, one: Any, other: Any) -> bool:
    """One is the other rounded, or the text goes on with both, as "29%" does with 0.29 and 28.57."""
    if one is None or other is None or one == other:
        return True
    first, second = (next(read_numbers(str(each)), None) for each in (one, other))
    if first and second and (first.is_rounded(second.written) or second.is_rounded(first.written)):
        return True
    place = site.offset - site.window.start
    return all(any(each.place == place for each in supplied(site.window.values, "", str(it))) for it in (one, other))
