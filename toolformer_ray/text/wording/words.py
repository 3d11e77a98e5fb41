"""Sentences, the words that carry their content, and those words' stems."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import regex

from toolformer_ray.text.spelling import UNSPACED, caseless, folded

_SENTENCE_END = regex.compile(
    r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|Jr|Sr|Mt|No|vs)\.)(?<!\bMrs\.)[\"”’)]{0,2} +(?![ a-z])|\n\s*"
    r"|(?:(?![.!?]|．\d)\p{Sentence_Terminal})+[\p{Pe}\p{Pf}]*\s*"  # those of other scripts, such as 。 and ।
)
_UNSPACED_RUN = regex.compile(rf"({UNSPACED}+)")
_ENDING = re.compile(r"(?<=[^\W\d]{3})(?:ation|ing|ion|ed|er|or|e|y|ie)?s?$")
_WORD = regex.compile(r"\d+(?:[.,]\d+)*|[\p{L}\p{Nl}\p{No}][\p{L}\p{Nl}\p{No}\p{M}]*")
_FUNCTION_WORDS = frozenset(
    regex.findall(
        r"\w+",
        """a about after all also an and any are as at be been before being between both but by can could did do does
        during each for from had has have he her here him his how i if in into is it its just many may me more most much
        my no not of on one only or other our out over s she should so some such t than that the their them then there
        these they this those through to under up us was we were what when where which while who whom whose why will
        with would you your""",
    )
)


def _words(text: str) -> list[str]:
    return [word.replace(",", "") for word in _WORD.findall(caseless(text))]


def content_words(text: str) -> list[str]:
    """The words and numbers of `text` in order, case-folded, without function words or thousands commas."""
    return [word for word in _words(text) if word not in _FUNCTION_WORDS]


def sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for end in _SENTENCE_END.finditer(text):
        yield start, end.end()
        start = end.end()
    if start < len(text):
        yield start, len(text)


def stems(text: str) -> list[str]:
    """Content words without their endings, so that "directed" meets "director", and without accents."""
    return [stem for word in content_words(text) for stem in _stems(word)]


@lru_cache(maxsize=1 << 16)
def _stems(word: str) -> tuple[str, ...]:
    """Where no space shows the words, each letter and each pair of letters stands for one."""
    found: list[str] = []
    for place, part in enumerate(_UNSPACED_RUN.split(folded(word))):
        if place % 2:
            found += [*part, *map("".join, pairwise(part))]
        elif part:
            found.append(_ENDING.sub("", part, count=1) if len(part) < 40 else part)
    return tuple(found)
