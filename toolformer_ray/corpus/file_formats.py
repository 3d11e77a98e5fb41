"""A reader for each file format. Each yields numbered records, or the reason why a record cannot be read.

A reader raises when it cannot tell where the next record starts, so that a damaged file is never a shorter one.
"""

import io
import json
import re
from collections.abc import Collection, Iterator
from itertools import chain, groupby
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic_core import from_json
from warcio.archiveiterator import WARCIterator
from warcio.statusandheaders import StatusAndHeaders, StatusAndHeadersParser

from toolformer_ray.config import CorpusConfig
from toolformer_ray.config.corpus import Format
from toolformer_ray.corpus import rejections
from toolformer_ray.corpus.columns import fold, named_columns, text_columns, used_columns
from toolformer_ray.corpus.delimited import read_csv
from toolformer_ray.corpus.streams import (
    LONGEST_LINE,
    bounded_lines,
    is_misread,
    json_records,
    open_bytes,
    open_text,
    uncompressed,
)
from toolformer_ray.errors import UserError

Records = Iterator[tuple[int, dict[str, Any] | str]]

_LARGEST_ARRAY = 256_000_000
_BATCH_ROWS = 256
_SUFFIXES: dict[Format, tuple[str, ...]] = {
    "wet": (".wet", ".warc", ".wet.txt", ".warc.txt"),
    "jsonl": (".jsonl", ".json", ".ndjson", ".jsonlines"),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather"),
    "csv": (".csv", ".tsv"),
    "text": (".txt", ".text", ".md"),
}
_WET_COLUMNS = {"id": "Record-ID", "url": "Target-URI", "date": "Date", "language": "Identified-Content-Language"}
_WARC_VERSIONS = ["WARC/1.0", "WARC/1.1"]
_WARC_STARTS = tuple(f"{version}\n".encode() for version in _WARC_VERSIONS)


def format_of(name: str) -> Format | None:
    plain = uncompressed(name.lower())[0]
    return next((kind for kind, suffixes in _SUFFIXES.items() if plain.endswith(suffixes)), None)


def read_file(
    file: pa.NativeFile, name: str, kind: Format, corpus: CorpusConfig, given: Collection[str] = ()
) -> Records:
    """The columns that are `given` come from elsewhere, so the file may lack them."""
    if kind == "parquet":
        return _read_parquet(file, corpus, given)
    if kind == "arrow":
        return _read_arrow(file, corpus, given)
    stream, name = open_bytes(file, name), uncompressed(name.lower())[0]
    if kind == "wet":
        return enumerate(_read_wet(stream), 1)
    if stream.peek().startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise UserError("it is a spreadsheet or an archive under another name; save it as CSV UTF-8, or unpack it")
    text = open_text(stream)
    if kind == "jsonl":
        start = stream.peek()[:4096].decode(text.encoding, "ignore").lstrip()
        is_whole = re.match(r"\[\s*\{|\{\s*\n\s+\"", start) or (name.endswith(".json") and start.startswith("["))
        return _read_json_whole(text) if is_whole else _read_json_lines(text)
    if kind == "csv":
        return read_csv(text, "\t,;|" if name.endswith(".tsv") else ",\t;|", corpus)
    return ((line, rejections.NOT_TEXT if is_misread(each) else {"text": each}) for line, each in _texts(text, corpus))


def _read_json_lines(text: IO[str]) -> Records:
    for number, line in enumerate(bounded_lines(text), 1):
        if len(line) >= LONGEST_LINE:
            yield number, rejections.TOO_LONG
        elif line.strip():
            yield number, _json_record(line)


def _json_record(line: str) -> dict[str, Any] | str:
    try:
        value = from_json(line.strip().encode())
    except UnicodeError:
        return rejections.NOT_UNICODE
    except ValueError as error:
        return _json_fault(str(error), line)
    return value if isinstance(value, dict) else rejections.NOT_OBJECT


def _json_fault(error: str, line: str) -> str:
    if "surrogate" in error or "hex escape" in error:
        return rejections.NOT_UNICODE
    return rejections.CUT_SHORT if error.startswith("EOF") and not line.endswith("\n") else rejections.NOT_JSON


def _read_json_whole(text: IO[str]) -> Records:
    """An array, or objects that span lines. Each record then has the checks of a line of JSON Lines."""
    if len(content := text.read(_LARGEST_ARRAY)) == _LARGEST_ARRAY:
        raise UserError("it is over 256 million characters of JSON that is not JSON Lines; convert it with `jq -c`")
    try:
        values = json_records(content)
    except json.JSONDecodeError as error:
        raise UserError(f"it is truncated or not JSON ({error}); mend it there, or fetch it again") from None
    return enumerate((_json_record(json.dumps(value, ensure_ascii=False)) for value in values), 1)


def _texts(text: IO[str], corpus: CorpusConfig) -> Iterator[tuple[int, str]]:
    if corpus.text_unit == "file":
        yield 1, text.read(2 * rejections.MAX_CHARACTERS).removesuffix("\n")
        return
    for blank, lines in groupby(enumerate(bounded_lines(text), 1), key=lambda each: not each[1].strip()):
        if blank:
            continue
        if corpus.text_unit == "line":
            yield from ((number, line.removesuffix("\n")) for number, line in lines)
            continue
        first, paragraph = 0, io.StringIO()
        for number, line in lines:
            first = first or number
            if paragraph.tell() <= rejections.MAX_CHARACTERS + 1:
                paragraph.write(line)
        yield first, paragraph.getvalue().removesuffix("\n")


def _read_parquet(file: pa.NativeFile, corpus: CorpusConfig, given: Collection[str]) -> Records:
    parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True)
    batches = parquet.iter_batches(_BATCH_ROWS, columns=_columns_to_read(parquet.schema_arrow, corpus, given))
    return enumerate(chain.from_iterable(map(_batch_records, batches)), 1)


def _read_arrow(file: pa.NativeFile, corpus: CorpusConfig, given: Collection[str]) -> Records:
    if file.read_at(6, 0) == b"ARROW1":
        reader = pa.ipc.open_file(file)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    elif file.read_at(4, max(file.size() - 4, 0)) == bytes(4):
        file.seek(0)
        batches = reader = pa.ipc.open_stream(file)
    else:
        raise ValueError("it lacks Arrow's end-of-stream mark")
    columns = _columns_to_read(reader.schema, corpus, given)
    return enumerate(chain.from_iterable(_batch_records(batch.select(columns)) for batch in batches), 1)


def _columns_to_read(schema: pa.Schema, corpus: CorpusConfig, given: Collection[str]) -> list[str]:
    """Only those in use, unless a name may be wrong: the message then lists them all."""
    used, there = used_columns(corpus), {fold(name) for name in (*schema.names, *given)}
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


def _read_wet(stream: io.BufferedReader) -> Iterator[dict[str, Any]]:
    """Common Crawl's WET files: WARC records whose bodies are the text of pages."""
    # WARC's lines end in CRLF. A file whose lines end in LF has been edited, and its lengths no longer hold.
    read = _warc_by_line if stream.peek().startswith(_WARC_STARTS) else _warc_by_length
    for headers, body in read(stream):
        kind = headers.get_header("WARC-Type")
        if kind == "response":
            raise UserError("it holds raw pages, not their text; use the crawl's WET files")
        if kind == "conversion":
            yield {"text": body} | {key: headers.get_header(f"WARC-{name}") for key, name in _WET_COLUMNS.items()}


def _warc_by_length(stream: io.BufferedReader) -> Iterator[tuple[StatusAndHeaders, bytes]]:
    records = WARCIterator(stream)
    for record in records:
        body, length = record.raw_stream.read(), record.rec_headers.get_header("Content-Length")
        if str(len(body)) != length:
            raise ValueError(f"a record has {len(body)} bytes, and its header says {length}")
        yield record.rec_headers, body
    if records.err_count:
        raise ValueError("a record is longer than its header says")


def _warc_by_line(stream: io.BufferedReader) -> Iterator[tuple[StatusAndHeaders, bytes]]:
    parser, first = StatusAndHeadersParser(_WARC_VERSIONS), stream.readline()
    while first:
        headers, lines = parser.parse(stream, first), [b"\n"]
        while (first := stream.readline()) and not (first in _WARC_STARTS and lines[-1] == b"\n"):
            lines.append(first)
        if len(lines) < 2 or lines[-1] != b"\n":
            raise ValueError("its last record has no end")
        yield headers, b"".join(lines).strip(b"\n")
