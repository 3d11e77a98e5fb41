"""The scan: from a document to its live candidates, with no model. It depends on the config and the tools' results."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from toolformer_ray.annotate.candidates import Candidate
from toolformer_ray.annotate.guards.prose import Prose
from toolformer_ray.annotate.propose.proposers import Proposers
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.config import Config
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.records import Document, Window
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.text.windows import cut_windows
from toolformer_ray.toolbox.outcome import Executor
from toolformer_ray.toolbox.toolspec import Tool
from toolformer_ray.util.concurrency import Throttle, together


@dataclass(frozen=True)
class Lead:
    """What the scan leaves to the model, of one tool in one window."""

    candidates: list[Candidate]
    unwritten: list[int]
    calls_left: float


type Live = tuple[Window, dict[str, Lead]]


class Scanner:
    def __init__(
        self, config: Config, tools: Sequence[Tool], encoder: Encoder, executor: Executor, proposers: Proposers
    ) -> None:
        self.proposers = {tool.name: proposers(tool, config) for tool in tools}
        self._config, self._tools, self._encoder, self._executor = config, tools, encoder, executor
        self._throttle = Throttle(config.method.windows_in_flight)

    async def scan(self, document: Document, stats: ShardStats, tools: Collection[str] | None = None) -> list[Live]:
        """The windows that need the model. Counts go to `stats`."""
        able = []
        for tool in (tool for tool in self._tools if tools is None or tool.name in tools):
            funnel = stats.funnels.setdefault(tool.name, Funnel())
            if all(document.get(name) is not None for name in tool.fields):
                funnel.documents += 1
                able.append(tool)
        work = partial(self._scan_window, able, Prose(document.text), stats)
        return await self._throttle.flat_map(work, self._windows(document, stats) if able else ())

    def _windows(self, document: Document, stats: ShardStats) -> Iterator[Window]:
        for cut in cut_windows(document, self._encoder, self._config.method.window_tokens, self._config.context_tokens):
            if isinstance(cut, Window):
                yield cut
            else:
                stats.uncut_characters += cut

    async def _scan_window(self, tools: list[Tool], prose: Prose, stats: ShardStats, window: Window) -> list[Live]:
        config = self._config
        tokens = Tokenized(window, self._encoder, config.weights)
        tried = (tool for tool in tools if config.recipe != "paper" or not tool.heuristic or tool.heuristic(window))
        trials = [Trial(config, self._executor, tool, tokens, prose, stats.funnels[tool.name]) for tool in tried]
        found = zip(trials, await together(map(self._lead, trials)), strict=True)
        leads = {trial.tool.name: lead for trial, lead in found if lead}
        return [(window, leads)] if leads else []

    async def _lead(self, trial: Trial) -> Lead | None:
        trial.funnel.windows += 1
        proposers = self.proposers[trial.tool.name]
        proposals = [
            each for proposer in proposers if not proposer.needs_model for each in await proposer.propose(trial)
        ]
        candidates = await trial.admit(proposals)
        live = candidates or trial.unwritten or any(proposer.needs_model for proposer in proposers)
        return Lead(candidates, trial.unwritten, trial.calls.left) if live else None
