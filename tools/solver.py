"""Solves for a number of the text: the short expressions over earlier quantities that give it.

Among a dozen numbers there are thousands of expressions, so a small number is nearly always hit by one. Each expression
therefore has a cost, the log of how many are about as natural: it grows with the number of operands, with how far back
they stand, and where their kinds do not fit. A number has a count of look-alikes, which is large where it has many
digits. The ratio of the two is the chance of a hit by accident.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

from babel.dates import TIMEDELTA_UNITS

from toolformer_ray import Language, Number, Values
from toolformer_tools.shapes import TWO, Operand, Search, Shape

MAX_OPERANDS = 12
MAX_EXPRESSIONS = 3
DOUBLE_CHANCE = 0.3  # texts are full of numbers that are double an earlier one, however many digits they have


@cache
def _durations(language: Language) -> dict[str, int]:
    return {name: seconds for unit, seconds in TIMEDELTA_UNITS for name in language.unit_names(f"duration-{unit}")}


def constants(values: Values, before: int) -> set[int]:
    """The factors between the units of time that the text has named."""
    seconds = _durations(values.language)
    mentions = values.mentions(frozenset(seconds))
    named = {seconds[name] for each in mentions if each.start() < before and (name := each[0].casefold()) in seconds}
    factors = {round(large / small) for small, large in combinations(sorted(named), 2)}
    return {factor for factor in factors if factor <= 365}


def operands(earlier: Sequence[Number], before: int) -> list[Operand]:
    """The latest first. A value stands twice at most."""
    found: list[Operand] = []
    for number in reversed(earlier):
        value, values = float(number.value), [each.value for each in found]
        if value and values.count(value) < 2 and (number.in_digits or value != 1):
            rank = len({each.value for each in found if each.number.in_digits})
            cost = 0.6 * math.log(1 + rank) + 0.5 * math.log(1 + (before - number.end) / 100)
            found.append(Operand(number, value, cost + 0.4 * (not number.in_digits)))
            if len(found) == MAX_OPERANDS:
                break
    return found


def solve(values: Values, index: int) -> list[tuple[str, float]]:
    """The cheapest expressions for `values.numbers[index]`, each with the chance that it is an accident."""
    target, earlier = values.numbers[index], values.numbers[:index]
    if not (terms := operands(earlier, target.start)):
        return []
    search, alike = Search(target), math.log(values.look_alikes(target))
    found: dict[tuple[str, ...], tuple[float, str]] = {}
    for shape in search.shapes(terms[::-1], earlier, sorted(constants(values, target.start))):
        cost = shape.cost + sum(each.cost for each in shape.operands)
        if rounded := abs(shape.value - search.value) > 1e-6 * search.step:
            cost += _rounding(shape, target)
        if any(each.number is TWO for each in shape.operands):
            cost = math.inf if rounded else max(cost, alike + math.log(DOUBLE_CHANCE))
        if cost <= alike:
            entry = (cost, shape.template.format(*_spelled(shape, target)))
            key = tuple(sorted(entry[1].split()))
            found[key] = min(found.get(key, entry), entry)
    return [(text, math.exp(cost - alike)) for cost, text in sorted(found.values())[:MAX_EXPRESSIONS]]


def _rounding(shape: Shape, target: Number) -> float:
    """Rounding hits every number, and not just the round ones. Writers do it to decimals and to percentages."""
    one_digit = abs(target.written) * 10**target.places < 10
    return target.roundness + (not shape.ratio and not target.places) + 2.0 * one_digit


def _spelled(shape: Shape, target: Number) -> Iterator[str]:
    for at, each in enumerate(shape.operands):
        if shape.ratio:
            yield each.spelled(min(operand.number.scale for operand in shape.operands))
        elif each.number.percent and not target.percent:
            yield each.spelled(2)
        else:
            yield each.spelled(target.scale if at < shape.scaled else 0)
