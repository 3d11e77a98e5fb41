"""`toolformer generate`."""

import datetime
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.errors import UserError
from toolformer_ray.infer.decoding import Decoder, Generation
from toolformer_ray.infer.runtime import Runtime, in_flight, open_runtime, with_taught_tools
from toolformer_ray.infer.taught import Taught
from toolformer_ray.toolbox.call import iso_date
from toolformer_ray.util.concurrency import map_in_flight, run_to_end

type Answer = Callable[..., Awaitable[Generation]]  # takes a prompt and `fields`


def decoding(runtime: Runtime, config: Config, taught: Taught | None) -> Answer:
    return Decoder(runtime, config.decoding, taught=bool(taught and taught["tools"])).decode


def generate(
    config: Config,
    prompts: Sequence[str],
    taught: Taught | None,
    way: Callable[[Runtime, Config, Taught | None], Answer],
    *,
    own_tools: bool,
    date: str | datetime.date | None = None,
    fields: Mapping[str, Any] | None = None,
) -> list[Generation]:
    """A fine-tuned model gets the tools that it was taught, unless `own_tools` says to use the config's."""
    document = {"date": iso_date(date), **(fields or {})}
    if not (config.decoding.top_k and config.decoding.max_calls):
        config = replace(config, tools={})
    elif taught and not own_tools:
        config = with_taught_tools(config, taught)

    async def run() -> list[Generation]:
        async with open_runtime(config) as runtime:
            for tool in runtime.tools.values():
                if missing := [name for name in tool.fields if name not in document]:
                    raise UserError(f"{tool.name} reads the field {missing[0]}; give it as --field {missing[0]}=VALUE")
            for number, prompt in enumerate(prompts, 1):
                runtime.check_room(
                    f"prompt {number}", len(runtime.encoder.sequence(prompt)), config.decoding.max_tokens
                )
            work = partial(way(runtime, config, taught), fields=document)
            return await map_in_flight(work, prompts, in_flight(config))

    return run_to_end(run())
