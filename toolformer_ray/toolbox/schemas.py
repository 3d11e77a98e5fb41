"""A tool's JSON schema, however it is composed: which parameters it has, and whether arguments fit it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import extend, validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

_NO_CONSTRAINT = {"type", "title", "description"}


class Schema:
    def __init__(self, root: dict[str, Any]) -> None:
        kind = extend(validator_for(root, default=Draft202012Validator), {"pattern": _pattern})
        root.pop("$schema", None)  # or a reference to the root would bring back the unextended validator
        # With a registry of its own, neither ever downloads a `$ref` that a server's schema names.
        self._validator = kind(root, format_checker=kind.FORMAT_CHECKER, registry=Registry())
        self._resolver = Registry().resolver_with_root(DRAFT202012.create_resource(root))
        parts = list(self._parts(root, set()))
        declared = [each for part in parts for each in part.get("properties", {}).items()]
        required = [name for part in parts for name in part.get("required", ())]
        self.names: tuple[str, ...] = tuple(dict.fromkeys([*(name for name, _ in declared), *required]))
        self.required = frozenset(required)
        self.properties: dict[str, dict[str, Any]] = {name: {} for name in self.names}
        """What each parameter's schema says at its top, with references and unions spelled out."""
        for name, each in declared:
            for part in self._parts(each, set()):
                self.properties[name] = (part if part.get("type") != "null" else {}) | self.properties[name]
        types = [part["type"] for _, each in declared for part in self._parts(each, set()) if "type" in part]
        self.is_lone_string = len(self.names) == 1 and bool(types) and all(each == "string" for each in types)
        self.takes_any_string = (
            self.is_lone_string
            and root.keys() <= {*_NO_CONSTRAINT, "properties", "required", "additionalProperties"}
            and declared[0][1].keys() <= _NO_CONSTRAINT
            and root.get("type", "object") == "object"
        )

    def fault(self, arguments: dict[str, Any]) -> str | None:
        try:
            error = best_match(self._validator.iter_errors(arguments))
        except Exception:  # a rule that cannot be read here, such as a remote `$ref`, is the tool's to enforce
            return None
        return error and ": ".join([*map(str, error.absolute_path), error.message])

    def _parts(self, schema: Any, seen: set[int]) -> Iterator[dict[str, Any]]:
        """The schema, and those within it that describe the same value."""
        if not isinstance(schema, dict) or id(schema) in seen:
            return
        seen.add(id(schema))
        yield schema
        within = [each for word in ("allOf", "anyOf", "oneOf") for each in schema.get(word, ())]
        within += [schema.get("then"), schema.get("else"), *schema.get("dependentSchemas", {}).values()]
        if "$ref" in schema:
            with suppress(Unresolvable):
                within.insert(0, self._resolver.lookup(schema["$ref"]).contents)
        for each in within:
            yield from self._parts(each, seen)


def members_of(schema: Mapping[str, Any]) -> list[Any]:
    """Of a parameter that is a choice. Empty for any other."""
    branches = schema.get("anyOf") or schema.get("oneOf") or [schema]
    members = schema.get("enum") or [each["const"] for each in branches if "const" in each]
    return [each for each in members if isinstance(each, str | int | float)] or [False, True] * (
        schema.get("type") == "boolean"
    )


def schema_of(parameters: Mapping[str, Any]) -> Schema:
    return _read(json.dumps(dict(parameters)))


@lru_cache(maxsize=256)
def _read(text: str) -> Schema:
    return Schema(json.loads(text))


def _pattern(validator: Any, pattern: str, value: Any, schema: Any) -> Iterator[ValidationError]:
    r"""Patterns are JavaScript's, and `re` lacks such forms as `\p{L}` and `(?<name>...)`."""
    import regex

    with suppress(regex.error):  # the other rules still hold
        if isinstance(value, str) and not regex.search(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")
