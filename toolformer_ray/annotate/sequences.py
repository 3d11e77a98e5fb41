"""A window as the model sees it: its tokens, the positions where a call may go, and their weights."""

from bisect import bisect_right
from functools import cached_property

from toolformer_ray.config.method import Weights
from toolformer_ray.text.evidence import MAX_WEIGHTED_TOKENS
from toolformer_ray.text.records import Window
from toolformer_ray.text.spelling import OPENS_UNSPACED, WORD
from toolformer_ray.text.tokens import Encoded, Encoder

WEIGHTS = tuple(weight / 15 for weight in (5, 4, 3, 2, 1))


class Tokenized:
    """`ids` is `encode(" " + window)`. A position is named by its offset in the source."""

    def __init__(self, window: Window, encoder: Encoder, weights: Weights) -> None:
        self.window = window
        self._text = " " + window.text
        self._encoder, self._kind = encoder, weights

    @cached_property
    def _encoded(self) -> Encoded:
        """Most windows have no proposal, and never need it."""
        return self._encoder.encode_with_offsets(self._text)

    @property
    def ids(self) -> list[int]:
        return self._encoded[0]

    @cached_property
    def positions(self) -> dict[int, int]:
        """From the offset of each space before a word, or start of an unspaced word, to the token that starts there."""
        text, shift = self._text, self.window.start - 1
        first = max(1, self.window.calls_from - shift)
        unspaced = set() if text.isascii() else {match.start() for match in OPENS_UNSPACED.finditer(text)}
        found: dict[int, int] = {}
        reached = 0
        for index, (start, end) in enumerate(self._encoded[1]):
            is_space = text[start] == " " and not text[start + 1].isspace()
            if start >= first and (is_space or (start in unspaced and start >= reached)):
                found.setdefault(start + shift, index)
            reached = end
        return found

    def weights(self, offset: int) -> list[float]:
        """One weight for each token from the position on."""
        if self._kind == "tokens":
            return list(WEIGHTS[: len(self.ids) - self.positions[offset]])
        return [WEIGHTS[word] for word in self._words(offset) if word < len(WEIGHTS)]

    def _words(self, offset: int) -> list[int]:
        """For each token from the position on, how many words later it stands. White space goes with the next word."""
        index = self.positions[offset]
        words = [
            bisect_right(self._word_ends, start) for start, _ in self._encoded[1][index : index + MAX_WEIGHTED_TOKENS]
        ]
        return [word - words[0] for word in words]

    @cached_property
    def _word_ends(self) -> list[int]:
        return [word.end() for word in WORD.finditer(self._text)]
