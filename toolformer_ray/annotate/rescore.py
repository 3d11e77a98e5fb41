"""Computes a stored call's three losses again, with none of the savings."""

import asyncio

from toolformer_ray.annotate.losses import losses
from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.config import Config
from toolformer_ray.engines.base import Engine
from toolformer_ray.errors import UserError
from toolformer_ray.text.calls import Call
from toolformer_ray.text.records import Document, ScoredCall, Window
from toolformer_ray.text.tokens import Encoder


async def rescore(config: Config, encoder: Encoder, engine: Engine, source: str, call: ScoredCall) -> list[float]:
    model = Model(encoder, engine)
    window = Window(Document("", source), call.window_start, call.window_end, call.window_start)
    tokens = Tokenized(window, encoder, config.weights)
    if call.offset not in tokens.positions:
        raise UserError(f"no token of {config.model} starts at offset {call.offset}; is this the run's model?")
    prefixes = ("", str(Call(call.tool, call.input, "")), str(Call(call.tool, call.input, call.result)))
    passes = await asyncio.gather(*(losses(model, encoder.sequence(z), tokens, [call.offset]) for z in prefixes))
    return [each[call.offset] for each in passes]
