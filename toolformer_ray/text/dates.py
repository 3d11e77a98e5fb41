"""The dates that a text names, whole or in part, read by the patterns that each locale writes them with."""

import datetime
import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

import regex
from babel.dates import tokenize_pattern

from toolformer_ray.text.languages import ENGLISH, Language, alternatives
from toolformer_ray.text.spelling import LETTER

_WEEKDAY_FIELDS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")

_DAY, _YEAR = r"(?:[12]\d|3[01]|0?[1-9])(?!\d)", r"(?:1\d|2[0-2])\d\d(?!\d)"
_WHOLE = r"(?![.,:]\d|\s?%|[-/]\d\d?[-/]\d)"  # no decimal, time, percentage or other date goes on from these digits
_END = rf"(?:(?<=\p{{Hangul}})|(?!{LETTER}))"  # Korean joins its particles to the word
_IN_DIGITS = (
    rf"(?P<year>{_YEAR})(?P<mark>[-/]|\. ?)(?P<month>1[0-2]|0?[1-9])(?P=mark)(?P<day>{_DAY})",
    rf"(?P<first>{_DAY})(?P<mark>[-/]|\. ?)(?P<second>{_DAY})(?P=mark)(?P<year>{_YEAR})(?![.,]\d)",
    rf"(?P<day>{_DAY})-(?P<month_name>\L<any_month>)-(?P<year>{_YEAR})",
)
_VARIANTS = regex.compile(r"[^\D0-9]|[’ʼ]")
_LEAP_YEAR = 2000


@dataclass(frozen=True, slots=True)
class Date:
    start: int
    end: int
    year: int | None = None
    month: int | None = None
    day: int | None = None
    weekday: int | None = None  # Monday is 0

    @property
    def parts(self) -> dict[str, int]:
        parts = {"year": self.year, "month": self.month, "day": self.day, "weekday": self.weekday}
        return {name: part for name, part in parts.items() if part is not None}

    def fits(self, date: datetime.date) -> bool:
        """Whether it agrees with `date` in every part that it gives."""
        whole = Date(0, 0, date.year, date.month, date.day, date.weekday())
        return self.parts.items() <= whole.parts.items()

    def in_year(self, year: int | None) -> datetime.date | None:
        """The day that it names, in its own year or else in this one."""
        if (year := self.year or year) and self.month and self.day:
            with suppress(ValueError):
                return datetime.date(year, self.month, self.day)
        return None


def read_dates(text: str, language: Language = ENGLISH) -> Iterator[Date]:
    """In order. A month or a weekday alone counts; a year alone is a number."""
    pattern, months, weekdays = _grammar(language)
    matches = list(pattern.finditer(_plain(text)))
    pairs = [(int(each["first"]), int(each["second"])) for each in matches if each["first"]]
    # Languages with a decimal point write both orders, so there another date must show whether the day comes first.
    day_first = {first > 12 for first, second in pairs if max(first, second) > 12}
    day_first = day_first if language.decimal_mark == "." else {True}
    for match in matches:
        found = match.groupdict()
        parts = {name: int(found[name]) for name in ("year", "month", "day") if found[name]}
        if found["first"]:
            day, month = int(found["first"]), int(found["second"])
            if month > 12 or (day <= 12 and day_first == {False}):
                day, month = month, day
            if len(day_first) == 1 or day == month or day > 12:
                parts |= {"day": day, "month": month}
        if found["month_name"]:
            parts["month"] = months[_spaced(found["month_name"])]
        if found["weekday"]:
            parts["weekday"] = weekdays[_spaced(found["weekday"])]
        date = Date(*match.span(), **parts)
        if not date.day or date.in_year(_LEAP_YEAR):
            yield date


def _plain(text: str) -> str:
    """As long as it was, with one kind of digits and of apostrophes."""
    return text if text.isascii() else _VARIANTS.sub(lambda each: str(unicodedata.digit(each[0], "'")), text)


def _spaced(name: str) -> str:
    return " ".join(name.split())


def _spellings(names: dict[str, int]) -> dict[str, int]:
    """As the locale writes them, or with capitals. English "may" and "march" are other words."""
    bare = {_spaced(_plain(name)).rstrip("."): number for name, number in names.items()}
    return {form: n for name, n in bare.items() for form in (name, name.capitalize(), name.title(), name.upper())}


def _names(locale: Any, field: str, width: str) -> dict[str, int]:
    forms = (getattr(locale, field)[use][width] for use in ("stand-alone", "format"))
    return _spellings({name: n for each in forms for n, name in each.items() if not name[0].isdigit()})


def _stems(locale: Any) -> dict[str, int]:
    """Where a month's name is declined, what its two known forms share: "mar" of Polish "marzec" and "marca"."""
    alone, dated = (locale.months[use]["wide"] for use in ("stand-alone", "format"))
    stems = {n: os.path.commonprefix([alone[n].lower(), dated[n].lower()]) for n in alone}
    declined = any(alone[n].lower() not in dated[n].lower().split() for n in alone if " " not in alone[n])
    return {stem: n for n, stem in stems.items() if declined and len(stem) > 1 and stem.isalpha()}


def _declined_weekdays(locale: Any) -> dict[str, int]:
    """The word that "last Friday" and "next Friday" share, as in Russian "в пятницу"."""
    found: dict[str, int] = {}
    for number, field in enumerate(_WEEKDAY_FIELDS):
        name = locale.days["format"]["wide"][number]
        for phrase in locale._data["date_fields"].get(field, {}).get("relative", {}).values():
            found |= {word: number for word in phrase.split() if len(name) > 4 and word[:-1] == name[:-1]}
    return _spellings(found)


def _layouts(locale: Any) -> tuple[list[str], dict[str, set[str]]]:
    """The orders that the locale has, such as "dMy", and the words that it puts after each field, such as "de"."""
    patterns = [locale.date_formats[width] for width in ("long", "medium")]
    patterns += filter(None, map(locale.datetime_skeletons.get, ("yMMMM", "MMMMd")))
    orders, words = set(), defaultdict(set)
    for each in patterns:
        tokens: list[Any] = tokenize_pattern(regex.sub(r"(?<!M)MM?\p{Lo}", "MMM", each.pattern).replace("LLL", "MMM"))
        if any(kind == "field" and value[0] == "M" and value[1] > 2 for kind, value in tokens):
            orders.add("".join(value[0] for kind, value in tokens if kind == "field" and value[0] in "yMd"))
            field = ""
            for kind, value in tokens:
                if kind == "chars":
                    words[field].update(regex.findall(r"[\p{L}\p{M}]+\.?|[^\s,]", _plain(value)))
                elif value[0] == "G":
                    words[field].add(locale.eras["abbreviated"][1])
                else:
                    field = value[0]
    return sorted(orders, key=lambda order: (-len(order), order)), words


def _forms(locale: Any, key: str) -> Iterator[str]:
    """The locale's dates that have a month's name. `key` opens the names of its word lists."""
    orders, words = _layouts(locale)
    english = locale.language == "en"
    ordinal = "(?:st|nd|rd|th|ST|ND|RD|TH)" if english else r"(?:\.?[º°]|-?\p{Ll}{1,2})"
    endings = {field: alternatives(word.rstrip(".") for word in words[field] if word[0].isalpha()) for field in "yMd"}
    end = rf"(?:{endings['M']})?{_END}(?!(?<=\d)\d)"
    month = rf"(?P<month_name>\L<{key}months>){end}|(?P<month_name>\L<{key}short>){end}\.?"
    if sign := _month_sign(locale):
        month += rf"|(?P<month>1[0-2]|0?[1-9]) ?{sign}"
    for order in orders:
        fields = {
            "y": rf"(?P<year>{_YEAR}){_WHOLE}",
            "M": f"(?:{month})" if "d" in order else rf"(?:{month}|(?P<month_name>\L<{key}stems>)\p{{Ll}}{{1,3}})",
            "d": rf"(?P<day>{_DAY}){_WHOLE}(?:{ordinal}\b)?",
        }
        pieces = [fields[order[0]]]
        for before, field in pairwise(order):
            joining = words[before] | ({"of"} if english and field != "d" else set())
            comma = ",?" if "y" in (before, field) else ""
            pieces += [rf"(?:\s?(?:{alternatives(joining)})){{0,4}}{comma}\s?", fields[field]]
        pieces[-1] += rf"(?:\s?(?:{endings[order[-1]]}){_END})?"
        if len(order) == 3:  # the year may be left out
            year = slice(0, 2) if order[0] == "y" else slice(3, 5)
            pieces[year] = [f"(?:{''.join(pieces[year])})?"]
        # The 3 of "Table 3 March 14, 2019" is no day.
        yield "".join(pieces) + (rf"(?!(?<=\D)\.?\s{_DAY},\s{_YEAR})" if english and order[0] == "d" else "")


def _month_sign(locale: Any) -> str:
    """What makes a month of a number, as in "3月"."""
    name = _plain(locale.months["format"]["abbreviated"][1])
    return regex.escape(name[1:].strip()) if regex.fullmatch(r"1 ?\p{Lo}+", name) else ""


@cache
def _grammar(language: Language) -> tuple[regex.Pattern[str], dict[str, int], dict[str, int]]:
    """The pattern, and the number of each month's and each weekday's name. The language's own names go first."""
    lists: dict[str, dict[str, int]] = {}  # the pattern names each as `\L<key>`
    forms = list(_IN_DIGITS)
    months, days, short_days, lone = (dict[str, int]() for _ in range(4))
    for at, locale in enumerate(language.locales):
        key = f"l{at}"
        wide, short, stems = _names(locale, "months", "wide"), _names(locale, "months", "abbreviated"), _stems(locale)
        if locale.language == "en":
            short |= _spellings({"Sept": 9})  # as newspapers shorten it
        lists |= {f"{key}months": wide, f"{key}short": short, f"{key}stems": stems}
        forms += _forms(locale, key)
        months, lone = stems | short | wide | months, wide | lone
        days = _declined_weekdays(locale) | _names(locale, "days", "wide") | days
        short_days = _names(locale, "days", "abbreviated") | short_days
    lists |= {"any_month": months, "lone": lone, "days": days, "short_days": short_days}
    own = language.locales[0]
    weekday = rf"(?P<weekday>\L<days>){_END}"
    dated = rf"(?:(?:{weekday}|(?P<weekday>\L<short_days>)\.?)[,،]?\s)?(?:{'|'.join(forms)})"
    if own.date_formats["full"].pattern.endswith("E"):
        dated += rf"(?:\.?,? ?{weekday}| ?[(（](?P<weekday>\L<short_days>)[)）])?"
    alone = [weekday, rf"(?P<month_name>\L<lone>){_END}(?!\d)"]
    if sign := _month_sign(own):
        alone.append(rf"(?P<month>1[0-2]|0?[1-9]) ?{sign}")
    initials = regex.escape("".join({name[0] for names in lists.values() for name in names}))
    source = rf"(?=[\d{initials}])(?<!{LETTER}|\p{{Sc}})(?!(?<=\d[.,:]?)\d)(?:{dated}|{'|'.join(alone)})"
    source = regex.sub(r"\\L<(\w+)>", lambda name: f"(?:{alternatives(lists[name[1]])})", source)
    return regex.compile(source), months, short_days | days
