"""The columns of a shard and of C*. Losses are stored as doubles, so a stored gain meets a threshold as it did live."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

CANDIDATE = pa.struct(
    [
        *((name, pa.string()) for name in ("tool", "input", "result")),
        *((name, pa.int32()) for name in ("offset", "window_start", "window_end")),
        *((name, pa.float64()) for name in ("loss_none", "loss_empty", "loss_result")),
    ]
)
STEP = pa.struct([*CANDIDATE, ("step", pa.int32()), ("depends_on", pa.list_(pa.int32())), ("gives_answer", pa.bool_())])
TRACE_COLUMNS = pa.schema([("question", pa.string()), ("answer", pa.string()), ("trace", pa.int32())])

_DOCUMENT = [(name, pa.string()) for name in ("id", "text", "url", "date")]


def is_trace(calls: Sequence[Mapping[str, Any]]) -> bool:
    """Whether a published row's calls are the steps of a trace."""
    return bool(calls) and "step" in calls[0]


def shard_schema(candidate: pa.StructType) -> pa.Schema:
    """`bytes` is the size of `text`, so that files can be planned without reading it.

    Pass-through columns follow as one struct, `columns`, where their names cannot clash with ours.
    """
    return pa.schema([*_DOCUMENT, ("bytes", pa.int64()), ("candidates", pa.list_(candidate))])


def c_star_schema(candidate: pa.StructType) -> pa.Schema:
    """Pass-through columns follow under their own names."""
    call = [*candidate, ("gain", pa.float64()), *((name, pa.int32()) for name in ("start", "result_start", "end"))]
    return pa.schema([*_DOCUMENT, ("calls", pa.list_(pa.struct(call)))])
