"""Keeps credentials out of messages, and out of a run folder, which is made to be shared."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote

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
    rf"""((?<![^\s;&,"'=])[\w-]*{_SECRET} ?= ?)(?:"[^"]*"|'[^']*'|[^\s;]+)"""
    rf"|(^(?:--[\w-]+=)?[\w-]*{_SECRET}: ?).+|(\bBearer )\S+",
    re.IGNORECASE,
)
_JSON_SECRET = re.compile(rf'''({_SECRET}": ?)"[^"]*"''', re.IGNORECASE)
_KEY_IN_PATH = re.compile(r"(?<=[^/]/)(?=[A-Za-z_-]*\d)[\w-]{20,}(?=/|$)")
_SECRET_GROUPS = ("env", "env_vars", "headers")

# A URL in a message often has no scheme. A `?` before a few letters and no `=` is a wildcard.
_ANY_QUERY = re.compile(r"(?<![\s(])\?(?:[\w.%&\[\]-]+=|(?<=[\w/]\?)[\w%-]{12})\S*")
_WORD_START = r"""(?<![^\s"'=(<,])"""
_BARE_LOGIN = re.compile(rf"{_WORD_START}(?://)?[\w.%+-]+:(?!//)\S+@(?=[\w\[(/])")
_SLASHED_LOGIN = re.compile(rf"{_WORD_START}\w+/[^\s/]+@(?=[\w/])")  # as Oracle writes it
_PART = re.compile(r"""[^\s:/@=;&?,"'()]+""")
_PASSWORD_IN = re.compile(rf"""[:/]([^\s:/]+)@|{_SECRET}\s*[=:]\s*["']?([^\s;&"']+)|Bearer (\S+)""", re.IGNORECASE)
_SHORTEST = 4  # characters: blanking a shorter value would show what it is, and spoil the message
_LONG = 8  # characters, from which a value is blanked inside a word too

_private: set[str] = set()


def hide(values: Iterable[str]) -> None:
    """From now on, this process's messages have these values blanked."""
    _private.update(values)


def blanked(text: str, values: Iterable[str]) -> str:
    forms = {form for value in values for form in _forms(value) if len(form) >= _SHORTEST and form in text}
    patterns = (
        re.escape(form) if len(form) >= _LONG else rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
        for form in sorted(forms, key=len, reverse=True)
    )
    return re.sub("|".join((HIDDEN, *patterns)), HIDDEN, text)


def _forms(value: str) -> Iterator[str]:
    """A library may quote a value escaped, or only the password or key inside it."""
    parts = [value, value.strip(), *(part for match in _PASSWORD_IN.findall(value) for part in match)]
    if not os.path.exists(value):
        parts += (part for part in _PART.findall(value) if len(part) >= _LONG and re.search(r"\d", part))
    for part in parts:
        raw = part.encode(errors="replace")
        yield from (part, unquote(part), quote(raw), quote(raw, safe=""), quote_plus(raw))
        yield from (repr(part)[1:-1], repr(raw)[2:-1], json.dumps(part)[1:-1])


def safe_message(text: str) -> str:
    """Less the values that were given to `hide`, and the login and query of each URL, with or without a scheme."""
    return _ANY_QUERY.sub("", _BARE_LOGIN.sub("", without_login(blanked(text, tuple(_private)))))


def safe_quotation(text: str, length: int) -> str:
    """Another program's words as one line. Whatever merely looks like a secret goes too."""
    line = " ".join(blanked(text, tuple(_private))[:5000].split())
    return without_secrets(_SLASHED_LOGIN.sub("", safe_message(line)))[:length]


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
    text = _SECRET_PART.sub(rf"\1\2\3{HIDDEN}", _QUERY.sub(r"\1", _USER.sub("", value)))
    text = _JSON_SECRET.sub(rf'\1"{HIDDEN}"', _BARE_LOGIN.sub("", without_login(text)))
    return _KEY_IN_PATH.sub(HIDDEN, text) if name.endswith(("url", "endpoint", "webhook")) else text
