"""The ways to fill a tool's slots from a window, the most natural first. They are made only as they are asked for."""

import heapq
import math
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any, NamedTuple

from toolformer_ray.annotate.propose.slots import Choice, Option, Slot
from toolformer_ray.text.values import Values

NEAREST = 12  # options for each slot beside the last value
OUT_OF_ORDER = 0.3  # the cost of a last value that is not for the last slot
NARROW = 4  # members
UNNAMED = 1.0  # the cost of a choice that the text does not name, besides that of its size


class Filling(NamedTuple):
    arguments: dict[str, Any]
    ready: int  # the offset by which the text has given every open value
    cost: float


def fillings(slots: Mapping[str, Slot], values: Values, steps: int) -> Iterator[Filling | None]:
    """A best-first search, from each value as the last one that a call uses. None says that its steps ran out."""
    options = {name: list(slot.options(values)) for name, slot in slots.items()}
    few = {name: slot for name, slot in slots.items() if isinstance(slot, Choice) and slot.few}
    opens = [name for name in slots if name not in few]
    # An entry has its priority, its cost and the options chosen so far, of which the first is that last value. The
    # priority leaves out what no option could have avoided, so that the best way on is followed to its end at once.
    heap: list[tuple[float, int, int, float, dict[str, Option]]] = []
    order = count()

    def push(priority: float, cost: float, chosen: dict[str, Option]) -> None:
        heapq.heappush(heap, (priority, -len(chosen), next(order), cost, chosen))

    for first in opens or few:
        for option in options[first]:
            cost = option.cost + OUT_OF_ORDER * (first not in opens[-1:])
            push(cost, cost, {first: option})
    if not slots:
        yield Filling({}, 0, 0.0)
    while heap and (steps := steps - 1):
        priority, _, _, cost, chosen = heapq.heappop(heap)
        last = next(iter(chosen.values()))
        if (name := next((each for each in (*opens[::-1], *few) if each not in chosen), None)) is None:
            yield Filling({name: chosen[name].argument for name in slots}, last.end, cost)
            continue
        found = list(_choices(few[name], options[name], chosen) if name in few else _earlier(options[name], chosen))
        least = min((extra for _, extra in found), default=0)
        for option, extra in found:
            push(priority + extra - least * (name not in few), cost + extra, chosen | {name: option})
    if heap:
        yield None


def _earlier(options: list[Option], chosen: Mapping[str, Option]) -> Iterator[tuple[Option, float]]:
    """The free values before the last one, the nearest first."""
    last, *_ = taken = chosen.values()
    free = [each for each in options if each.start < last.start and all(each.start != other.start for other in taken)]
    for rank, each in enumerate(reversed(free[-NEAREST:])):
        yield each, each.cost + math.log(1 + rank)


def _choices(slot: Choice, mentions: list[Option], chosen: Mapping[str, Option]) -> Iterator[tuple[Option, float]]:
    """The members that the text names, the nearest first. Of its wider choices, a call may leave one unnamed."""
    last, *_ = taken = chosen.values()
    used = {each.argument for each in taken if isinstance(each.argument, str)}
    nearest = sorted(mentions, key=lambda each: min(abs(each.start - last.end), abs(each.end - last.start)))
    named = {each.argument: each for each in reversed(nearest)}
    for rank, member in enumerate(
        each for each in dict.fromkeys(each.argument for each in nearest) if each not in used
    ):
        yield named[member], math.log(1 + rank)
    if len(slot.members) <= NARROW or all(each.start >= 0 for each in taken):
        for member in (each for each in slot.members if each not in named and each not in used):
            yield Option(member, -1, -1), UNNAMED * (1 + 2 * slot.is_named) + math.log(len(slot.members))
