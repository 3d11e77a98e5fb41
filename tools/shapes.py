"""The shapes of expression that the solver tries, each with its cost: the log of how many are about as natural."""

import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import accumulate, combinations, permutations
from typing import NamedTuple

from toolformer_ray import Number

MAX_TRIPLE_OPERANDS = 7
MAX_TERMS = 12
MAX_COLUMNS = 6

MISFIT = 4.0  # hours plus miles, or dollars times dollars
UNMARKED = 1.0  # one has a unit and the other has none; twice this for a currency

TWO = Number(0, 0, "2")
"""Every language has many words for "twice" and "half", so this operand is always tried."""


class Operand(NamedTuple):
    number: Number
    value: float
    cost: float = 0.0

    def spelled(self, scale: int) -> str:
        """In units of 10 ** `scale`."""
        text = self.number.text
        if places := self.number.scale - scale:
            text = (
                f"({text} * {Decimal(10) ** places:f})"
                if "/" in text
                else f"{Decimal(text).scaleb(places).normalize():f}"
            )
        return f"({text})" if text[0] == "-" else text


class Shape(NamedTuple):
    template: str  # with a `{}` for each operand
    operands: Sequence[Operand]
    value: float
    cost: float
    scaled: int = MAX_TERMS  # how many of the first operands are spelled in the target's millions
    ratio: bool = False  # its operands need only share a scale with each other


class Search:
    """For the shapes whose value rounds to one number. Operands come in the text's order."""

    def __init__(self, target: Number) -> None:
        self.target, self.value, self.step = target, float(target.value), 10.0 ** (target.scale - target.places)
        self._low, self._high = (self.value + side * self.step * (0.5 + 1e-9) for side in (-1, 1))

    def shapes(self, terms: Sequence[Operand], earlier: Sequence[Number], constants: Sequence[int]) -> Iterator[Shape]:
        target, amounts = self.target, [each for each in terms if not each.number.percent]
        yield from self._sums(terms)
        yield from self._totals(earlier)
        yield from self._triples(terms[-MAX_TRIPLE_OPERANDS:])
        # A bare number may be a percentage too, with a sign that no locale lists.
        if target.percent or not (target.currency or target.scale or target.unit):
            yield from self._shares([each for each in amounts if each.value > 0 and each.value != 100])
        if not target.percent:
            factors = [*(Operand(Number(0, 0, str(each)), each, 0.5) for each in constants), Operand(TWO, 2, 1.5)]
            yield from self._products([each for each in amounts if each.value != 1], factors)
            yield from self._percentages(amounts, [each for each in terms if each.number.percent])

    def _hits[T](self, *tries: tuple[float, T]) -> list[tuple[float, T]]:
        return [each for each in tries if self._low <= each[0] <= self._high]

    def _sums(self, terms: Sequence[Operand]) -> Iterator[Shape]:
        for a, b in combinations(terms, 2):
            for value, (template, used, extra) in self._hits(
                (a.value + b.value, ("{} + {}", (a, b), 0)),
                (a.value - b.value, ("{} - {}", (a, b), 0)),
                (b.value - a.value, ("{} - {}", (b, a), 0)),
                ((a.value + b.value) / 2, ("({} + {}) / 2", (a, b), 3)),
            ):
                cost = self._adding(used)
                if self.target.unit == "duration-year" and not (a.number.unit or b.number.unit):  # between two years
                    cost = min(cost, 0.5)
                # Counting on by one is no sum, and the same number twice is mostly one fact, repeated.
                yield Shape(
                    template, used, value, cost + extra + 1.5 * (1 in (a.value, b.value)) + 2 * (a.value == b.value)
                )

    def _totals(self, earlier: Sequence[Number]) -> Iterator[Shape]:
        """Of a list, or of a column of a flattened table: its sum, its average, or what it leaves."""
        alike = (each for each in earlier[-MAX_TERMS * MAX_COLUMNS :] if _unlike(each, self.target) < MISFIT)
        cells = [Operand(each, float(each.value)) for each in alike if each.in_digits][::-1]
        for columns, skipped in ((1, 1), (1, 2), *((columns, 0) for columns in range(1, MAX_COLUMNS + 1))):
            column = cells[skipped + columns - 1 :: columns][:MAX_TERMS]
            for count, total in enumerate(accumulate(each.value for each in column), 1):
                if count < 2 + (columns == 1):
                    continue
                rest = 2 * column[count - 1].value - total
                for value, (sign, over, extra) in self._hits(
                    (total, ("+", False, 0.3)), (rest, ("-", False, 1.5)), (total / count, ("+", True, 1.7))
                ):
                    run, template = column[:count][::-1], f" {sign} ".join(["{}"] * count)
                    cost = extra + math.log(count * columns) + skipped + self._adding(run)
                    yield Shape(f"({template}) / {count}" if over else template, run, value, cost)

    def _triples(self, terms: Sequence[Operand]) -> Iterator[Shape]:
        for triple in combinations(terms, 3):
            a, b, c = triple
            if self._low <= (value := a.value + b.value + c.value) <= self._high:
                yield Shape("{} + {} + {}", triple, value, 0.7 + self._adding(triple))
            if self._low <= (value := a.value * b.value * c.value) <= self._high and not any(
                each.value == 1 or each.percent or each.scale for each in (a.number, b.number, c.number, self.target)
            ):
                yield Shape("{} * {} * {}", triple, value, 1.5 + self._multiplying(triple))

    def _products(self, amounts: Sequence[Operand], factors: Sequence[Operand]) -> Iterator[Shape]:
        for a, b in (*combinations(amounts, 2), *((each, factor) for each in amounts for factor in factors)):
            for value, pair in self._hits((a.value * b.value, (a, b))):
                pair = (b, a) if b.number.scale > a.number.scale or "/" in a.number.text else pair
                numerator, _, denominator = pair[1].number.text.partition("/")
                template = f"{{}} / {denominator}" if numerator == "1" and denominator else "{} * {}"
                yield Shape(template, pair, value, self._multiplying(pair), scaled=1)
            for value, (top, bottom) in self._hits((a.value / b.value, (a, b)), (b.value / a.value, (b, a))):
                if "/" not in top.number.text + bottom.number.text and top not in factors:
                    cost, ratio = (
                        0.3 + self._multiplying([top], bottom),
                        bool(bottom.number.scale and not self.target.scale),
                    )
                    yield Shape("{} / {}", (top, bottom), value, cost, scaled=1, ratio=ratio)

    def _percentages(self, amounts: Sequence[Operand], rates: Sequence[Operand]) -> Iterator[Shape]:
        for amount, rate in ((amount, rate) for amount in amounts for rate in rates):
            whole, share = amount.value, rate.value / 100
            for value, (template, extra) in self._hits(
                (whole * share, ("{} * {}", 0.0)),
                (whole * (1 + share), ("{} * (1 + {})", 1.5)),
                (whole * (1 - share), ("{} * (1 - {})", 1.5)),
                (whole / share, ("{} / {}", 2.5)),
            ):
                yield Shape(template, (amount, rate), value, extra + _unlike(amount.number, self.target), scaled=1)

    def _shares(self, amounts: Sequence[Operand]) -> Iterator[Shape]:
        """A part of a whole, or a change, in percent. Two decimals of a ratio are enough for a whole percentage."""
        hundred = "" if self.target.percent and not self.target.places else " * 100"
        for a, b in (pair for pair in permutations(amounts, 2) if pair[0].value != pair[1].value):
            large, small = (a, b) if a.value > b.value else (b, a)
            # In the last two, `a` is a change and `b` the amount after it. An operand that stands twice costs once.
            for value, (template, used, extra) in self._hits(
                (100 * a.value / b.value, ("{} / {}", (a, b), 2.0 * (a is large))),
                (100 * (large.value - small.value) / b.value, ("({} - {}) / {}", (large, small, b), 0.3 - b.cost)),
                (100 * a.value / (b.value - a.value), ("{} / ({} - {})", (a, b, a), 1 - a.cost)),
                (100 * a.value / (b.value + a.value), ("{} / ({} + {})", (a, b, a), 1.2 - a.cost)),
            ):
                odd = 3 * (not self.target.percent) + 2 * (not (a.number.in_digits and b.number.in_digits))
                if value > 0:
                    yield Shape(template + hundred, used, value, extra + odd + _unlike(a.number, b.number), ratio=True)

    def _adding(self, terms: Sequence[Operand]) -> float:
        return max(_unlike(terms[0].number, terms[-1].number), *(_unlike(each.number, self.target) for each in terms))

    def _multiplying(self, factors: Sequence[Operand], divisor: Operand | None = None) -> float:
        """By whether money comes out as it goes in."""
        power = sum(bool(each.number.currency) for each in factors) - bool(divisor and divisor.number.currency)
        return 0 if power == bool(self.target.currency) else 2 * UNMARKED if power in (0, 1) else MISFIT


def _unlike(one: Number, other: Number) -> float:
    """The cost of adding one to the other."""
    if one.percent != other.percent:
        return math.inf
    kinds = {each.currency or each.unit for each in (one, other)}
    return (
        0 if len(kinds) == 1 else MISFIT if "" not in kinds else UNMARKED * (1 + bool(one.currency or other.currency))
    )
