"""`toolformer generate`."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace

from toolformer_ray.config import Config
from toolformer_ray.engines.models import check_model
from toolformer_ray.errors import UserError
from toolformer_ray.infer.decoding import Decoder, Generation
from toolformer_ray.infer.runtime import in_flight, map_in_flight, open_runtime, run_to_end, with_taught_tools
from toolformer_ray.taught import read_taught
from toolformer_ray.toolbox.call import iso_date


def generate(
    config: Config,
    prompts: Sequence[str],
    *,
    own_tools: bool,
    date: str | datetime.date | None = None,
    fields: Mapping[str, str] | None = None,
) -> list[Generation]:
    """With `own_tools` the config's tools are used, and otherwise those that the model was taught."""
    document = {"date": iso_date(date), **(fields or {})}
    check_model(config)
    taught = read_taught(config.model, config.revision)
    if not (config.decoding.top_k and config.decoding.max_calls):
        config = replace(config, tools={})
    elif not own_tools:
        config = with_taught_tools(config, taught)

    async def run() -> list[Generation]:
        async with open_runtime(config) as runtime:
            for tool in runtime.tools.values():
                if missing := [name for name in tool.fields if name not in document]:
                    raise UserError(f"{tool.name} reads the field {missing[0]}; give it as --field {missing[0]}=VALUE")
            for number, prompt in enumerate(prompts, 1):
                runtime.check_room(f"prompt {number}", len(runtime.encode_prompt(prompt)), config.decoding.max_tokens)
            decoder = Decoder(runtime, config.decoding, taught=bool(taught and taught["tools"]))
            return await map_in_flight(lambda prompt: decoder.decode(prompt, document), prompts, in_flight(config))

    return run_to_end(run())
