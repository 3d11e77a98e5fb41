"""When an answer is right, by the rules of the two papers."""

import re
from collections.abc import Sequence
from fractions import Fraction

from toolformer_ray.text.answers import terms
from toolformer_ray.text.calls import CALL
from toolformer_ray.text.numbers import Number, read_numbers

_CUT_CALL = re.compile(r"\[\w+\([^\]\n]*")


def without_calls(text: str) -> str:
    """Also one that the model only imitated, or never closed: its operands are no answer."""
    return _CUT_CALL.sub("", CALL.sub("", text))


def predicted_number(text: str) -> Number | None:
    """The first number or, where its line has an equation, the first after the `=`."""
    parts = (part for line in text.split("\n") for part in (line.partition("=")[2], line))
    return next((number for part in parts for number in read_numbers(part)), None)


def first_number_matches(text: str, answers: Sequence[str]) -> bool:
    """The calculator rounds to two decimals, or to two digits of a smaller number, so 0.33 is right for 0.3333."""
    if (number := predicted_number(text)) is None:
        return False
    rounds = number.places >= 2 and number.written and (number.places == 2 or abs(number.written) < Fraction(1, 10))
    golds = [Fraction(answer.replace(",", "")) for answer in answers]
    # A problem that counts in millions has an answer that does.
    return any(gold in (number.value, number.written) or (rounds and number.is_rounded(gold)) for gold in golds)


def _words(text: str) -> str:
    return " ".join(terms(text, punctuation=" "))


def within_first_words(count: int, text: str, answers: Sequence[str]) -> bool:
    """Whole words, whatever their case and the punctuation around them: "art" is not in "Bart"."""
    head = _words(" ".join([word for word in text.split() if any(map(str.isalnum, word))][:count]))
    return any(gold and f" {gold} " in f" {head} " for gold in map(_words, answers))


def interval(right: int, count: int) -> tuple[float, float]:
    """Wilson's, at 95%."""
    from scipy.stats import binomtest

    low, high = binomtest(right, count).proportion_ci(method="wilson")
    return float(low), float(high)
