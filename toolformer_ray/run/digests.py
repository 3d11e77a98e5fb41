"""Digests of the code and the data behind a run's results. Each depends on content alone, so a copy has the same."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import xxhash

from toolformer_ray.util.plugins import OWN_PACKAGES, import_source, is_installed

_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", ".rb", ".pl", ".php", ".jar")
_LARGE = 16 << 20  # bytes of data, beyond which it is read again only if a file's size or time is new


def source_files(source: str) -> set[Path]:
    """The file of a module or of `path.py`, and the local modules that it imports."""
    module = import_source(source)
    if module.__file__ is None:
        return set()
    return _with_imports([Path(module.__file__)], [os.getcwd(), *sys.path], module.__name__.partition(".")[0])


def command_files(command: Sequence[str]) -> set[Path]:
    """The scripts that a command names, and the local modules that they import."""
    files = set()
    for before, word in zip(("", *command), command, strict=False):
        if before == "-m":
            files |= _with_imports(_module_files(f"{word}.__main__", [os.getcwd()]), [os.getcwd()])
        elif os.path.isfile(word):
            with open(word, "rb") as file:
                if word.endswith(_SCRIPTS) or file.read(2) == b"#!":
                    files |= _with_imports([Path(word)], [str(Path(word).resolve().parent)])
    return files


def files_digest(files: Iterable[Path]) -> str:
    """Empty where there are no files."""
    return " ".join(sorted(_digest(file) for file in files))


def data_digest(path: Path, run: Path, known: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """The digest of a file or folder, and what to give as `known` next time so that large data is not read again."""
    path = path.expanduser().resolve()
    files = {file: file.stat() for file in sorted(_data_files(path, run.resolve()))}
    times = [(str(file), each.st_size, each.st_mtime_ns, each.st_ctime_ns) for file, each in files.items()]
    stamp = xxhash.xxh3_128_hexdigest(repr(times).encode())
    digest = known.get(stamp) or xxhash.xxh3_128_hexdigest(
        repr([(file.relative_to(path).as_posix(), _digest(file)) for file in files]).encode()
    )
    return digest, {stamp: digest} if sum(each.st_size for each in files.values()) > _LARGE else {}


def _data_files(path: Path, run: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for folder, folders, names in path.walk(follow_symlinks=True):
        folders[:] = [name for name in folders if name[0] != "." and name != "__pycache__" and folder / name != run]
        yield from (folder / name for name in names if name[0] != "." and (folder / name).is_file())


def _digest(file: Path) -> str:
    hasher: Any = xxhash.xxh3_128
    with file.open("rb") as content:
        return hashlib.file_digest(content, hasher).hexdigest()


def _with_imports(roots: Iterable[Path], search: list[str], package: str = "") -> set[Path]:
    """Read from the text, so an import inside a function counts. Of what is installed, only `package` is followed."""
    found: set[Path] = set()
    waiting = [root.resolve() for root in roots]
    while waiting:
        if (file := waiting.pop()) in found:
            continue
        found.add(file)
        for name, level in _imports(file):
            if level:
                waiting += _module_files(name, [str(folder) for folder in file.parents[level - 1 : level]])
            elif (top := name.partition(".")[0]) not in OWN_PACKAGES:
                waiting += (each for each in _module_files(name, search) if top == package or not is_installed(each))
    return found


def _imports(file: Path) -> Iterator[tuple[str, int]]:
    """Each name that may be a module's, and how many dots stand before it."""
    with suppress(SyntaxError, ValueError):  # a script in another language
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((alias.name, 0) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((f"{node.module or ''}.{alias.name}".lstrip("."), node.level) for alias in node.names)


def _module_files(name: str, search: list[str]) -> Iterator[Path]:
    """Of a dotted name and the packages above it. Nothing is imported."""
    for part in name.split("."):
        if (spec := PathFinder.find_spec(part, search)) is None:
            return
        if spec.origin:
            yield Path(spec.origin).resolve()
            search = list(spec.submodule_search_locations or ())
        else:  # a package with no __init__.py
            search = [os.path.join(folder, part) for folder in search]
