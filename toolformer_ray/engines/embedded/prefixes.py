"""A bounded tree of the tokens whose keys and values are kept. Each token has a slot; a sequence is a path of slots."""

from collections.abc import Sequence

import numpy as np

ROOT = -1


class PrefixTree:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.held = 0  # slots that the current pass uses, and that therefore cannot be evicted
        self._children: dict[tuple[int, int], int] = {}
        self._edges = [(ROOT, 0)] * capacity
        self._free = list(range(capacity - 1, -1, -1))
        self._depth = np.zeros(capacity, np.int64)
        self._used = np.zeros(capacity, np.int64)  # the last pass that used each slot; 0 when free
        self._pass = 0

    def begin_pass(self) -> None:
        self._pass += 1
        self.held = 0

    def match(self, path: np.ndarray, tokens: Sequence[int]) -> np.ndarray:
        """`path`, which covers a prefix of `tokens`, continued as far as the tree goes."""
        slot = int(path[-1]) if len(path) else ROOT
        found = []
        for token in tokens[len(path) :]:
            if (slot := self._children.get((slot, token), ROOT)) == ROOT:
                break
            found.append(slot)
        return np.concatenate([path, found]) if found else path

    def unheld(self, path: np.ndarray) -> int:
        return int(np.count_nonzero(self._used[path] != self._pass))

    def hold(self, path: np.ndarray) -> None:
        self.held += self.unheld(path)
        self._used[path] = self._pass

    def grow(self, path: np.ndarray, tokens: Sequence[int]) -> np.ndarray:
        """The whole path of `tokens`, held, with new slots after the matched `path`."""
        self.hold(path)
        if not (count := len(tokens) - len(path)):
            return path
        if count > len(self._free):
            self._evict(count + self.capacity // 8)
        slots = [self._free.pop() for _ in range(count)]
        parents = [int(path[-1]) if len(path) else ROOT, *slots[:-1]]
        for slot, edge in zip(slots, zip(parents, tokens[len(path) :], strict=True), strict=True):
            self._children[edge] = slot
            self._edges[slot] = edge
        new = np.array(slots)
        self._depth[new] = np.arange(len(path), len(tokens))
        self.hold(new)
        return np.concatenate([path, new])

    def _evict(self, count: int) -> None:
        # A token is used whenever one below it is, so oldest first, then deepest first, leaves no orphan.
        idle = np.flatnonzero((self._used > 0) & (self._used < self._pass))
        evicted = idle[np.lexsort((-self._depth[idle], self._used[idle]))[:count]]
        self._used[evicted] = 0
        for slot in evicted.tolist():
            del self._children[self._edges[slot]]
            self._free.append(slot)
