"""The columns of a shard and of C*. Losses are stored as doubles, so a stored gain meets a threshold as it did live."""

import pyarrow as pa

CANDIDATE = pa.struct(
    [
        *((name, pa.string()) for name in ("tool", "input", "result")),
        *((name, pa.int32()) for name in ("offset", "window_start", "window_end")),
        *((name, pa.float64()) for name in ("loss_none", "loss_empty", "loss_result")),
    ]
)
CALL = pa.struct(
    [*CANDIDATE, ("gain", pa.float64()), *((name, pa.int32()) for name in ("start", "result_start", "end"))]
)

_DOCUMENT = [(name, pa.string()) for name in ("id", "text", "url", "date")]

# `bytes` is the size of `text`, so that files can be planned without reading it.
# Pass-through columns follow as one struct, `columns`, where their names cannot clash with ours.
SHARD = pa.schema([*_DOCUMENT, ("bytes", pa.int64()), ("candidates", pa.list_(CANDIDATE))])

# Pass-through columns follow under their own names.
C_STAR = pa.schema([*_DOCUMENT, ("calls", pa.list_(CALL))])
