"""The values that pass between the stages of a run. Every offset counts code points of the source text."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toolformer_ray.text.values import Values


@dataclass(frozen=True, slots=True)
class ListedCall:
    """A call as a user's file lists it. `tool` is a name or a key."""

    offset: int
    input: str
    tool: str | None = None
    result: Any = None

    def may_be_of(self, *names: str) -> bool:
        """Of the tool with this name and key. A call that names none may be any tool's."""
        return not self.tool or self.tool.strip().casefold() in map(str.casefold, names)


@dataclass(frozen=True, slots=True)
class Dropped:
    """A candidate that was not scored in full. With no `input` it is a position or, with an `end`, several."""

    tool: str
    reason: str
    offset: int
    end: int | None = None
    input: str | None = None
    result: str | None = None
    odds: float | None = None
    loss_none: float | None = None
    loss_result: float | None = None


@dataclass(frozen=True, slots=True)
class Document:
    id: str
    text: str
    url: str | None = None
    date: str | None = None  # YYYY-MM-DD
    columns: Mapping[str, Any] = field(default_factory=dict)  # passed through to C*
    given: tuple[ListedCall, ...] = ()  # from `corpus.calls_column`
    dropped: set[Dropped] = field(default_factory=set, init=False, repr=False, compare=False)  # filled as it is tried

    def has(self, fields: Iterable[str]) -> bool:
        return all(self.get(name) is not None for name in fields)

    def get(self, name: str) -> Any:
        """A field that a tool reads, or None where the document lacks it."""
        return getattr(self, name) if name in ("id", "url", "date") else self.columns.get(name)


@dataclass(frozen=True, slots=True)
class Rejection:
    """A record that was read and could not be annotated. `line` counts from 1: a row, where a format has no lines."""

    file: str
    line: int
    reason: str


@dataclass(frozen=True, slots=True)
class Window:
    """The paper's text x. What lies before `calls_from` is context, and takes no call."""

    document: Document
    start: int
    end: int
    calls_from: int

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]

    @property
    def values(self) -> Values:
        """Its numbers and dates, as the document's language writes them. Their offsets count from `start`."""
        from toolformer_ray.text.languages import language_of
        from toolformer_ray.text.values import values_of

        return values_of(self.text, language_of(self.document.text))


@dataclass(frozen=True, slots=True)
class Site:
    """A place for a call: `offset` is that of the space before the word that the call should help with.

    In a script without spaces it is that of the word's first character.
    """

    window: Window
    offset: int

    @property
    def before(self) -> str:
        return self.window.document.text[self.window.start : self.offset]

    @property
    def after(self) -> str:
        return self.window.document.text[self.offset : self.window.end]


@dataclass(frozen=True, slots=True)
class Proposal:
    """A call worth trying at `offset`. With no `input`, the model writes one from the text before the call.

    A proposer that works backwards from the next word gives the `chance` that it would have hit that word by accident.
    """

    offset: int
    input: str | None = None
    chance: float | None = None


@dataclass(frozen=True, slots=True)
class ScoredCall:
    """A candidate with its loss triple."""

    tool: str
    input: str
    result: str
    offset: int
    window_start: int
    window_end: int
    loss_none: float
    loss_empty: float
    loss_result: float

    @property
    def gain(self) -> float:
        return min(self.loss_none, self.loss_empty) - self.loss_result


@dataclass(frozen=True, slots=True)
class WeighedCall(ScoredCall):
    odds: float | None = None  # against chance, if it was found from the words after it


@dataclass(frozen=True, slots=True)
class ScoredStep(ScoredCall):
    """A step of a trace. Its losses are those of the trace's answer."""

    step: int  # its place in the trace as it was sampled, from 0
    depends_on: list[int]  # the steps whose results its input uses
    gives_answer: bool  # its result holds the answer
