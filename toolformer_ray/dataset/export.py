"""C* in the formats that trainers take: one format a folder, and one file for each data file of the run."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa

from toolformer_ray.dataset import conversations as formats
from toolformer_ray.dataset.conversations import Markers, naming
from toolformer_ray.dataset.kinds import kind_of
from toolformer_ray.dataset.token_rows import cut_documents
from toolformer_ray.errors import UserError, quote
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.manifest import Manifest, Row, checksum, read_intact_manifest, read_rows
from toolformer_ray.run.publishing.card import CARD, header, unfinished_card
from toolformer_ray.run.publishing.rendering import render
from toolformer_ray.run.shards import parquet_writer
from toolformer_ray.text.chat_turns import tool_schemas
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.util.aside import OutputKind
from toolformer_ray.util.folders import EXPORTED, claimed, keep_copy
from toolformer_ray.util.storage import Location

OPTIONS = {
    "messages": ("prompt",),
    "openai": ("prompt",),
    "tokens": ("tokenizer", "max_tokens", "mask_results"),
    "jsonl": Markers._fields,
}
MAX_TOKENS = 1024  # the paper's, and where TRL truncates by default

_EXPORTED_FILE = re.compile(r"(train|validation)-\d{5,}\.(parquet|jsonl)")
_EXPORT = OutputKind("export", {CARD: unfinished_card()}, lambda _, name: _EXPORTED_FILE.fullmatch(name))
_BATCH_ROWS = 64
_ROW_GROUP_BYTES = 32 << 20
_json = json.JSONEncoder(ensure_ascii=False).encode

# As a struct, every turn would have every key and every call every tool's arguments, which breaks chat templates.
_MESSAGES = pa.schema([("id", pa.string()), ("messages", pa.list_(pa.json_())), ("tools", pa.list_(pa.json_()))])
_TOKENS = pa.schema([("id", pa.string()), ("input_ids", pa.list_(pa.int32())), ("labels", pa.list_(pa.int32()))])


@dataclass(frozen=True)
class _Format:
    convert: Callable[[Iterator[Row]], Iterator[Row]]
    schema: pa.Schema | None  # of a Parquet file; None for JSON Lines
    settings: dict[str, object]  # for the card


def export(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    format: str,
    prompt: str | None = None,
    tokenizer: str | None = None,
    max_tokens: int | None = None,
    mask_results: bool | None = None,
    call_start: str | None = None,
    arrow: str | None = None,
    call_end: str | None = None,
) -> dict[str, int]:
    """Returns each split's rows. `OPTIONS` says which format takes which option."""
    options = {"prompt": prompt, "tokenizer": tokenizer, "max_tokens": max_tokens, "mask_results": mask_results}
    options |= {"call_start": call_start, "arrow": arrow, "call_end": call_end}
    given = {name: value for name, value in options.items() if value is not None}
    if format not in OPTIONS:
        raise UserError(f"there is no format {format!r}; use one of {', '.join(OPTIONS)}")
    for name in given.keys() - OPTIONS[format]:
        takers = " or ".join(each for each in OPTIONS if name in OPTIONS[each])
        raise UserError(f"--{name.replace('_', '-')} is for --format {takers}, not {format}; leave it out")

    source, target = Location.of(run), Location.of(out)
    manifest = read_intact_manifest(source)
    kind = kind_of(manifest["config"])
    if prompt is not None and kind.prompt is None:
        raise UserError("--prompt is for C*, and a trace opens with its own question; leave it out")
    if format == "tokens":
        chosen = _tokens(
            manifest, kind, tokenizer, MAX_TOKENS if max_tokens is None else max_tokens, bool(mask_results)
        )
    elif format == "jsonl":
        markers = Markers(**{name: str(value) for name, value in given.items()})
        chosen = _Format(lambda rows: (formats.with_byte_spans(row, markers) for row in rows), None, markers._asdict())
    else:
        chosen = _chat(manifest, kind, kind.prompt if prompt is None else prompt, openai=format == "openai")

    marker = "Written by `toolformer export`, which may replace it.\n"
    with claimed(target, source, _EXPORT, EXPORTED, marker) as aside:
        counts = _write_folder(source, manifest, aside, format, chosen)
        if (target / CARD).exists() and _is_edited((target / CARD).read_bytes()):
            keep_copy(target, CARD)
    return counts


def _signed(card: bytes) -> bytes:
    return card + f"\n<!-- {hashlib.sha256(card).hexdigest()[:16]} -->\n".encode()


def _is_edited(card: bytes) -> bool:
    return card not in (_signed(card.rpartition(b"\n<!-- ")[0]), unfinished_card())


def _chat(manifest: Manifest, kind: Kind, prompt: str | None, *, openai: bool) -> _Format:
    tools = manifest["tool_definitions"]
    schemas = tool_schemas(tools)
    schema_texts = [_json(schema) for schema in schemas]

    def convert(rows: Iterator[Row]) -> Iterator[Row]:
        for row in rows:
            with naming(row):
                turns = formats.conversation(row, kind, tools, prompt, arguments_as_text=openai)
            if openai:
                yield {"messages": turns, "tools": schemas, "parallel_tool_calls": False}
            else:
                yield {"id": row["id"], "messages": [_json(turn) for turn in turns], "tools": schema_texts}

    return _Format(convert, None if openai else _MESSAGES, {} if prompt is None else {"prompt": prompt})


def _tokens(manifest: Manifest, kind: Kind, tokenizer: str | None, max_tokens: int, mask_results: bool) -> _Format:
    name = tokenizer or manifest["model"]
    revision = manifest["revision"] if name == manifest["model"] else None
    try:
        encoder = Encoder.load(name, revision)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot load the tokenizer {name} ({quote(error)}); name another with --tokenizer") from None

    def convert(rows: Iterator[Row]) -> Iterator[Row]:
        for row, examples in cut_documents(rows, kind, encoder, max_tokens=max_tokens, mask_results=mask_results):
            yield from ({"id": row["id"], **example} for example in examples)

    settings = {"tokenizer": name, "revision": revision, "max_tokens": max_tokens, "mask_results": mask_results}
    return _Format(convert, _TOKENS, dict(settings))


def _write_folder(
    source: Location, manifest: Manifest, target: Location, format: str, chosen: _Format
) -> dict[str, int]:
    suffix = "jsonl" if chosen.schema is None else "parquet"
    counts: Counter[str] = Counter()
    checksums = []
    for entry in manifest["files"]:
        name = entry["path"].removeprefix("data/").removesuffix("parquet") + suffix
        with (target / name).writer() as sink:
            rows = chosen.convert(read_rows(source / entry["path"]))
            written = _write_lines(sink, rows) if chosen.schema is None else _write_parquet(sink, rows, chosen.schema)
        counts[entry["split"]] += written
        checksums.append(checksum(target / name))
    patterns = {split: f"{split}-*.{suffix}" for split in counts}
    body = render("export.md.j2", run=manifest, format=format, settings=chosen.settings, counts=counts)
    (target / CARD).write_bytes(_signed(f"{header(patterns, checksums)}\n{body}".encode()))
    return dict(counts)


def _write_lines(sink: pa.NativeFile, rows: Iterator[Row]) -> int:
    count = 0
    while batch := list(islice(rows, _BATCH_ROWS)):
        # Escaped, since some line readers also split at U+2028 and U+0085.
        sink.write("".join(f"{json.dumps(row)}\n" for row in batch).encode())
        count += len(batch)
    return count


def _write_parquet(sink: pa.NativeFile, rows: Iterator[Row], schema: pa.Schema) -> int:
    count = size = 0
    group: list[pa.Table] = []
    with parquet_writer(sink, schema) as writer:
        while batch := list(islice(rows, _BATCH_ROWS)):
            group.append(pa.Table.from_pylist(batch).cast(schema))
            count, size = count + len(batch), size + group[-1].nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.concat_tables(group))
    return count
