"""Cuts a packed pass into tiles: neighbouring queries, and the union of the tokens that they attend to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

MAX_KEYS = 4096  # of a tile that holds several runs


@dataclass(frozen=True)
class Run:
    """The tokens that one sequence adds to the tree, which end its path."""

    path: np.ndarray
    tokens: Sequence[int]

    @property
    def positions(self) -> np.ndarray:
        return np.arange(len(self.path) - len(self.tokens), len(self.path))

    @property
    def slots(self) -> np.ndarray:
        return self.path[-len(self.tokens) :]


@dataclass
class Tile:
    runs: list[Run] = field(default_factory=list)
    shared: list[int] = field(default_factory=list)  # how much of each run's path the run before it has too
    queries: int = 0
    keys: int = 0

    def add(self, run: Run, shared: int) -> None:
        self.runs.append(run)
        self.shared.append(shared)
        self.queries += len(run.tokens)
        self.keys += len(run.path) - shared

    def layout(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each key's slot and position, and for each query, which keys lie on its sequence's path."""
        slots, positions = np.empty((2, self.keys), np.int64)
        on_path = np.zeros((len(self.runs), self.keys), bool)
        start = 0
        for index, (run, shared) in enumerate(zip(self.runs, self.shared, strict=True)):
            end = start + len(run.path) - shared
            slots[start:end] = run.path[shared:]
            positions[start:end] = np.arange(shared, len(run.path))
            on_path[index, :start] = on_path[index - 1, :start] & (positions[:start] < shared)
            on_path[index, start:end] = True
            start = end
        return slots, positions, on_path.repeat([len(run.tokens) for run in self.runs], axis=0)


def common_length(first: np.ndarray, second: np.ndarray) -> int:
    length = min(len(first), len(second))
    differing = np.flatnonzero(first[:length] != second[:length])
    return int(differing[0]) if len(differing) else length


def cut(runs: Sequence[Run], overhead: int) -> Iterator[Tile]:
    """A run joins the tile before it unless that adds more masked query-key pairs than a new tile's `overhead`."""
    tile = Tile()
    # This order is a depth-first walk of the tree, so a run shares most with the one before it.
    for run in sorted(runs, key=lambda run: run.path.tobytes()):
        shared = common_length(tile.runs[-1].path, run.path) if tile.runs else 0
        own = len(run.path) - shared
        masked = tile.queries * own + len(run.tokens) * (tile.keys - shared)
        if tile.runs and (masked > overhead or tile.keys + own > MAX_KEYS):
            yield tile
            tile, shared = Tile(), 0
        tile.add(run, shared)
    yield tile
