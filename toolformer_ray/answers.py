"""When two short answers are the same: for a trace of `chains`, and for a benchmark."""

import re
import string
from collections.abc import Sequence
from decimal import Decimal

_DIGITS = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<!\w)\.\d+"
NUMBER = re.compile(rf"(?:(?<![\w)])-)?(?:{_DIGITS})")


def value(number: str) -> Decimal:
    return Decimal(number.replace(",", ""))


def normalized(text: str) -> str:
    """HotpotQA's form: lower case, without punctuation and articles. A number is its value."""
    line = text.strip().partition("\n")[0].strip()
    if NUMBER.fullmatch(bare := line.removeprefix("$").removesuffix(".")):
        return f"{value(bare).normalize():f}"
    words = line.lower().translate(str.maketrans("", "", string.punctuation)).split()
    return " ".join([word for word in words if word not in ("a", "an", "the")] or words)


def exact_match(text: str, answers: Sequence[str]) -> bool:
    return bool(said := normalized(text)) and said in map(normalized, answers)
