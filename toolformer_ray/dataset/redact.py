"""Keeps credentials out of a run folder, which is made to be shared."""

import re
from typing import Any

HIDDEN = "<hidden>"

_USER = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s=]*=\S*")
_SECRET = r"(?:token|secret|passw(?:or)?d|pwd|key|key_?id|auth|authorization|credential)s?"
_SECRET_NAME = re.compile(rf"{_SECRET}$", re.IGNORECASE)
# Inside a string: `password=x` in a connection string or a flag, a header such as `X-Api-Key: x`, and `Bearer x`.
_SECRET_PART = re.compile(
    rf"""((?<![^\s;&,"'=])[\w-]*{_SECRET}=)(?:"[^"]*"|'[^']*'|[^\s;]+)"""
    rf"|(^(?:--[\w-]+=)?[\w-]*{_SECRET}: ?).+|(\bBearer )\S+",
    re.IGNORECASE,
)
_SECRET_GROUPS = ("env", "env_vars", "headers")


def without_secrets(value: Any, name: str = "") -> Any:
    """Plain data less the user and query of each URI, and less any string whose name says that it is a secret."""
    if isinstance(value, dict):
        hide_all = name in _SECRET_GROUPS
        return {key: HIDDEN if hide_all else without_secrets(each, str(key)) for key, each in value.items()}
    if isinstance(value, list | tuple):
        # In a command line, a value is named by the flag before it.
        names = [each if isinstance(each, str) and each.startswith("--") else name for each in (None, *value)]
        return [without_secrets(each, before) for before, each in zip(names, value, strict=False)]
    if not isinstance(value, str):
        return value
    if _SECRET_NAME.search(name):
        return HIDDEN
    return _SECRET_PART.sub(rf"\1\2\3{HIDDEN}", _QUERY.sub(r"\1", _USER.sub("", value)))
