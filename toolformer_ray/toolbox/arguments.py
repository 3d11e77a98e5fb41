"""From the text between a call's parentheses to arguments that fit the tool's schema. The text is never evaluated."""

import ast
import json
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry

from toolformer_ray.calls import is_valid_input

MAX_INPUT_CHARS = 4000

_NO_CONSTRAINT = {"type", "title", "description"}
_JSON_WORDS = {"true": True, "false": False, "null": None}


class InvalidArguments(ValueError):
    """The model wrote a call that the tool cannot take. That is no fault of the tool."""


def parse_arguments(parameters: Mapping[str, Any], input: str) -> dict[str, Any]:
    """A lone string parameter takes the input as it is. Any others are literals: `3, unit="km", stops=(1, 2)`."""
    if len(input) > MAX_INPUT_CHARS:
        raise InvalidArguments(f"the input has {len(input)} characters, and the limit is {MAX_INPUT_CHARS}")
    properties = parameters.get("properties", {})
    names = list(properties)
    if not input.strip():
        arguments = {}
    elif len(names) == 1 and _is_string(properties[names[0]]):
        arguments = {names[0]: _unquote(input.strip())}
        if _takes_any_string(parameters, names[0]):  # as most tools do, and validating is most of an export's time
            return arguments
    else:
        arguments = _literals(names, input)
    _check(parameters, arguments)
    return arguments


def format_arguments(parameters: Mapping[str, Any], arguments: Any) -> str:
    """The inverse of `parse_arguments`, for arguments that came as JSON."""
    if not isinstance(arguments, dict):
        raise InvalidArguments("the arguments must be a JSON object")
    _check(parameters, arguments)
    properties = parameters.get("properties", {})
    if unknown := [name for name in arguments if name not in properties]:
        raise InvalidArguments(f"{unknown[0]} is none of the parameters ({', '.join(properties)})")
    if len(properties) == len(arguments) == 1 and _is_string(*properties.values()):
        (text,) = arguments.values()
        input = text if text and text == _unquote(text.strip()) else f'"{text}"'
    else:
        input = ", ".join(f"{name}={_literal(value)}" for name, value in arguments.items())
    if not is_valid_input(input):
        raise InvalidArguments("an argument may hold no square bracket, arrow or line break")
    return input


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"({''.join(f'{_literal(each)}, ' for each in value).rstrip()})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key!r}: {_literal(each)}' for key, each in value.items())}}}"
    return repr(value)


def _check(parameters: Mapping[str, Any], arguments: dict[str, Any]) -> None:
    if error := best_match(_validator(json.dumps(dict(parameters))).iter_errors(arguments)):
        raise InvalidArguments(": ".join([*map(str, error.absolute_path), error.message]))


def _is_string(schema: Any) -> bool:
    return isinstance(schema, Mapping) and schema.get("type") == "string"


def _takes_any_string(parameters: Mapping[str, Any], name: str) -> bool:
    return (
        parameters.keys() <= {*_NO_CONSTRAINT, "properties", "required", "additionalProperties"}
        and parameters["properties"][name].keys() <= _NO_CONSTRAINT
        and parameters.get("type", "object") == "object"
        and set(parameters.get("required", ())) <= {name}
    )


def _unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _literals(names: list[str], input: str) -> dict[str, Any]:
    try:
        with warnings.catch_warnings(action="ignore"):  # the parser warns of every odd escape that a model writes
            call = ast.parse(f"f({input}\n)", mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        call = None
    if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
        raise InvalidArguments(f"{input!r} is no list of values; separate them with commas, and quote text")
    if len(call.args) > len(names):
        raise InvalidArguments(f"{len(call.args)} values were given for {len(names)} parameters")
    arguments = {name: _value(node) for name, node in zip(names, call.args, strict=False)}
    for keyword in call.keywords:
        if keyword.arg not in names:
            raise InvalidArguments(f"{keyword.arg} is none of the parameters ({', '.join(names)})")
        if keyword.arg in arguments:
            raise InvalidArguments(f"{keyword.arg} is given twice")
        arguments[keyword.arg] = _value(keyword.value)
    return arguments


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.Name) and node.id in _JSON_WORDS:
        return _JSON_WORDS[node.id]
    try:
        # The trip through JSON makes arrays of tuples, and refuses sets, bytes, infinities and lone surrogates.
        return json.loads(json.dumps(ast.literal_eval(node), allow_nan=False, ensure_ascii=False).encode())
    except ValueError, TypeError, RecursionError, OverflowError:
        raise InvalidArguments("a value must be a number, quoted text, True, False, None, a tuple or a dict") from None


@lru_cache(maxsize=256)
def _validator(schema_json: str) -> Any:
    schema = json.loads(schema_json)
    kind = validator_for(schema, default=Draft202012Validator)
    # With a registry of its own, the validator never downloads a `$ref` that a server's schema names.
    return kind(schema, format_checker=kind.FORMAT_CHECKER, registry=Registry())
