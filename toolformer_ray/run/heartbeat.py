"""The driver's last word, for `status`. No result depends on it."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from pydantic import FiniteFloat, TypeAdapter

from toolformer_ray.errors import ToolformerError, quote
from toolformer_ray.run.record import METHOD_VERSION
from toolformer_ray.util.redact import without_secrets
from toolformer_ray.util.storage import Location

PROGRESS = "shards/progress.json"
REPORT_SECONDS = 15.0

_FIELDS: dict[str, Any] = {
    **dict.fromkeys(("state", "error"), str),
    **dict.fromkeys(("shards", "documents", "workers", "method_version"), int),
    **dict.fromkeys(("updated_at", "documents_per_second"), FiniteFloat),
    "waiting_for": list[str],
    "lost": dict[str, int],
}


def read_note(run: Location) -> dict[str, Any]:
    """Whatever is missing or damaged is left out."""
    try:
        note = dict(json.loads((run / PROGRESS).read_bytes()))
    except OSError, ValueError, TypeError:
        return {}
    for name in note.keys() & _FIELDS.keys():
        try:
            note[name] = TypeAdapter(_FIELDS[name]).validate_python(note[name])
        except ValueError:
            del note[name]
    return note


def write_note(run: Location, note: dict[str, Any]) -> None:
    """The file also marks the folder as a run's, before anything else is written."""
    stamp = {"updated_at": time.time(), "method_version": METHOD_VERSION}
    (run / PROGRESS).write_bytes(json.dumps(without_secrets(note) | stamp).encode())


def stopped(error: BaseException) -> dict[str, str]:
    cause = str(error) if isinstance(error, ToolformerError) else quote(error)
    return {"state": "stopped", "error": cause if isinstance(error, Exception) else "interrupted"}


@contextmanager
def noted(run: Location, note: dict[str, Any]) -> Iterator[None]:
    """For a stage that reports no progress: keeps the note fresh, and adds the error that ends the stage."""

    def repeat() -> None:
        while not ended.wait(REPORT_SECONDS):
            with suppress(OSError):
                write_note(run, note)

    write_note(run, note)
    ended, thread = threading.Event(), threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        try:
            yield
        finally:
            ended.set()
            thread.join()
    except BaseException as error:
        with suppress(OSError):
            write_note(run, note | stopped(error))
        raise
