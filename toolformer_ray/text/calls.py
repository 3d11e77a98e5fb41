"""Call syntax: `[Tool(input)]` in prompts, `[Tool(input) -> result]` in C*.

An input never holds a square bracket, an arrow or a line break, and `safe_result` takes them out of results.
That is what makes formatting and parsing inverses, with no escapes for a model to learn.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

MARKER = " ["
CALL_STOPS = ("->", "]", "\n")  # where a model that writes a call is stopped
MAX_RESULT_CHARS = 400

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_INPUT = re.compile(r"(?:(?!->)[^\[\]\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff])*")
CALL = re.compile(rf"\[({NAME.pattern})\(({_INPUT.pattern})\)(?: -> ({_INPUT.pattern}))?\]")
_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+")


@dataclass(frozen=True, slots=True)
class Call:
    """`result` is None for a call as a prompt shows it, and "" for the form that `loss_empty` scores."""

    tool: str
    input: str
    result: str | None = None

    def __str__(self) -> str:
        arrow = "" if self.result is None else f" -> {self.result}"
        return f"[{self.tool}({self.input}){arrow}]"


class Span(NamedTuple):
    """Where a call stands in annotated text. `start` is its leading space."""

    start: int
    result_start: int
    end: int


def parse_call(text: str) -> Call | None:
    match = CALL.fullmatch(text)
    return Call(*match.groups()) if match else None


def written_call(text: str) -> Call | None:
    """The call that a model's text starts with. One that goes on to the arrow is finished just as well."""
    head, arrow, _ = text.lstrip(" ").partition("->")
    match = CALL.match(head.rstrip(" ") + "]" if arrow else head)
    return Call(match[1], match[2].strip()) if match else None


def is_valid_input(text: str) -> bool:
    return _INPUT.fullmatch(text) is not None


def call_offset(text: str, offset: int) -> int:
    """A word's first letter stands for the space before it, where a call goes."""
    return offset - 1 if 0 < offset < len(text) and text[offset - 1] == " " and not text[offset].isspace() else offset


def safe_result(text: str) -> str:
    """One bounded line that can neither close a call nor open one."""
    line = _UNPRINTABLE.sub(" ", text.lstrip()[: MAX_RESULT_CHARS * 8]).strip()
    line = line.replace("[", "(").replace("]", ")").replace("->", "→")
    return line if len(line) <= MAX_RESULT_CHARS else line[: MAX_RESULT_CHARS - 1].rsplit(" ", 1)[0] + "…"


def insert_calls(source: str, calls: Iterable[tuple[int, Call]]) -> tuple[str, list[Span]]:
    """The paper's merge. `calls` are (offset, call) pairs in ascending order of offset."""
    parts: list[str] = []
    spans: list[Span] = []
    copied = added = 0
    for offset, call in calls:
        inserted = f" {call}"
        end = offset + added + len(inserted)
        spans.append(Span(offset + added, end - 1 - len(call.result or ""), end))
        parts += (source[copied:offset], inserted)
        copied, added = offset, added + len(inserted)
    return "".join((*parts, source[copied:])), spans


def source_text(row: Mapping[str, Any]) -> str:
    """The text of a row of C*, without its calls."""
    return remove_spans(row["text"], ((call["start"], call["end"]) for call in row["calls"]))


def remove_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """The source of an annotated text, given its calls' (start, end) pairs in ascending order."""
    parts: list[str] = []
    copied = 0
    for start, end in spans:
        parts.append(text[copied:start])
        copied = end
    return "".join((*parts, text[copied:]))
