"""Tools and their calls as chat templates take them."""

from collections.abc import Mapping
from typing import Any

type Json = dict[str, Any]
type Tools = Mapping[str, Mapping[str, Any]]  # as a manifest's `tool_definitions`


def tool_schemas(tools: Tools) -> list[Json]:
    return [
        {"type": "function", "function": {key: tool[key] for key in ("name", "description", "parameters")}}
        for tool in tools.values()
    ]


def call_turns(number: int, content: str, tool: str, arguments: Json | str, result: str) -> tuple[Json, Json]:
    id = f"call{number:05d}"  # Mistral's templates take nine letters and digits, and nothing else
    call = {"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}}
    return (
        {"role": "assistant", "content": content, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "name": tool, "content": result},
    )
