"""A tool's parameters as slots: which of a text's values could fill each, and how natural that would be.

The schema gives each slot's type. The demonstrations say what its values look like. A cost is the log of how many
options are about as natural, and only orders the search.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import regex
from babel.numbers import get_currency_name, get_currency_symbol, is_currency

from toolformer_ray.annotate.guards.look_ahead import FEW
from toolformer_ray.text.dates import Date
from toolformer_ray.text.languages import Language
from toolformer_ray.text.numbers import Number
from toolformer_ray.text.spelling import LETTER, UNSPACED
from toolformer_ray.text.values import Values
from toolformer_ray.text.wording.words import content_words
from toolformer_ray.toolbox.schemas import members_of

KEY_WORDS = 4  # a string with more is free text
KEY_LETTERS = 8  # of a key in a script without spaces
UNLIKE = 1.5  # the cost of each way in which a value differs from those of the demonstrations

_ISO_DATE = regex.compile(r"\d{4}-\d\d-\d\d")
_TOKEN = regex.compile(rf"{UNSPACED}|[\w--{UNSPACED}]+(?:[-./_@&][\w--{UNSPACED}]+)*", regex.VERSION1)
_WITHIN_KEY = regex.compile(r" *|['’·・]| & |(?<=\b\p{Lu}\p{L}?)\. ")  # "O'Brien", "St. Louis"
_UNSPACED_RUN = regex.compile(rf"{UNSPACED}+")
_IDENTIFIER = regex.compile(rf"(?<=[#№]|{LETTER}-?)[1-9]\d{{2,18}}+(?![-.,:/]\d|{LETTER})")  # "#8231", "FY2022"


class Option(NamedTuple):
    argument: Any
    start: int
    end: int
    cost: float = 0.0


class Shown(NamedTuple):
    """An argument of a demonstration, and the text before its call."""

    argument: Any
    before: str


@dataclass(frozen=True)
class Choice:
    members: Sequence[Any]
    is_named: bool  # the demonstrations name it before their calls

    @property
    def few(self) -> bool:
        return len(self.members) <= FEW

    def options(self, values: Values) -> Iterator[Option]:
        named = _names_of(tuple(self.members), values.language)
        for match in values.mentions(frozenset(named)):
            member = named.get(" ".join(match[0].casefold().split()))
            is_other_word = isinstance(member, str) and member.isupper() and match[0] == member.lower()
            if member is not None and not is_other_word:
                yield Option(member, *match.span())


@dataclass(frozen=True)
class Amount:
    schema: Mapping[str, Any]
    kinds: frozenset[tuple[bool, bool]]  # of the numbers in the demonstrations
    as_ratio: bool  # 6% is given as 0.06

    def options(self, values: Values) -> Iterator[Option]:
        yield from sorted([*self._quantities(values), *self._identifiers(values)], key=lambda each: each.start)

    def _identifiers(self, values: Values) -> Iterator[Option]:
        for match in _IDENTIFIER.finditer(values.text) if self.schema.get("type") == "integer" else ():
            if self._in_range(Fraction(match[0])):
                yield Option(int(match[0]), match.start(), match.end(), UNLIKE)

    def _quantities(self, values: Values) -> Iterator[Option]:
        for number in values.numbers:
            value = number.value / (100 if number.percent and self.as_ratio else 1)
            if (value.denominator == 1 or self.schema.get("type") != "integer") and self._in_range(value):
                cost = UNLIKE * bool(self.kinds and _kind(number) not in self.kinds) + 0.5 * (not number.in_digits)
                yield Option(int(value) if value.denominator == 1 else float(value), number.start, number.end, cost)

    def _in_range(self, value: Fraction) -> bool:
        low, high = (
            self.schema.get(name, self.schema.get(f"exclusive{name.title()}")) for name in ("minimum", "maximum")
        )
        return (low is None or value >= low) and (high is None or value <= high)


@dataclass(frozen=True)
class Day:
    time: str = ""  # what follows the date, for a parameter that takes a moment

    def options(self, values: Values) -> Iterator[Option]:
        """A date with no year takes that of the nearest one that has it, as in "from May 2 to June 7, 2023"."""
        dated = [each for each in values.dates if each.year]
        for date in values.dates:
            nearest = min(dated, key=lambda each: abs(each.start - date.start), default=date)
            if day := date.in_year(_year_beside(date, nearest)):
                yield Option(day.isoformat() + self.time, date.start, max(date.end, nearest.end))


def _year_beside(date: Date, dated: Date) -> int | None:
    """Dates mostly come in their order, so "December 20 to January 5, 2024" starts in 2023."""
    if not (dated.year and dated.month and date.month):
        return dated.year
    step = 1 if date.start > dated.start else -1
    return dated.year + step * (step * (dated.month - date.month) > 6)


@dataclass(frozen=True)
class Key:
    """A short string that stands in the text: a code, a name or a term."""

    shown: Sequence[str]

    def options(self, values: Values) -> Iterator[Option]:
        text = values.text
        usual = max(len(_TOKEN.findall(each)) for each in self.shown) + 1
        shapes, lower = {_shape(each) for each in self.shown}, all(map(str.islower, self.shown))
        coded = all(shape[0] for shape in shapes)
        for run in _runs(text, max(usual, KEY_LETTERS)):
            first, last, start, end = run[0][0], run[-1][0], run[0].start(), run[-1].end()
            key, words = text[start:end].lower() if lower else text[start:end], 1 + text.count(" ", start, end)
            unspaced = bool(_UNSPACED_RUN.fullmatch(key))
            # A name may be longer than those shown, and have any word in it: "Will Smith", "Rio de Janeiro".
            is_name = 1 < len(run) <= KEY_WORDS and first[0].isupper() and last[0].isupper() and not (lower or coded)
            is_term = (unspaced or len(run) <= usual) and _is_content(first)
            if (is_name or is_term) and _is_content(last) and (not coded or any(map(str.isdigit, last))):
                unlike = min(sum(a != b for a, b in zip(_shape(key), each, strict=True)) for each in shapes)
                cost = _cutting(text, start, end) if unspaced else math.log(words)
                yield Option(key, start, end, UNLIKE * unlike + cost)


def _runs(text: str, longest: int) -> Iterator[list[regex.Match[str]]]:
    """The tokens in a row that no punctuation parts."""
    tokens = list(_TOKEN.finditer(text))
    for first in range(len(tokens)):
        run: list[regex.Match[str]] = []
        for token in tokens[first : first + longest]:
            if run and not _WITHIN_KEY.fullmatch(text, run[-1].end(), token.start()):
                break
            yield (run := [*run, token])


def _cutting(text: str, start: int, end: int) -> float:
    """The cost of a key in a script without spaces. It mostly has two or three letters, and often opens a clause."""
    return abs(math.log((end - start) / 2.5)) + bool(start and _UNSPACED_RUN.match(text, start - 1))


type Slot = Choice | Amount | Day | Key


def slot_for(schema: Mapping[str, Any], shown: Sequence[Shown]) -> Slot | None:
    """None for free text, and for a list or an object."""
    if members := members_of(schema):
        return Choice(members, all(str(each.argument).casefold() in each.before.casefold() for each in shown))
    kind = schema.get("type")
    kind = next((each for each in kind if each != "null"), None) if isinstance(kind, list) else kind
    if kind in ("integer", "number"):
        return _amount({**schema, "type": kind}, shown)
    texts = [each.argument for each in shown if isinstance(each.argument, str)]
    if schema.get("format") == "date" or (texts and all(map(_ISO_DATE.fullmatch, texts))):
        return Day()
    if schema.get("format") == "date-time":
        return Day("T00:00:00Z")
    return Key(texts) if texts and all(map(_is_key, shown)) else None


def _amount(schema: Mapping[str, Any], shown: Sequence[Shown]) -> Amount:
    pairs = [
        (number, Fraction(str(each.argument)))
        for each in shown
        if each.argument is not None
        for number in Values(each.before).numbers
    ]
    as_ratio = any(number.percent and number.value == 100 * argument for number, argument in pairs)
    same = (
        number for number, argument in pairs if number.value == argument * (100 if number.percent and as_ratio else 1)
    )
    return Amount(schema, frozenset(map(_kind, same)), as_ratio)


def _kind(number: Number) -> tuple[bool, bool]:
    return bool(number.currency), number.percent


def _is_key(shown: Shown) -> bool:
    """A key is one word, or a few that are copied from the text. Anything else was composed."""
    words = len(str(shown.argument).split())
    return words == 1 or (words <= KEY_WORDS and str(shown.argument).casefold() in shown.before.casefold())


def _is_content(token: str) -> bool:
    return bool(content_words(token)) or (token.isupper() and len(token) > 1)


def _shape(key: str) -> tuple[bool, bool, bool, bool]:
    return any(map(str.isdigit, key)), any(map(str.isalpha, key)), key[:1].isupper(), key.isupper()


@cache
def _names_of(members: tuple[Any, ...], language: Language) -> dict[str, Any]:
    """How a text may name each member: as it is spelled or, for a unit or a currency, as the language calls it."""
    names: dict[str, Any] = {}
    for member in members:
        spelled = str(member).casefold()
        known_as = (unit for unit in language.units.values() if unit.partition("-")[2] == spelled)
        if unit := language.units.get(spelled) or next(known_as, None):
            names |= {name: member for name, each in language.units.items() if each == unit}
        elif isinstance(member, str) and is_currency(member):
            for locale in language.locales:
                forms = (
                    *(get_currency_name(member, count, locale) for count in (1, 2)),
                    get_currency_symbol(member, locale),
                )
                names |= {name.casefold(): member for name in forms}
    return names | {str(member).casefold().replace("_", " "): member for member in members if str(member).strip()}
