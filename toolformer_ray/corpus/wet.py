"""Common Crawl's WET files: WARC records whose bodies are the text of pages."""

import io
from collections.abc import Iterator
from typing import Any

from warcio.archiveiterator import WARCIterator
from warcio.statusandheaders import StatusAndHeaders, StatusAndHeadersParser

from toolformer_ray.errors import UserError

_COLUMNS = {"id": "Record-ID", "url": "Target-URI", "date": "Date", "language": "Identified-Content-Language"}
_VERSIONS = ["WARC/1.0", "WARC/1.1"]
_FIRST_LINES = tuple(f"{version}\n".encode() for version in _VERSIONS)


def read_wet(stream: io.BufferedReader) -> Iterator[dict[str, Any]]:
    # WARC's lines end in CRLF. A file whose lines end in LF has been edited, and its lengths no longer hold.
    for headers, body in _by_line(stream) if stream.peek().startswith(_FIRST_LINES) else _by_length(stream):
        kind = headers.get_header("WARC-Type")
        if kind == "response":
            raise UserError("it holds raw pages, not their text; use the crawl's WET files")
        if kind == "conversion":
            yield {"text": body} | {column: headers.get_header(f"WARC-{name}") for column, name in _COLUMNS.items()}


def _by_length(stream: io.BufferedReader) -> Iterator[tuple[StatusAndHeaders, bytes]]:
    records = WARCIterator(stream)
    for record in records:
        body, length = record.raw_stream.read(), record.rec_headers.get_header("Content-Length")
        if str(len(body)) != length:
            raise ValueError(f"a record has {len(body)} bytes, and its header says {length}")
        yield record.rec_headers, body
    if records.err_count:
        raise ValueError("a record is longer than its header says")


def _by_line(stream: io.BufferedReader) -> Iterator[tuple[StatusAndHeaders, bytes]]:
    parser, first = StatusAndHeadersParser(_VERSIONS), stream.readline()
    while first:
        headers, lines = parser.parse(stream, first), [b"\n"]
        while (first := stream.readline()) and not (first in _FIRST_LINES and lines[-1] == b"\n"):
            lines.append(first)
        if len(lines) < 2 or lines[-1] != b"\n":
            raise ValueError("its last record has no end")
        yield headers, b"".join(lines).strip(b"\n")
