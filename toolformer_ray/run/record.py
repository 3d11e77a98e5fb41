"""What a run folder records about the job and about each finished shard."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from toolformer_ray.corpus.rejections import SkippedFiles
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.text.records import Rejection
from toolformer_ray.toolbox.toolspec import Tool

METHOD_VERSION = 2
"""Raise it whenever the same job would give other results. An unfinished run of another version is refused."""


@dataclass(frozen=True)
class ToolRecord:
    """A tool as the run used it: everything that affects results, but not its code."""

    key: str  # in the config's `tools`
    name: str  # in calls
    description: str
    parameters: dict[str, Any]
    demonstrations: list[str]
    version: str
    licence: str | None
    settings: dict[str, Any]  # `toolspec.Settings`, with `floor` resolved


@dataclass(frozen=True)
class RunRecord:
    """Frozen in `shards/run.json` before any shard is annotated. Shard N is the Nth of the plan's shuffled order."""

    config: dict[str, Any]  # resolved: the revision, engine kind, dtype and weights are spelled out
    tools: list[ToolRecord]
    shards: int
    method_version: int = METHOD_VERSION
    salt: str = ""
    digests: dict[str, str] = field(default_factory=dict)  # of code, data and private values: see `RunFingerprint`
    known_data: dict[str, str] = field(default_factory=dict)  # digests of large data, by its files' sizes and times
    skipped_files: list[SkippedFiles] = field(default_factory=list)


@dataclass
class Decoys:
    """What one tool made of a shard's decoys."""

    windows: int = 0  # with digits
    sampled: int = 0  # those of them that were also tried with other digits
    calls: list[tuple[float, float | None]] = field(default_factory=list)  # the gain and the odds of each scored call


@dataclass
class ShardStats:
    """A shard's counts, kept in its Parquet footer."""

    funnels: dict[str, Funnel] = field(default_factory=dict)  # by `Tool.name`, for the tools tried on the shard
    rejections: list[Rejection] = field(default_factory=list)
    documents: int = 0  # stored in the shard: all that were read and not rejected
    characters: int = 0
    uncut_characters: int = 0  # in runs of text too long for a window
    model_tokens: int = 0
    cached_tokens: int = 0
    seconds: float = 0.0  # the shard's share of its worker's time
    finished_at: float = 0.0  # Unix time
    decoys: dict[str, Decoys] = field(default_factory=dict)  # by `Tool.name`
    traces: Counter[str] = field(default_factory=Counter)  # chains: `sampled`, and each `TraceDrop`


def tool_record(key: str, tool: Tool) -> ToolRecord:
    return ToolRecord(
        key=key,
        name=tool.name,
        description=tool.description,
        parameters=dict(tool.parameters),
        demonstrations=list(tool.demonstrations),
        version=tool.version,
        licence=tool.licence,
        settings=asdict(tool.settings) | {"floor": tool.settings.lowest_gain},
    )
