"""Each tool's histogram of gains, and the thresholds at which its slider stops."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from toolformer_ray.run.publishing.scored import WITHOUT_TEXT, ScoredRun

PAPER_THRESHOLDS = (0.5, 1.0, 2.0)

_MOST_COMBINATIONS = 20_000
_MOST_STOPS = 160
_MOST_BARS = 60
_PER_UNIT = 20  # gains are counted in twentieths
_ROUND = (1000, 200, 100, 20, 10, 5, 1)  # twentieths: the roundest thresholds get a stop first
_TAIL = 0.005  # the share of gains at each end that the outermost bar takes in


@dataclass(frozen=True)
class Slider:
    name: str
    threshold: float
    floor: float
    low: float
    high: float
    bars: list[int]
    stops: list[float]


def sliders_of(scored: ScoredRun) -> list[Slider]:
    """The page holds counts for every combination of stops, so the more tools a run has, the fewer stops each gets."""
    floors = {tool.name: tool.settings["floor"] for tool in scored.record.tools}
    gains: dict[str, Counter[int]] = {name: Counter() for name in floors}
    for shard in scored.scan(WITHOUT_TEXT):
        for call in (call for verdicts in shard.verdicts for call, _ in verdicts):
            if call.gain >= floors[call.tool]:
                gains[call.tool][math.floor(call.gain * _PER_UNIT)] += 1
    sliders = [_slider(name, scored.rules.thresholds[name], floor, gains[name]) for name, floor in floors.items()]
    while math.prod(len(slider.stops) for slider in sliders) > _MOST_COMBINATIONS:
        max((slider.stops for slider in sliders), key=len).pop()
    for slider in sliders:
        slider.stops.sort()
    return sliders


def _slider(name: str, threshold: float, floor: float, gains: Counter[int]) -> Slider:
    """Its stops come with the most useful first."""
    if not gains:
        return Slider(name, threshold, floor, threshold, threshold, [], [threshold])
    first = max(math.floor(floor * _PER_UNIT), min(_quantile(gains, _TAIL) // 10 * 10, 0))
    span = max(_quantile(gains, 1 - _TAIL) + 1, first + _PER_UNIT, 5 * _PER_UNIT // 2) - first
    width = next((each for each in _ROUND[::-1] if span <= each * _MOST_BARS), math.ceil(span / _MOST_BARS))
    bars = [0] * math.ceil(span / width)
    for gain, count in gains.items():
        bars[min(max((gain - first) // width, 0), len(bars) - 1)] += count
    last = first + width * len(bars)
    low, high = first / _PER_UNIT, last / _PER_UNIT

    wanted = [threshold, *PAPER_THRESHOLDS, max(low, floor)]
    for step in _ROUND:
        multiples = (each / _PER_UNIT for each in range(math.ceil(first / step) * step, last + 1, step))
        wanted += sorted(multiples, key=lambda stop: abs(stop - threshold))
    stops: dict[float, float] = {}  # by their place on the axis: the run's own threshold may lie beyond an end
    for stop in wanted:
        if stop >= floor or stop == threshold:
            stops.setdefault(min(max(stop, low), high), stop)
    return Slider(name, threshold, floor, low, high, bars, list(stops.values())[:_MOST_STOPS])


def _quantile(gains: Counter[int], share: float) -> int:
    values, wanted = sorted(gains), share * gains.total()
    return next(
        value for value, seen in zip(values, accumulate(gains[v] for v in values), strict=True) if seen >= wanted
    )
