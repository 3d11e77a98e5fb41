"""A typed Python function as a tool: its JSON schema, and its batched form."""

import asyncio
import inspect
import typing
from collections.abc import Callable, Collection, Sequence
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from toolformer_ray.errors import UserError
from toolformer_ray.toolbox.arguments import InvalidArguments
from toolformer_ray.toolspec import Arguments, ToolFunction


def parameters_of(function: Callable[..., Any], skip: Collection[str] = ()) -> dict[str, Any]:
    """The schema of what a model writes: every parameter but the document fields in `skip`."""
    signature = inspect.signature(function).parameters
    if missing := [name for name in skip if name not in signature]:
        raise UserError(f"{function.__name__} reads the field {missing[0]!r}; give it a parameter of that name")
    adapters = {name: adapter for name, adapter in _adapters(function).items() if name not in skip}
    try:
        schemas, shared = TypeAdapter.json_schemas([(name, "validation", each) for name, each in adapters.items()])
    except PydanticUserError as error:
        raise UserError(f"{function.__name__} has a parameter that a model cannot write: {error.message}") from None
    properties = {name: _inlined(schemas[name, "validation"], shared.get("$defs", {})) for name in adapters}
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name in adapters if signature[name].default is inspect.Parameter.empty],
        "additionalProperties": False,
        **shared,
    }


def batched(function: Callable[..., Any]) -> ToolFunction:
    """Gives `function` values of the types that it declares, and makes text of what it returns."""
    adapters = _adapters(function)
    loop = asyncio.new_event_loop() if inspect.iscoroutinefunction(function) else None

    def run_one(arguments: Arguments) -> str | None:
        try:
            typed = {name: adapters[name].validate_python(value) for name, value in arguments.items()}
        except ValidationError as error:
            raise InvalidArguments(error.errors()[0]["msg"]) from None
        result = loop.run_until_complete(function(**typed)) if loop else function(**typed)
        if isinstance(result, dict | list | tuple):
            return to_json(result, fallback=str).decode()
        return None if result is None else str(result)

    def run(batch: Sequence[Arguments]) -> list[str | None]:
        return [run_one(arguments) for arguments in batch]

    return run


def _adapters(function: Callable[..., Any]) -> dict[str, TypeAdapter[Any]]:
    hints = typing.get_type_hints(function, include_extras=True)
    adapters = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise UserError(f"{function.__name__} takes {parameter}; a tool takes plain, named parameters")
        if name not in hints:
            raise UserError(f"{function.__name__} gives no type for {name}; write it as in `{name}: str`")
        try:
            adapters[name] = TypeAdapter(hints[name])
        except PydanticUserError:
            raise UserError(
                f"{function.__name__} gives {name} the type {hints[name]}, which has no JSON form; "
                "use text, numbers, lists or dataclasses"
            ) from None
    return adapters


def _inlined(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Spells out a reference to an enum or a class, so that the parameter shows its own type."""
    rest = {key: value for key, value in schema.items() if key != "$ref"}
    return definitions[schema["$ref"].rpartition("/")[2]] | rest if "$ref" in schema else schema
