"""A document in, its scored calls out: the scan, and then the model's part in each window that is still live."""

import math
from collections.abc import Collection, Sequence
from functools import partial

from toolformer_ray.annotate.filtering import score
from toolformer_ray.annotate.guards.decoys import Decoy
from toolformer_ray.annotate.guards.odds import choose
from toolformer_ray.annotate.guards.prose import Prose
from toolformer_ray.annotate.judge import Judge, NoCallPass
from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.prompts import Prompt
from toolformer_ray.annotate.propose.proposers import Proposers, default_proposers
from toolformer_ray.annotate.propose.sampling import FewShot
from toolformer_ray.annotate.scan import Live, Scanner, funnel_of
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.config import Config
from toolformer_ray.engines.base import Engine
from toolformer_ray.errors import UserError
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.records import Document, WeighedCall
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.outcome import Executor
from toolformer_ray.toolbox.toolspec import Tool
from toolformer_ray.util.concurrency import Throttle, together


class Annotator:
    def __init__(
        self,
        config: Config,
        tools: Sequence[Tool],
        encoder: Encoder,
        engine: Engine,
        executor: Executor,
        proposers: Proposers = default_proposers,
    ) -> None:
        self._config, self._executor, self._model = config, executor, Model(encoder, engine)
        self._scanner = Scanner(config, tools, encoder, executor, proposers)
        self._prompts = {tool.name: Prompt(tool, config.recipe, self._model) for tool in tools}
        self._throttle = Throttle(config.method.windows_in_flight)
        self._check_lengths()

    async def annotate(
        self, document: Document, stats: ShardStats, tools: Collection[str] | None = None
    ) -> list[WeighedCall]:
        """The candidates that got all three losses, in the text's order. Counts go to `stats`."""
        return await self.score(document, await self._scanner.scan(document, stats, tools), stats)

    async def score(self, document: Document, live: Sequence[Live], stats: ShardStats) -> list[WeighedCall]:
        """The model's part, in the windows that a scan left."""
        scored = await self._throttle.flat_map(partial(self._score_window, Prose(document.text), stats), live)
        return sorted(scored, key=lambda call: (call.offset, call.tool, call.input))

    async def _score_window(self, prose: Prose, stats: ShardStats, live: Live) -> list[WeighedCall]:
        (window, leads), model = live, self._model
        tokens = Tokenized(window, model.encoder, self._config.weights)
        no_call = NoCallPass(model, tokens, leads)

        async def finish(name: str) -> list[WeighedCall]:
            judge, lead, funnel = (
                Judge(model, self._prompts[name], no_call),
                leads[name],
                funnel_of(stats, window, name),
            )
            trial = Trial(self._config, self._executor, judge.prompt.tool, tokens, prose, funnel, judge, lead.unwritten)
            trial.calls.left = lead.calls_left
            candidates = await choose(trial, judge, lead.candidates)
            no_call.wanted.update(each.offset for each in candidates)
            late = [each for each in self._scanner.proposers[name] if each.needs_model]
            for proposer in late or [FewShot(chooses_positions=False)]:
                candidates += await choose(trial, judge, await trial.admit(await proposer.propose(trial)))
            hopeless = await judge.hopeless([each.offset for each in candidates])
            for each in (each for each in candidates if each.offset in hopeless):
                loss = no_call.losses[each.offset]
                trial.drops.add(hopeless[each.offset], each, **{"loss_none": loss} if math.isfinite(loss) else {})
            candidates = [each for each in candidates if each.offset not in hopeless]
            scored = await score(model, trial.tool, tokens, candidates, no_call.losses, funnel)
            if not isinstance(window.document, Decoy):
                return scored
            stats.decoys[name].calls += [(call.gain, call.odds) for call in scored]
            return []

        return [call for calls in await together(map(finish, leads)) for call in calls]

    def _check_lengths(self) -> None:
        config = self._config
        window = config.method.window_tokens + config.context_tokens + 8  # with a marker, and the cue of `paper`
        for name, prompt in self._prompts.items():
            copies = 2 if config.recipe == "paper" else 1
            needed = len(prompt.few_shot) + copies * window + len(prompt.name) + prompt.tool.settings.max_call_tokens
            if not self._model.fits(needed):
                raise UserError(
                    f"{name}'s prompt and a window need {needed} tokens, and the model's context holds "
                    f"{self._model.engine.context_length}; lower method.window_tokens or shorten the demonstrations"
                )
