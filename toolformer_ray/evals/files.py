"""Opens a benchmark's files, which may be compressed."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolformer_ray.corpus.streams import json_records, uncompressed
from toolformer_ray.corpus.streams import read_text as read_text
from toolformer_ray.errors import UserError


def read_json(file: Path) -> list[Any]:
    """The records of one array, or one a line. Authors call both `.json`."""
    if not (records := json_records(read_text(file))):
        raise ValueError("it holds no record")
    return records


def stem(file: Path) -> str:
    """The name, less the suffix of its compression."""
    return uncompressed(file.name)[0]


def files_of(path: Path, patterns: tuple[str, ...]) -> Iterator[Path]:
    """A file itself, or what a folder holds under the first of the patterns that finds anything."""
    if path.is_file():
        yield path
        return
    if not path.is_dir():
        raise UserError(f"there is no {path}; check --data")
    for pattern in patterns:
        found = {file.with_name(stem(file)): file for file in sorted(path.glob(f"{pattern}*"), reverse=True)}
        if files := sorted(file for name, file in found.items() if name.match(pattern) and file.name[0] != "."):
            yield from files
            return
    raise UserError(f"{path} holds no file like {' or '.join(patterns)}; give --data the file itself")
