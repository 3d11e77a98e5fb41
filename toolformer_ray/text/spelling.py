"""Text without the differences that a reader passes over: case, accents and Unicode's several forms of one letter."""

import unicodedata

import regex

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=Complex_Context}]"
"""A letter of a script that is written without spaces, such as Chinese, Japanese or Thai."""

LETTER = rf"(?:(?!{UNSPACED})[\p{{L}}\p{{M}}])"
"""One that would make a longer word of its neighbour."""

WORD = regex.compile(rf"{UNSPACED}\p{{M}}*|[^\s{UNSPACED[1:]}+")
"""A run of characters that are no white space or, in a script without spaces, one letter."""

OPENS_UNSPACED = regex.compile(
    rf"(?<=\S)(?={UNSPACED})(?!\p{{M}})|(?<={UNSPACED}\p{{M}}*\p{{P}}{{0,2}})(?=[\w\p{{Sc}}])(?!\p{{M}})"
)
"""In such a script, the start of a word: of one of its letters, or of a number or a foreign word among them."""

# In these scripts a mark is an accent, which writers often leave out. In others, such as Devanagari, it is a letter.
_OPTIONAL = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Hebrew}\p{Arabic}])\p{M}+|\p{Default_Ignorable_Code_Point}"
)
_STROKED = {  # ø, ł and their like, which Unicode does not take apart
    chr(code): named[1].lower()
    for code in range(0xC0, 0x250)
    if (named := regex.match(r"LATIN SMALL (?:LETTER|LIGATURE) (?:DOTLESS )?(\w|AE|OE)\b", unicodedata.name(chr(code))))
}
_LATIN = regex.compile(f"[{''.join(_STROKED)}]")


def caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def folded(text: str) -> str:
    """The same for "Malmö" and "MALMO", and for their full-width forms."""
    if text.isascii():
        return text.lower()
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", _LATIN.sub(lambda letter: _STROKED[letter[0]], bare))
