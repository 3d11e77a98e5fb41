"""The share of a tool's kept calls that are coincidences, from its decoys, and the odds that hold that share down."""

import math
from array import array
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from toolformer_ray.run.record import Decoys

LEAST_DECOYS = 20  # windows
# With fewer real calls and fewer hits than these, one hit more or less would decide the fate of all.
ENOUGH_CALLS, ENOUGH_HITS = 20, 3


class Estimate(NamedTuple):
    share: float | None = None
    odds: float = -math.inf  # the least that a kept call has


class Chance:
    """Of one tool. It is given all the run's calls and decoys, and then asked."""

    def __init__(self, most: float) -> None:
        self._most, self._windows, self._sampled, self._has_digits = most, 0, 0, False
        self._real, self._decoys = array("d"), array("d")  # gain and odds, by turns
        self.at = cache(self._at)

    def add_call(self, gain: float, odds: float | None, result: str) -> None:
        self._real.extend(_pair(gain, odds))
        self._has_digits = self._has_digits or any(map(str.isdecimal, result))

    def add_decoys(self, decoys: Decoys) -> None:
        self._windows += decoys.windows
        self._sampled += decoys.sampled
        self._decoys.extend(number for each in decoys.calls for number in _pair(*each))

    def _at(self, threshold: float) -> Estimate:
        """At this threshold on gain: the lowest odds that bring the share down far enough, and the share then."""
        real, decoys = (_passing(each, threshold) for each in (self._real, self._decoys))
        if self._sampled < LEAST_DECOYS or not (self._has_digits and len(real)):
            return Estimate()
        floors = np.append(-np.inf, np.nextafter(decoys[np.isfinite(decoys)], np.inf))
        kept, hits = (len(each) - np.searchsorted(each, floors) for each in (real, decoys))
        shares = hits * self._windows / self._sampled / np.maximum(kept, 1)
        shares = np.minimum(shares, 1)
        if shares[0] > self._most and kept[0] < ENOUGH_CALLS and hits[0] < ENOUGH_HITS:
            return Estimate()
        low_enough = np.flatnonzero(shares <= self._most)
        best = low_enough[0] if len(low_enough) else shares.argmin()  # calls with no odds cannot be held back
        return Estimate(round(float(shares[best]), 4) if kept[best] else None, float(floors[best]))


def _pair(gain: float, odds: float | None) -> Iterable[float]:
    return gain, math.inf if odds is None else odds


def _passing(pairs: array[float], threshold: float) -> np.ndarray:
    """The odds, rising, of those whose gain is enough."""
    gains, odds = np.asarray(pairs).reshape(-1, 2).T
    return np.sort(odds[gains >= threshold])
