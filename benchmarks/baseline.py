"""The paper's algorithm as a good engineer would first write it.

It has our engine, with its batching and its prefix cache, and our prompts, windows and seeds, so it samples the very
candidates that `paper` does. It keeps to the paper's corpus heuristics, drops repeated calls, runs each call once a
window, and asks for logits only where they are weighted. Then it makes three full passes a candidate; the cache spares
it those that it has made lately.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from benchmarks.harness import Bench, Found
from toolformer_ray.annotate.candidates import Candidate
from toolformer_ray.annotate.execution import Calls
from toolformer_ray.annotate.prompts import Prompt
from toolformer_ray.annotate.propose.sampling import marker_probabilities, sample_inputs, seed_for, top_positions
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.config.method import Weights
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.text.calls import Call
from toolformer_ray.text.records import Document, ScoredCall, Site, Window
from toolformer_ray.text.windows import cut_windows

WEIGHTINGS: tuple[Weights, ...] = ("tokens", "words")


class Baseline:
    """Reads both weightings off the same passes, so that one run can be set against both recipes."""

    def __init__(self, bench: Bench) -> None:
        self.bench, self.model = bench, bench.model
        (self.tool,) = bench.tools
        self.prompt = Prompt(self.tool, "paper", bench.model)
        self.scored: dict[Weights, list[Found]] = defaultdict(list)

    def windows(self, document: Document) -> list[Window]:
        if any(document.get(name) is None for name in self.tool.fields):
            return []
        cuts = cut_windows(document, self.model.encoder, self.bench.config.method.window_tokens)
        heuristic = self.tool.heuristic or (lambda window: True)
        return [cut for cut in cuts if isinstance(cut, Window) and heuristic(cut)]

    async def annotate(self, window: Window) -> None:
        views = [Tokenized(window, self.model.encoder, weights) for weights in WEIGHTINGS]
        await asyncio.gather(*(self._score(views, c.offset, c.input, c.result) for c in await self.candidates(window)))

    async def candidates(self, window: Window) -> list[Candidate]:
        tokens, settings = Tokenized(window, self.model.encoder, "tokens"), self.tool.settings
        if not tokens.positions:
            return []
        probabilities = await marker_probabilities(self.model, self.prompt, tokens, tokens.positions, settings)
        offsets = top_positions(probabilities, settings)
        sampled = await asyncio.gather(*(self._sample(tokens, offset) for offset in offsets))
        written = [Candidate(offset, each) for offset, inputs in zip(offsets, sampled, strict=True) for each in inputs]
        calls = Calls(self.bench.executor, self.tool, tokens.window, Funnel())
        outcomes = await asyncio.gather(*filter(None, (calls.outcome(each.input) for each in written)))
        return [replace(each, result=made.result) for each, made in zip(written, outcomes, strict=True) if made.result]

    async def _sample(self, tokens: Tokenized, offset: int) -> list[str]:
        config, tool = self.bench.config, self.tool
        inputs = await sample_inputs(
            self.model,
            tool,
            self.prompt.before_call(tokens, offset),
            self.prompt.marker,
            seed=seed_for(config.seed, tokens.window, tool.name, offset),
            temperature=config.method.temperature,
        )
        site = Site(tokens.window, offset)
        distinct = sorted({each for each in inputs if each is not None})
        return [each for each in distinct if not tool.paper_checks_look_ahead or tool.writable(site, each)]

    async def _score(self, views: Sequence[Tokenized], offset: int, input: str, result: str) -> None:
        prefixes = ("", str(Call(self.tool.name, input, "")), str(Call(self.tool.name, input, result)))
        weights = [view.weights(offset) for view in views]
        tokens, window = views[0], views[0].window
        passes = await asyncio.gather(*(self._full_pass(z, tokens, offset, max(map(len, weights))) for z in prefixes))
        for kind, weighting in zip(WEIGHTINGS, weights, strict=True):
            triple = (-sum(w * logprob for w, logprob in zip(weighting, each, strict=False)) for each in passes)
            call = ScoredCall(self.tool.name, input, result, offset, window.start, window.end, *triple)
            self.scored[kind].append((window.document, call))

    async def _full_pass(self, z: str, tokens: Tokenized, offset: int, weighted: int) -> list[float]:
        prefix, first = self.model.encoder.sequence(z), tokens.positions[offset]
        rest = tokens.ids[first:]
        ids = [[token] if index < weighted or index == len(rest) - 1 else [] for index, token in enumerate(rest)]
        rows = await self.model.engine.logprobs([*prefix, *tokens.ids], len(prefix) + first, ids)
        return [row[0] for row in rows[:weighted]]
