"""A reader for each file format. Each yields numbered records, or the reason why a record cannot be read.

A reader raises when it cannot tell where the next record starts, so that a damaged file is never a shorter one.
"""

import csv
import io
import lzma
from collections.abc import Iterator
from functools import partial
from itertools import chain, groupby, islice
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import from_json

from toolformer_ray.config import CorpusConfig
from toolformer_ray.config.corpus import Format
from toolformer_ray.corpus import rejections
from toolformer_ray.corpus.columns import fold, named_columns, text_columns, used_columns
from toolformer_ray.corpus.wet import read_wet
from toolformer_ray.errors import UserError

Records = Iterator[tuple[int, dict[str, Any] | str]]

_LONGEST_LINE = 13 * rejections.MAX_CHARACTERS  # JSON spells a character in up to 12
_LARGEST_ARRAY = 256_000_000
_BATCH_ROWS = 256
_CODECS = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2", "xz": "xz"}
_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "wet": (".wet", ".warc", ".wet.txt", ".warc.txt"),
    "jsonl": (".jsonl", ".json", ".ndjson", ".jsonlines"),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather"),
    "csv": (".csv", ".tsv"),
    "text": (".txt", ".text", ".md"),
}


def format_of(name: str) -> Format | None:
    return next((kind for kind, suffixes in _SUFFIXES.items() if _uncompressed(name)[0].endswith(suffixes)), None)


def read_file(file: pa.NativeFile, name: str, kind: Format, corpus: CorpusConfig) -> Records:
    if kind == "parquet":
        return _read_parquet(file, corpus)
    if kind == "arrow":
        return _read_arrow(file, corpus)
    name, codec = _uncompressed(name)
    stream = io.BufferedReader(_decompressed(file, codec), 1 << 20)
    if kind == "wet":
        return enumerate(read_wet(stream), 1)
    # Bytes that are not UTF-8 become surrogates, which cost the record that holds them and not the whole file.
    text = io.TextIOWrapper(stream, encoding="utf-8-sig", errors="surrogateescape")
    if kind == "jsonl":
        is_array = name.endswith(".json") and stream.peek().lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"[")
        return _read_json_array(text) if is_array else _read_json_lines(text)
    if kind == "csv":
        return _read_csv(text, "\t,;|" if name.endswith(".tsv") else ",\t;|", corpus)
    return _read_text(text, corpus)


def _uncompressed(name: str) -> tuple[str, str | None]:
    stem, _, suffix = name.lower().rpartition(".")
    return (stem, _CODECS[suffix]) if suffix in _CODECS else (name.lower(), None)


def _decompressed(file: pa.NativeFile, codec: str | None) -> Any:
    if codec and not file.size():
        raise ValueError("it has no bytes")
    if codec == "xz":
        return lzma.LZMAFile(file)
    return pa.CompressedInputStream(file, codec) if codec else file


def _lines(text: IO[str]) -> Iterator[str]:
    """Cuts a line that no document could fill, so that a file with no line ends never fills memory."""
    for line in iter(partial(text.readline, _LONGEST_LINE), ""):
        rest = line
        while len(rest) == _LONGEST_LINE and not rest.endswith("\n"):
            rest = text.readline(_LONGEST_LINE)
        yield line


def _read_json_lines(text: IO[str]) -> Records:
    for number, line in enumerate(_lines(text), 1):
        if len(line) >= _LONGEST_LINE:
            yield number, rejections.TOO_LONG
        elif content := line.lstrip("\ufeff").strip():  # files joined with `cat` keep their byte-order marks
            try:
                value = from_json(content.encode())
            except UnicodeError:
                yield number, rejections.NOT_UNICODE
            except ValueError as error:
                yield number, _json_fault(str(error), line)
            else:
                yield number, value if isinstance(value, dict) else rejections.NOT_OBJECT


def _json_fault(error: str, line: str) -> str:
    if "surrogate" in error or "hex escape" in error:
        return rejections.NOT_UNICODE
    return rejections.CUT_SHORT if error.startswith("EOF") and not line.endswith("\n") else rejections.NOT_JSON


def _read_json_array(text: IO[str]) -> Records:
    if len(content := text.read(_LARGEST_ARRAY)) == _LARGEST_ARRAY:
        raise UserError("it is one JSON array of over 256 million characters; convert it with `jq -c '.[]'`")
    for number, value in enumerate(from_json(content.encode()), 1):
        yield number, value if isinstance(value, dict) else rejections.NOT_OBJECT


def _read_csv(text: IO[str], separators: str, corpus: CorpusConfig) -> Records:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    lines = _lines(text)
    head = list(islice(lines, 20))
    if not any(line.strip() for line in head):
        return
    skipped, separator, header = _find_header(head, separators, corpus)
    names = [name for name in header if fold(name) in used_columns(corpus)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"its header has the column {repeated[0]!r} twice; rename one of them")
    rows = csv.reader(
        chain(head[skipped + 1 :], lines),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if corpus.quotes else csv.QUOTE_NONE,
        skipinitialspace=f"{separator} " in head[skipped],
        strict=True,
    )
    named = max(index for index, name in enumerate(header, 1) if name)
    line = skipped + 2
    try:
        for row in rows:
            if any(cell.strip() for cell in row):
                # One cell too many is an unquoted separator, which has shifted or cut the cells after it.
                fits = len(row) >= named and not any(cell.strip() for cell in row[len(header) :])
                record = {name: cell or None for name, cell in zip(header, row, strict=False)}
                yield line, rejections.HEADER if row == header else record if fits else rejections.RAGGED
            line = skipped + 2 + rows.line_num
    except csv.Error as error:
        raise UserError(
            f"the quotes of the row at line {line} do not pair up ({error}), so the file is truncated or corrupt; "
            'if " is an ordinary character in it, set corpus.quotes=false'
        ) from None


def _find_header(head: list[str], separators: str, corpus: CorpusConfig) -> tuple[int, str, list[str]]:
    """The separator is the one that makes the text column appear. Only titles and comments may come before it."""
    wanted = {fold(name) for path in text_columns(corpus) for name in (path, path.partition(".")[0])}
    seen: list[str] = []
    for number, line in enumerate(head):
        splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in separators}
        for separator, cells in splits.items():
            if wanted & set(map(fold, cells)):
                return number, separator, [cell.strip() for cell in cells]
        seen = max(([cell for cell in cells if cell.strip()] for cells in splits.values()), key=len) or seen
        if len(seen) > 1 and not line.lower().startswith(("#", "sep=")):
            break
    raise UserError(
        f"it has no column {text_columns(corpus)[0]!r}: its header reads {[cell[:40] for cell in seen[:20]]}; "
        "name the text with --text-column, and see that the file is UTF-8 and starts with its header"
    )


def _read_text(text: IO[str], corpus: CorpusConfig) -> Records:
    if corpus.text_unit == "file":
        yield 1, {"text": text.read(2 * rejections.MAX_CHARACTERS).removesuffix("\n")}
        return
    for blank, lines in groupby(enumerate(_lines(text), 1), key=lambda each: each[1].isspace()):
        if blank:
            continue
        if corpus.text_unit == "line":
            yield from ((number, {"text": line.removesuffix("\n")}) for number, line in lines)
            continue
        first, paragraph = 0, io.StringIO()
        for number, line in lines:
            first = first or number
            if paragraph.tell() <= rejections.MAX_CHARACTERS + 1:
                paragraph.write(line)
        yield first, {"text": paragraph.getvalue().removesuffix("\n")}


def _read_parquet(file: pa.NativeFile, corpus: CorpusConfig) -> Records:
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
    batches = parquet.iter_batches(_BATCH_ROWS, columns=_columns_to_read(parquet.schema_arrow, corpus))
    return enumerate(chain.from_iterable(map(_batch_records, batches)), 1)


def _read_arrow(file: pa.NativeFile, corpus: CorpusConfig) -> Records:
    if file.read_at(6, 0) == b"ARROW1":
        reader = pa.ipc.open_file(file)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    elif file.read_at(4, max(file.size() - 4, 0)) == bytes(4):
        file.seek(0)
        batches = reader = pa.ipc.open_stream(file)
    else:
        raise ValueError("it lacks Arrow's end-of-stream mark")
    columns = _columns_to_read(reader.schema, corpus)
    return enumerate(chain.from_iterable(_batch_records(batch.select(columns)) for batch in batches), 1)


def _columns_to_read(schema: pa.Schema, corpus: CorpusConfig) -> list[str]:
    """Only those in use, unless a name may be wrong: the message then lists them all."""
    used, there = used_columns(corpus), {fold(name) for name in schema.names}
    has_text = any(fold(path.partition(".")[0]) in there for path in text_columns(corpus))
    has_named = all(fold(path.partition(".")[0]) in there for _, path in named_columns(corpus))
    return [name for name in schema.names if fold(name) in used or not (has_text and has_named)]


def _batch_records(batch: pa.RecordBatch) -> list[dict[str, Any] | str]:
    try:
        return batch.to_pylist(maps_as_pydicts="lossy")
    except UnicodeDecodeError:
        if len(batch) == 1:
            return [rejections.NOT_UNICODE]
        return [record for row in range(len(batch)) for record in _batch_records(batch.slice(row, 1))]
