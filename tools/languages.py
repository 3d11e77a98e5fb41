"""Language identification, by lingua, whose wheel holds its models. It is made for text of a few words."""

from functools import cache, lru_cache
from typing import Any, NamedTuple


class Guess(NamedTuple):
    """The likeliest language other than English."""

    code: str  # ISO 639-3
    confidence: float  # against every other language
    odds: float  # its share against English alone, from 0 to 1


@lru_cache(maxsize=1 << 16)
def identify(text: str) -> Guess:
    values = _detector().compute_language_confidence_values(text)
    english = next(each.value for each in values if each.language.name == "ENGLISH")
    best = next(each for each in values if each.language.name != "ENGLISH")
    odds = best.value / (best.value + english) if best.value else 0.0
    return Guess(best.language.iso_code_639_3.name.lower(), best.value, odds)


def is_english(word: str) -> bool:
    """Whether English uses the word once in a million or more. A look-up is a thousand times faster than `identify`."""
    return all(part in _english_words() for part in word.casefold().replace("’", "'").removesuffix("'s").split("-"))


@cache
def _english_words() -> frozenset[str]:
    from wordfreq import iter_wordlist

    return frozenset(iter_wordlist("en", "small"))


@cache
def _detector() -> Any:
    from lingua import LanguageDetectorBuilder

    return LanguageDetectorBuilder.from_all_languages().build()
