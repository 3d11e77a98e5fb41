"""The errors that the command line prints without a traceback. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable


class ToolformerError(Exception):
    """Base of every expected failure."""


class UserError(ToolformerError):
    """A wrong argument, setting or input."""


class SetupError(ToolformerError):
    """The machine lacks something: an extra, a device, a reachable service."""


class RunError(ToolformerError):
    """A run had to stop. Its finished shards are safe, and the same command resumes it."""


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name that a mistyped one most resembles."""
    return next(iter(difflib.get_close_matches(name, list(known), n=1, cutoff=0)), "")
