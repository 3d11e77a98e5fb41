"""Builds a command's output in a hidden folder, and puts it in place only once it is whole.

A failure or a kill during the work leaves what was there. Several files cannot be moved in one step, so for that
moment the folder says that it is unfinished, and if the command dies just then, the next one completes the move first.
"""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import pyarrow.fs as pafs

from toolformer_ray.util.storage import Location

FILES_AT_ONCE = 8  # hides an object store's latency

_BEGUN, _WHOLE, _STAND_IN = ".begun", ".whole", ".stand-in"


@dataclass(frozen=True)
class OutputKind:
    """`seals` are the files by which readers know that the output is complete. They arrive last and in order, and until
    then each is absent or holds its stand-in. `owns` says if a folder's file is earlier output, which alone is deleted.
    """

    name: str
    seals: Mapping[str, bytes | None]
    owns: Callable[[Location, str], object] = lambda out, name: False

    @property
    def prefix(self) -> str:
        return f".new-{self.name}-"


@contextmanager
def built_aside(out: Location, kind: OutputKind, *, on_disk: bool = False) -> Iterator[Location]:
    """Yields the folder to write to. With `on_disk` it is local, for libraries that know no object store."""
    complete_moves(out, kind)
    with ExitStack() as stack:
        stack.callback(_clear_away, out, kind)
        aside = out / f"{kind.prefix}{uuid.uuid4().hex}"
        if on_disk and not out.is_local:
            aside = Location.of(stack.enter_context(tempfile.TemporaryDirectory()))
        (aside / _BEGUN).write_bytes(b"")
        yield aside
        if not (names := files_in(aside) - {_BEGUN}):
            return
        if not (aside / _BEGUN).exists():
            raise FileNotFoundError(f"another command wrote to {out} at the same time")
        if aside.is_local:
            for name in names:  # safetensors, for one, ignores the umask
                shutil.copymode((aside / _BEGUN).path, (aside / name).path)
        (aside / _WHOLE).write_bytes(json.dumps(sorted(names)).encode())
        try:
            _put_in_place(aside, out, kind)
        except BaseException:  # neither Ctrl-C nor one lost request should leave it half moved
            with suppress(OSError):
                _put_in_place(aside, out, kind)
            raise


def complete_moves(out: Location, kind: OutputKind) -> None:
    for aside in _asides(out, kind):
        if (aside / _WHOLE).exists():
            _put_in_place(aside, out, kind)


def files_in(folder: Location) -> set[str]:
    return {info.path.removeprefix(folder.path).lstrip("/") for info in folder.children(recursive=True) if info.is_file}


def _asides(out: Location, kind: OutputKind) -> list[Location]:
    return [out / info.base_name for info in out.children() if info.base_name.startswith(kind.prefix)]


def _clear_away(out: Location, kind: OutputKind) -> None:
    """Also what killed commands left. An error here must not hide the one that stopped the work."""
    with suppress(OSError):
        for aside in _asides(out, kind):
            if not (aside / _WHOLE).exists():
                out.fs.delete_dir(aside.path)


def _put_in_place(aside: Location, out: Location, kind: OutputKind) -> None:
    """It can be stopped anywhere and run again."""

    def move(name: str, new_name: str = "") -> None:
        source, target = aside / name, out / (new_name or name)
        if out.is_local:
            shutil.move(source.path, target.path)
        elif aside.is_local:
            pafs.copy_files(source.path, target.path, destination_filesystem=out.fs)
        else:
            out.fs.move(source.path, target.path)

    names = set(json.loads((aside / _WHOLE).read_bytes()))
    waiting = names & files_in(aside)
    seals = [name for name in kind.seals if name in waiting]
    for name in reversed(seals):
        if (stand_in := kind.seals[name]) is None:
            (out / name).remove()
        else:
            (aside / _STAND_IN).write_bytes(stand_in)
            move(_STAND_IN, name)
    for folder in {os.path.dirname(name) for name in names}:
        place = out / folder if folder else out
        out.fs.create_dir(place.path)
        for name in {os.path.join(folder, info.base_name) for info in place.children() if info.is_file} - names:
            if kind.owns(out, name):
                (out / name).remove()
    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        list(pool.map(move, sorted(waiting - set(seals))))
    for name in seals:
        move(name)
    (aside / _WHOLE).remove()
