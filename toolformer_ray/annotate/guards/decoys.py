"""Decoys: a seeded sample of the run's own windows with their digits redrawn. Whatever is kept in one is chance."""

import random
import re
from dataclasses import dataclass, replace
from functools import cache, cached_property

from toolformer_ray.engines.base import derive_seed
from toolformer_ray.text.records import Document, Proposal, Window

SHARE = 0.5
REDRAWN = 2  # digits of a number

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_NEXT_HAS_DIGIT = re.compile(r" ?\S{0,4}\d")


class Decoy(Document):
    __slots__ = ()


@dataclass
class Redrawing:
    """Of one document."""

    document: Document
    seed: int
    share: float

    def applies(self, window: Window) -> bool:
        return bool(self.share and _NUMBER.search(self.document.text, window.calls_from, window.end))

    def of(self, window: Window) -> Window | None:
        """The window's decoy, if it is in the sample."""
        sampled = random.Random(derive_seed(self.seed, self.document.id, window.start, "decoy")).random() < self.share
        return replace(window, document=self._decoy) if sampled else None

    @cached_property
    def _decoy(self) -> Decoy:
        """A number keeps its size and its zeros, and is the same wherever it stands.

        So years stay years, round numbers stay round, and repeats stay repeats, as all of those make chance likelier.
        """
        real, draw = self.document, random.Random(derive_seed(self.seed, self.document.id, "digits"))

        @cache
        def redrawn(number: str) -> str:
            letters = list(number)
            for at in [at for at, each in enumerate(number) if each.isdecimal() and int(each)][-REDRAWN:]:
                digit = int(number[at])
                letters[at] = chr(ord(number[at]) - digit + (digit + draw.randrange(8)) % 9 + 1)
            return "".join(letters)

        return Decoy(
            real.id, _NUMBER.sub(lambda match: redrawn(match[0]), real.text), real.url, real.date, real.columns
        )


def is_about_digits(window: Window, proposal: Proposal) -> bool:
    """Any other call is as sound in a decoy as in the real text."""
    return proposal.input is not None and bool(_NEXT_HAS_DIGIT.match(window.document.text, proposal.offset))
