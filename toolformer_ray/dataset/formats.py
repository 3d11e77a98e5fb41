"""One row of C* as a conversation with tool calls, and as text with byte spans."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from toolformer_ray.errors import UserError
from toolformer_ray.toolbox.arguments import parse_arguments

Row = dict[str, Any]
Tools = Mapping[str, Mapping[str, Any]]  # the manifest's `tool_definitions`

PROMPT = "Write a text. Call a tool wherever it helps you to get a fact or a number right."


class Markers(NamedTuple):
    call_start: str = " ["
    arrow: str = " -> "
    call_end: str = "]"


def tool_schemas(tools: Tools) -> list[Row]:
    return [
        {"type": "function", "function": {key: tool[key] for key in ("name", "description", "parameters")}}
        for tool in tools.values()
    ]


def conversation(row: Row, tools: Tools, prompt: str, *, arguments_as_text: bool) -> list[Row]:
    """The assistant writes the document, and stops for a tool at each call. Its turns join up to the source."""
    turns: list[Row] = [{"role": "user", "content": prompt}]
    copied = 0
    for number, call in enumerate(row["calls"]):
        name = call["tool"]
        try:
            arguments = parse_arguments(tools[name]["parameters"], call["input"])
        except ValueError as error:
            raise UserError(f"a call of {name} does not fit the tool's schema ({error}); run `verify`") from None
        id = f"call{number:05d}"  # Mistral's templates take nine letters and digits, and nothing else
        written = json.dumps(arguments, ensure_ascii=False) if arguments_as_text else arguments
        turns += [
            {
                "role": "assistant",
                "content": row["text"][copied : call["start"]],
                "tool_calls": [{"id": id, "type": "function", "function": {"name": name, "arguments": written}}],
            },
            {"role": "tool", "tool_call_id": id, "name": name, "content": call["result"]},
        ]
        copied = call["end"]
    return [*turns, {"role": "assistant", "content": row["text"][copied:]}]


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
