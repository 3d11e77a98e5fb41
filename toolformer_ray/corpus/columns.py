"""Finding a value in a record by its column's name: any case, and dotted paths into nested values."""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import from_json

from toolformer_ray.config import CorpusConfig
from toolformer_ray.errors import UserError
from toolformer_ray.text.calls import call_offset
from toolformer_ray.text.records import ListedCall

ABSENT: Any = object()
"""Stands for a column that a record lacks, where None is a column that is there and empty."""


def text_columns(corpus: CorpusConfig) -> tuple[str, ...]:
    return (corpus.text_column,) if corpus.text_column else ("text", "raw_content", "content")


def id_columns(corpus: CorpusConfig) -> tuple[str, ...]:
    return (corpus.id_column or "id",)


def url_columns(corpus: CorpusConfig) -> tuple[str, ...]:
    return (corpus.url_column,) if corpus.url_column else ("url", "metadata.url")


def named_columns(corpus: CorpusConfig) -> list[tuple[str, str]]:
    """The setting and the column, for each column that the user named besides the text."""
    settings = ("id_column", "url_column", "date_column", "calls_column")
    named = [(setting, getattr(corpus, setting)) for setting in settings]
    return [each for each in named if each[1]] + [("keep_columns", path) for path in corpus.keep_columns]


def kept_columns(corpus: CorpusConfig) -> dict[str, str]:
    """Each pass-through column's path, by its name in C*, where five names are taken."""
    taken = ("id", "text", "url", "date", "calls")
    return {f"source_{path}" if fold(path) in taken else path: path for path in corpus.keep_columns}


def used_columns(corpus: CorpusConfig) -> set[str]:
    """The folded names of all top-level columns that may be read."""
    paths = [*text_columns(corpus), *id_columns(corpus), *url_columns(corpus), *(p for _, p in named_columns(corpus))]
    return {fold(name) for path in paths for name in (path, path.partition(".")[0])}


def fold(name: str) -> str:
    return name.strip().casefold()


def lookup(record: Mapping[str, Any], path: str) -> Any:
    if path in record:
        return record[path]
    if key := _key_like(path, tuple(record)):
        return record[key]
    head, dot, rest = path.partition(".")
    inner = lookup(record, head) if dot else ABSENT
    if isinstance(inner, str):  # CSV has no nesting, so it holds nested values as JSON
        try:
            inner = from_json(inner)
        except ValueError, TypeError:
            return ABSENT
    return lookup(inner, rest) if isinstance(inner, dict) else ABSENT


def first_value(record: Mapping[str, Any], paths: Iterable[str]) -> Any:
    """The value of the first of these columns that has one, or None."""
    for path in paths:
        if (value := lookup(record, path)) is not ABSENT and value is not None:
            return value
    return None


def paths_in(records: Iterable[Mapping[str, Any]]) -> list[str]:
    """The columns that a message can offer, two levels deep."""
    paths: dict[str, None] = {}
    for record in records:
        for key, value in record.items():
            paths |= dict.fromkeys([f"{key}.{inner}" for inner in value] if isinstance(value, dict) else [key])
    return list(paths)


def listed_calls(value: Any) -> list[ListedCall]:
    """A column's list of calls, which a CSV file holds as text. The `ValueError` says what is wrong with it."""
    if isinstance(value, str | bytes):
        value = _written_list(value.decode() if isinstance(value, bytes) else value) if value.strip() else None
    if value is None or value != value:  # pandas writes a gap as NaN
        return []
    try:
        return _calls_adapter().validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        where = f"a call's {fault['loc'][1]}" if len(fault["loc"]) > 1 else "the calls"
        raise ValueError(f"cannot read {where} ({fault['msg']})") from None


def given_calls(text: str, value: Any) -> tuple[ListedCall, ...]:
    """As a document holds them: in the text's order, and with no result, since the job runs each call itself."""
    calls = (ListedCall(call_offset(text, each.offset), each.input.strip(), each.tool) for each in listed_calls(value))
    return tuple(sorted(calls, key=attrgetter("offset")))


def _written_list(text: str) -> Any:
    """JSON, or what pandas writes for a list."""
    with suppress(ValueError):
        return from_json(text)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text.strip())
    raise ValueError("the calls are not JSON")


@cache
def _calls_adapter() -> TypeAdapter[list[ListedCall]]:
    return TypeAdapter(list[ListedCall], config=ConfigDict(coerce_numbers_to_str=True))


@lru_cache(maxsize=1024)
def _key_like(name: str, keys: tuple[str, ...]) -> str | None:
    matches = [key for key in keys if isinstance(key, str) and fold(key) == fold(name)]
    if len(matches) > 1:
        raise UserError(f"the column {name!r} could be {matches[0]!r} or {matches[1]!r}: name the one that you mean")
    return matches[0] if matches else None
