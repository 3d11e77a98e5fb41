"""Cuts a document into windows: at paragraph and sentence ends, else between two words.

The text is tokenized a block at a time, so time is linear and memory is flat in the document's length.
"""

from bisect import bisect_left
from collections.abc import Iterator

import regex

from toolformer_ray.text.records import Document, Window
from toolformer_ray.text.spelling import OPENS_UNSPACED, WORD
from toolformer_ray.text.tokens import Encoder

MAX_CHARS_PER_TOKEN = 16  # on average over a window
WINDOWS_PER_BLOCK = 8

_WORD_START = regex.compile(rf"(?<!\S)(?=\S)|{OPENS_UNSPACED.pattern}")
_CUTS = tuple(
    regex.compile(rf"(?r)(?:{pattern})")  # searched from the end
    for pattern in (
        r"\S(?=[^\S\n]*\n)",
        # Three letters: not "Dr." or "U.S."
        r"(?:[\p{L}\p{M}]{3}|[\d%)\"”’])[.!?…][\"”’')]*(?=\s)|[。！？][”’」』）]*(?=[^”’」』）])",
        rf"\S(?:(?=\s)|{OPENS_UNSPACED.pattern})",
    )
)


class _Block:
    """The tokens of a stretch of text, for counting."""

    def __init__(self, text: str, start: int, chars: int, encoder: Encoder) -> None:
        self.text, self.start, self.encoder = text, start, encoder
        self.end = min(len(text), start + chars)
        self.offsets = encoder.encode_with_offsets(text[start : self.end])[1]

    def tokens_before(self, position: int) -> int:
        return bisect_left(self.offsets, (position - self.start,))

    def first_token(self, word: regex.Match[str]) -> int:
        """The index from which to count a window that opens with `word`, which it spells with a leading space."""
        return self.tokens_before(word.end()) - len(self.encoder.encode(" " + word[0]))

    def reach(self, word: regex.Match[str], tokens: int) -> int:
        """How far that many tokens go, from the start of `word`."""
        if word.end() > self.end:
            return word.start()
        index = max(0, self.first_token(word) + tokens)
        return self.start + self.offsets[index][0] if index < len(self.offsets) else self.end

    def context_start(self, position: int, lowest: int, tokens: int) -> int:
        """The earliest word start from which `position` is at most that many tokens away."""
        last = self.tokens_before(position)
        earliest = self.start + self.offsets[max(0, last - tokens)][0] if tokens else position
        for start in _WORD_START.finditer(self.text, max(lowest, earliest), position):
            word = WORD.match(self.text, start.start())
            if word and last - self.first_token(word) <= tokens:
                return word.start()
        return position


def cut_windows(document: Document, encoder: Encoder, tokens: int, context_tokens: int = 0) -> Iterator[Window | int]:
    """The windows in order. A run of text that no window can hold is skipped, and yields its length instead."""
    text = document.text
    last = len(text.rstrip())
    span = (tokens + context_tokens) * MAX_CHARS_PER_TOKEN
    block: _Block | None = None
    done = context_from = 0
    while word := WORD.search(text, done):
        start = word.start()
        if block is None or block.end < min(len(text), start + span):
            context_from = max(context_from, start - span)
            block = _Block(text, context_from, WINDOWS_PER_BLOCK * span, encoder)
        reach = min(block.reach(word, tokens), start + span)
        end = last if reach >= last else _best_cut(text, start, reach)
        if end is None:
            yield len(word[0])
            done = context_from = word.end()
            continue
        first = block.context_start(start, context_from, context_tokens)
        yield Window(document, first, end, calls_from=max(first, done))
        done = end


def _best_cut(text: str, start: int, reach: int) -> int | None:
    """The strongest boundary that leaves the window at least half full, or else the last end of a word."""
    for pattern, least in zip(_CUTS, ((start + reach) // 2, (start + reach) // 2, start), strict=True):
        match = pattern.search(text, start, reach + 1)
        if match and match.end() > least:
            return match.end()
    return None
