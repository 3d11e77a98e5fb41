"""The scan: from a document to its live candidates, with no model. It depends on the config and the tools' results."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from toolformer_ray.annotate.candidates import Candidate, Drops
from toolformer_ray.annotate.guards.decoys import SHARE, Decoy, Redrawing, is_about_digits
from toolformer_ray.annotate.guards.prose import Prose
from toolformer_ray.annotate.propose.given import count_strays, given_in
from toolformer_ray.annotate.propose.proposers import Proposers, takes_decoys
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.config import Config
from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.run.record import Decoys, ShardStats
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
        self._decoyed = {tool.name for tool in tools if takes_decoys(tool, self.proposers[tool.name])}
        self._throttle = Throttle(config.method.windows_in_flight)

    async def scan(self, document: Document, stats: ShardStats, tools: Collection[str] | None = None) -> list[Live]:
        """The windows that need the model, decoys among them. Counts go to `stats`."""
        able, funnels = [], {}
        for tool in (tool for tool in self._tools if tools is None or tool.name in tools):
            funnel = funnels[tool.name] = stats.funnels.setdefault(tool.name, Funnel())
            if document.has(tool.fields):
                funnel.documents += 1
                able.append(tool)
            else:
                Drops(tool.name, document, funnel).stretch(Drop.NO_FIELDS, 0, len(document.text))
        work = partial(self._scan_window, able, Prose(document.text), stats)
        decoyed = [tool.name for tool in able if tool.name in self._decoyed]
        spans: list[tuple[int, int]] = []
        live = await self._throttle.flat_map(work, self._windows(document, stats, decoyed, spans) if able else ())
        for (_, start), (end, _) in pairwise([(0, 0), *spans, (len(document.text), 0)]):
            for tool in able if document.text[start:end].strip() else ():
                Drops(tool.name, document, funnels[tool.name]).stretch(Drop.NO_WINDOW, start, end)
        count_strays(document, spans, self._tools, funnels)
        return live

    def _windows(
        self, document: Document, stats: ShardStats, decoyed: list[str], spans: list[tuple[int, int]]
    ) -> Iterator[Window]:
        """Where each of the document's own takes calls is added to `spans`."""
        config, share = self._config, self._config.method.decoy_share
        redrawing = Redrawing(document, config.seed, SHARE if share is None else share)
        for cut in cut_windows(document, self._encoder, config.method.window_tokens, config.context_tokens):
            if not isinstance(cut, Window):
                stats.uncut_characters += cut
                continue
            spans.append((cut.calls_from, cut.end))
            yield cut
            if decoyed and redrawing.applies(cut):
                decoy = redrawing.of(cut)
                for counts in (stats.decoys.setdefault(name, Decoys()) for name in decoyed):
                    counts.windows += 1
                    counts.sampled += bool(decoy)
                if decoy:
                    yield decoy

    async def _scan_window(self, tools: list[Tool], prose: Prose, stats: ShardStats, window: Window) -> list[Live]:
        config = self._config
        tokens = Tokenized(window, self._encoder, config.weights)
        tried = (tool for tool in tools if config.recipe != "paper" or _paper_tries(tool, window))
        if isinstance(window.document, Decoy):
            tried = (tool for tool in tools if tool.name in self._decoyed)
        trials = [
            Trial(config, self._executor, tool, tokens, prose, funnel_of(stats, window, tool.name)) for tool in tried
        ]
        found = zip(trials, await together(map(self._lead, trials)), strict=True)
        leads = {trial.tool.name: lead for trial, lead in found if lead}
        return [(window, leads)] if leads else []

    async def _lead(self, trial: Trial) -> Lead | None:
        trial.funnel.windows += 1
        proposers = self.proposers[trial.tool.name]
        proposals = [
            each for proposer in proposers if not proposer.needs_model for each in await proposer.propose(trial)
        ]
        if isinstance(trial.window.document, Decoy):
            proposals = [each for each in proposals if is_about_digits(trial.window, each)]
        candidates = await trial.admit(proposals)
        live = candidates or trial.unwritten or any(proposer.needs_model for proposer in proposers)
        return Lead(candidates, trial.unwritten, trial.calls.left) if live else None


def _paper_tries(tool: Tool, window: Window) -> bool:
    return not tool.heuristic or bool(given_in(window, tool)) or tool.heuristic(window)


def funnel_of(stats: ShardStats, window: Window, tool: str) -> Funnel:
    """What happens in a decoy counts in no funnel."""
    return Funnel() if isinstance(window.document, Decoy) else stats.funnels[tool]
