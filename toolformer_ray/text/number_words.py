"""The numbers that a text spells out."""

import unicodedata
from collections.abc import Iterator

import regex
from text_to_num import Token, find_numbers

from toolformer_ray.text.languages import Language
from toolformer_ray.text.numbers import Number

_SPELLED = ("da", "de", "en", "es", "fr", "it", "nl", "pt")  # the languages that text2num reads
_TOKEN = regex.compile(r"\w+|[^\w\s-]")
_NUMERALS = regex.compile(r"[\p{Han}&&[\p{Numeric_Type=Numeric}]]{1,12}", regex.VERSION1)


class _Token(Token):
    def __init__(self, match: regex.Match[str]) -> None:
        self.match = match

    def text(self) -> str:
        return self.match[0]


def read_number_words(text: str, language: Language) -> Iterator[Number]:
    """An ordinal gives its number, as "a third" divides by three, and "two thirds" gives 2/3."""
    if language.code not in _SPELLED:
        for run in _NUMERALS.finditer(text):
            values = [int(unicodedata.numeric(each, 0)) for each in run[0]]
            if len(values) != 2 or max(values) >= 10:  # two bare digits are a guess: "三四" is "three or four"
                yield Number(run.start(), run.end(), str(_of_numerals(values)), in_digits=False)
        return
    tokens = [_Token(match) for match in _TOKEN.finditer(text)]
    found = find_numbers(tokens, language.code, 0)
    for before, each in zip([None, *found], found, strict=False):
        start, end, spelled = tokens[each.start].match.start(), tokens[each.end - 1].match.end(), f"{each.value:.15g}"
        if each.is_ordinal and before and before.end == each.start and 1 < before.value < each.value:
            spelled = f"{before.value:.0f}/{spelled}"
        if "e" not in spelled and text[start:end].casefold().rstrip("s") not in language.scales:  # "in millions"
            yield Number(start, end, spelled, in_digits=False)


def _of_numerals(values: list[int]) -> int:
    """Of Han numerals, in which a power of ten multiplies the smaller ones before it."""
    if max(values) < 10:  # digit by digit, as in a year
        return int("".join(map(str, values)))
    parts: list[int] = []
    for value in values:
        smaller = 0
        while value >= 10 and parts and parts[-1] < value:
            smaller += parts.pop()
        parts.append(value * (smaller or 1))
    return sum(parts)
