"""Toolformer as a production job. This is what a tool needs; `toolformer_ray.api` has the commands."""

from toolformer_ray.errors import SetupError, UserError
from toolformer_ray.evidence import content_words, is_mirror, is_writable, supplies_next_words
from toolformer_ray.records import Document, Proposal, Site, Window
from toolformer_ray.spelling import UNSPACED, folded
from toolformer_ray.toolspec import Arguments, Cited, KnownAnswer, Settings, Tool, ToolFunction, tool

__all__ = [
    "UNSPACED",
    "Arguments",
    "Cited",
    "Document",
    "KnownAnswer",
    "Proposal",
    "Settings",
    "SetupError",
    "Site",
    "Tool",
    "ToolFunction",
    "UserError",
    "Window",
    "content_words",
    "folded",
    "is_mirror",
    "is_writable",
    "supplies_next_words",
    "tool",
]
