"""The errors that the command line prints without a traceback. Each message names the cause and the remedy."""

import difflib
from collections.abc import Iterable

from toolformer_ray.util.redact import safe_message, safe_quotation


class ToolformerError(Exception):
    """Base of every expected failure."""

    def __str__(self) -> str:
        return safe_message(super().__str__())


class UserError(ToolformerError):
    """A wrong argument, setting or input."""


class SetupError(ToolformerError):
    """The machine lacks something: an extra, a device, a reachable service."""


class RunError(ToolformerError):
    """A run had to stop. Its finished shards are safe, and the same command resumes it."""


def quote(error: BaseException | str, *, kind: bool = False) -> str:
    """Another library's error, or its words, as one bounded line, less any secret that it holds."""
    error = unwrapped(error)
    named = f"{type(error).__name__}: " if kind and not isinstance(error, ToolformerError) else ""
    return safe_quotation(f"{named}{error}", 500)


def unwrapped[E](error: E) -> E | BaseException:
    return unwrapped(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def nearest(name: str, known: Iterable[str]) -> str:
    """The known name that a mistyped one most resembles."""
    return next(iter(difflib.get_close_matches(name, list(known), n=1, cutoff=0)), "")
