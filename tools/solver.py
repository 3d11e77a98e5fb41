"""Solves for a number of the text: the short expressions over earlier quantities that give it.

Among a dozen numbers there are thousands of expressions, so a small number is nearly always hit by one. Each expression
therefore has a cost, the log of how many are about as natural: it grows with the number of operands, with how far back
they stand, and where their kinds do not fit. A number has a count of look-alikes, which is large where it has many
digits. The ratio of the two is the chance of a hit by accident.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache
from itertools import combinations, permutations

from babel.dates import TIMEDELTA_UNITS

from toolformer_ray import Language, Number, Values

MAX_OPERANDS = 12
MAX_TRIPLE_OPERANDS = 7
MAX_TERMS = 12
MAX_COLUMNS = 6
MAX_EXPRESSIONS = 3
MAX_CHANCE = 1.0

MISFIT = 4.0  # hours plus miles, or dollars times dollars
UNMARKED = 1.0  # one has a currency, a unit or a percent sign, and the other has none
ROUNDED = 1.0

# Every language has many words for "twice" and "half", so this operand is always tried. But texts are full of numbers
# that are double an earlier one, however many digits they have.
TWO = Number(0, 0, "2")
DOUBLE_CHANCE = 0.3


@dataclass(frozen=True, slots=True)
class Operand:
    number: Number
    value: float
    cost: float

    def spelled(self, scale: int = 0) -> str:
        """In units of 10 ** `scale`."""
        number = self.number
        text = (
            number.text if scale == number.scale or "/" in number.text else _shifted(number.text, number.scale - scale)
        )
        return f"({text})" if text[0] == "-" else text


@dataclass(frozen=True, slots=True)
class Shape:
    template: str  # with a `{}` for each operand
    operands: Sequence[Operand]
    value: float
    cost: float
    scaled: int = MAX_TERMS  # how many of the first operands are spelled in the target's scale
    ratio: bool = False


def _shifted(text: str, places: int) -> str:
    return f"{Decimal(text).scaleb(places).normalize():f}"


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


def operands(values: Values, earlier: Sequence[Number], before: int) -> list[Operand]:
    """The latest first. A value stands twice at most."""
    found: list[Operand] = []
    for number in reversed(earlier):
        value = float(number.value)
        if value and sum(each.value == value for each in found) < 2:
            cost = 0.6 * math.log(1 + len(found)) + 0.5 * math.log(1 + (before - number.end) / 100)
            found.append(Operand(number, value, cost + 0.3 * (not number.in_digits)))
            if len(found) == MAX_OPERANDS:
                break
    return found


def solve(values: Values, index: int) -> list[tuple[str, float]]:
    """The cheapest expressions for `values.numbers[index]`, each with the chance that it is an accident."""
    target, earlier = values.numbers[index], values.numbers[:index]
    terms = operands(values, earlier, target.start)
    if not terms:
        return []
    value, step = float(target.value), 10.0 ** (target.scale - target.places)
    alike = math.log(values.look_alikes(target))
    most = alike + math.log(MAX_CHANCE)
    found: dict[tuple[str, ...], tuple[float, str]] = {}
    for shape in _shapes(values, target, terms, earlier, most):
        miss = abs(shape.value - value) / step
        if miss > 0.5 + 1e-9:
            continue
        cost = shape.cost + sum(each.cost for each in shape.operands)
        if miss > 1e-6:  # rounding hits every number, and not just the round ones
            cost += (
                ROUNDED * (not shape.ratio and not target.places) + target.roundness + 2.0 * (abs(value) < 10 * step)
            )
        if any(each.number is TWO for each in shape.operands):
            cost = math.inf if miss > 1e-6 else max(cost, alike + math.log(DOUBLE_CHANCE))
        if cost <= most:
            texts = _spelled(shape, target)
            entry = (cost, shape.template.format(*texts))
            key = tuple(sorted(entry[1].split()))
            found[key] = min(found.get(key, entry), entry)
    return [(text, math.exp(cost - alike)) for cost, text in sorted(found.values())[:MAX_EXPRESSIONS]]


def _spelled(shape: Shape, target: Number) -> list[str]:
    if shape.ratio:
        return [each.spelled(min(each.number.scale for each in shape.operands)) for each in shape.operands]
    return [
        _shifted(each.number.text, -2)
        if each.number.percent and not target.percent and "/" not in each.number.text
        else each.spelled(target.scale if at < shape.scaled else 0)
        for at, each in enumerate(shape.operands)
    ]


def _unlike(one: Number, other: Number) -> float:
    """The cost of adding one to the other."""
    if one.percent != other.percent:
        return math.inf
    if one.currency or other.currency:
        return (
            0
            if one.currency == other.currency
            else MISFIT
            if (one.currency and other.currency) or one.unit or other.unit
            else 2 * UNMARKED
        )
    return 0 if one.unit == other.unit else MISFIT if one.unit and other.unit else UNMARKED


def _unlike_all(terms: Sequence[Operand], target: Number) -> float:
    return max(_unlike(terms[0].number, terms[-1].number), *(_unlike(each.number, target) for each in terms))


def _money(above: Sequence[Operand], below: Sequence[Operand], target: Number) -> float:
    """The cost of a product or a quotient, by whether money comes out as it goes in."""
    power = sum(bool(each.number.currency) for each in above) - sum(bool(each.number.currency) for each in below)
    return 0 if power == bool(target.currency) else 2 * UNMARKED if power in (0, 1) else MISFIT


def _shapes(
    values: Values, target: Number, terms: list[Operand], earlier: Sequence[Number], most: float
) -> Iterator[Shape]:
    terms = terms[::-1]
    yield from _sums(terms, target)
    yield from _totals(earlier, target)
    amounts = [each for each in terms if not each.number.percent]
    if target.percent or not (target.currency or target.scale or (target.unit and not target.places)):
        yield from _shares(amounts, target)
    if not target.percent:
        factors = [Operand(Number(0, 0, str(each)), each, 0.5) for each in sorted(constants(values, target.start))]
        factors.append(Operand(TWO, 2, 1.5))
        yield from _products(amounts, factors, target)
        yield from _percentages(amounts, [each for each in terms if each.number.percent], target)
    if most > 2:
        yield from _triples(terms[-MAX_TRIPLE_OPERANDS:], target)


def _sums(terms: Sequence[Operand], target: Number) -> Iterator[Shape]:
    for a, b in combinations(terms, 2):
        cost = _unlike_all((a, b), target)
        if target.unit == "duration-year" and a.number.unit == b.number.unit == "":  # from one year to another
            cost = min(cost, 0.5)
        cost += 1.5 * (1 in (a.value, b.value)) + 2 * (a.value == b.value)  # the same number twice is mostly a repeat
        yield Shape("{} + {}", (a, b), a.value + b.value, cost)
        yield Shape("{} - {}", (a, b), a.value - b.value, cost)
        yield Shape("{} - {}", (b, a), b.value - a.value, cost)
        yield Shape("({} + {}) / 2", (a, b), (a.value + b.value) / 2, cost + 3)


def _totals(earlier: Sequence[Number], target: Number) -> Iterator[Shape]:
    """Of a list, or of a column of a table whose rows follow each other: its sum, its average, or what it leaves."""
    alike = [each for each in earlier if each.in_digits and _unlike(each, target) < MISFIT][-MAX_TERMS * MAX_COLUMNS :]
    for columns in range(1, MAX_COLUMNS + 1):
        for skipped in range(3 if columns == 1 else 1):
            cells = alike[: max(0, len(alike) - skipped - columns + 1)][::-columns][:MAX_TERMS]
            run: list[Operand] = []
            total = 0.0
            for cell in cells:
                first = Operand(cell, float(cell.value), 0)
                run, rest, total = [first, *run], total, total + first.value
                if len(run) < 2 + (columns == 1):
                    continue
                cost = 1 + math.log(len(run) * columns) + skipped + _unlike_all(run, target)
                slots = ["{}"] * len(run)
                yield Shape(" + ".join(slots), run, total, cost - 0.7)
                yield Shape(" - ".join(slots), run, first.value - rest, cost + 0.5)
                yield Shape(f"({' + '.join(slots)}) / {len(run)}", run, total / len(run), cost + 0.7)


def _products(amounts: Sequence[Operand], factors: Sequence[Operand], target: Number) -> Iterator[Shape]:
    amounts = [each for each in amounts if each.value != 1]
    for a, b in (*combinations(amounts, 2), *((each, factor) for each in amounts for factor in factors)):
        pair = (b, a) if b.number.scale > a.number.scale or "/" in a.number.text else (a, b)
        template = "{} * {}"
        if pair[1].number.text.startswith("1/"):
            template = f"{{}} / {pair[1].number.text[2:]}"
        yield Shape(template, pair, a.value * b.value, _money(pair, (), target), scaled=1)
        for top, bottom in ((a, b), (b, a)):
            if "/" not in top.number.text + bottom.number.text and top not in factors:
                cost, ratio = 0.3 + _money((top,), (bottom,), target), bool(bottom.number.scale and not target.scale)
                yield Shape("{} / {}", (top, bottom), top.value / bottom.value, cost, scaled=1, ratio=ratio)


def _percentages(amounts: Sequence[Operand], rates: Sequence[Operand], target: Number) -> Iterator[Shape]:
    for amount in amounts:
        for rate in rates:
            pair, share, cost = (amount, rate), rate.value / 100, _unlike(amount.number, target)
            yield Shape("{} * {}", pair, amount.value * share, cost, scaled=1)
            yield Shape("{} * (1 + {})", pair, amount.value * (1 + share), cost + 1.5, scaled=1)
            yield Shape("{} * (1 - {})", pair, amount.value * (1 - share), cost + 1.5, scaled=1)
            yield Shape("{} / {}", pair, amount.value / share, cost + 2.5, scaled=1)


def _shares(amounts: Sequence[Operand], target: Number) -> Iterator[Shape]:
    """A part of a whole, or a change, in percent. Two decimals of a ratio are enough for a whole percentage."""
    hundred = "" if target.percent and not target.places else " * 100"
    for a, b in permutations(amounts, 2):
        if a.value < 0 or b.value < 0 or 100 in (a.value, b.value) or a.value == b.value:
            continue
        cost = (
            _unlike(a.number, b.number)
            + 3 * (not target.percent)
            + 2 * (not (a.number.in_digits and b.number.in_digits))
        )
        large, small = (a, b) if a.value > b.value else (b, a)
        shapes = [
            ("{} / {}", (a, b), a.value / b.value, 2.0 * (a is large)),
            ("({} - {}) / {}", (large, small, b), (large.value - small.value) / b.value, 0.3 - b.cost),
        ]
        if a is small:  # a change, and the amount after it
            shapes.append(("{} / ({} - {})", (a, b, a), a.value / (b.value - a.value), 1 - a.cost))
        shapes.append(("{} / ({} + {})", (a, b, a), a.value / (b.value + a.value), 1.2 - a.cost))
        for template, used, ratio, extra in shapes:
            yield Shape(template + hundred, used, ratio * 100, cost + extra, ratio=True)


def _triples(terms: Sequence[Operand], target: Number) -> Iterator[Shape]:
    for a, b, c in combinations(terms, 3):
        triple = (a, b, c)
        yield Shape("{} + {} + {}", triple, a.value + b.value + c.value, 0.7 + _unlike_all(triple, target))
        if not any(each.value == 1 or each.number.percent or each.number.scale for each in triple) and not target.scale:
            yield Shape("{} * {} * {}", triple, a.value * b.value * c.value, 1.5 + _money(triple, (), target))
