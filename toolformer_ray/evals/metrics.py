"""When an answer is right, by the rules of the two papers."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal

from toolformer_ray.answers import NUMBER, value
from toolformer_ray.calls import CALL

_WORD = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+")
_CUT_CALL = re.compile(r"\[\w+\([^\]\n]*")


def without_calls(text: str) -> str:
    """Also one that the model only imitated, or never closed: its operands are no answer."""
    return _CUT_CALL.sub("", CALL.sub("", text))


def predicted_number(text: str) -> Decimal | None:
    """The first number or, where its line has an equation, the first after the `=`."""
    for line in text.split("\n"):
        if match := NUMBER.search(line.partition("=")[2]) or NUMBER.search(line):
            return value(match[0])
    return None


def first_number_matches(text: str, answers: Sequence[str]) -> bool:
    """The calculator rounds to two decimals, so 0.33 is right for 0.3333."""
    if (number := predicted_number(text)) is None:
        return False
    golds = [value(answer) for answer in answers]
    rounded = (gold.quantize(Decimal("0.01"), ROUND_HALF_UP) for gold in golds if 0.01 <= abs(gold) < 10**20)
    return number in golds or number in rounded


def _words(text: str) -> str:
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def within_first_words(count: int, text: str, answers: Sequence[str]) -> bool:
    """Whole words, whatever their case and the punctuation around them: "art" is not in "Bart"."""
    head = _words(" ".join([word for word in text.split() if _WORD.search(word)][:count]))
    return any(gold and f" {gold} " in f" {head} " for gold in map(_words, answers))


def interval(right: int, count: int) -> tuple[float, float]:
    """Wilson's, at 95%."""
    from scipy.stats import binomtest

    low, high = binomtest(right, count).proportion_ci(method="wilson")
    return float(low), float(high)
