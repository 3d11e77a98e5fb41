"""From a file's bytes to its text: compression by its name, and encoding by its byte-order mark."""

import bz2
import io
import json
import lzma
import re
import zipfile
from collections.abc import Buffer, Callable, Iterator
from compression import zstd
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from toolformer_ray.corpus.rejections import MAX_CHARACTERS
from toolformer_ray.errors import UserError

LONGEST_LINE = 13 * MAX_CHARACTERS  # JSON spells a character in up to 12

_CODECS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2", "xz": "xz", "zip": "zip"}
_BLOCK = 1 << 20
_WINDOW = zstd.DecompressionParameter.window_log_max
_SPACE = re.compile(r"[\s\ufeff]*")


def uncompressed(name: str) -> tuple[str, str | None]:
    """The name less the suffix of its compression, and that compression."""
    stem, dot, suffix = name.rpartition(".")
    return (stem, _CODECS[suffix.lower()]) if dot and suffix.lower() in _CODECS else (name, None)


def open_bytes(file: pa.NativeFile, name: str) -> io.BufferedReader:
    """Reading raises on damage in any stream of a compressed file, and on bytes after the last."""
    codec = uncompressed(name)[1]
    if codec and not file.size():
        raise ValueError("it has no bytes")
    raw: Any = file
    if codec in ("xz", "bz2"):
        raw = _Streams(file, lzma.LZMADecompressor if codec == "xz" else bz2.BZ2Decompressor)
    elif codec == "zip":
        archive = zipfile.ZipFile(file)
        members = [each for each in archive.namelist() if not each.endswith("/") and not each.startswith("__MACOSX")]
        if len(members) != 1:
            raise UserError(f"{name} is an archive of {len(members)} files; unpack it")
        raw = archive.open(members[0])
    elif codec == "zstd":
        raw = zstd.ZstdFile(file, options={_WINDOW: _WINDOW.bounds()[1]})  # `zstd --long` needs the widest
    elif codec:
        raw = pa.CompressedInputStream(file, codec)
    return io.BufferedReader(raw, _BLOCK)


def open_text(stream: io.BufferedReader) -> io.TextIOWrapper:
    """What is not Unicode becomes a surrogate, which costs the record that holds it and not the whole file."""
    encoding = json.detect_encoding(stream.peek()[:4])
    return io.TextIOWrapper(stream, encoding, "surrogateescape" if encoding.startswith("utf-8") else "surrogatepass")


def bounded_lines(text: IO[str]) -> Iterator[str]:
    """Cuts a line that no document could fill, so that a file with no line ends never fills memory."""
    for line in iter(partial(text.readline, LONGEST_LINE), ""):
        rest = line
        while len(rest) == LONGEST_LINE and not rest.endswith("\n"):
            rest = text.readline(LONGEST_LINE)
        yield line.removeprefix("\ufeff")  # files joined with `cat` keep their byte-order marks


def is_misread(text: str) -> bool:
    """UTF-16 without its mark, or a file of zeros, is valid UTF-8 full of NUL. Real text holds a stray one at most."""
    count = text.count("\0")
    return count > max(1, len(text) / 20) or text == "\0"


def read_text(file: Path) -> str:
    """A local file that is of use only as a whole."""
    try:
        with pa.PythonFile(file.open("rb"), "r") as opened:
            text = open_text(open_bytes(opened, file.name)).read()
    except (OSError, EOFError, ValueError, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile) as error:
        raise UserError(f"cannot read {file} ({error}); check the path, or fetch the file again") from None
    if found := re.search("\0" if is_misread(text) else "[\ud800-\udfff]", text):
        line = text.count("\n", 0, found.start()) + 1
        raise UserError(f"{file} is not UTF-8 at line {line}; save it as UTF-8 text")
    return text.replace("\n\ufeff", "\n")


def json_records(text: str) -> list[Any]:
    """The items of one array, or else values that follow each other, on one line each or on many."""
    values = list(_json_values(text))
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _json_values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(), 0
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        value, end = decoder.raw_decode(text, space.end())
        yield value


class _Streams(io.RawIOBase):
    """`LZMAFile` and `BZ2File` take a damaged later stream, or padding before a sound one, for the end of the file."""

    def __init__(self, file: pa.NativeFile, start: Callable[[], lzma.LZMADecompressor | bz2.BZ2Decompressor]) -> None:
        self._file, self._start, self._stream = file, start, start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view, data = memoryview(buffer), b""
        while not data:
            block = b""
            if self._stream.eof:
                block = self._stream.unused_data
                padding = b"\0" if isinstance(self._stream, lzma.LZMADecompressor) else b""  # xz alone allows it
                while not (block := block.lstrip(padding)):
                    if not (block := self._file.read(_BLOCK)):
                        return 0
                self._stream = self._start()
            elif self._stream.needs_input and not (block := self._file.read(_BLOCK)):
                raise EOFError("it ends inside a stream")
            data = self._stream.decompress(block, len(view))
        view[: len(data)] = data
        return len(data)
