"""The driver's last word, for `status`. No result depends on it."""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from toolformer_ray.redact import without_secrets
from toolformer_ray.storage import Location

PROGRESS = "shards/progress.json"
REPORT_SECONDS = 15.0


def read_note(run: Location) -> dict[str, Any]:
    return json.loads((run / PROGRESS).read_bytes()) if (run / PROGRESS).exists() else {}


def write_note(run: Location, note: dict[str, Any]) -> None:
    """The file also marks the folder as a run's, before anything else is written."""
    (run / PROGRESS).write_bytes(json.dumps(without_secrets(note) | {"updated_at": time.time()}).encode())


def stopped(error: BaseException) -> dict[str, str]:
    return {"state": "stopped", "error": str(error) if isinstance(error, Exception) else "interrupted"}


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
