"""`given`: the calls that came with the document, written by a larger model or taken from logs."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter, itemgetter

from toolformer_ray.annotate.candidates import Drops
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.text.records import Document, Proposal, Window
from toolformer_ray.toolbox.toolspec import Tool


@dataclass
class Given:
    needs_model: bool = field(default=False, init=False)

    async def propose(self, trial: Trial) -> list[Proposal]:
        return given_in(trial.window, trial.tool)


def given_in(window: Window, tool: Tool) -> list[Proposal]:
    calls = window.document.given
    first, last = (bisect_left(calls, at, key=attrgetter("offset")) for at in (window.calls_from, window.end))
    return [Proposal(each.offset, each.input) for each in calls[first:last] if each.may_be_of(tool.name, tool.key)]


def count_strays(
    document: Document, spans: Sequence[tuple[int, int]], tools: Sequence[Tool], funnels: Mapping[str, Funnel]
) -> None:
    """The calls that no trial saw. `spans` are where the windows take calls, and `funnels` are the tried tools'.

    A call of a tool that the job lacks has no funnel of its own, so it counts in the first one.
    """
    for call in document.given:
        tool = next((each for each in tools if call.may_be_of(each.name, each.key)), None)
        span = bisect_right(spans, call.offset, key=itemgetter(0)) - 1
        if tool is None:
            reason = Drop.UNKNOWN_TOOL
        elif not document.has(tool.fields):
            reason = Drop.NO_FIELDS
        elif span < 0 or call.offset >= spans[span][1]:
            reason = Drop.NO_WINDOW
        else:
            continue
        if (name := tool.name if tool else next(iter(funnels), "")) in funnels:
            funnels[name].positions += 1
            if tool and 0 <= call.offset < len(document.text):
                Drops(name, document, funnels[name]).position(reason, [Proposal(call.offset, call.input)])
            else:
                funnels[name].positions_dropped[reason] += 1
