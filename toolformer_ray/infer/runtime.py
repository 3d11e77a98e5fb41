"""A loaded model with its tools, and the way to run many prompts on it."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, TypeVar

from toolformer_ray.config import Config
from toolformer_ray.config.tools import ToolConfig
from toolformer_ray.engines.base import Engine
from toolformer_ray.engines.choice import open_engine
from toolformer_ray.engines.models import model_context
from toolformer_ray.errors import UserError
from toolformer_ray.taught import Taught
from toolformer_ray.tokens import Encoder
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.toolbox.outcome import Executor, Outcome, Request
from toolformer_ray.toolspec import Tool

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Runtime:
    engine: Engine
    encoder: Encoder
    tools: Mapping[str, Tool]  # by `Tool.name`
    executor: Executor

    def encode_prompt(self, text: str) -> list[int]:
        return [self.encoder.start_id, *self.encoder.encode(text)]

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


def with_taught_tools(config: Config, taught: Taught | None) -> Config:
    """The tools that the model learned, each with the settings that the user's own config has for it."""
    tools = {}
    for tool in taught["tools"] if taught else ():
        entry = config.tools.get(tool["key"], ToolConfig())
        if tool["configured"] and not (entry.source or entry.mcp or entry.options):
            raise UserError(
                f"{config.model} learned {tool['name']} as a job file defined it, and a checkpoint never gets to name "
                "code to run; give that file with --config, choose tools with --tools, or use --no-tools"
            )
        tools[tool["key"]] = entry
    index = taught and taught.get("index")
    return replace(config, tools=tools, index=config.index or (index if index and os.path.isdir(index) else None))


@asynccontextmanager
async def open_runtime(config: Config) -> AsyncIterator[Runtime]:
    """The tools start first, since they fail sooner."""
    from toolformer_ray.cluster.hosted import hosted_tools

    tools = load_tools(config) if config.tools else {}
    async with hosted_tools(config, tools) as executor:
        engine = await open_engine(config)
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


async def map_in_flight(work: Callable[[T], Awaitable[R]], items: Sequence[T], most: int) -> list[R]:
    results: dict[int, R] = {}
    waiting = iter(enumerate(items))

    async def drain() -> None:
        for number, item in waiting:
            results[number] = await work(item)

    lanes = [asyncio.create_task(drain()) for _ in range(min(most, len(items)))]
    try:
        await asyncio.gather(*lanes)
    finally:
        for lane in lanes:
            lane.cancel()
    return [results[number] for number in range(len(items))]


def run_to_end(work: Coroutine[Any, Any, R]) -> R:
    """`asyncio.run`, also from a notebook, whose own loop is already running."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)
