"""Takes a run folder for one driver, and never one that holds anything else."""

import fcntl
import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow.fs as pafs

from toolformer_ray.dataset.redact import without_secrets
from toolformer_ray.dataset.shards import RECORD
from toolformer_ray.errors import UserError
from toolformer_ray.storage import Location

log = logging.getLogger(__name__)

PROGRESS = "shards/progress.json"


def check_lasting(run: Location) -> None:
    """That a folder can be made here, and will outlive the job."""
    if run.info().type == pafs.FileType.File:
        raise UserError(f"{run} is a file; give --out a new or empty folder")
    if run.is_local and "/runtime_resources/working_dir_files/" in run.path:
        raise UserError(
            f"{run} is inside the job's working_dir, which Ray deletes when the job ends; "
            "give --out an absolute path that every node sees, or a URI"
        )


def check_folder(run: Location) -> None:
    check_lasting(run)
    names = visible(run)
    if names == ["shards"] and not visible(run / "shards"):  # a driver died before its first write
        return
    if names and not (run / PROGRESS).exists() and not (run / RECORD).exists():
        raise UserError(
            f"{run} holds {names[0]} and is no run of `toolformer annotate`; give --out a new or empty folder"
        )


@contextmanager
def locked(run: Location) -> Iterator[None]:
    """A second driver waits its turn. The kernel holds the lock, so a dead driver's is gone.

    Where there are no locks two drivers waste work and spoil nothing: a shard is written whole, and only once.
    """
    if not run.is_local:
        yield
        return
    os.makedirs(run.path, exist_ok=True)
    descriptor = os.open(run.path, os.O_RDONLY)
    try:
        with suppress(OSError):
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                log.warning("waiting for the other driver that is working on %s", run)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def read_note(run: Location) -> dict[str, Any]:
    """The driver's last word, for `status`. No result depends on it."""
    return json.loads((run / PROGRESS).read_bytes()) if (run / PROGRESS).exists() else {}


def write_note(run: Location, note: dict[str, Any]) -> None:
    """The file also marks the folder as a run's, before anything else is written."""
    (run / PROGRESS).write_bytes(json.dumps(without_secrets(note) | {"updated_at": time.time()}).encode())


def visible(folder: Location) -> list[str]:
    names = (info.base_name for info in folder.children())
    return sorted(name for name in names if not name.startswith(".") and name != "lost+found")
