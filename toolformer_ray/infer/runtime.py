"""A loaded model with its tools, and the way to run many prompts on it."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.config.tools import ToolConfig
from toolformer_ray.config.variables import with_engine_variables
from toolformer_ray.engines.base import Engine
from toolformer_ray.engines.choice import open_engine
from toolformer_ray.engines.models import model_context
from toolformer_ray.errors import UserError
from toolformer_ray.infer.taught import Taught
from toolformer_ray.run.record import METHOD_VERSION
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.loading import load_tool, load_tools
from toolformer_ray.toolbox.outcome import Executor, Outcome, Request
from toolformer_ray.toolbox.toolspec import Tool


@dataclass(frozen=True)
class Runtime:
    engine: Engine
    encoder: Encoder
    tools: Mapping[str, Tool]  # by `Tool.name`
    executor: Executor

    def request(self, tool: str, input: str, fields: Mapping[str, Any]) -> Request:
        return Request(input, {name: fields.get(name) for name in self.tools[tool].fields})

    async def call(self, tool: str, input: str, fields: Mapping[str, Any]) -> Outcome:
        return await self.executor.execute(tool, self.request(tool, input, fields))

    def check_room(self, what: str, prompt_tokens: int, new_tokens: int) -> None:
        if prompt_tokens + new_tokens > self.engine.context_length:
            raise UserError(
                f"{what} has {prompt_tokens:,} tokens, and with {new_tokens} to write that is longer than the model's "
                f"context of {self.engine.context_length:,}; shorten it, or use a model with a longer context"
            )


def with_taught_tools(config: Config, taught: Taught) -> Config:
    """The tools that the model learned, each with the settings that the user's own config has for it."""
    tools = {}
    for tool in taught["tools"]:
        entry = config.tools.get(tool["key"], ToolConfig())
        if tool["configured"] and not (entry.source or entry.mcp or entry.options):
            raise UserError(
                f"{config.model} learned {tool['name']} as a job file defined it, and a checkpoint never gets to name "
                "code to run; give that file with --config, choose tools with --tools, or use --no-tools"
            )
        tools[tool["key"]] = entry
    config, index = replace(config, tools=tools), taught.get("index")
    if config.index or not (isinstance(index, str) and os.path.isdir(index)):
        return config
    # Any index that the user names will do. One that is found by its old path must be the one that was taught.
    config = replace(config, index=index)
    if taught.get("method_version") == METHOD_VERSION:  # other releases name an index otherwise
        for tool in taught["tools"]:
            now = load_tool(config, tool["key"])
            if os.path.realpath(index) in map(os.path.realpath, now.paths) and now.version != tool.get("version"):
                raise UserError(
                    f"{index} is not the index that {config.model} learned {tool['name']} with; "
                    f"give that one with --index or, to search this one, give --index {index}"
                )
    return config


@asynccontextmanager
async def open_runtime(config: Config, *, strict: bool = False) -> AsyncIterator[Runtime]:
    """The tools start first, since they fail sooner."""
    from toolformer_ray.toolbox.hosting.in_process import hosted_tools

    tools = load_tools(config) if config.tools else {}
    async with hosted_tools(config, tools, strict=strict) as executor:
        engine = await open_engine(with_engine_variables(config))
        try:
            encoder = Encoder.load(config.model, config.revision)
            yield Runtime(engine, encoder, {tool.name: tool for tool in tools.values()}, executor)
        finally:
            await engine.close()


def unloaded_runtime(config: Config) -> Runtime:
    """Enough to build prompts and check their length, before any weights or tools are loaded."""
    tools = load_tools(config).values() if config.tools else ()
    engine: Any = SimpleNamespace(context_length=model_context(config))
    return Runtime(engine, Encoder.load(config.model, config.revision), {tool.name: tool for tool in tools}, engine)


def in_flight(config: Config) -> int:
    """Enough to fill batches, and few enough that a prompt is still cached when its next step comes."""
    if config.decoding.in_flight:
        return config.decoding.in_flight
    if ":" in config.engine.kind:
        return 512
    import torch

    return 512 if torch.cuda.is_available() else 48
