"""Guards for the folder that a command writes to. Each command takes a new or empty one, or one of its own."""

import fcntl
import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from toolformer_ray.errors import UserError, quote
from toolformer_ray.util.aside import OutputKind, built_aside, complete_moves
from toolformer_ray.util.storage import Location

log = logging.getLogger(__name__)

REFILTERED, EXPORTED, EVALUATED = ".refiltered", ".exported", ".evaluated"
TAUGHT = "toolformer.json"  # a checkpoint's record
WORK = "training"  # the checkpoint's folder of work in progress
BEGUN = f"{WORK}/job.json"  # stands in for the record until the job has finished


def _real(location: Location) -> tuple[str, str]:
    return (
        location.fs.type_name,
        f"{os.path.realpath(location.path) if location.is_local else location.path.rstrip('/')}/",
    )


def _overlaps(out: Location, source: Location) -> bool:
    (out_kind, out_path), (source_kind, source_path) = _real(out), _real(source)
    inside = out_path.startswith((f"{source_path}data/", f"{source_path}shards/"))
    return out_kind == source_kind and (out_path == source_path or inside)


@contextmanager
def claimed(out: Location, source: Location | None, kind: OutputKind, marker: str, content: str) -> Iterator[Location]:
    """`built_aside`, for a new or empty folder, or one whose marker says that the same kind of command made it."""
    if source and _overlaps(out, source):
        raise _refusal(f"--out {out} would write over the run that is being read")
    with ExitStack() as stack:
        try:
            _check_not_file(out)
            complete_moves(out, kind)
            if not ((out / marker).exists() and (out / marker).read_bytes() == content.encode()):
                others = [info.base_name for info in out.children() if not info.base_name.startswith(kind.prefix)]
                _check_empty(out, others, "earlier output of this command")
            aside = stack.enter_context(built_aside(out, kind))
            (aside / marker).write_bytes(content.encode())
        except OSError as error:
            raise _refusal(f"cannot write to --out {out} ({quote(error)})") from None
        yield aside


def keep_copy(out: Location, name: str) -> None:
    """Of a file that the user has written or edited, and whose name an output is about to take."""
    data = (out / name).read_bytes()
    stem, suffix = os.path.splitext(name)
    copy = out / f"{stem}-before-{hashlib.sha256(data).hexdigest()[:8]}{suffix}"
    copy.write_bytes(data)
    log.warning("%s is written anew; the one that was there is now %s", name, copy)


def check_job_folder(out: Location, work: str, markers: tuple[str, ...], what: str) -> None:
    """That it will outlive the job, and is empty or holds one of `markers`. A job first writes under `work`."""
    _check_not_file(out)
    if out.is_local and "/runtime_resources/working_dir_files/" in out.path:
        raise UserError(
            f"{out} is inside the job's working_dir, which Ray deletes when the job ends; "
            "give --out an absolute path that every node sees, or a URI"
        )
    names = visible(out)
    unwritten = names == [work] and not visible(out / work)  # a job died before its first write
    if not (unwritten or any((out / marker).exists() for marker in markers)):
        _check_empty(out, names, what)


def _check_not_file(out: Location) -> None:
    if out.info().is_file:
        raise _refusal(f"{out} is a file")


def _check_empty(out: Location, names: list[str], what: str) -> None:
    if names:
        raise _refusal(f"{out} holds other files, such as {names[0]}, and is no {what}")


def _refusal(cause: str) -> UserError:
    return UserError(f"{cause}; give --out a new or empty folder")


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


def visible(folder: Location) -> list[str]:
    names = (info.base_name for info in folder.children())
    return sorted(name for name in names if not name.startswith(".") and name != "lost+found")
