"""A typed Python function as a tool: its JSON schema, and its batched form."""

import asyncio
import inspect
import typing
from annotationlib import Format
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from toolformer_ray.errors import UserError
from toolformer_ray.toolbox.arguments import InvalidArguments
from toolformer_ray.toolbox.toolspec import Arguments, ToolFunction


def parameters_of(function: Callable[..., Any], skip: Collection[str] = ()) -> Mapping[str, Any]:
    """The schema of what a model writes: every parameter but the document fields in `skip`."""
    signature = _signature(function)
    if missing := [name for name in skip if name not in signature]:
        raise UserError(f"{function.__name__} reads the field {missing[0]!r}; give it a parameter of that name")
    return _Deferred(lambda: _schema(function, skip))


class _Deferred(Mapping[str, Any]):
    """Made on first use: while `@tool` runs, the types further down the user's file do not exist yet."""

    def __init__(self, make: Callable[[], dict[str, Any]]) -> None:
        self._make = make

    @cached_property
    def _made(self) -> dict[str, Any]:
        return self._make()

    def __getitem__(self, key: str) -> Any:
        return self._made[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._made)

    def __len__(self) -> int:
        return len(self._made)

    def __repr__(self) -> str:
        return repr(self._made)


def _schema(function: Callable[..., Any], skip: Collection[str]) -> dict[str, Any]:
    signature = _signature(function)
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
    """Gives `function` values of the types that it declares."""
    adapters = _adapters(function)
    loop = cache(asyncio.new_event_loop)

    def run_one(arguments: Arguments) -> Any:
        try:
            typed = {name: adapters[name].validate_python(value) for name, value in arguments.items()}
        except ValidationError as error:
            raise InvalidArguments(error.errors()[0]["msg"]) from None
        result = function(**typed)
        return loop().run_until_complete(result) if inspect.isawaitable(result) else result

    def run(batch: Sequence[Arguments]) -> list[Any]:
        return [run_one(arguments) for arguments in batch]

    return run


def _signature(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    for name, parameter in parameters.items():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise UserError(f"{function.__name__} takes {parameter}; a tool takes plain, named parameters")
        if parameter.annotation is parameter.empty:
            raise UserError(f"{function.__name__} gives no type for {name}; write it as in `{name}: str`")
    return parameters


def _adapters(function: Callable[..., Any]) -> dict[str, TypeAdapter[Any]]:
    """Each parameter's type is resolved alone, and the return type never."""
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    adapters = {}
    for name, parameter in _signature(function).items():
        try:
            alone = SimpleNamespace(__annotations__={name: parameter.annotation})
            hint = typing.get_type_hints(alone, scope, include_extras=True)[name]
            adapters[name] = TypeAdapter(hint)
            adapters[name].rebuild(_types_namespace=scope)  # raises for a name that is missing deeper in the type
        except NameError as error:
            raise UserError(
                f"the type of {function.__name__}'s parameter {name} needs {error.name}, which is not defined when "
                "the tool runs; define it, or import it outside `if TYPE_CHECKING`"
            ) from None
        except PydanticUserError:
            raise UserError(
                f"{function.__name__} gives {name} the type {hint}, which has no JSON form; "
                "use text, numbers, lists or dataclasses"
            ) from None
    return adapters


def _inlined(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Spells out a reference to an enum or a class, so that the parameter shows its own type."""
    rest = {key: value for key, value in schema.items() if key != "$ref"}
    return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions) | rest if "$ref" in schema else schema
