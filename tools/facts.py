"""Finds where a text is about to state something that could be looked up, and about what.

The words that follow decide only where to ask. What is asked comes from the words before.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import regex

from toolformer_ray import Window, content_words
from toolformer_tools.snippets import sentence_spans

Kind = Literal["name", "date", "number", "description"]

_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_YEAR = r"(?:1\d|20)\d\d"
_CAPITALISED = r"(?:(?:\p{Lu}\.)+|(?:St|Mt|Dr|Mrs?|Ms)\.|\p{Lu}[\p{L}\p{M}\d]*(?:(?:[-&]|['’](?!s\b))[\p{L}\d]+)*)"
_NAME = rf"{_CAPITALISED}(?: (?:(?:of the|of|de la|de|del|da|di|du|van|von|der|la|le|&) )?{_CAPITALISED}){{0,6}}"
_PHRASE = regex.compile(
    rf"(?<![\w'’-])(?:(?P<date>(?:(?:{_DAY} )?{_MONTH}(?: {_DAY})?,? )?{_YEAR}\b(?![.,]\d)|{_MONTH} {_DAY}\b)"
    rf"|(?P<number>\d+(?:[.,]\d+)*(?:st|nd|rd|th)?)\b|(?P<name>{_NAME}))"
)
_DESCRIPTION = regex.compile(r"\b(?:is|was) an? (?P<description>\p{Ll}[\p{L}-]+(?: \p{L}[\p{L}-]+){0,3})")
_CALENDAR_WORD = regex.compile(rf"{_MONTH}|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day")
_ADJECTIVE = regex.compile(r"\p{Lu}\p{Ll}+(?:ish|ese|an|ch|ic|ek) (\p{Ll}+)")
_PRONOUN = regex.compile(r"\b(?:[Hh]e|[Ss]he|It|They|His|Her|Its)\b")


@dataclass(frozen=True)
class Fact:
    answer: str
    kind: Kind
    lead: str  # the sentence up to the answer
    names: tuple[str, ...]  # in `lead`, in order
    topic: str | None  # the name that a pronoun in `lead` most likely stands for


def facts(window: Window) -> dict[int, Fact]:
    """Each name, date, number or description that is new to the window, by the offset of the space before it."""
    found = _facts(window.text)
    return {window.start + at: fact for at, fact in found.items() if window.start + at >= window.calls_from}


def without_asides(text: str) -> str:
    return regex.sub(r" ?(?:\([^()]*\)|\[[^\[\]]*\])", "", text)


@lru_cache(maxsize=1024)  # the proposers and every evidence check of a window ask; text as the key holds no document
def _facts(text: str) -> dict[int, Fact]:
    found = {}
    topic: str | None = None
    for start, end in sentence_spans(text):
        sentence = text[start:end]
        names: list[str] = []
        for at, answer, kind in _phrases(sentence):
            lead = sentence[:at]
            pronoun_for = topic if _PRONOUN.search(lead) else None
            space = len(lead.rstrip("\"“‘'($£€")) - 1
            placed = space > 0 and lead[space] == " "
            alone = kind != "name" or _stands_alone(sentence, at, answer)
            if placed and alone and (names or pronoun_for) and _is_new(answer, text[: start + at]):
                found[start + space] = Fact(answer, kind, lead[:space], tuple(names), pronoun_for)
            if kind == "name":
                names.append(answer)
        if names and not names[0].endswith("ly") and sentence.removeprefix("The ").startswith(f"{names[0]} "):
            topic = names[0]
    return found


def _phrases(sentence: str) -> list[tuple[int, str, Kind]]:
    found = []
    for match in (*_PHRASE.finditer(sentence), *_DESCRIPTION.finditer(sentence)):
        kind = match.lastgroup
        at, phrase = match.start(kind), match[kind]
        while kind == "name" and phrase and not _names_something(first := phrase.partition(" ")[0]):
            at, phrase = at + len(first) + 1, phrase[len(first) + 1 :]  # "In Paris", "The Beatles"
        if content_words(phrase) and not _CALENDAR_WORD.fullmatch(phrase):
            found.append((at, phrase, kind))
    return sorted(found)


def _names_something(word: str) -> bool:
    return word[0].isupper() and bool(content_words(regex.split("['’]", word)[0]))


def _stands_alone(sentence: str, at: int, name: str) -> bool:
    """False for the tail of a longer name, as in "Washington, D.C.", and for "French" in "by French troops"."""
    if sentence.endswith(", ", 0, at) and regex.fullmatch(r"(?:\p{Lu}\.)+|Inc|Ltd|Jr|Sr", name):
        return False
    adjective = _ADJECTIVE.match(sentence, at)
    return not (adjective and content_words(adjective[1])) or sentence.endswith((" a ", " an "), 0, at)


def _is_new(answer: str, before: str) -> bool:
    return content_words(answer)[0] not in content_words(before)
