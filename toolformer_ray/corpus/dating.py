"""A document's date, from its URL or from a column. Only a whole, valid date counts, and none is ever guessed."""

import re
import warnings
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import cache
from typing import Any
from urllib.parse import unquote

from dateutil import parser

from toolformer_ray.errors import UserError

_NAMES = parser.parserinfo()
_YEAR, _MONTH, _DAY = r"(?P<year>(?:19|20)\d\d)", r"(?P<month>\d\d?|[a-z]{3,9})", r"(?P<day>\d\d?)"
_SEGMENT_END = r"(?=/|$|\.[a-z]+$)"
_IN_URL = [
    re.compile(pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        rf"/{_YEAR}[/-]{_MONTH}[/-]{_DAY}{_SEGMENT_END}",  # the 10 of /2019/03/10-best-films is no day
        rf"(?<![a-z\d]){_YEAR}(?P<mark>[-_.])(?P<month>\d\d)(?P=mark)(?P<day>\d\d)(?!\d)",
        r"(?<![a-z\d])(?P<year>199\d|20[0-3]\d)(?P<month>\d\d)(?P<day>\d\d)(?![a-z\d])",
        rf"/{_YEAR}/(?P<month>\d\d)(?P<day>\d\d)/",
        rf"/(?P<month>[a-z]{{3,9}})[/-]{_DAY}[/-]{_YEAR}{_SEGMENT_END}",
        rf"/{_DAY}[/-](?P<month>[a-z]{{3,9}})[/-]{_YEAR}{_SEGMENT_END}",
    )
]
_AROUND_PATH = re.compile(r"^(?:[^/?#]*//)?[^/?#]*|[?#].*")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)|((?:19|20)\d\d)(\d\d)(\d\d)(?:$|T|\d{6}$)")
_UNIX_TIME = re.compile(r"(?!19|20)(\d{9,10})(?:\d{3}|\.\d+)?")  # 2024010112 could be a date and an hour
_MISSING = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "unknown"})


class AmbiguousDate(ValueError):
    """The spelling fits more than one date."""


def date_in_url(url: str) -> str | None:
    """Reads the path alone: a date in the host or the query is that of an event or a search, not of the page."""
    path = unquote(_AROUND_PATH.sub("", url))
    for pattern in _IN_URL:
        for match in pattern.finditer(path):
            month = int(match["month"]) if match["month"].isdigit() else _NAMES.month(match["month"])
            with suppress(ValueError):
                return date(int(match["year"]), month or 0, int(match["day"])).isoformat()
    return None


@cache
def check_date_format(date_format: str) -> None:
    """`strptime` fills in what a format lacks, so a format must give back a day that was written in it."""
    probe = datetime(2023, 11, 23, tzinfo=UTC)
    with suppress(ValueError, re.PatternError), warnings.catch_warnings(action="ignore"):
        if datetime.strptime(probe.strftime(date_format), date_format).date() == probe.date():
            return
    raise UserError(
        f"corpus.date_format is {date_format!r}, which does not spell a day, a month and a year: "
        "give a format such as %d/%m/%Y, or leave out --date-column if the column holds no whole dates"
    )


def parse_date(value: Any, date_format: str | None = None) -> str | None:
    """The day as written, in no other time zone. None for an empty value; ValueError for one that is no whole date."""
    if isinstance(value, date):
        return value.isoformat()[:10]
    text = str(value).strip()
    if text.lower() in _MISSING:
        return None
    if date_format:
        check_date_format(date_format)
        return datetime.strptime(text, date_format).date().isoformat()
    if match := _YEAR_FIRST.match(text):
        return date(*(int(part) for part in match.groups() if part)).isoformat()
    if match := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(match[1]), UTC).date().isoformat()
    return _spelled_out(text).isoformat()


def _spelled_out(text: str) -> date:
    def read(default: datetime, dayfirst: bool = False) -> date:
        return parser.parse(text, default=default, dayfirst=dayfirst, ignoretz=True).date()

    # dateutil fills a missing part from `default`, so a part is missing if two defaults give two dates.
    # They are weeks apart, since a weekday moves a missing day forward.
    one, other = datetime(2000, 1, 1), datetime(2004, 3, 20)
    try:
        if len(text) > 100 or (day := read(one)) != read(other):
            raise ValueError(text)
        if day != read(one, dayfirst=True) or str(day.year) not in text:
            raise AmbiguousDate(text)
    except ArithmeticError:
        raise ValueError(text) from None
    return day
