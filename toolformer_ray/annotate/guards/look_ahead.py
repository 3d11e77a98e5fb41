"""No look-ahead. That is about information: a choice among a few tells little, and may be named after the call."""

import json
from contextlib import suppress

from toolformer_ray.text.evidence import is_writable
from toolformer_ray.text.records import Site
from toolformer_ray.toolbox.arguments import InvalidArguments, parse_arguments
from toolformer_ray.toolbox.schemas import members_of, schema_of
from toolformer_ray.toolbox.toolspec import Tool

FEW = 32


def can_be_written(tool: Tool, site: Site, input: str) -> bool:
    """The default guard sees only the open values of a call, and not the names of its parameters."""
    schema = schema_of(tool.parameters)
    if tool.writable is is_writable and not schema.takes_any_string:
        with suppress(InvalidArguments):  # which is counted when the call runs
            arguments = parse_arguments(tool.parameters, input).items()
            values = [each for name, each in arguments if not 0 < len(members_of(schema.properties[name])) <= FEW]
            input = json.dumps(values, ensure_ascii=False)
    return tool.writable(site, input)
