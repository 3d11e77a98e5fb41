"""What the card and the report share: templates in which outside text stays text, and a funnel's steps in words."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2

from toolformer_ray.run import reasons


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
            steps[unit].append(Step(reason, reasons.reason(reason).meaning, count, left))
    return steps


def _markdown_text(value: Any) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(value).split()))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("toolformer_ray.run.publishing"),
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
