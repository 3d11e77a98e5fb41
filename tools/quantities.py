"""The quantities that a text states, in digits or in words.

Much of what has digits is no quantity: dates, times, phone numbers, versions, ranges and labels such as "page 12".
Arithmetic on those is the commonest kind of coincidence, so they are left out here.
"""

import re
from typing import NamedTuple


class Quantity(NamedTuple):
    value: float
    text: str  # as a call spells it
    start: int  # of its word, a currency sign included
    end: int
    kind: str  # "plain", "money", "percent", "year", or "factor" for words such as "half" and "twice"
    in_digits: bool
    unit: str = ""  # the measure that follows, where one does: "hour", "km"


_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
_UNITS = {word: value for value, word in enumerate([*_SMALL.split(), "eighteen", "nineteen"], 1)}
_TENS = {"twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "seventy": 70, "eighty": 80, "ninety": 90}
_GROUPS = {"dozen": 12, "dozens": 12, "hundred": 100, "thousand": 1000}
_FACTORS = {
    **dict.fromkeys(("half", "halved", "twice", "double", "doubled", "doubles", "both", "pair", "pairs"), 2),
    **dict.fromkeys(("thrice", "triple", "tripled", "triples"), 3),
    **dict.fromkeys(("quarter", "quadruple", "quadrupled"), 4),
}
_PARTS = {"half": 2, "third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "sixth": 6, "eighth": 8, "tenth": 10}
_INITIALS = "".join(sorted({word[0] for word in ("a", *_UNITS, *_TENS, *_GROUPS, *_FACTORS)}))  # to skip words quickly
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:[a-z]{0,6}|\.)"

_DIGITS = re.compile(
    r"""(?=[\d$€£¥₹.])(?<![^\s(~"“])(?P<money>[$€£¥₹])?
    (?P<number>\d{1,2}/\d{1,2}|(?:[1-9]\d{0,2}(?:,\d{3}){1,4}|[1-9]\d{0,11}|0)(?:\.\d{1,4})?|\.\d{1,4})
    (?P<percent>[ ]?%|[ ]per[ ]?cent\b)?
    (?=[.,;:!?)"”]*(?:\s|$)|[-/][a-z]{2}|(?:k?g|[ckm]?m|ml|lbs?|ft|oz|mph)\b)""",
    re.VERBOSE | re.ASCII,
)
_WORDS = re.compile(
    rf"""\b(?=[{_INITIALS}])
    (?:(?P<count>a(?=[ ]\w+[ ](?:of|as|the)\b)|one|two|three|four|five)[ -](?P<part>{"|".join(_PARTS)})s?
    |(?P<tens>{"|".join(_TENS)})(?:[ -](?P<ones>{"|".join(list(_UNITS)[:9])}))?
    |(?P<word>{"|".join([*_UNITS, *_GROUPS, *_FACTORS])}))\b(?:[ ](?P<group>hundred|thousand))?
    (?P<percent>[ ]per[ ]?cent\b)?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_LABEL_BEFORE = re.compile(
    rf"""(?:\b(?:{_MONTH}|(?i:no|nos|pp?|vol|fig|figs|ch|sec|art|ext|ver|v)\.|(?i:pages?|chapters?|sections?|figures?|table
    |verses?|version|volume|issue|episode|season|article|step|part|level|grade|room|suite|route|highway|number|size|rule))
    |\#|\d[ ]?[-–:]|\b\d{{3}}\)?)[ ]$""",
    re.VERBOSE,
)
_LABEL_AFTER = re.compile(rf" ?(?:{_MONTH}\b|[AaPp]\.?[Mm]\b|o.clock|[-–] ?\d|\d{{3}}\b)")
_NAME_BEFORE = re.compile(r"[a-z,] [A-Z][A-Za-z]+ $")
_YEAR_BEFORE = re.compile(r"(?:\b(?i:in|since|by|from|until|year|to|and|before|after)|[,A-Z]\w*) $")
_CURRENCIES = ("dollar", "euro")
_SAME_UNIT = {
    "foot": "feet",
    "ft": "feet",
    "min": "minute",
    "hr": "hour",
    "lb": "pound",
    "oz": "ounce",
    "metre": "meter",
}
_UNIT = re.compile(
    rf"""[ -]?(?:more[ ])?(second|minute|hour|day|week|month|year|inch|yard|mile|[ckm]m|[km]?g|gram|ton|cup|tablespoon
    |teaspoon|gallon|ml|lit(?:er|re)|degree|cent|million|billion
    |{"|".join([*_CURRENCIES, *_SAME_UNIT, *_SAME_UNIT.values()])})
    (?:e?s)?\b""",
    re.VERBOSE,
)


def quantities(text: str) -> list[Quantity]:
    found = [each for match in _DIGITS.finditer(text) if (each := _from_digits(match))]
    if found:
        found += map(_from_words, _WORDS.finditer(text))
        found.sort(key=lambda each: each.start)
    return found


def _from_digits(match: re.Match[str]) -> Quantity | None:
    text, start, end = match.string, match.start(), match.end()
    spelled = match["number"].replace(",", "")
    if "/" in spelled:
        top, bottom = map(int, spelled.split("/"))
        return Quantity(top / bottom, spelled, start, end, "factor", True) if 0 < top < bottom else None
    unit = _unit_after(text, end)
    kind = "percent" if match["percent"] else "money" if match["money"] or unit in _CURRENCIES else "plain"
    if kind == "plain":
        near = max(0, start - 16)
        opens_list_item = (start == 0 or text[start - 1] == "\n") and text[end : end + 1] in (".", ")")
        if opens_list_item or _LABEL_BEFORE.search(text, near, start) or _LABEL_AFTER.match(text, end):
            return None
        if not unit and len(match["number"]) == 4 and match["number"].isdigit() and _is_year(int(spelled), text, start):
            kind = "year"
        elif _NAME_BEFORE.search(text, near, start) and not text[end + 1 : end + 2].islower():
            return None  # "Windows 10."
    if "." in spelled:
        spelled = ("0" + spelled if spelled[0] == "." else spelled).rstrip("0").rstrip(".")
    return Quantity(float(spelled), spelled, start, end, kind, True, unit)


def _is_year(number: int, text: str, start: int) -> bool:
    """A round number such as 2000 is a year only after a word that leads to one."""
    return 1700 <= number <= 2100 and (number % 50 != 0 or bool(_YEAR_BEFORE.search(text, max(0, start - 16), start)))


def _from_words(match: re.Match[str]) -> Quantity:
    word = {name: (text or "").lower() for name, text in match.groupdict().items()}
    if word["part"]:
        top, bottom = _UNITS.get(word["count"], 1), _PARTS[word["part"]]
        value, text = (bottom, str(bottom)) if top == 1 else (top / bottom, f"{top}/{bottom}")
        return Quantity(value, text, *match.span(), "factor", False)
    if word["word"] in _FACTORS:
        return Quantity(_FACTORS[word["word"]], str(_FACTORS[word["word"]]), *match.span(), "factor", False)
    number = _TENS[word["tens"]] + _UNITS.get(word["ones"], 0) if word["tens"] else (_UNITS | _GROUPS)[word["word"]]
    number *= _GROUPS.get(word["group"], 1)
    unit = _unit_after(match.string, match.end())
    kind = "percent" if word["percent"] else "money" if unit in _CURRENCIES else "plain"
    return Quantity(number, str(number), *match.span(), kind, False, unit)


def _unit_after(text: str, end: int) -> str:
    match = _UNIT.match(text, end)
    return _SAME_UNIT.get(match[1], match[1]) if match else ""
