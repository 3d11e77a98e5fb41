"""From a source's records, whatever their columns are called, to clean rows and rejections."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import chain, islice
from typing import Any, NamedTuple

import xxhash

from toolformer_ray.config import CorpusConfig
from toolformer_ray.corpus import columns, rejections
from toolformer_ray.corpus.dating import AmbiguousDate, check_date_format, date_in_url, parse_date
from toolformer_ray.corpus.file_formats import Records
from toolformer_ray.corpus.sources import Source
from toolformer_ray.errors import ToolformerError, UserError, nearest, quote

_SAMPLE_RECORDS = 1000
_SAMPLE_SOURCES = 8


class Row(NamedTuple):
    """A document, or with a `reason` a rejection. Its id may still repeat another's."""

    line: int
    reason: str | None = None
    id: str | None = None
    text: str = ""
    url: str | None = None
    date: str | None = None
    kept: tuple[Any, ...] = ()
    given: str | None = None  # its calls, as JSON


def read_rows(source: Source, corpus: CorpusConfig) -> Iterator[Row]:
    records = read_records(source, corpus)
    head, text_column = _find_text(source, records, corpus)
    ids, urls, kept = columns.id_columns(corpus), columns.url_columns(corpus), columns.kept_columns(corpus).values()

    def clean(line: int, record: Mapping[str, Any]) -> Row:
        text = columns.first_value(record, (text_column,))
        text = text.decode() if isinstance(text, bytes) else text
        if reason := _text_fault(text):
            return Row(line, reason)
        given, url = label(columns.first_value(record, ids)), label(columns.first_value(record, urls))
        values = tuple(columns.first_value(record, (path,)) for path in kept)
        # Encoding is what finds a surrogate, in any of the strings that go on to Parquet.
        "".join(each for each in (given, *values) if isinstance(each, str)).encode()
        content = f"{url or ''}\n{text}".encode()
        value = columns.first_value(record, (corpus.date_column,)) if corpus.date_column else None
        try:
            date = None if value is None else parse_date(value, corpus.date_format)
        except AmbiguousDate:
            raise UserError(
                f"the date {value!r} at {source.name} line {line} can be read in more than one way: "
                "set corpus.date_format, such as %d/%m/%Y for day first or %m/%d/%Y for month first"
            ) from None
        except ValueError:
            return Row(line, rejections.BAD_DATE)
        date = date or (date_in_url(url) if url else None)
        try:
            listed = columns.first_value(record, (corpus.calls_column,)) if corpus.calls_column else None
            calls = None if listed is None else json.dumps(list(map(asdict, columns.given_calls(text, listed))))
        except ValueError as error:
            return Row(line, f"{error}; {rejections.CALLS_REMEDY}")
        return Row(line, None, given or xxhash.xxh3_64_hexdigest(content), text, url, date, values, calls)

    for line, record in chain(head, records):
        try:
            yield Row(line, record) if isinstance(record, str) else clean(line, record)
        except UnicodeError:
            yield Row(line, rejections.NOT_UNICODE)


def check_columns(sources: Sequence[Source], corpus: CorpusConfig) -> None:
    """Looks at the start of a few sources, spread over all: each has a text, and some record has each named column."""
    if corpus.date_format and not corpus.date_column:
        raise UserError("corpus.date_format is set, but no column to read with it: name one with --date-column")
    if corpus.date_format:
        check_date_format(corpus.date_format)
    missing = columns.named_columns(corpus)
    seen: list[str] = []
    for source in sources[:1] if corpus.limit else sources[:: -(-len(sources) // _SAMPLE_SOURCES)]:
        records = read_records(source, corpus)
        for _, record in chain(_find_text(source, records, corpus)[0], islice(records, _SAMPLE_RECORDS)):
            if not missing:
                break
            if isinstance(record, dict):
                missing = [each for each in missing if columns.lookup(record, each[1]) is columns.ABSENT]
                seen = list(dict.fromkeys(seen + columns.paths_in([record])))
    if missing and seen:
        raise _no_column("the input", *missing[0], seen)


def read_records(source: Source, corpus: CorpusConfig) -> Records:
    try:
        yield from source.records(corpus)
    except ToolformerError as error:
        raise UserError(f"cannot read {source.name}: {error}") from None
    except Exception as error:  # each library has errors of its own for a damaged file
        cause = ascii(quote(error)[:200])
        raise UserError(
            f"cannot read {source.name} to its end ({cause}): it is unreachable, truncated, corrupt or not what its "
            "name says; fetch it again, rename it, or leave it out"
        ) from error


def _find_text(source: Source, records: Records, corpus: CorpusConfig) -> tuple[list[tuple[int, Any]], str]:
    """Reads up to the first record that has a text column. Returns what it read, and that column."""
    head, candidates = [], columns.text_columns(corpus)
    for line, record in islice(records, _SAMPLE_RECORDS):
        head.append((line, record))
        for path in candidates:
            if isinstance(record, dict) and columns.lookup(record, path) is not columns.ABSENT:
                return head, path
    found = [record for _, record in head if isinstance(record, dict)]
    seen = columns.paths_in(found)
    if chat := next((name for record in found for name, value in record.items() if _is_chat(value)), None):
        others = [path for path in seen if path != chat][:30]
        raise UserError(
            f"{source.name} has no column {candidates[0]!r}, and its column {chat!r} holds chats, which are not "
            f"read: {rejections.CHAT_REMEDY}"
            + (f". If one of {others} is the text, name it with --text-column" if others else "")
        )
    if seen:
        raise _no_column(source.name, "text_column", candidates[0], seen)
    return head, candidates[0]


def _no_column(where: str, setting: str, path: str, seen: list[str]) -> UserError:
    return UserError(
        f"{where} has no column {path!r}; the nearest is {nearest(path, seen)!r}, among {seen[:30]}: "
        f"name the right one with --{setting.replace('_', '-')}"
    )


def _is_chat(value: Any) -> bool:
    speakers = {"role", "from", "speaker"}
    return isinstance(value, list) and any(isinstance(turn, dict) and speakers & turn.keys() for turn in value)


def _text_fault(text: Any) -> str | None:
    if _is_chat(text):
        return rejections.CHAT
    if not isinstance(text, str):
        return rejections.NO_TEXT if text is None else rejections.NOT_STRING
    if len(text) > rejections.MAX_CHARACTERS:
        return rejections.TOO_LONG
    return rejections.EMPTY_TEXT if not text or text.isspace() else None


def label(value: Any) -> str | None:
    """An id or a URL as a string. pandas writes an integer column that has gaps as 7.0 and NaN."""
    if isinstance(value, float):
        value = int(value) if value.is_integer() else None if value != value else value
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    return None if value is None else str(value).strip() or None
