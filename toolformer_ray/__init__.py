"""Toolformer as a production job. This is what a tool needs; `toolformer_ray.api` has the commands.

Each name is imported on first use, so that a command, or an engine alone, does not pay for the rest.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolformer_ray.errors import SetupError, UserError
    from toolformer_ray.text.dates import Date
    from toolformer_ray.text.evidence import (
        is_mirror,
        is_writable,
        supplies_next_value,
        supplies_next_words,
    )
    from toolformer_ray.text.languages import Language
    from toolformer_ray.text.numbers import Number
    from toolformer_ray.text.records import Document, Proposal, Site, Window
    from toolformer_ray.text.spelling import UNSPACED, folded
    from toolformer_ray.text.values import Values
    from toolformer_ray.text.wording.words import content_words, sentence_spans, stems
    from toolformer_ray.toolbox.toolspec import Arguments, Cited, KnownAnswer, Settings, Tool, ToolFunction, tool

__all__ = [
    "UNSPACED",
    "Arguments",
    "Cited",
    "Date",
    "Document",
    "KnownAnswer",
    "Language",
    "Number",
    "Proposal",
    "Settings",
    "SetupError",
    "Site",
    "Tool",
    "ToolFunction",
    "UserError",
    "Values",
    "Window",
    "content_words",
    "folded",
    "is_mirror",
    "is_writable",
    "sentence_spans",
    "stems",
    "supplies_next_value",
    "supplies_next_words",
    "tool",
]

_HOMES = (
    "errors",
    "text.records",
    "text.spelling",
    "text.values",
    "text.wording.words",
    "text.evidence",
    "toolbox.toolspec",
)


def __getattr__(name: str) -> Any:
    modules = (importlib.import_module(f"{__name__}.{home}") for home in _HOMES if name in __all__)
    if home := next((module for module in modules if hasattr(module, name)), None):
        return getattr(home, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
