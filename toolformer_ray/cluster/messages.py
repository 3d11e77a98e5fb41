"""What the driver tells its actors, and what they answer."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from toolformer_ray.config import Config
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.records import Document, Rejection
from toolformer_ray.toolbox.hosting.executor import ToolTally

if TYPE_CHECKING:
    from toolformer_ray.engines.base import Engine
    from toolformer_ray.toolbox.outcome import Executor


class Method(Protocol):
    """What a worker does with each document. `read` and `write` run in threads, and may be tried again."""

    def read(self, shard: Any) -> tuple[list[Document], list[Rejection]]: ...

    def locate(self, shard: Any, document: Document) -> tuple[str, int]:
        """The file and line to name if the document is rejected."""
        ...

    async def process(self, document: Document, stats: ShardStats, tools: Collection[str]) -> Any: ...

    def write(self, shard: Any, results: Sequence[tuple[Document, Any]], stats: ShardStats) -> None: ...


MethodFactory = Callable[[Config, "Engine", "Executor"], Method]
"""Travels to each worker, and is called there once the engine has loaded."""


@dataclass(frozen=True)
class Task:
    """A shard to run. With `trial`, only the document at that position runs, and nothing is written."""

    shard: Any
    tools: tuple[str, ...]
    trial: int | None = None
    poison: dict[int, str] = field(default_factory=dict)  # by position, the documents to reject and why


@dataclass(frozen=True)
class Pulse:
    activity: int  # grows as long as the worker gets anything done
    documents: int  # finished, in the shards that are still in flight
    waiting: str | None  # for something that is not the worker's fault, and that the user should hear of
    in_tools: bool  # has calls out, which the tools' own time-outs bound
    tools: ToolTally


@dataclass(frozen=True)
class Report:
    pulse: Pulse
    stats: ShardStats | None = None  # of a written shard
    error: str | None = None  # that a document raised
    more: bool = False  # after a trial: whether documents follow
