"""The dates that a text names, whole or in part."""

import datetime
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import regex

from toolformer_ray.text.languages import ENGLISH, Language, alternatives
from toolformer_ray.text.spelling import LETTER

_DAY = r"(?P<day>[0-3]?\d)(?!\d)"
_YEAR = r"(?P<year>[12]\d{3})(?![.,]?\d)"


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
    for match in pattern.finditer(text):
        parts = {name: int(match[name]) for name in ("year", "month", "day") if match[name]}
        if match["first"]:
            day, month = int(match["first"]), int(match["second"])
            if language.decimal_mark == "." and day != month and max(day, month) <= 12:
                day = month = 0  # such languages write both orders, so only the year is certain
            parts |= {"day": day, "month": month} if month <= 12 else {"day": month, "month": day}
        if match["month_name"]:
            parts["month"] = months[_bare(match["month_name"])]
        if parts.get("month", 0) <= 12 and parts.get("day", 0) <= 31:
            weekday = weekdays[_bare(match["weekday"])] if match["weekday"] else None
            yield Date(*match.span(), weekday=weekday, **{name: part for name, part in parts.items() if part})


def _bare(name: str) -> str:
    return " ".join(name.casefold().split())


def _names(language: Language, field: str, width: str) -> dict[str, int]:
    """As the locale writes them, or with capitals. English "may" and "march" are other words."""
    forms = (getattr(locale, field)[use][width] for locale in language.locales for use in ("format", "stand-alone"))
    names = {name.rstrip("."): number for each in forms for number, name in each.items() if not name[0].isdigit()}
    return {form: number for name, number in names.items() for form in (name, name.capitalize(), name.upper())}


def _literal(locale: Any, before: str, after: str) -> str:
    """What the locale's long form puts between two fields: "de" in Spanish, "年" in Chinese."""
    found = regex.search(
        rf"(?<!'){before}+([^dMyE']*(?:'[^']*'[^dMyE']*)*)(?:{after})", locale.date_formats["long"].pattern
    )
    return regex.escape(found[1].replace("'", "").strip(" ,.\u202f")) if found else ""


@cache
def _grammar(language: Language) -> tuple[regex.Pattern[str], dict[str, int], dict[str, int]]:
    months, short_months = (_names(language, "months", width) for width in ("wide", "abbreviated"))
    days, short_days = (_names(language, "days", width) for width in ("wide", "abbreviated"))
    own = language.locales[0]
    month = rf"(?:(?P<month_name>{alternatives(months)})|(?P<month_name>{alternatives(short_months)})\.?)(?!{LETTER})"
    ordinal = r"(?:\.|[\p{Ll}º]{1,2}\b)"
    then_year = rf"(?:,?\s(?:{_literal(own, 'M', 'y')}\s)?{_YEAR})"
    forms = [
        rf"{_YEAR}(?P<mark>[-/.])(?P<month>[01]?\d)(?P=mark){_DAY}".replace(r"(?![.,]?\d)", ""),
        rf"(?P<first>[0-3]?\d)(?P<mark>[-/.])(?P<second>[0-3]?\d)(?P=mark){_YEAR}",
        rf"{_DAY}(?:{ordinal}(?:\s\p{{Ll}}{{2}})?)?(?:\s{_literal(own, 'd', 'M')})?\s{month}{then_year}?",
        rf"{month}(?:\s{_DAY}(?![.,:]\d|%)(?:\p{{Ll}}{{2}}\b)?{then_year}?|{then_year})",
    ]
    if "MMM" not in own.date_formats["long"].pattern and (after_month := _literal(own, "M", "d")):
        after_year, after_day = _literal(own, "y", "M"), _literal(own, "d", "$")
        forms.append(rf"(?:{_YEAR}{after_year}\s?)?(?P<month>[01]?\d){after_month}(?:\s?{_DAY}{after_day})?")
    weekday = rf"(?P<weekday>{alternatives(days)})(?!{LETTER})"
    any_weekday = rf"(?:{weekday}|(?P<weekday>{alternatives(short_days)})\.?)"
    lone_month = rf"(?P<month_name>{alternatives(months)})(?!{LETTER})"
    initials = regex.escape("".join({name[0] for name in (*months, *short_months, *days, *short_days)}))
    pattern = regex.compile(
        rf"(?=[\d{initials}])(?<!{LETTER}|\d[.,]?|\p{{Sc}})"
        rf"(?:(?:{any_weekday},?\s)?(?:{'|'.join(forms)})|{weekday}|{lone_month})"
    )
    numbered = [
        {_bare(name): number for name, number in each.items()} for each in (short_months | months, short_days | days)
    ]
    return pattern, *numbered
