"""What became of a tool's positions and candidates. Every drop is counted by reason, so the counts add up."""

from collections import Counter
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, Self


class Drop(StrEnum):
    """Why a position or a candidate went no further, in the order of the steps."""

    UNKNOWN_TOOL = "unknown_tool"  # of a given call
    NO_FIELDS = "no_fields"  # the document lacks one that the tool reads
    NO_WINDOW = "no_window"
    NO_TOKEN = "no_token"  # no token starts at a proposed offset
    NOT_PROSE = "not_prose"
    WINDOW_CAP = "window_cap"
    MALFORMED = "malformed"  # the sample never closed, or is no call of this tool
    DUPLICATE = "duplicate"
    LOOK_AHEAD = "look_ahead"
    OVER_BUDGET = "over_budget"
    INVALID_ARGUMENTS = "invalid_arguments"
    TOOL_FAILED = "tool_failed"
    NO_RESULT = "no_result"
    NO_EVIDENCE = "no_evidence"
    REPEATED = "repeated"  # the same result stands a few words away, nearer to what it supplies
    LESS_LIKELY = "less_likely"  # another input gives the same result here
    COINCIDENCE = "coincidence"
    PREDICTABLE = "predictable"  # loss_none is under the floor
    TOO_LONG = "too_long"  # for the model's context
    NON_FINITE = "non_finite"  # the engine gave a missing or non-finite log-probability
    NO_GAIN = "no_gain"  # loss_none - loss_result is under the floor
    NOT_SOLVED = "not_solved"  # chains: the step's trace did not reach the right answer
    # Counted when C* is published:
    BELOW_THRESHOLD = "below_threshold"
    LIKELY_CHANCE = "likely_chance"  # under the odds that the decoys call for
    ANSWER_DROPPED = "answer_dropped"  # chains: the trace's answer came from a step that does not stay
    SAME_OFFSET = "same_offset"
    DOCUMENT_CAP = "document_cap"
    TOOL_CAP = "tool_cap"


class TraceDrop(StrEnum):
    """Why a trace of `chains` is not published. `sampled = kept + these`."""

    MALFORMED = "malformed"  # a line that is no thought, action or answer
    TOO_LONG = "too_long"
    REPEATED_CALL = "repeated_call"
    STEP_LIMIT = "step_limit"
    WRONG_ANSWER = "wrong_answer"
    NO_CALL = "no_call"  # right, but no tool answered in it
    DUPLICATE = "duplicate"  # an earlier sample made the same calls
    NON_FINITE = "non_finite"
    # Counted when it is published:
    BELOW_THRESHOLD = "below_threshold"  # no step gains enough
    ANSWER_DROPPED = "answer_dropped"
    DOCUMENT_CAP = "document_cap"


@dataclass
class Funnel:
    """In a shard, `candidates = scored + dropped`. In a manifest, `candidates = kept + dropped`."""

    documents: int = 0  # those that have the fields which the tool reads
    windows: int = 0  # those that the tool was tried on
    windows_cut: int = 0  # those of them in which the budget of calls ended a search
    positions: int = 0
    positions_dropped: Counter[str] = field(default_factory=Counter)
    candidates: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    executed: int = 0  # distinct calls of a window; the result cache may answer some
    failed: int = 0  # those of them on which the tool failed
    refused: int = 0  # those that a search made up, and that the tool answered with an error about its input
    scored: int = 0  # have all three losses, and are stored in the shard
    passed: int = 0  # offsets with a call that reaches the run's threshold
    kept: int = 0

    def add(self, other: Funnel) -> None:
        for name in (each.name for each in fields(self)):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def to_json(self) -> dict[str, Any]:
        return {
            name: {reason.value: value[reason] for reason in Drop if value[reason]}
            if isinstance(value, Counter)
            else value
            for name, value in vars(self).items()
        }

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        given = ((each.name, data[each.name]) for each in fields(cls) if each.name in data)
        values: dict[str, Any] = {name: Counter(v) if isinstance(v, dict) else v for name, v in given}
        return cls(**values)
