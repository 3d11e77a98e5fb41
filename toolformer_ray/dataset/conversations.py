"""One row of C* as a conversation with tool calls, and as text with byte spans."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from toolformer_ray.chains.traces import ANSWER, from_source
from toolformer_ray.errors import UserError
from toolformer_ray.run.schema import is_trace
from toolformer_ray.text.calls import Call
from toolformer_ray.toolbox.arguments import parse_arguments

Row = dict[str, Any]
Tools = Mapping[str, Mapping[str, Any]]  # the manifest's `tool_definitions`

PROMPT = "Write a text. Call a tool wherever it helps you to get a fact or a number right."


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


def tool_schemas(tools: Tools) -> list[Row]:
    return [
        {"type": "function", "function": {key: tool[key] for key in ("name", "description", "parameters")}}
        for tool in tools.values()
    ]


def conversation(row: Row, tools: Tools, prompt: str, *, arguments_as_text: bool) -> list[Row]:
    """The assistant writes the document, and stops for a tool at each call. Its turns join up to the source."""
    text, calls = row["text"], row["calls"]
    said = [
        text[start:end]
        for start, end in zip((0, *(c["end"] for c in calls)), (*(c["start"] for c in calls), None), strict=True)
    ]
    if is_trace(calls):  # a trace: the user asks its question, and the turns are its thoughts
        source = "".join(said)
        prompt, steps, answer = from_source(source, [(call["offset"], Call("", "")) for call in calls])
        said = [*(step.thought for step in steps), f"{ANSWER} {answer}"]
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


def call_turns(number: int, content: str, tool: str, arguments: Row | str, result: str) -> tuple[Row, Row]:
    id = f"call{number:05d}"  # Mistral's templates take nine letters and digits, and nothing else
    call = {"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}}
    return (
        {"role": "assistant", "content": content, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "name": tool, "content": result},
    )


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
