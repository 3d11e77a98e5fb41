"""What a tool's schema and demonstrations say about the calls that a text could give it."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from toolformer_ray.annotate.propose.slots import Shown, slot_for
from toolformer_ray.text.calls import CALL
from toolformer_ray.toolbox.arguments import parse_arguments
from toolformer_ray.toolbox.schemas import schema_of
from toolformer_ray.toolbox.toolspec import Tool


class Signature:
    """An optional parameter is filled only if a demonstration fills it."""

    def __init__(self, tool: Tool) -> None:
        self.schema = schema = schema_of(tool.parameters)
        calls = [call for text in tool.demonstrations for call in CALL.finditer(text)]
        shown = defaultdict(list)
        for call in calls:
            for name, argument in parse_arguments(tool.parameters, call[2]).items():
                shown[name].append(Shown(argument, call.string[: call.start()]))
        names = [name for name in schema.names if name in schema.required or name in shown]
        slots = {name: slot_for(schema.properties[name], shown[name]) for name in names}
        self.slots = {name: slot for name, slot in slots.items() if slot}
        self.unfilled = [name for name in names if not slots[name] and (name in schema.required or not self.slots)]
        self._quotes = all(call[2].startswith(('"', "'")) for call in calls)
        self._names = all(any(call[2].startswith(f"{name}=") for name in names) for call in calls)

    @property
    def free_text(self) -> str | None:
        """The parameter that takes a query, if the tool needs nothing else."""
        texts = [name for name in self.unfilled if self.schema.properties[name].get("type") == "string"]
        return texts[0] if len(texts) == 1 and self.schema.required <= set(texts) else None

    def input(self, arguments: Mapping[str, Any]) -> str:
        """In the manner of the demonstrations."""
        if self.schema.is_lone_string and arguments and not self._names:
            (text,) = arguments.values()
            return f'"{text}"' if self._quotes else text
        by_name = self._names or tuple(arguments) != self.schema.names[: len(arguments)]
        return ", ".join(
            f"{name}=" * by_name + json.dumps(each, ensure_ascii=False) for name, each in arguments.items()
        )
