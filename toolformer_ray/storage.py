"""A path on any file system that pyarrow reaches, with writes that are whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.fs as pafs


@dataclass(frozen=True)
class Location:
    """An absolute local path or a URI. Make one from what a user typed with `Location.of`."""

    uri: str

    @classmethod
    def of(cls, path: "str | os.PathLike[str]") -> "Location":
        text = os.fspath(path)
        return cls(text.rstrip("/") if "://" in text else os.path.abspath(os.path.expanduser(text)))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.uri}/{name}")

    def __str__(self) -> str:
        return self.uri

    @cached_property
    def _resolved(self) -> tuple[pafs.FileSystem, str]:
        return pafs.FileSystem.from_uri(self.uri) if "://" in self.uri else (pafs.LocalFileSystem(), self.uri)

    @property
    def fs(self) -> pafs.FileSystem:
        return self._resolved[0]

    @property
    def path(self) -> str:
        return self._resolved[1]

    def info(self) -> pafs.FileInfo:
        return self.fs.get_file_info(self.path)

    def exists(self) -> bool:
        return self.info().type != pafs.FileType.NotFound

    def children(self, *, recursive: bool = False) -> list[pafs.FileInfo]:
        return self.fs.get_file_info(pafs.FileSelector(self.path, allow_not_found=True, recursive=recursive))

    def open(self) -> pa.NativeFile:
        return self.fs.open_input_file(self.path)

    def read_bytes(self) -> bytes:
        with self.open() as file:
            return file.read()

    @contextmanager
    def writer(self) -> Iterator[pa.NativeFile]:
        """The file appears under its name only if the block ends well: by a rename, or by one upload."""
        if not isinstance(self.fs, pafs.LocalFileSystem):
            buffer = pa.BufferOutputStream()
            yield buffer
            with self.fs.open_output_stream(self.path, compression=None) as file:
                file.write(buffer.getvalue())
            return
        folder, name = os.path.split(self.path)
        os.makedirs(folder, exist_ok=True)
        hidden = os.path.join(folder, f".{name}.{uuid.uuid4().hex}")
        try:
            with pa.OSFile(hidden, "wb") as file:
                yield file
                os.fsync(file.fileno())
            os.replace(hidden, self.path)
        finally:
            with suppress(FileNotFoundError):
                os.remove(hidden)

    def write_bytes(self, data: bytes) -> None:
        with self.writer() as file:
            file.write(data)
