"""A path on any file system that pyarrow or fsspec reaches, with writes that are whole or absent."""

import os
import re
import socket
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from urllib import parse

import pyarrow as pa
import pyarrow.fs as pafs

from toolformer_ray.errors import SetupError, UserError, quote
from toolformer_ray.util.redact import QUERY, without_login

_URI = re.compile(rf"(?P<scheme>[^/]+)://(?P<login>[^/]*@)?(?P<host>[^/?]*)(?P<path>.*?)(?P<query>{QUERY})?", re.DOTALL)
_NATIVE = ("s3", "gs", "gcs", "hdfs", "viewfs", "abfs", "abfss")  # pyarrow's own; any other scheme goes to fsspec


@dataclass(frozen=True)
class Location:
    """An absolute local path or a URI. Make one from what a user typed with `Location.of`."""

    uri: str

    @classmethod
    def of(cls, path: "str | os.PathLike[str]") -> "Location":
        text = os.fspath(path)
        if text.startswith("file://"):
            text = parse.unquote(text.removeprefix("file://"))
        if parts := _URI.fullmatch(text):
            return cls(text[: parts.end("path")].rstrip("/") + (parts["query"] or ""))
        return cls(os.path.abspath(os.path.expanduser(text)))

    def __truediv__(self, name: str) -> "Location":
        end = parts.end("path") if (parts := _URI.fullmatch(self.uri)) else len(self.uri)
        return Location(f"{self.uri[:end]}/{name}{self.uri[end:]}")

    def __str__(self) -> str:
        """For messages: without a password or a query, which may hold a token."""
        if not (parts := _URI.fullmatch(self.uri)):
            return self.uri
        plain, login = self.uri[: parts.end("path")], parts["login"] or ":"
        # Elsewhere a lone name is a user or a container; over HTTP it is a token.
        return without_login(plain) if ":" in login or parts["scheme"].startswith("http") else plain

    @property
    def is_local(self) -> bool:
        return not _URI.fullmatch(self.uri)

    @property
    def _resolved(self) -> tuple[pafs.FileSystem, str]:
        if not (parts := _URI.fullmatch(self.uri)):
            return pafs.LocalFileSystem(), self.uri
        try:
            if parts["scheme"] not in _NATIVE:
                return _through_fsspec(self.uri)
            fs, root = _native(parts["scheme"], self.uri[: parts.end("host")], parts["query"] or "")
        except (ImportError, OSError) as error:
            raise SetupError(f"cannot reach {self}: {quote(error)}") from None
        except ValueError as error:
            raise UserError(f"cannot open {self}: {quote(error)}. Check the path") from None
        return fs, root.rstrip("/") + parts["path"]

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
        if not self.is_local:
            buffer = pa.BufferOutputStream()
            yield buffer
            self._upload(buffer.getvalue())
            return
        os.makedirs(os.path.dirname(self.path), exist_ok=True)
        hidden = self._hidden_path()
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

    def remove(self) -> None:
        """Deletes the file, if there is one."""
        with suppress(FileNotFoundError):
            self.fs.delete_file(self.path)

    def remove_folder(self) -> None:
        """Deletes the folder with all that it holds, if there is one."""
        with suppress(FileNotFoundError):
            if self.exists():
                self.fs.delete_dir(self.path)

    def _hidden_path(self) -> str:
        folder, _, name = self.path.rpartition("/")
        return f"{folder}/.{name}.{uuid.uuid4().hex}"

    def _upload(self, data: pa.Buffer) -> None:
        fs, path = self._resolved
        # Elsewhere (HDFS, SFTP) a reader may see a file while it grows, and its folder must exist.
        whole = fs.type_name in ("s3", "gcs")
        target = path if whole else self._hidden_path()
        if not whole:
            fs.create_dir(path.rpartition("/")[0])
        with fs.open_output_stream(target, compression=None) as file:
            file.write(data)
        if not whole:
            fs.move(target, path)


@cache
def _native(scheme: str, root: str, query: str) -> tuple[pafs.FileSystem, str]:
    """One client a bucket, as making one costs a request."""
    options = dict(parse.parse_qsl(query.removeprefix("?")))
    if scheme == "s3":
        # Told neither, pyarrow asks Amazon for the bucket's region, even where the store is somebody else's.
        if endpoint := os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"):
            options.setdefault("endpoint_override", endpoint)
        options.setdefault("allow_delayed_open", "true")  # a small file is then one request
    return pafs.FileSystem.from_uri(f"{root}/?{parse.urlencode(options, quote_via=parse.quote)}".removesuffix("?"))


def _through_fsspec(uri: str) -> tuple[pafs.FileSystem, str]:
    from fsspec.core import url_to_fs

    fs, path = url_to_fs(uri)
    return pafs.PyFileSystem(pafs.FSSpecHandler(fs)), path


def check_paths(paths: Iterable[str]) -> None:
    for location in map(Location.of, paths):
        try:
            cause = "" if location.exists() else "it is not there"
        except OSError as error:
            cause = quote(error)
        if cause:
            raise SetupError(
                f"the node {socket.gethostname()} cannot see {location}: {cause}. "
                "Put it on storage that every node mounts at that path, or give a URI and each node its credentials"
            )
