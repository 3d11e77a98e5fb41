"""The names in a text, told by how they are written. No list of names and no grammar is used."""

from collections.abc import Iterator
from typing import NamedTuple

import regex

from toolformer_ray.text.spelling import LETTER, UNSPACED
from toolformer_ray.text.wording.words import content_words

_CAPITALISED = rf"(?:(?:\p{{Lu}}\.)+|\p{{Lu}}(?:{LETTER}|\d|[-&](?=\w)|['’](?={LETTER}{{2}}))*)"
_WORD = regex.compile(rf"(?<!{LETTER}|[\d_]|\w['’-]){_CAPITALISED}")
_SET_APART = regex.compile(r"\p{Katakana}[\p{Katakana}ー・]+|(?<=[《〈「『])[^《〈「『》〉」』\n]{2,20}(?=[》〉」』])")
_CASELESS = regex.compile(
    rf"(?<!{LETTER})(?=((?:(?!{UNSPACED})\p{{Lo}}\p{{M}}*){{3,}}))|(?=((?:(?!\p{{Hiragana}}){UNSPACED}\p{{M}}*){{3}}))"
)


class Name(NamedTuple):
    start: int
    end: int
    marked: bool = True  # False where the script does not show whether it is a name


def read_names(text: str) -> list[Name]:
    """In order: runs of capitalised words, katakana, and titles in corner or angle brackets.

    In a script without capitals any longer word may be a name, and so may any three letters where it has no spaces.
    """
    names = [*_capitalised(text)]
    if not text.isascii():
        names += (Name(*match.span()) for match in _SET_APART.finditer(text))
        taken = {at for name in names for at in range(name.start, name.end)}
        spans = (match.span(match.lastindex) for match in _CASELESS.finditer(text))
        names += (Name(start, end, marked=False) for start, end in spans if taken.isdisjoint(range(start, end)))
    return sorted(names)


def _capitalised(text: str) -> Iterator[Name]:
    name: Name | None = None
    for word in _WORD.finditer(text):
        if name and text[name.end : word.start()] == " " and word[0] != "I":
            name = Name(name.start, word.end())
        elif content_words(word[0]) or (len(word[0]) > 1 and word[0].isupper()):  # not "In" or "The", but "US"
            yield from filter(None, [name])
            name = Name(*word.span())
    yield from filter(None, [name])
