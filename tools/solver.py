"""Solves for a number of the text: the short expressions over earlier quantities that give it.

Among ten numbers there are hundreds of such expressions, so a small number is nearly always hit by one. Two things keep
chance down before the model is asked. Quantities combine only as their kinds allow: no dollars times dollars, no hours
plus miles. And a shape is used only while its expressions are sparse around the number to be explained.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

from toolformer_tools.quantities import Quantity

MAX_OPERANDS = 10
MAX_EXPRESSIONS = 3
MAX_TERMS = 6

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
_UNIT = re.compile(rf"\b({'|'.join(sorted({unit for _, *units in _CONVERSIONS for unit in units}))})(?:e?s|ly)?\b")
_HEDGE = re.compile(r"\b(?:about|around|roughly|approximately|nearly|almost|rounded|rounds? (?:up |down )?to) $")

Shape = tuple[str, float, Sequence[Quantity]]
"""An expression with a `{}` for each operand, its value, and the operands."""


def operands_before(text: str, earlier: Sequence[Quantity], position: int) -> list[Quantity]:
    """The latest quantities in the text's order, after the conversion factors between units that it names."""
    latest: list[Quantity] = []
    values: list[float] = []
    for each in reversed(earlier):
        if each.value and values.count(each.value) < 2:
            latest.append(each)
            values.append(each.value)
            if len(latest) == MAX_OPERANDS:
                break
    units = set(_UNIT.findall(text, 0, position))
    factors = {factor for factor, large, small in _CONVERSIONS if large in units and small in units}
    return [Quantity(factor, str(factor), -1, -1, "factor", False) for factor in sorted(factors)] + latest[::-1]


def solve(text: str, target: Quantity, operands: Sequence[Quantity]) -> list[tuple[str, float]]:
    """The simplest expressions that give `target`, each with the chance that one as simple hits it by accident.

    That chance is the share of the numbers like it, from half of it to twice it, that such expressions give.
    """
    value, scale = target.value, 10 ** len(target.text.partition(".")[2])
    hedged = target.kind == "percent" or _HEDGE.search(text, max(0, target.start - 20), target.start)
    may_be_rounded = scale > 1 or (bool(hedged) and value >= 10)
    found: dict[tuple[str, ...], tuple[float, int, str]] = {}
    near = 0
    for family in {"percent": (_shares, _sums), "year": (_years,)}.get(target.kind, (_sums, _products, _runs, _longer)):
        hits = []
        for shape, result, used in family(operands, target):
            if value / 2 <= result <= value * 2:
                steps = result * scale
                if abs(steps - round(steps)) < 1e-6 or (may_be_rounded and ("/" in shape or scale == 100)):
                    near += 1
                    if abs(result - value) * scale <= 0.5 + 1e-9:
                        hits.append((shape, used))
        chance = near / (1.5 * value * scale)
        if chance >= 1:
            break
        for shape, used in hits:
            texts = [each.text for each in used]
            entry = (chance, -sum(each.start for each in used), shape.format(*texts))
            key = (shape, *sorted(texts))
            found[key] = min(found.get(key, entry), entry)
    return [(expression, chance) for chance, _, expression in sorted(found.values())[:MAX_EXPRESSIONS]]


def _addable(terms: Sequence[Quantity], target: Quantity) -> bool:
    """All of the target's kind and, but for money, of one unit where they name any."""
    kind, unit = target.kind, target.unit
    for each in terms:
        if each.kind != kind or (unit and each.unit and each.unit != unit and kind != "money"):
            return False
        unit = unit or each.unit
    return True


def _multipliable(factors: Sequence[Quantity], target: Quantity) -> bool:
    kinds = [each.kind for each in factors]
    return kinds.count("money") == (target.kind == "money") and "year" not in kinds and "percent" not in kinds


def _sums(operands: Sequence[Quantity], target: Quantity) -> Iterator[Shape]:
    for a, b in combinations(operands, 2):
        large, small = (a, b) if a.value > b.value else (b, a)
        if _addable((a, b), target):
            yield "{} + {}", a.value + b.value, (a, b)
            yield "{} - {}", large.value - small.value, (large, small)
        elif a.kind == b.kind == "year" and target.unit == "year":
            yield "{} - {}", large.value - small.value, (large, small)


def _products(operands: Sequence[Quantity], target: Quantity) -> Iterator[Shape]:
    for a, b in combinations([each for each in operands if each.value != 1 and each.kind != "year"], 2):
        if a.kind in ("factor", "percent"):
            a, b = b, a
        if b.kind == "percent":
            if a.kind == target.kind:
                yield f"{{}} * {b.value / 100:g}", a.value * b.value / 100, (a, b)
                yield f"{{}} * {1 + b.value / 100:g}", a.value * (1 + b.value / 100), (a, b)
                yield f"{{}} * {1 - b.value / 100:g}", a.value * (1 - b.value / 100), (a, b)
        elif a.kind not in ("factor", "percent"):
            if _multipliable((a, b), target):
                yield "{} * {}", a.value * b.value, (a, b)
            for top, bottom in ((a, b), (b, a)) if "/" not in b.text else ():
                if (top.kind == "money") - (bottom.kind == "money") == (
                    target.kind == "money"
                ) and top.kind != "factor":
                    yield "{} / {}", top.value / bottom.value, (top, bottom)


def _runs(operands: Sequence[Quantity], target: Quantity) -> Iterator[Shape]:
    """A total of a list: neighbouring quantities of one kind, added up or taken from an earlier one."""
    terms = [each for each in operands if _addable((each,), target)]
    for length in range(2, MAX_TERMS + 1):
        for first in range(len(terms) - length + 1):
            run = terms[first : first + length]
            total = sum(each.value for each in run)
            if length > 2 and _addable(run, target):
                yield " + ".join(["{}"] * length), total, run
            if first + length == len(terms):
                for whole in terms[:first]:
                    yield " - ".join(["{}"] * (length + 1)), whole.value - total, (whole, *run)


def _longer(operands: Sequence[Quantity], target: Quantity) -> Iterator[Shape]:
    most = target.value * 2  # there are hundreds of triples, and most are too large to count
    for a, b, c in combinations([each for each in operands if each.value < most and _addable((each,), target)], 3):
        yield "{} + {} + {}", a.value + b.value + c.value, (a, b, c)
    for a, b, c in combinations([each for each in operands if each.value != 1], 3):
        if (product := a.value * b.value * c.value) <= most and _multipliable((a, b, c), target):
            yield "{} * {} * {}", product, (a, b, c)


def _shares(operands: Sequence[Quantity], target: Quantity) -> Iterator[Shape]:
    for a, b in permutations([each for each in operands if each.kind in ("plain", "money")], 2):
        if a.kind == b.kind and (a.unit == b.unit or not a.unit or not b.unit):
            if a.value < b.value != 100:
                yield "{} / {} * 100", a.value / b.value * 100, (a, b)
            if a.start < b.start:
                large, small = (a, b) if a.value > b.value else (b, a)
                yield "({} - {}) / {} * 100", (large.value - small.value) / a.value * 100, (large, small, a)


def _years(operands: Sequence[Quantity], target: Quantity) -> Iterator[Shape]:
    for year, span in permutations(operands, 2):
        if year.kind == "year" and span.unit == "year":
            yield "{} + {}", year.value + span.value, (year, span)
            yield "{} - {}", year.value - span.value, (year, span)
