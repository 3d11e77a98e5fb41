"""From a job's `tools` to checked `Tool`s. Nothing is opened."""

import inspect
from dataclasses import fields, replace
from importlib.metadata import entry_points
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.config.free_form import private_values
from toolformer_ray.config.tools import ToolConfig
from toolformer_ray.config.variables import filled
from toolformer_ray.errors import ToolformerError, UserError, nearest, quote
from toolformer_ray.text.calls import CALL, NAME
from toolformer_ray.toolbox.arguments import InvalidArguments, parse_arguments
from toolformer_ray.toolbox.toolspec import Settings, Tool
from toolformer_ray.util.plugins import ENTRY_POINT_GROUP, load_object
from toolformer_ray.util.redact import hide


def installed_tools() -> list[str]:
    return sorted(entry_points(group=ENTRY_POINT_GROUP).names)


def load_tools(config: Config) -> dict[str, Tool]:
    if not config.tools:
        raise UserError(f"the job names no tool; choose with --tools among {', '.join(installed_tools())}")
    tools = {key: load_tool(config, key) for key in config.tools}
    keys: dict[str, str] = {}
    for key, tool in tools.items():
        if keys.setdefault(tool.name, key) != key:
            raise UserError(f"the tools {keys[tool.name]} and {key} are both called {tool.name}; rename one")
    return tools


def load_tool(config: Config, key: str) -> Tool:
    entry = config.tools.get(key, ToolConfig())
    hide(private_values(key, entry))
    try:
        tool = _define(config, key, entry)
    except ToolformerError:
        raise
    except Exception as error:
        raise UserError(f"the tool {key} does not load: {quote(error, kind=True)}") from error
    overrides = {each.name: getattr(entry, each.name, None) for each in fields(Settings)}
    settings = replace(tool.settings, **{name: value for name, value in overrides.items() if value is not None})
    tool = replace(
        tool,
        key=key,
        settings=settings,
        remote=tool.remote if entry.remote is None else entry.remote,
        open=(config.recipe == "paper" and tool.paper_open) or tool.open,
        demonstrations=entry.demonstrations or tool.demonstrations,
        version=entry.version or tool.version,
    )
    _check(key, tool)
    return tool


def _define(config: Config, key: str, entry: ToolConfig) -> Tool:
    if entry.mcp:
        if entry.source or entry.options:
            raise UserError(f"tools.{key} has `mcp`, so it can have neither `source` nor `options`; remove them")
        from toolformer_ray.toolbox.mcp.adapter import mcp_tool

        command, url = (filled(getattr(entry.mcp, name), f"tools.{key}.mcp.{name}") for name in ("command", "url"))
        return mcp_tool(key, replace(entry.mcp, command=command, url=url))
    found = load_object(entry.source) if entry.source else _entry_point(key)
    if isinstance(found, Tool):
        if entry.options:
            raise UserError(f"the tool {key} takes no options; remove tools.{key}.options")
        return found
    tool = _call_factory(found, config, key, filled(entry.options, f"tools.{key}.options"))
    if not isinstance(tool, Tool):
        raise _not_a_tool(key)
    return tool


def _entry_point(key: str) -> Any:
    for point in entry_points(group=ENTRY_POINT_GROUP, name=key):
        return point.load()
    raise UserError(
        f"unknown tool {key!r}; the nearest installed one is {nearest(key, installed_tools())}. "
        f"For a tool of your own, set tools.{key}.source to path.py:name in the job file"
    )


def _call_factory(factory: Any, config: Config, key: str, options: dict[str, Any]) -> Any:
    if not callable(factory):
        raise _not_a_tool(key)
    parameters = inspect.signature(factory).parameters
    named = {name: each for name, each in parameters.items() if each.kind is not each.VAR_KEYWORD}
    if len(named) == len(parameters) and (unknown := [name for name in options if name not in named]):
        raise UserError(f"unknown setting tools.{key}.options.{unknown[0]}; the options are: {', '.join(named)}")
    given = ({"index": config.index} if "index" in named else {}) | options
    if missing := [name for name, each in named.items() if each.default is each.empty and name not in given]:
        raise UserError(f"{_not_a_tool(key)}. If it is a factory, set tools.{key}.options.{missing[0]}")
    return factory(**given)


def _not_a_tool(key: str) -> UserError:
    return UserError(f"tools.{key} names no tool; put @tool(demonstrations=[...]) above the function")


def _check(key: str, tool: Tool) -> None:
    if not NAME.fullmatch(tool.name):
        raise UserError(f"the tool {key} is called {tool.name!r}; a name holds only letters, digits and underscores")
    if not tool.description.strip():
        raise UserError(f"{tool.name} has no description, which the prompt needs; give its function a docstring")
    if not tool.demonstrations or isinstance(tool.demonstrations, str):
        raise UserError(
            f"{tool.name} needs a list of two or three demonstrations, such as 'It is [{tool.name}(...)] 5 km.' "
            f"Give them to @tool, or as tools.{key}.demonstrations"
        )
    for demonstration in tool.demonstrations:
        if fault := _fault_of(demonstration, tool):
            raise UserError(f"{tool.name}'s demonstration {demonstration!r} {fault}")
    if tool.settings.lowest_gain > tool.settings.threshold:
        raise UserError(f"{tool.name}'s floor is above its threshold, {tool.settings.threshold}; lower the floor")


def _fault_of(demonstration: str, tool: Tool) -> str | None:
    calls = list(CALL.finditer(demonstration))
    if not calls or f"[{tool.name}(" in CALL.sub("", demonstration):
        return f"needs a call written as [{tool.name}(input)], with no square bracket or arrow in the input"
    for call in calls:
        name, input, result = call.groups()
        if name != tool.name:
            return f"calls {name}; write {tool.name}"
        if result is not None:
            return "shows a result; remove the arrow and what follows it"
        if not (demonstration.endswith(" ", 0, call.start()) and demonstration.startswith(" ", call.end())):
            return "needs text and a space on each side of the call, which stands before the words that it supplies"
        try:
            parse_arguments(tool.parameters, input)
        except InvalidArguments as error:
            return f"does not fit the parameters: {error}"
    return None
