"""`toolformer generate`."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from toolformer_ray.chains.loop import OCCURRENCE, PAGE, Loop, loop_for
from toolformer_ray.chains.traces import render
from toolformer_ray.config import Config
from toolformer_ray.engines.models import check_model
from toolformer_ray.errors import UserError
from toolformer_ray.infer.decoding import Decoder, Generation
from toolformer_ray.infer.runtime import in_flight, open_runtime, with_taught_tools
from toolformer_ray.infer.taught import read_taught
from toolformer_ray.toolbox.call import iso_date
from toolformer_ray.util.concurrency import map_in_flight, run_to_end


def generate(
    config: Config,
    prompts: Sequence[str],
    *,
    own_tools: bool,
    date: str | datetime.date | None = None,
    fields: Mapping[str, str] | None = None,
) -> list[Generation]:
    """A fine-tuned model gets the tools that it was taught, unless `own_tools` says to use the config's."""
    document = {"date": iso_date(date), **(fields or {})}
    check_model(config)
    taught = read_taught(config.model, config.revision)
    if not (config.decoding.top_k and config.decoding.max_calls):
        config = replace(config, tools={})
    elif taught and not own_tools:
        config = with_taught_tools(config, taught)
    traces = bool(taught and taught["chains"])

    async def run() -> list[Generation]:
        async with open_runtime(config) as runtime:
            for tool in runtime.tools.values():
                if missing := [name for name in tool.fields if name not in (*document, *(PAGE, OCCURRENCE) * traces)]:
                    raise UserError(f"{tool.name} reads the field {missing[0]}; give it as --field {missing[0]}=VALUE")
            for number, prompt in enumerate(prompts, 1):
                runtime.check_room(
                    f"prompt {number}", len(runtime.encoder.sequence(prompt)), config.decoding.max_tokens
                )
            if traces:
                work = partial(_answer, loop_for(runtime, config, (), claims=False), fields=document)
            else:
                decoder = Decoder(runtime, config.decoding, taught=bool(taught and taught["tools"]))
                work = partial(decoder.decode, fields=document)
            return await map_in_flight(work, prompts, in_flight(config))

    return run_to_end(run())


async def _answer(loop: Loop, question: str, fields: Mapping[str, Any]) -> Generation:
    """A model tuned on chains takes the prompt as a question. Its plain text is the answer alone."""
    trace = await loop.run(question, fields, temperature=0, seed=0)
    made = [step for step in trace.steps if step.call]
    return Generation(
        render("", trace.steps, trace.answer).removeprefix(render("", ())),
        trace.answer or "",
        [step.call for step in made if step.call and not step.fault],
        [{"call": str(step.call), "error": step.observation} for step in made if step.fault],
    )
