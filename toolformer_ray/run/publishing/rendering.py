"""What the card and the report share: templates in which outside text stays text."""

import re
from functools import cache
from typing import Any

import jinja2

from toolformer_ray.run import reasons


def _markdown_text(value: Any) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(str(value).split()))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            [jinja2.PackageLoader("toolformer_ray.run.publishing"), jinja2.PackageLoader("toolformer_ray", "")]
        ),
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
    """A kind's own template goes by its path in the package."""
    return _environment().get_template(template).render(values, reasons=reasons)
