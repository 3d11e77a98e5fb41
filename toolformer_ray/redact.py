"""Keeps credentials out of messages, and out of a run folder, which is made to be shared."""

import re
from typing import Any

HIDDEN = "<hidden>"

QUERY = r"\?[\w.-]+=.*"
"""Of a URI. Any other `?` is a wildcard."""

_USER = re.compile(r"(?<=://)[^/\s]*@")
_SLASHED_USER = re.compile(r"(?<=://)[^/\s:@\[]*:(?!\d+[/?,])[^\s@]*@")  # AWS's secrets hold slashes; a port has none
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s=]*=\S*")
_PASSWORD = r"(?:secret|passw(?:or)?d|passphrase|pwd)"
_SECRET = rf"(?:{_PASSWORD}|token|key|key_?id|auth|authorization|credential|cookie)s?"
_SECRET_NAME = re.compile(rf"{_SECRET}$", re.IGNORECASE)
_PASSWORD_NAME = re.compile(rf"{_PASSWORD}$", re.IGNORECASE)
# Inside a string: `password=x` in a connection string or a flag, a header such as `X-Api-Key: x`, and `Bearer x`.
_SECRET_PART = re.compile(
    rf"""((?<![^\s;&,"'=])[\w-]*{_SECRET}=)(?:"[^"]*"|'[^']*'|[^\s;]+)"""
    rf"|(^(?:--[\w-]+=)?[\w-]*{_SECRET}: ?).+|(\bBearer )\S+",
    re.IGNORECASE,
)
_JSON_SECRET = re.compile(rf'''({_SECRET}": ?)"[^"]*"''', re.IGNORECASE)
_KEY_IN_PATH = re.compile(r"(?<=[^/]/)(?=[A-Za-z_-]*\d)[\w-]{20,}(?=/|$)")
_SECRET_GROUPS = ("env", "env_vars", "headers")


def is_secret_name(name: str) -> bool:
    return _SECRET_NAME.search(name) is not None


def without_login(text: str) -> str:
    return _SLASHED_USER.sub("", _USER.sub("", text))


def without_secrets(value: Any, name: str = "") -> Any:
    """Plain data less the user and query of each URI, and less whatever has a name that says that it is a secret."""
    if isinstance(value, dict):
        if name in _SECRET_GROUPS or is_secret_name(name):
            return dict.fromkeys(value, HIDDEN)
        named = name not in ("tools", "resources")  # those may be called anything
        return {key: without_secrets(each, str(key) if named else "") for key, each in value.items()}
    if isinstance(value, list | tuple):
        # In a command line, a value is named by the flag before it.
        names = [each if isinstance(each, str) and each.startswith("--") else name for each in (None, *value)]
        return [without_secrets(each, before) for before, each in zip(names, value, strict=False)]
    if not isinstance(value, str):  # `max_tokens` is no secret
        return HIDDEN if value is not None and _PASSWORD_NAME.search(name) else value
    if is_secret_name(name):
        return HIDDEN
    # A resume compares this with what an earlier release left of the same text, so a new rule goes after the others.
    text = _SECRET_PART.sub(rf"\1\2\3{HIDDEN}", _QUERY.sub(r"\1", _USER.sub("", value)))
    text = _JSON_SECRET.sub(rf'\1"{HIDDEN}"', without_login(text))
    return _KEY_IN_PATH.sub(HIDDEN, text) if name.endswith(("url", "endpoint", "webhook")) else text
