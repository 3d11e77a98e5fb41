"""What the card and the report share: templates in which outside text stays text, and a funnel's steps in words."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from toolformer_ray.funnel import Drop

MEANINGS = {
    Drop.NO_TOKEN: "no token starts there",
    Drop.NOT_PROSE: "inside code, a link or a formula",
    Drop.WINDOW_CAP: "over the window's cap",
    Drop.PREDICTABLE: "the model needs no help there",
    Drop.MALFORMED: "not a well-formed call",
    Drop.DUPLICATE: "a repeat of another sample",
    Drop.LOOK_AHEAD: "the input uses later text",
    Drop.INVALID_ARGUMENTS: "invalid arguments",
    Drop.TOOL_FAILED: "the tool failed",
    Drop.NO_RESULT: "the tool gave no result",
    Drop.NO_EVIDENCE: "the result does not bear on the next words",
    Drop.REPEATED: "the same result stands a few words away",
    Drop.LESS_LIKELY: "a likelier input gives the same result",
    Drop.COINCIDENCE: "a coincidence",
    Drop.TOO_LONG: "too long for the model",
    Drop.NON_FINITE: "the engine gave no finite loss",
    Drop.NO_GAIN: "the result helps less than the floor",
    Drop.NOT_SOLVED: "its trace did not reach the right answer",
    Drop.ANSWER_DROPPED: "its trace's answer came from a dropped step",
    Drop.BELOW_THRESHOLD: "gain below the threshold",
    Drop.SAME_OFFSET: "a better call has the same place",
    Drop.DOCUMENT_CAP: "over the document's cap",
    Drop.TOOL_CAP: "over the tool's cap",
}


@dataclass(frozen=True)
class Step:
    reason: str
    meaning: str
    dropped: int
    left: int


def funnel_steps(funnel: dict[str, Any]) -> dict[str, list[Step]]:
    """The drops of a manifest's funnel in order, for `positions` and for `candidates`."""
    steps: dict[str, list[Step]] = {"positions": [], "candidates": []}
    for unit, drops in (("positions", funnel["positions_dropped"]), ("candidates", funnel["dropped"])):
        left = funnel[unit]
        for reason, count in drops.items():
            left -= count
            steps[unit].append(Step(reason, MEANINGS.get(reason, reason.replace("_", " ")), count, left))
    return steps


def _markdown_text(value: Any) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(value).split()))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("toolformer_ray.dataset"),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        n="{:,}".format, md=_markdown_text, share=lambda part, whole: f"{part / whole:.1%}" if whole else "0%"
    )
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)
