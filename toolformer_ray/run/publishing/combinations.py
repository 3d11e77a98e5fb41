"""Every combination of the tools' thresholds at once, so that the report can hold exact counts for each.

A set of combinations is an int with one bit for each. A rule is then a few bitwise operations on a call, however many
combinations there are.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from toolformer_ray.run.funnel import Drop
from toolformer_ray.text.records import ScoredCall

type Cells = int
type Verdicts = dict[Drop | None, Cells]  # where one call meets each fate; None: it is kept

_PENDING = 4096  # distinct sets that a count holds before it adds them up


class Grid:
    """`stops` has each tool's thresholds, in rising order. The last tool's varies fastest."""

    def __init__(self, stops: Mapping[str, Sequence[float]]) -> None:
        self.stops = stops
        self.shape = tuple(map(len, stops.values()))
        self.size = math.prod(self.shape)
        self.all: Cells = (1 << self.size) - 1
        self._reached = {
            name: [int.from_bytes(np.packbits(at < n, bitorder="little"), "little") for n in range(at.max() + 2)]
            for name, at in zip(stops, np.indices(self.shape), strict=True)
        }

    def passing(self, call: ScoredCall) -> Cells:
        """Where the call's gain reaches its tool's threshold."""
        return self._reached[call.tool][bisect_right(self.stops[call.tool], call.gain)]

    def where(self, tool: str, stops: Collection[float]) -> Cells:
        """Where the tool's threshold is one of these."""
        reached = self._reached[tool]
        return sum(reached[at + 1] ^ reached[at] for at, stop in enumerate(self.stops[tool]) if stop in stops)

    def ones(self, cells: Cells) -> NDArray[np.int64]:
        packed = np.frombuffer(cells.to_bytes(self.size // 8 + 1, "little"), np.uint8)
        return np.unpackbits(packed, count=self.size, bitorder="little").astype(np.int64)


class Table:
    """A whole number for each combination."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._values = np.zeros(grid.size, np.int64)
        self._pending: Counter[Cells] = Counter()

    def add(self, cells: Cells, amount: int = 1) -> None:
        self._pending[cells] += amount
        if len(self._pending) > _PENDING:
            self._add_up()

    def _add_up(self) -> None:
        for cells, amount in self._pending.items():
            self._values += amount * self._grid.ones(cells)
        self._pending.clear()

    def to_json(self) -> tuple[list[int], list[int]]:
        """Where the number changes, as gaps between places, and by how much. Most places have no change.

        The number at a combination is the sum of the changes at those that have no higher threshold for any tool.
        """
        self._add_up()
        changes = self._values.reshape(self._grid.shape)
        for axis in range(changes.ndim):
            changes = np.diff(changes, axis=axis, prepend=0)
        places = np.flatnonzero(changes)
        return np.diff(places, prepend=0).tolist(), changes.ravel()[places].tolist()


class Quota:
    """Room for `limit` things in each combination. The count is kept in binary, one set of cells for each digit."""

    def __init__(self, grid: Grid, limit: int) -> None:
        start = (1 << limit.bit_length()) - limit  # so that it overflows at the limit
        self._digits = [grid.all * (start >> digit & 1) for digit in range(limit.bit_length())]
        self.room: Cells = grid.all if limit else 0

    def admit(self, cells: Cells) -> Cells:
        """Counts one more in those of `cells` that have room, and returns them."""
        carry = admitted = cells & self.room
        for at, digit in enumerate(self._digits):
            if not carry:
                break
            self._digits[at], carry = digit ^ carry, digit & carry
        self.room ^= carry
        return admitted
