"""What differs between kinds of job. Whatever fills, publishes or reads a run folder is handed one of these."""

from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import pyarrow as pa

from toolformer_ray.config import Config
from toolformer_ray.run.manifest import Manifest, Row
from toolformer_ray.run.publishing.selection import Rules, Verdict, kept_calls
from toolformer_ray.run.record import RunRecord, ShardStats
from toolformer_ray.run.schema import CANDIDATE
from toolformer_ray.text.records import Document, ScoredCall

if TYPE_CHECKING:
    from toolformer_ray.engines.base import Engine
    from toolformer_ray.run.publishing.combinations import Grid
    from toolformer_ray.run.publishing.scored import ScoredRun
    from toolformer_ray.run.publishing.view import View
    from toolformer_ray.text.tokens import Encoder
    from toolformer_ray.toolbox.outcome import Executor
    from toolformer_ray.toolbox.toolspec import Tool

type Scored = tuple[Document, Sequence[ScoredCall]]  # a row of a shard: its text without the calls, and the calls
type Work = Callable[[Document, ShardStats, Collection[str]], Awaitable[Sequence[Scored]]]


class Kind(Protocol):
    """The defaults suit a job that makes one row of each document. A kind imports what needs a model only on use."""

    call: type[ScoredCall] = ScoredCall
    candidate: pa.StructType = CANDIDATE  # the fields of `call`, in order
    gap: str = " "  # the character before which a call stands
    split_by: str = "text"
    card: str = "card.md.j2"
    unlisted: Collection[str] = ()  # sections of the config that the card leaves out
    prompt: str | None = None  # the user's turn in a conversation. None where each row has its own
    teaches_loop: bool = False  # a model that is tuned on the rows answers by the loop, and not by decoding
    rewrites: bool = False  # `published` changes the text, so only the shards hold what was scored

    def claims(self, settings: Mapping[str, Any]) -> bool:
        """Whether a config with these sections is of this kind."""

    def check(self, config: Config) -> None:
        """Refuses rules of publishing that do not apply."""
        return None

    def prepare(self, config: Config, recorded: RunRecord | None) -> Config:
        """With what the user left open spelled out, as the `recorded` run did if there is one."""
        return config

    def warnings(self, config: Config, tools: Iterable[Tool]) -> Iterable[str]:
        """About tools that the job serves poorly. It refuses one that it cannot serve."""
        return ()

    def work(self, config: Config, tools: Sequence[Tool], encoder: Encoder, engine: Engine, executor: Executor) -> Work:
        """What a worker does with each document."""

    def unfit(self, config: Config, document: Document) -> str | None:
        """Why a document is rejected."""
        return None

    def columns(self, config: Config, kept: pa.Schema) -> pa.Schema:
        """Of a row's `Document.columns`, given those that the corpus passes through."""
        return kept

    def settled(self, scored: ScoredRun) -> Rules:
        """The run's rules, with all that takes a pass over its shards to find."""
        return scored.rules

    def judge(self, rules: Rules, id: str, calls: Sequence[Any], tools: Collection[str]) -> list[Verdict]:
        """A verdict on each of one row's candidates that belong to `tools`."""

    def published(self, source: str, verdicts: Sequence[Verdict]) -> tuple[str, list[ScoredCall]]:
        """A row's text, and its kept calls at their places in it."""
        return source, kept_calls(verdicts)

    def given(self, text: str, offsets: Iterable[int]) -> int:
        """How many characters at the start of a row are not learned. If there are any, they alone pick its split."""
        return 0

    def count(self, stats: ShardStats, verdicts: Iterable[Sequence[Verdict]]) -> Counter[str]:
        """Its own counts of one shard."""
        return Counter()

    def totals(self, counts: Counter[str]) -> Manifest:
        """Its own entries in the manifest, from the sum of those."""
        return {}

    def rows(self, manifest: Manifest) -> int:
        """How many the counts call for."""
        documents = manifest["documents"]
        return documents["annotated"] + documents["no_call"] * manifest["config"]["output"]["keep_no_call"]

    def count_problems(self, manifest: Manifest) -> Iterable[str]:
        return ()

    def needed(self, calls: Sequence[Row]) -> tuple[list[Row], list[str]]:
        """The published calls that stay whatever their gain, and a problem for any such call that is missing."""
        return [], []

    async def rescore(
        self, config: Config, encoder: Encoder, engine: Engine, source: str, calls: Sequence[ScoredCall], at: int
    ) -> Sequence[float]:
        """The three losses of `calls[at]`, computed afresh."""

    def turns(self, said: list[str], calls: Sequence[Row], prompt: str | None) -> tuple[str | None, list[str]]:
        """The user's turn and the assistant's, from the pieces of text around the calls."""
        return prompt, said

    def view(self, scored: ScoredRun, grid: Grid) -> View:
        """For the report."""

    def summary(self, manifest: Manifest, rows: Iterable[Row], folder: str) -> Iterable[str]:
        """The lines that a finished run prints."""
