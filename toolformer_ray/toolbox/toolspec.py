"""What a tool is. One definition serves annotation, decoding and the JSON schema of exports."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from toolformer_ray.text.evidence import is_evidence, is_writable
from toolformer_ray.text.records import Proposal, Site, Window

Arguments = Mapping[str, Any]
"""One call's validated parameters, plus the document fields that the tool reads."""

ToolFunction = Callable[[Sequence[Arguments]], Sequence[str | None]]
"""Runs a batch of calls. None is "no result"; an exception is "the tool failed".

If it has a `close` method, that is called when the tool is no longer needed.
"""

PASS_OVER = "pass_over"


class Cited(str):
    """A result, empty for none, with the text that it rests on: for each passage's id, the excerpt that was used.

    Annotation refuses it if an excerpt copies the document. A tool that `retrieves` is then called again, with the ids
    of the copies as the argument `pass_over`. Excerpts of the `next_hits` are checked too, which saves calls.
    """

    passages: Mapping[str, str]
    next_hits: Mapping[str, str]

    def __new__(
        cls, result: str, passages: Mapping[str, str] | None = None, next_hits: Mapping[str, str] | None = None
    ) -> Self:
        cited = super().__new__(cls, result)
        cited.passages, cited.next_hits = dict(passages or {}), dict(next_hits or {})
        return cited

    def __str__(self) -> str:
        return self  # making text of a result must not lose its passages


@dataclass(frozen=True)
class Settings:
    """The defaults are the paper's for a tool with no settings of its own."""

    sampling_threshold: float = 0.05  # tau_s
    positions: int = 5  # k
    samples: int = 5  # m
    threshold: float = 1.0  # tau_f
    floor: float | None = None  # the lowest threshold that `refilter` may use; half the threshold by default
    max_call_tokens: int = 32

    # Under `guided`.
    min_odds: float = -2.0  # of a call that was found from the words after it: see annotate/guards/odds.py
    max_window_calls: int | None = None  # 128 or, for a remote tool, one for ten words
    proposers: tuple[str, ...] | None = None  # by default, the one that suits the parameters

    @property
    def lowest_gain(self) -> float:
        return min(self.threshold / 2, self.threshold) if self.floor is None else self.floor


@dataclass(frozen=True)
class KnownAnswer:
    """A call that runs at start. Its result must hold `result`; with None, the call need only not fail."""

    input: str
    result: str | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Tool:
    """Building one must be cheap, as every process does it. Whatever is heavy belongs in `open`."""

    name: str
    key: str = ""  # in the job's `tools`; set when it is loaded
    description: str
    parameters: Mapping[str, Any]  # a JSON schema of type "object"
    demonstrations: Sequence[str]  # text with calls and no results: "That makes [Calculator(2 * 8)] 16 in all."
    open: Callable[[], ToolFunction]  # called once in each process that runs the tool
    settings: Settings = Settings()
    fields: Sequence[str] = ()  # of the document; one that lacks any is skipped
    retrieves: bool = False  # it returns `Cited` results, and takes the argument `pass_over`

    # Under `guided`. Without `propose`, calls are found from the parameters' types.
    propose: Callable[[Window], Iterable[Proposal]] | None = None
    writable: Callable[[Site, str], bool] = is_writable  # (site, input)
    evidence: Callable[[Site, str, str], bool] = is_evidence  # (site, input, result)

    # Under `paper`.
    heuristic: Callable[[Window], bool] | None = None  # which windows are sampled at all
    paper_checks_look_ahead: bool = False
    paper_open: Callable[[], ToolFunction] | None = None  # in place of `open`, where the published tool differs

    version: str = "1"  # raise it when results change: a run refuses to resume across versions
    known_answer: KnownAnswer | None = None
    licence: str | None = None  # of the models and data behind the results, for the dataset card
    read_only: bool = True  # a call with side effects is never retried, nor searched for
    remote: bool = False  # each call costs time or money, so it gets few
    batch_size: int = 1  # the most calls that one invocation, and so one time-out, covers
    num_gpus: float = 0  # the share of a GPU that each actor asks for
    paths: Sequence[str] = ()  # local files or folders that a node must see to run the tool


def tool(
    *, demonstrations: Sequence[str], name: str | None = None, **details: Any
) -> Callable[[Callable[..., Any]], Tool]:
    """Makes a `Tool` of a typed function with a docstring. `details` are further fields of `Tool`."""

    def define(function: Callable[..., Any]) -> Tool:
        from toolformer_ray.toolbox.functions import batched, parameters_of

        unwritten = [*details.get("fields", ()), *([PASS_OVER] if details.get("retrieves") else [])]
        return Tool(
            name=name or function.__name__.title().replace("_", ""),
            description=inspect.getdoc(function) or "",
            parameters=parameters_of(function, skip=unwritten),
            demonstrations=demonstrations,
            open=lambda: batched(function),
            **details,
        )

    return define
