"""Finds foreign phrases in English text."""

from collections.abc import Iterator
from itertools import dropwhile, takewhile

import regex

from toolformer_ray import content_words
from toolformer_tools.languages import identify, is_english

MAX_PHRASE_WORDS = 20
FOREIGN_ODDS = 0.8
LONE_CONFIDENCE = 0.15
CHUNK_WORDS = 5  # about ten tokens of foreign text
CHUNK_CONFIDENCE = 0.5  # lingua is less sure of itself than fastText, for which the paper asks 0.8

_WORD = r"\p{L}[\p{L}\p{M}]*+(?:['’-][\p{L}\p{M}]+)*+"
_RUN = regex.compile(rf"{_WORD}(?:(?: |, (?=[^\P{{L}}\p{{Latin}}])){_WORD})*+")
_QUOTED = regex.compile(r"(?<![^\s(])[\"“«„] ?([^\"“”«»\[\]\n\d]{3,160}?)[,.]? ?[\"”»“]")
_NOT_LATIN = regex.compile(r"[^\P{L}\p{Latin}]")
_MEANS = r"(?:mean(?:s|t|ing)|translat\w+|literally|that is,|in English|\p{Lu}\w+(?:ish|ch|an|ese|ic|in|ek) for)(?!\w)"
_SAYS_MEANING = regex.compile(rf"[^\w\n]{{1,4}}(?:\w+,? ){{0,3}}{_MEANS}")
_MAY_GLOSS = regex.compile(r"[?!]?[\"”»’']?(?:,? [(\"“‘']|[,:] |,? or | ?[—–] ?| - )|[,.?!][\"”»] ")
_LINK = regex.compile(rf" (?={_MEANS}|or |which )")
# English function words that are everyday words of other languages too.
_SHARED = frozenset(regex.findall(r"\w+", "a all also an as be do he her i in is me no of on or so to was we will"))
_OPENERS = _SHARED.union(("say", "old", "cry")).difference(("i", "in", "no"))


def foreign_phrases(text: str) -> Iterator[tuple[int, int]]:
    """The spans of phrases that a meaning may follow. Cheap tests come first, as most text has none."""
    quotes = [match.span(1) for match in _QUOTED.finditer(text)]
    yield from (span for span in quotes if _is_glossed_foreign(text, *span, quoted=True))
    for run in _RUN.finditer(text):
        if any(start <= run.start() and run.end() == end for start, end in quotes):
            continue
        end = run.start() + len(_LINK.split(run[0], maxsplit=1)[0])
        if _MAY_GLOSS.match(text, end) or _SAYS_MEANING.match(text, end):
            start = end - len(_foreign_tail(text[run.start() : end]))
            if start < end and _is_glossed_foreign(text, start, end, quoted=False):
                yield start, end


def has_foreign_chunk(text: str) -> bool:
    """The paper's rule: a chunk that is confidently not English, with English before it and after it."""
    words = regex.findall(_WORD, text)
    guesses = [identify(" ".join(words[i : i + CHUNK_WORDS])) for i in range(0, len(words), CHUNK_WORDS)]
    english = [i for i, guess in enumerate(guesses) if guess.odds < 0.5]
    return bool(english) and any(guess.confidence > CHUNK_CONFIDENCE for guess in guesses[english[0] : english[-1]])


def _foreign_tail(run: str) -> str:
    """The run without its English opening: "the old saying tout est bien" loses three words."""
    words = run.split(" ")[-MAX_PHRASE_WORDS:]
    if _NOT_LATIN.search(run):
        return " ".join(dropwhile(lambda word: not _NOT_LATIN.search(word), words))
    tail = list(takewhile(lambda word: not _is_english_function_word(word), reversed(words)))[::-1]
    return " ".join(dropwhile(lambda word: is_english(word) and (len(word) > 3 or word in _OPENERS), tail))


def _is_english_function_word(word: str) -> bool:
    return not content_words(word) and word.lower() not in _SHARED


def _is_glossed_foreign(text: str, start: int, end: int, *, quoted: bool) -> bool:
    phrase = text[start:end]
    words = regex.findall(_WORD, phrase)
    rare = [word for word in words if not is_english(word)]
    if not rare or sum(map(_is_english_function_word, words)) > len(words) // 4:
        return False
    if _SAYS_MEANING.match(text, end):
        return identify(phrase).odds > FOREIGN_ODDS
    # With nothing but punctuation to go by, most rare words are names and jargon. Phrases have small words too.
    bare = not quoted and not _NOT_LATIN.search(phrase)
    if not _MAY_GLOSS.match(text, end) or len(phrase) < 2 or (bare and not _reads_as_phrase(words)):
        return False
    return identify(phrase).odds > FOREIGN_ODDS and identify(phrase).confidence > LONE_CONFIDENCE


def _reads_as_phrase(words: list[str]) -> bool:
    small = [word for word in words[:-1] if len(word) <= 3 and word.lower() not in _SHARED]
    rare = [word for word in words if word.islower() and len(word) > 3 and not is_english(word)]
    return len(words) > 2 and bool(small) and bool(rare)
