"""A document in, its scored calls out: window, propose, execute, score."""

import asyncio
from collections.abc import Collection, Iterator, Sequence

from toolformer_ray.annotate.guards.prose import Prose
from toolformer_ray.annotate.losses import losses
from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.prompts import Prompt
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.config import Config
from toolformer_ray.engines.base import Engine
from toolformer_ray.errors import UserError
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.records import Document, Proposal, ScoredCall, Window
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.text.windows import cut_windows
from toolformer_ray.toolbox.outcome import Executor
from toolformer_ray.toolbox.toolspec import Tool

Attempt = tuple[Tool, list[Proposal] | None]
"""A tool to try on a window, with its proposals, or None where the model is to choose the positions."""


class Annotator:
    def __init__(
        self, config: Config, tools: Sequence[Tool], encoder: Encoder, engine: Engine, executor: Executor
    ) -> None:
        self._config, self._tools, self._executor = config, tools, executor
        self._model = Model(encoder, engine)
        self._prompts = {tool.name: Prompt(tool, config.recipe, self._model) for tool in tools}
        self._scanning = asyncio.Lock()
        self._slots = asyncio.Semaphore(config.method.windows_in_flight)
        self._check_lengths()

    async def annotate(
        self, document: Document, stats: ShardStats, tools: Collection[str] | None = None
    ) -> list[ScoredCall]:
        """The candidates that got all three losses, in the text's order. Counts go to `stats`."""
        able = []
        for tool in self._tools:
            if tools is None or tool.name in tools:
                funnel = stats.funnels.setdefault(tool.name, Funnel())
                if all(document.get(name) is not None for name in tool.fields):
                    funnel.documents += 1
                    able.append(tool)
        if not able:
            return []

        prose = Prose(document.text)
        tasks: list[asyncio.Task[list[ScoredCall]]] = []
        try:
            # One document is scanned at a time, and only as fast as the engine takes its windows.
            async with self._scanning:
                for window in self._windows(document, stats):
                    if attempts := list(self._attempts(window, able, stats)):
                        await self._slots.acquire()
                        tasks.append(asyncio.create_task(self._annotate_window(window, attempts, prose, stats)))
                        tasks[-1].add_done_callback(lambda _: self._slots.release())
                    await asyncio.sleep(0)  # a long scan must not hold up the engine's answers
            scored = [call for calls in await asyncio.gather(*tasks) for call in calls]
        finally:
            for task in tasks:
                task.cancel()
        return sorted(scored, key=lambda call: (call.offset, call.tool, call.input))

    def _windows(self, document: Document, stats: ShardStats) -> Iterator[Window]:
        config = self._config
        for cut in cut_windows(document, self._model.encoder, config.method.window_tokens, config.context_tokens):
            if isinstance(cut, Window):
                yield cut
            else:
                stats.uncut_characters += cut

    def _attempts(self, window: Window, tools: Sequence[Tool], stats: ShardStats) -> Iterator[Attempt]:
        """What the text alone decides. A window that no tool wants never reaches the model."""
        paper = self._config.recipe == "paper"
        for tool in tools:
            if paper and tool.heuristic and not tool.heuristic(window):
                continue
            stats.funnels[tool.name].windows += 1
            if paper or tool.propose is None:
                yield tool, None
            elif proposals := list(tool.propose(window)):
                yield tool, proposals

    async def _annotate_window(
        self, window: Window, attempts: list[Attempt], prose: Prose, stats: ShardStats
    ) -> list[ScoredCall]:
        config, model = self._config, self._model
        tokens = Tokenized(window, model.encoder, config.weights)
        trials = [
            Trial(
                config, model, self._executor, tool, self._prompts[tool.name], tokens, prose, stats.funnels[tool.name]
            )
            for tool, _ in attempts
        ]
        begun = await asyncio.gather(*(t.begin(proposals) for t, (_, proposals) in zip(trials, attempts, strict=True)))
        if not (offsets := {offset for each in begun for offset in each.offsets}):
            return []
        none = await losses(model, model.encoder.sequence(""), tokens, offsets)
        scored = await asyncio.gather(*(trial.finish(each, none) for trial, each in zip(trials, begun, strict=True)))
        return [call for calls in scored for call in calls]

    def _check_lengths(self) -> None:
        config = self._config
        window = config.method.window_tokens + config.context_tokens + 8  # with a marker, and the cue of `paper`
        for tool in self._tools:
            prompt = self._prompts[tool.name]
            copies = 2 if config.recipe == "paper" else 1
            needed = len(prompt.few_shot) + copies * window + len(prompt.name) + tool.settings.max_call_tokens
            if not self._model.fits(needed):
                raise UserError(
                    f"{tool.name}'s prompt and a window need {needed} tokens, and the model's context holds "
                    f"{self._model.engine.context_length}; lower method.window_tokens or shorten the demonstrations"
                )
