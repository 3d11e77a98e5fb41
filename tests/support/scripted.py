"""An engine that follows scripts, for tests of decoding and of the loop."""

import asyncio
import math
import re
from contextlib import closing

from toolformer_ray.engines.base import Usage
from toolformer_ray.engines.samples import Decoder, Draft
from toolformer_ray.infer.runtime import Runtime
from toolformer_ray.text.tokens import Encoder


class ScriptedEngine:
    """A script is a whole text from its last `Question:` on. Those that the context begins rank the next tokens.

    At a temperature, the seed picks the script. An answer costs 5 nats, or 0.5 after a call whose result holds it.
    """

    context_length = 4096

    def __init__(self, encoder, scripts):
        self.encoder, self.scripts, self.usage = encoder, scripts, Usage()
        self.most_at_once = self._at_once = 0

    def _ranked(self, tokens):
        text = self.encoder.decode(tokens[1:])
        text = text[max(0, text.rfind("Question:")) :]
        rests = [script[len(text) :] for script in self.scripts if script.startswith(text)]
        return list(dict.fromkeys([*((self.encoder.encode(rest) or [0])[0] for rest in rests), 0]))

    async def generate(self, tokens, *, n, stop, seed, max_tokens, temperature=1.0, top_logprobs=0):
        assert n == 1 and len(tokens) + max_tokens <= self.context_length
        self._at_once += 1
        self.most_at_once = max(self.most_at_once, self._at_once)
        await asyncio.sleep(0)
        self._at_once -= 1
        draft = Draft(Decoder(self.encoder.decode, 0), stop, max_tokens)
        while True:
            ranked = self._ranked([*tokens, *draft.tokens])
            top = {token: -1.0 - rank for rank, token in enumerate([*ranked, 1][:top_logprobs])}
            token = ranked[seed % max(1, len(ranked) - 1) if temperature else 0]
            if made := draft.add(token, top):
                return [made]

    async def logprobs(self, tokens, start, ids):
        before, answer = self.encoder.decode(tokens[1:start]), self.encoder.decode(tokens[start:]).strip()
        told = any(answer in re.findall(r"\w+", result) for result in re.findall(r"-> ([^\]]*)\]", before))
        return [[-(0.5 if told else 5.0) / len(ids) if row else math.nan for _ in row] for row in ids]

    async def close(self):
        pass


def scripted_engine(config):
    return ScriptedEngine(Encoder.load(config.model), config.engine.options["scripts"])


def run_scripted(model, scripts, tools, work, context_length=4096):
    """What `work(runtime)` gives."""
    from tests.support.executor import LocalExecutor  # a job loads this file by its path, and cannot see `benchmarks`

    encoder = Encoder.load(model)
    engine = ScriptedEngine(encoder, scripts)
    engine.context_length = context_length
    with closing(LocalExecutor(tools)) as executor:
        return asyncio.run(work(Runtime(engine, encoder, {tool.name: tool for tool in tools}, executor)))


def engine_of(*scripts):
    """As the `engine` of a job."""
    return {"kind": f"{__file__}:scripted_engine", "options": {"scripts": list(scripts)}}
