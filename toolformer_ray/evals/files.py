"""Opens a benchmark's files, which may be compressed."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fsspec

from toolformer_ray.errors import UserError


def read_text(file: Path) -> str:
    with fsspec.core.OpenFile(fsspec.filesystem("file"), str(file), "rt", "infer", "utf-8-sig") as opened:
        return opened.read()


def read_json(file: Path) -> list[Any]:
    """The records of one array, or one a line. Authors call both `.json`."""
    text = read_text(file)
    try:
        whole = json.loads(text)
    except json.JSONDecodeError as error:
        if not error.msg.startswith("Extra data"):
            raise
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    return whole if isinstance(whole, list) else [whole]


def stem(file: Path) -> str:
    """The name, less the suffix of its compression."""
    return file.stem if fsspec.utils.infer_compression(file.name) else file.name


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
