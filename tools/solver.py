"""Solves for a number of the text: the short expressions over earlier quantities that give it.

Each shape is a lookup for its last operand, so a number costs at most a few hundred steps. Simple shapes come first,
and the longer ones are tried only where those fail, because they hit far more numbers by chance.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

from toolformer_tools.quantities import Quantity

MAX_OPERANDS = 10
MAX_EXPRESSIONS = 3

_CONVERSIONS = (
    (60, "hour", "minute"),
    (60, "minute", "second"),
    (24, "day", "hour"),
    (7, "week", "day"),
    (30, "month", "day"),
    (4, "month", "week"),
    (12, "year", "month"),
    (52, "year", "week"),
    (365, "year", "day"),
    (12, "feet", "inch"),
    (100, "dollar", "cent"),
)
_UNIT = re.compile(rf"\b({'|'.join({unit for _, *units in _CONVERSIONS for unit in units})})(?:e?s|ly)?\b")
_HEDGE = re.compile(r"\b(?:about|around|roughly|approximately|nearly|almost|rounded|rounds? (?:up |down )?to) $")


def operands_before(text: str, earlier: Sequence[Quantity], position: int) -> list[Quantity]:
    """The latest quantities in the text's order, after the conversion factors between units that it names."""
    latest: list[Quantity] = []
    for each in reversed(earlier):
        if each.value and sum(other.value == each.value for other in latest) < 2:
            latest.append(each)
            if len(latest) == MAX_OPERANDS:
                break
    units = set(_UNIT.findall(text, 0, position))
    factors = {factor for factor, large, small in _CONVERSIONS if large in units and small in units}
    return [Quantity(factor, str(factor), -1, -1, "factor", False) for factor in sorted(factors)] + latest[::-1]


def is_rounded(text: str, target: Quantity) -> bool:
    """Whether the text may be giving a quotient to fewer places than it has."""
    hedged = _HEDGE.search(text, max(0, target.start - 20), target.start) is not None
    return target.value >= 10 if "." not in target.text and (hedged or target.kind == "percent") else "." in target.text


def solve(target: Quantity, operands: Sequence[Quantity], rounded: bool) -> list[str]:
    """The expressions that give `target`, those on the latest quantities first."""
    places = len(target.text.partition(".")[2])
    slack = 0.5 * 10.0**-places if rounded else 1e-9
    for shapes in (_percentages, _pairs) if target.kind == "percent" else (_pairs, _triples):
        found: dict[str, int] = {}
        for expression, value, used in shapes(operands):
            if abs(value - target.value) <= (slack if "/" in expression or places == 2 else 1e-9) and _fits(
                used, target
            ):
                spelled = expression.format(*(_spell(each, expression) for each in used))
                found[spelled] = max(found.get(spelled, -99), sum(each.start for each in used) // len(used))
        if found:
            return sorted(found, key=lambda spelled: -found[spelled])[:MAX_EXPRESSIONS]
    return []


def _spell(quantity: Quantity, expression: str) -> str:
    return quantity.text


def _fits(used: Sequence[Quantity], target: Quantity) -> bool:
    return all(each.value != target.value for each in used)


Shape = tuple[str, float, Sequence[Quantity]]


def _pairs(operands: Sequence[Quantity]) -> Iterator[Shape]:
    for a, b in combinations(operands, 2):
        if a.kind in ("factor", "percent") and b.kind not in ("factor", "percent"):
            a, b = b, a
        x, y = a.value, b.value
        if b.kind == "percent" and a.kind != "percent":
            yield f"{{}} * {y / 100:g}", x * y / 100, (a, b)
            continue
        if b.kind != "factor":
            yield "{} + {}", x + y, (a, b)
            yield ("{} - {}", x - y, (a, b)) if x > y else ("{} - {}", y - x, (b, a))
        yield "{} * {}", x * y, (a, b)
        if "/" not in a.text + b.text:
            yield "{} / {}", x / y, (a, b)
            yield "{} / {}", y / x, (b, a)


def _triples(operands: Sequence[Quantity]) -> Iterator[Shape]:
    plain = [each for each in operands if each.kind not in ("factor", "percent")]
    for a, b, c in combinations(plain, 3):
        yield "{} + {} + {}", a.value + b.value + c.value, (a, b, c)
        whole = max(a, b, c)
        yield (
            "{} - {} - {}",
            2 * whole.value - a.value - b.value - c.value,
            (whole, *(q for q in (a, b, c) if q is not whole)),
        )
    for a, b, c in combinations([each for each in operands if each.kind != "percent"], 3):
        yield "{} * {} * {}", a.value * b.value * c.value, (a, b, c)


def _percentages(operands: Sequence[Quantity]) -> Iterator[Shape]:
    for a, b in permutations([each for each in operands if each.kind in ("plain", "money")], 2):
        if a.value < b.value:
            yield "{} / {} * 100", a.value / b.value * 100, (a, b)
