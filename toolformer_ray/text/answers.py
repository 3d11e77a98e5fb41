"""When two short answers are the same: for a trace of `chains`, and for a benchmark."""

import unicodedata
from collections.abc import Iterator, Sequence

import regex

from toolformer_ray.text.numbers import read_numbers

_PUNCTUATION = regex.compile(r"(?!(?<=\p{L})#|(?<=\d)\p{P}\d)[\p{P}`]")  # not that of C# or 1.2.3


def terms(text: str, punctuation: str = "") -> Iterator[str]:
    """Each number as its value, and each word in lower case, with `punctuation` in place of its own."""

    def words(part: str) -> list[str]:
        return _PUNCTUATION.sub(punctuation, unicodedata.normalize("NFKC", part).casefold()).split()

    done = 0
    for number in read_numbers(text):
        between = text[done : number.start]
        yield from [between] if done and between in ("*", "/", ":") else words(between)
        yield str(number.value)
        done = number.end
    yield from words(text[done:])


def normalized(text: str) -> str:
    """HotpotQA's form of the first line: lower case, without punctuation and articles. A number is its value."""
    words = list(terms(_first_line(text)))
    return " ".join([word for word in words if word not in ("a", "an", "the")] or words)


def exact_match(text: str, answers: Sequence[str]) -> bool:
    """A currency or a percent sign may be left out, but not exchanged for another."""
    said, signs = normalized(text), _signs(text)
    equal = (_signs(answer) for answer in answers if normalized(answer) == said)
    return bool(said) and any(not signs or not others or signs == others for others in equal)


def _first_line(text: str) -> str:
    return text.strip().partition("\n")[0]


def _signs(text: str) -> set[str]:
    return {each.currency or "%" for each in read_numbers(_first_line(text)) if each.currency or each.percent}
