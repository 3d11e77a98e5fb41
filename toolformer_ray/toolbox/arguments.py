"""From the text between a call's parentheses to arguments that fit the tool's schema. The text is never evaluated."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from toolformer_ray.text.calls import is_valid_input, safe_result
from toolformer_ray.toolbox.schemas import Schema, schema_of

MAX_INPUT_CHARS = 4000

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_JSON_WORDS = {"true": True, "false": False, "null": None}


class InvalidArguments(ValueError):
    """The model wrote a call that the tool cannot take. That is no fault of the tool."""


def parse_arguments(parameters: Mapping[str, Any], input: str) -> dict[str, Any]:
    """A lone string parameter takes the input as it is. Any others are literals: `3, unit="km", stops=(1, 2)`."""
    if len(input) > MAX_INPUT_CHARS:
        raise InvalidArguments(f"the input has {len(input)} characters, and the limit is {MAX_INPUT_CHARS}")
    schema = schema_of(parameters)
    if not input.strip():
        arguments = {}
    elif schema.is_lone_string:
        arguments = {schema.names[0]: _lone_string(schema.names[0], input.strip())}
        if schema.takes_any_string:  # as most tools do, and validating is most of an export's time
            return arguments
    else:
        arguments = _literals(schema.names, input)
    _check(schema, arguments)
    return arguments


def format_arguments(parameters: Mapping[str, Any], arguments: Any) -> str:
    """The inverse of `parse_arguments`, for arguments that came as JSON."""
    if not isinstance(arguments, dict):
        raise InvalidArguments("the arguments must be a JSON object")
    schema = schema_of(parameters)
    _check(schema, arguments)
    if unknown := [name for name in arguments if name not in schema.names]:
        raise InvalidArguments(f"{unknown[0]} is none of the parameters ({', '.join(schema.names)})")
    if schema.is_lone_string and arguments:
        ((name, text),) = arguments.items()
        input = text if text and text == _lone_string(name, text.strip()) else f'"{text}"'
    else:
        input = ", ".join(f"{safe_result(name)}={_literal(value)}" for name, value in arguments.items())
    if not is_valid_input(input):
        raise InvalidArguments("an argument may hold no square bracket, arrow or line break")
    return input


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"({''.join(f'{_literal(each)}, ' for each in value).rstrip()})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_literal(each)}' for key, each in value.items())}}}"
    return repr(value)


def _check(schema: Schema, arguments: dict[str, Any]) -> None:
    if fault := schema.fault(arguments):
        raise InvalidArguments(fault)


def _lone_string(name: str, text: str) -> str:
    """The text, less its quotes. It may also be given by name, as in `city="Ayr"`."""
    if "=" in text and re.fullmatch(rf"{re.escape(safe_result(name))}\s*=\s*(?:{_QUOTED})", text):
        return _literals((name,), text)[name]
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


@lru_cache(maxsize=256)
def _keywords(names: tuple[str, ...]) -> re.Pattern[str]:
    """Finds `name=`, in a group that stands for that name, and passes over quoted text."""
    spellings = (re.escape(safe_result(name)) for name in names)  # an input holds no square bracket
    groups = "|".join(f"""(?P<_name_{at}>{each}|"{each}"|'{each}')""" for at, each in enumerate(spellings))
    return re.compile(rf"(?:^|(?<=,))\s*(?:{groups or '(?!)'})\s*=|{_QUOTED}")


def _literals(names: tuple[str, ...], input: str) -> dict[str, Any]:
    # Python's parser gets a stand-in for each name, since it takes no `from` or `as-of`.
    keywords = _keywords(names)
    meant = dict(zip(keywords.groupindex, names, strict=True))
    source = keywords.sub(lambda found: f"{found.lastgroup}=" if found.lastgroup else found[0], input)
    try:
        with warnings.catch_warnings(action="ignore"):  # the parser warns of every odd escape that a model writes
            call = ast.parse(f"f({source}\n)", mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        call = None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise InvalidArguments(f"{input!r} is no list of values; separate them with commas, and quote text")
    if len(call.args) > len(names):
        raise InvalidArguments(f"{len(call.args)} values were given for {len(names)} parameters")
    arguments = {name: _value(node) for name, node in zip(names, call.args, strict=False)}
    for keyword in call.keywords:
        if (name := meant.get(keyword.arg or "")) is None:
            raise InvalidArguments(f"{keyword.arg} is none of the parameters ({', '.join(names)})")
        if name in arguments:
            raise InvalidArguments(f"{name} is given twice")
        arguments[name] = _value(keyword.value)
    return arguments


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name) and node.id in _JSON_WORDS:
        return _JSON_WORDS[node.id]
    try:
        # The trip through JSON makes arrays of tuples, and refuses sets, bytes, infinities and lone surrogates.
        return json.loads(json.dumps(ast.literal_eval(node), allow_nan=False, ensure_ascii=False).encode())
    except ValueError, TypeError, RecursionError, OverflowError:
        raise InvalidArguments("a value must be a number, quoted text, True, False, None, a tuple or a dict") from None
