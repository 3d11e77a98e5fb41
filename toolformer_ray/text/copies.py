"""Whether a passage copies a document. The document is read once; a passage then costs only its own length."""

from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

import regex

from toolformer_ray.text.spelling import UNSPACED, folded

RUN_WORDS = 12  # twice as many letters, in a script without spaces

_UNIT = regex.compile(rf"{UNSPACED}\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED}]+", regex.V1)
_UNSPACED = regex.compile(UNSPACED)


class Original:
    """A document's words, whatever their case, accents, punctuation and white space."""

    def __init__(self, text: str) -> None:
        self._words = _words(text)
        self._runs: dict[int, Sequence[int]] = {}  # sorted, by their length

    def is_quoted_by(self, text: str) -> bool:
        """Whether `text` has twelve words in a row of the document, or all of a shorter one."""
        return self._shares(_words(text), _run_length(text))

    def is_source_of(self, passage: str) -> bool:
        """Also true of a shorter passage that stands whole in the document, as a mere name or number may."""
        words = _words(passage)
        return self._shares(words, min(len(words), _run_length(passage)))

    def _shares(self, words: Sequence[int], length: int) -> bool:
        length = min(length, len(self._words))
        if not 0 < length <= len(words):
            return False
        if length not in self._runs:
            self._runs[length] = array("q", sorted(_runs(self._words, length)))
        known = self._runs[length]
        return any(known[bisect_left(known, run) % len(known)] == run for run in _runs(words, length))


@lru_cache(maxsize=16)  # the documents that a worker has in hand
def original(text: str) -> Original:
    return Original(text)


def _words(text: str) -> Sequence[int]:
    return array("q", (hash(word[0]) for word in _UNIT.finditer(folded(text))))


def _runs(words: Sequence[int], length: int) -> Iterator[int]:
    return map(hash, zip(*(islice(words, start, None) for start in range(length)), strict=False))


def _run_length(text: str) -> int:
    return RUN_WORDS * (2 if len(_UNSPACED.findall(text)) > len(text) / 2 else 1)
