"""Runs one call as a user types it."""

import datetime
import logging
import os
import re
from dataclasses import replace

from toolformer_ray.config import Config
from toolformer_ray.config.tools import ToolConfig
from toolformer_ray.errors import RunError, UserError, nearest
from toolformer_ray.text.calls import parse_call
from toolformer_ray.toolbox.loading import installed_tools, load_tool
from toolformer_ray.toolbox.outcome import Miss, Outcome, Request
from toolformer_ray.toolbox.toolspec import Tool
from toolformer_ray.util.concurrency import run_to_end

log = logging.getLogger(__name__)


def call(
    text: str,
    *,
    index: str | os.PathLike[str] | None = None,
    date: str | datetime.date | None = None,
    config: Config | str | os.PathLike[str] | None = None,
    fields: dict[str, str] | None = None,
) -> str | None:
    """The result of `Name(input)`, or None where there is none. `date` is the document's: by default, today."""
    text = text.strip()
    parsed = parse_call(text if text.startswith("[") else f"[{text}]")
    if parsed is None or parsed.result is not None:
        raise UserError(f"{text!r} is no call; write Name(input), with no square bracket or arrow in the input")
    if not isinstance(config, Config):
        config = _read_config(config)
    config = replace(config, index=os.fspath(index)) if index else config
    key, tool = _find(config, parsed.tool)
    document = {"date": iso_date(date)} | (fields or {})
    if missing := [name for name in tool.fields if name not in document]:
        raise UserError(f"{tool.name} reads the document's {missing[0]}; give it as --field {missing[0]}=VALUE")
    outcome = run_to_end(_run(config, key, tool, Request(parsed.input, {name: document[name] for name in tool.fields})))
    if outcome.drop is Miss.INVALID_ARGUMENTS:
        raise UserError(f"{text} does not fit {tool.name}'s parameters: {outcome.error}")
    if outcome.drop is Miss.TOOL_FAILED:
        raise RunError(f"{tool.name} failed: {outcome.error}")
    if outcome.error:
        log.info("%s says: %s", tool.name, outcome.error)
    return outcome.result


async def _run(config: Config, key: str, tool: Tool, request: Request) -> Outcome:
    """In a process of its own, so that the time-out holds whatever the tool does."""
    from toolformer_ray.toolbox.hosting.process import ToolDied, ToolProcess
    from toolformer_ray.toolbox.hosting.specs import JobSpec, ToolSpec

    process = ToolProcess(JobSpec(config), ToolSpec(key, tool.name, config.tools.get(key, ToolConfig()).pool))
    try:
        await process.start(check=False)
        process.send([[request]])
        return (await process.outcomes())[0]
    except ToolDied as error:
        return Outcome(drop=Miss.TOOL_FAILED, error=str(error))
    finally:
        await process.stop(grace=2)


def _read_config(file: str | os.PathLike[str] | None) -> Config:
    if file is None:
        return Config(tools={})
    from toolformer_ray.config.job_file import load_config  # building its validator is a third of a call's time

    return load_config(file)


def _find(config: Config, name: str) -> tuple[str, Tool]:
    """A key mostly spells its tool's name, which spares loading the others."""
    keys = [*config.tools, *installed_tools()]
    for key in keys:
        if re.sub("[-_]", "", key).lower() == name.replace("_", "").lower():
            return key, load_tool(config, key)
    for key in config.tools:
        if (tool := load_tool(config, key)).name == name:
            return key, tool
    raise UserError(
        f"unknown tool {name}; the nearest known one is {nearest(name.lower(), keys)}. "
        "For a tool of your own, give its job file with --config"
    )


def iso_date(date: str | datetime.date | None) -> str:
    try:
        day = datetime.date.fromisoformat(date) if isinstance(date, str) else date or datetime.date.today()
    except ValueError:
        raise UserError(f"{date!r} is no date; write it as in 2023-01-30") from None
    return day.isoformat()[:10]
