"""The columns of a shard and of C*. Losses are stored as doubles, so a stored gain meets a threshold as it did live."""

import pyarrow as pa

CANDIDATE = pa.struct(
    [
        *((name, pa.string()) for name in ("tool", "input", "result")),
        *((name, pa.int32()) for name in ("offset", "window_start", "window_end")),
        *((name, pa.float64()) for name in ("loss_none", "loss_empty", "loss_result")),
    ]
)

DROPPED = pa.struct(
    [
        *((name, pa.string()) for name in ("tool", "reason", "input")),
        *((name, pa.int64()) for name in ("offset", "end")),
    ]
)

_DOCUMENT = [(name, pa.string()) for name in ("id", "text", "url", "date")]


def shard_schema(candidate: pa.StructType) -> pa.Schema:
    """`bytes` is the size of `text`, so that files can be planned without reading it. `dropped` is for `audit`.

    Pass-through columns follow as one struct, `columns`, where their names cannot clash with ours.
    """
    lists = [("candidates", pa.list_(candidate)), ("dropped", pa.list_(DROPPED))]
    return pa.schema([*_DOCUMENT, ("bytes", pa.int64()), *lists])


def c_star_schema(candidate: pa.StructType) -> pa.Schema:
    """Pass-through columns follow under their own names."""
    call = [*candidate, ("gain", pa.float64()), *((name, pa.int32()) for name in ("start", "result_start", "end"))]
    return pa.schema([*_DOCUMENT, ("calls", pa.list_(pa.struct(call)))])
