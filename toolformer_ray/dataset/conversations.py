"""One row of C* as a conversation with tool calls, and as text with byte spans."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from toolformer_ray.errors import UserError
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.manifest import Row
from toolformer_ray.text.chat_turns import Tools, call_turns
from toolformer_ray.toolbox.arguments import parse_arguments


class Markers(NamedTuple):
    call_start: str = " ["
    arrow: str = " -> "
    call_end: str = "]"


@contextmanager
def naming(row: Row) -> Iterator[None]:
    """Says which document an error is about."""
    try:
        yield
    except UserError as error:
        raise UserError(f"document {row['id']!r}: {error}") from None


def conversation(row: Row, kind: Kind, tools: Tools, prompt: str | None, *, arguments_as_text: bool) -> list[Row]:
    """The assistant writes the document, and stops for a tool at each call. Its turns join up to the source."""
    text, calls = row["text"], row["calls"]
    said = [
        text[start:end]
        for start, end in zip((0, *(c["end"] for c in calls)), (*(c["start"] for c in calls), None), strict=True)
    ]
    prompt, said = kind.turns(said, calls, prompt)
    turns: list[Row] = [{"role": "user", "content": prompt}]
    for number, call in enumerate(calls):
        name = call["tool"]
        try:
            arguments = parse_arguments(tools[name]["parameters"], call["input"])
        except ValueError as error:
            raise UserError(f"a call of {name} does not fit the tool's schema ({error}); run `verify`") from None
        written = json.dumps(arguments, ensure_ascii=False) if arguments_as_text else arguments
        turns += call_turns(number, said[number], name, written, call["result"])
    return [*turns, {"role": "assistant", "content": said[-1]}]


def with_byte_spans(row: Row, markers: Markers) -> Row:
    """The row with its calls written between `markers`, and their places counted in bytes of UTF-8."""
    text, calls, copied = bytearray(), [], 0
    for call in row["calls"]:
        text += row["text"][copied : call["start"]].encode()
        start = len(text)
        text += f"{markers.call_start}{call['tool']}({call['input']}){markers.arrow}".encode()
        result_start = len(text)
        text += f"{call['result']}{markers.call_end}".encode()
        places = {"start": start, "result_start": result_start, "end": len(text)}
        calls.append({key: call[key] for key in ("tool", "input", "result", "gain")} | places)
        copied = call["end"]
    return row | {"text": text.decode() + row["text"][copied:], "calls": calls}
