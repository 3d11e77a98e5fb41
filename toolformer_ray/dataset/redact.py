"""Keeps credentials out of a run folder, which is made to be shared."""

import re
from typing import Any

HIDDEN = "<hidden>"

_USER = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s=]*=\S*")
_SECRET_NAME = re.compile(r"(token|secret|passw(or)?d|key|key_?id|auth|authorization|credentials?)$", re.IGNORECASE)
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
    flag, equals, _ = value.partition("=")
    if equals and flag.startswith("--") and _SECRET_NAME.search(flag):
        return f"{flag}={HIDDEN}"
    return _QUERY.sub(r"\1", _USER.sub("", value))
