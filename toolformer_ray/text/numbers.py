"""The numbers that a text writes in digits, each with its sign, currency, scale and percent sign."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cache, cached_property

import regex

from toolformer_ray.text.languages import ENGLISH, Language, alternatives
from toolformer_ray.text.spelling import LETTER

MAX_DIGITS = 100  # a longer run is data of some other kind

_MARKS = str.maketrans({"٫": ".", "٬": " ", "'": " ", "’": " ", "\u00a0": " ", "\u2009": " ", "\u202f": " "})
_WHOLE = regex.compile(r"\d+|(?!0)\d{1,3}(?:([., ])\d{3})(?:\1\d{3})*|(?!0)\d\d?(?:,\d\d)+,\d{3}")


@dataclass(frozen=True)
class Number:
    start: int  # of its sign or currency, where it has one in front
    end: int  # after its scale, currency or percent sign
    text: str  # as a call would write it, with no grouping and no scale: "-1234.50", "3/4"
    scale: int = 0  # the power of ten that a word such as "million" adds
    currency: str = ""
    percent: bool = False
    unit: str = ""  # the measure that follows, as CLDR calls it: "duration-hour"
    in_digits: bool = True

    @cached_property
    def written(self) -> Fraction:
        """The 2.5 of "2.5 million", and the 29 of "29%"."""
        return Fraction(self.text)

    @cached_property
    def value(self) -> Fraction:
        return self.written * 10**self.scale

    @property
    def places(self) -> int:
        return len(self.text.partition(".")[2])

    @property
    def roundness(self) -> float:
        """The log of how much likelier a writer is to give it, for the zeros that it ends in."""
        digits = self.text.replace(".", "")
        return 1.1 * (len(digits) - len(digits.rstrip("0")))

    def is_rounded(self, result: Fraction) -> bool:
        """Whether it is `result`, rounded as far as it is written. A half may have gone either way."""
        return 2 * abs(result - self.written) * 10**self.places <= ("/" not in self.text)


def read_numbers(text: str, language: Language = ENGLISH) -> Iterator[Number]:
    """In order. Digits that are no number, as in a version, or that can be read in two ways, are passed over."""
    numbers: list[Number] = []
    for number in _read_parts(text, language):
        numbers.append(_joined(numbers.pop(), number) if numbers and _continues(numbers[-1], number) else number)
    return iter(numbers)


def _continues(head: Number, rest: Number) -> bool:
    """As in "1億2000万". A lone digit is let be, since "3万5" may be 35,000."""
    whole = head.text.lstrip("-").isdigit() and rest.text.isdigit() and not rest.percent
    return head.end == rest.start and whole and 10 <= rest.value < 10**head.scale


def _joined(head: Number, rest: Number) -> Number:
    text = head.text + rest.text.zfill(head.scale - rest.scale)
    return Number(head.start, rest.end, text, rest.scale, head.currency or rest.currency)


def _read_parts(text: str, language: Language) -> Iterator[Number]:
    for match in _pattern(language).finditer(text):
        word = " ".join((match["scale"] or "").casefold().split())
        scale = language.scales.get(word) or language.short_scales.get(word, 0)
        currency, percent = match["currency"] or "", bool(match["percent"])
        if len(digits := match["digits"] or "") + len(match["top"] or "") + len(match["bottom"] or "") > MAX_DIGITS:
            continue
        if match["top"] or match["vulgar"]:
            spelled: str | None = _fraction(match)
        else:
            spelled = _decimal(digits.translate(_MARKS), language, bool(currency) and not scale, percent)
        if spelled:
            yield Number(match.start(), match.end(), "-" * bool(match["minus"]) + spelled, scale, currency, percent)
        elif regex.fullmatch(r"\d+(?:,\d+)+", digits) and not currency:  # a list with no spaces
            for item in regex.finditer(r"\d+", text, pos=match.start("digits"), endpos=match.end("digits")):
                yield Number(item.start(), item.end(), str(int(item[0])))


@cache
def _pattern(language: Language) -> regex.Pattern[str]:
    spaced_groups = r"\d{1,3}(?:[ ]\d{3})+(?!\d)(?:,\d+)?|" if language.decimal_mark == "," else ""
    scales = alternatives([*language.scales, *language.short_scales])
    # Three capitals are a currency before what only an amount would be: "RMB1,250" and "EUR3.4m", but not "COP26".
    code = rf"(?<!{LETTER})(?-i:[A-Z]{{3}})(?=\d++(?:[.,]\d\d|(?:[.,]\d)?[ ]?(?:{scales})(?!{LETTER})))"
    return regex.compile(
        rf"""(?=[-−–－﹣‑.\d\p{{Sc}}¼-¾⅐-⅞]|(?-i:[A-Z]{{3}})\d)
        (?:(?<![[\w)%]--\p{{Han}}])(?P<minus>[-−–－﹣‑])(?:(?-i:[A-Z]{{1,3}})(?=\p{{Sc}}))?)?
        (?:(?P<currency>\p{{Sc}}|{code})[ \u00a0]?(?P<minus>[-−])?)?
        (?:(?:(?P<whole>\d{{1,3}})[ ]?)?(?P<vulgar>[¼-¾⅐-⅞])
          |(?<![\d/])(?:(?P<whole>\d{{1,3}})[ ](?=\d/\d\d?\b))?(?P<top>\d++)[/⁄](?P<bottom>[1-9]\d*+)(?![/⁄.,]\d)
          |(?P<digits>{spaced_groups}\d++(?:[.,٫٬]\d++|['’\u00a0\u2009\u202f]\d{{3}}(?!\d))*+|(?<![\w.])\.\d++))
        (?:\s?(?P<percent>[%％٪]|(?:{alternatives(language.unit_names("concentr-percent"))})(?!{LETTER}))
          |(?:[ \u00a0-]?(?P<scale>{alternatives(language.scales)})(?!{LETTER})
             |(?(currency)|(?=\s?\w+\.?\s?\p{{Sc}}(?!\s?\d)))[ \u00a0]?(?P<scale>{alternatives(language.short_scales)})
              (?!{LETTER}))?
           (?(currency)|(?:\.?[ \u00a0\u202f]?(?P<currency>\p{{Sc}})(?![ ]?\d))?))""",
        regex.VERBOSE | regex.IGNORECASE | regex.VERSION1,
    )


def _fraction(match: regex.Match[str]) -> str:
    top, bottom = match.group("top", "bottom")
    if match["vulgar"]:
        top, bottom = unicodedata.normalize("NFKC", match["vulgar"]).split("⁄")
    return f"{int(match['whole'] or 0) * int(bottom) + int(top)}/{int(bottom)}"


def _decimal(digits: str, language: Language, money: bool, percent: bool) -> str | None:
    """The language's own marks decide, unless the digits fit only the other convention."""
    own = language.decimal_mark
    for mark in (own, "," if own == "." else "."):
        whole, _, decimals = digits.partition(mark)
        if not (_WHOLE.fullmatch(whole or "0") and (decimals or "0").isdigit()):
            continue
        if money and len(decimals) == 3 and _WHOLE.fullmatch(digits):
            return None  # prices have two decimals, so "€12.500" may well be twelve thousand in an English text
        if mark == "," != own and decimals and whole.isdigit() and not (money or percent):
            return None
        return format(Decimal(f"{regex.sub(r'\D', '', whole)}.{decimals}"), "f")
    return None
