"""Making ids unique over a whole corpus, in eight bytes of memory a document."""

from collections.abc import Sequence

import numpy as np
import xxhash


class UniqueIds:
    """The first document with an id keeps it. A later one gets `#` and its own rank in the corpus added."""

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []  # sorted hashes; each run is over twice the size of the next
        self._documents = 0

    def assign(self, ids: Sequence[str | None]) -> list[str | None]:
        """Takes the corpus in order, in batches of any size. A None, which is a rejection, stays None."""
        hashes = [_hash(each or "") for each in ids]
        known = self._known(hashes)
        fresh: set[int] = set()
        unique: list[str | None] = []
        for name, key, taken in zip(ids, hashes, known, strict=True):
            if name is not None:
                self._documents += 1
                while taken or key in fresh:
                    name = f"{name}#{self._documents}"
                    key = _hash(name)
                    (taken,) = self._known([key])
                fresh.add(key)
            unique.append(name)
        self._remember(fresh)
        return unique

    def _known(self, hashes: list[int]) -> list[bool]:
        keys = np.array(hashes, np.uint64)
        found = np.zeros(len(keys), bool)
        for run in self._runs:
            found |= run.take(run.searchsorted(keys), mode="clip") == keys
        return found.tolist()

    def _remember(self, hashes: set[int]) -> None:
        if hashes:
            run = np.fromiter(hashes, np.uint64)
            while self._runs and len(self._runs[-1]) <= 2 * len(run):
                run = np.concatenate([self._runs.pop(), run])
            run.sort()
            self._runs.append(run)


def _hash(name: str) -> int:
    return xxhash.xxh3_64_intdigest(name.encode())
