"""From whatever a tool returns to the text that a model reads. Python's description of an object is never that text."""

import dataclasses
import datetime
import json
import math
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Iterator, Mapping, Sequence, Set, ValuesView
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any

from toolformer_ray.text.calls import MAX_RESULT_CHARS

_ADDRESS = re.compile(r"<.* at 0x[0-9a-fA-F]+")


def result_text(value: object) -> str | None:
    """None is "no result", as is a number that is not finite. Raises a TypeError for a value that has no text."""
    plain = _plain(value)
    if isinstance(plain, dict | list):
        return json.dumps(plain, ensure_ascii=False, separators=(",", ":"))
    return None if plain is None else str(plain)


def _plain(value: Any) -> Any:
    """The value in JSON's types."""
    match value:
        case Enum():
            return _plain(value.value)
        case None | str() | int():
            return value
        case float():
            return float(value) if math.isfinite(value) else None
        case Decimal():
            return f"{value:f}" if value.is_finite() else None
        case datetime.date() | datetime.time():
            return value.isoformat() if value == value else None  # a missing time, like NaN, differs from itself
        case bytes() | bytearray() | memoryview():
            try:
                return bytes(value).decode("utf-8-sig")
            except UnicodeDecodeError:
                raise TypeError("the tool returned bytes that are not UTF-8; decode them, and return text") from None
        case Mapping():
            return {result_text(key): _plain(each) for key, each in value.items()}
        case Set():
            members = [_plain(each) for each in value]  # whose order differs from one process to the next
            return sorted(members, key=lambda each: (0, each) if isinstance(each, int | float) else (1, str(each)))
        case Sequence() | ValuesView():
            return [_plain(each) for each in islice(value, MAX_RESULT_CHARS)]
        case Iterator() | AsyncIterator() | Awaitable() | BaseException() | type():
            raise _no_text(value)
    return _plain_object(value)


def _plain_object(value: Any) -> Any:
    # A library that is not imported has made no value.
    numpy, pandas, pydantic = map(sys.modules.get, ("numpy", "pandas", "pydantic"))
    own_text = type(value).__str__ is not object.__str__
    if numpy and type(value) is numpy.ndarray:
        return _plain(list(value[:MAX_RESULT_CHARS]) if value.ndim else value[()])
    if numpy and isinstance(value, numpy.floating):
        return _plain(float(str(value)))  # 0.1 in 32 bits is not 0.10000000149
    if numpy and isinstance(value, numpy.datetime64 | numpy.timedelta64):
        return None if numpy.isnat(value) else str(value)
    if pandas and value is pandas.NA:
        return None
    if pandas and isinstance(value, pandas.DataFrame | pandas.Series):
        return _plain(value.to_dict("records") if value.ndim == 2 else value.to_dict())
    if hasattr(value, "tolist"):  # NumPy's other scalars and arrays, and tensors
        return _plain(value.tolist())
    if pydantic and type(value).__str__ is pydantic.BaseModel.__str__:
        return _plain(value.model_dump())
    if dataclasses.is_dataclass(value) and not own_text:
        return {each.name: _plain(getattr(value, each.name)) for each in dataclasses.fields(value) if each.repr}
    text = str(value)
    if _ADDRESS.search(text) or (text.startswith("<") and not own_text):
        raise _no_text(value)
    return text


def _no_text(value: object) -> TypeError:
    kind = type(value).__name__
    return TypeError(f"the tool returned a value of type {kind}; return text, a number, a list, a dict or a dataclass")
