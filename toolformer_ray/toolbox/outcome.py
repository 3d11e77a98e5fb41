"""How the method asks for a call, wherever the tool runs."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

from toolformer_ray.toolbox.toolspec import Cited


@dataclass(frozen=True, slots=True)
class Request:
    input: str
    fields: dict[str, Any] = field(default_factory=dict)  # those of the document that the tool reads
    guessed: bool = False  # a search made it up, so it is most likely nothing that the tool knows


class Miss(StrEnum):
    """Why a call has no result. A funnel counts it as the `Drop` of the same name."""

    INVALID_ARGUMENTS = "invalid_arguments"
    TOOL_FAILED = "tool_failed"
    NO_RESULT = "no_result"


@dataclass(frozen=True, slots=True)
class Outcome:
    """A safe result, or the reason for none."""

    result: str | None = None
    drop: Miss | None = None
    error: str | None = None
    cited: Cited | None = None  # what a tool that retrieves gave, with its passages

    @property
    def executed(self) -> bool:
        return self.drop != Miss.INVALID_ARGUMENTS


class Executor(Protocol):
    async def execute(self, tool: str, request: Request) -> Outcome:
        """Runs one call of the tool with this `Tool.name`. Batching and caching happen behind it."""
        ...
