"""Calendar: today's date, which for a corpus is the date of the document."""

import datetime
import re
from collections.abc import Iterator, Sequence

from toolformer_ray import Arguments, KnownAnswer, Proposal, Site, Tool, Window

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

_MONTH = "|".join(f"{name[:3]}(?:{name[3:]}|t?\\.?)" if len(name) > 3 else name for name in MONTHS)
_DAY = r"[0-3]?\d(?!\d)"
_DATE = re.compile(
    rf"""(?<=[ ])(?=[A-Z\d])
    (?:(?P<weekday>{"|".join(WEEKDAYS)})\b,?[ ]?)?
    (?:(?:(?P<day_first>{_DAY})(?:st|nd|rd|th)?[ ](?:of[ ])?)?(?P<month>{_MONTH})(?![\w-])
       (?:[ ](?P<day>{_DAY})(?:st|nd|rd|th)?)?(?:,?[ ](?:of[ ])?(?=\d{{4}}))?)?
    (?P<year>(?:1[5-9]|20)\d\d(?![\w/–-]|[.,]\d))?""",
    re.VERBOSE,
)
_ANOTHER_TIME = re.compile(r"\b(?:last|next|every|each|since|until|through|following|previous|early|late) $", re.I)
_TIME_PREPOSITION = re.compile(r"\b(?:in|on|of|for|this|is|during|as of|now|it.s)(?: the)? $", re.I)
_NOW = re.compile(r"\b(?:today|tonight|this (?:morning|afternoon|evening))\b[^.!?\n]{0,24}$", re.I)


def _today(calls: Sequence[Arguments]) -> list[str | None]:
    return [describe(datetime.date.fromisoformat(call["date"])) if call.get("date") else None for call in calls]


def describe(date: datetime.date) -> str:
    return f"Today is {WEEKDAYS[date.weekday()]}, {MONTHS[date.month - 1]} {date.day}, {date.year}."


def _parts(mention: re.Match[str]) -> dict[str, str]:
    day = mention["day"] or mention["day_first"]
    parts = {"weekday": mention["weekday"], "month": (mention["month"] or "")[:3], "year": mention["year"]}
    return {name: value for name, value in (parts | {"day": day and str(int(day))}).items() if value}


def _propose(window: Window) -> Iterator[Proposal]:
    """Every place where a date starts. They share one call, and so one pass."""
    for mention in _DATE.finditer(window.document.text, max(window.start, window.calls_from) + 1, window.end):
        if mention[0]:
            yield Proposal(mention.start() - 1, "")


def _evidence(site: Site, input: str, result: str) -> bool:
    """The date that follows is today, this month or this year, and the window has not said so yet.

    A date that only shares a part with today's, as "March 3, 1995" does on a third of March, is a coincidence.
    """
    mention, today = _DATE.match(site.after, 1), _DATE.match(result, len("Today is "))
    if not mention or not today:
        return False
    said, known = _parts(mention), _parts(today)
    if not said or not said.items() <= known.items():
        return False
    before = site.before[-64:] + " "
    if len(said) == 1 and (
        _ANOTHER_TIME.search(before) or not (_TIME_PREPOSITION.search(before) or _NOW.search(before))
    ):
        return False  # a lone "May" or "2019" is as often a name or a number
    earlier = {part for each in _DATE.finditer(" " + site.before) if each[0] for part in _parts(each).items()}
    return not said.items() <= earlier


calendar = Tool(
    name="Calendar",
    description="Gives today's date.",
    parameters={"type": "object", "properties": {}, "additionalProperties": False},
    demonstrations=(
        "The library is closed today, [Calendar()] Monday, for repairs.",
        "The bridge opened in 1998, so it has stood for [Calendar()] 21 years now.",
        "Posted on [Calendar()] June 4, 2016 by the parks office.",
        "We have planted more trees in [Calendar()] 2021 than in any year before.",
        "The fair begins on May 9, which is [Calendar()] three days from now.",
    ),
    open=lambda: _today,
    fields=("date",),
    propose=_propose,
    evidence=_evidence,
    known_answer=KnownAnswer("", "Monday, January 30, 2023", {"date": "2023-01-30"}),
    batch_size=1024,
)
