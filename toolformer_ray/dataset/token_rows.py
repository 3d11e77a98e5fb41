"""One document of C* as training examples of bounded length.

Each token is learned exactly once, and each call whole, after the text that it was scored with. Windows overlap, so an
example may start by repeating the end of the one before it; the repeat has no labels.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TypedDict

from toolformer_ray.dataset.conversations import naming
from toolformer_ray.errors import UserError
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.manifest import Row
from toolformer_ray.text.calls import source_text
from toolformer_ray.text.evidence import MAX_WEIGHTED_TOKENS
from toolformer_ray.text.spelling import OPENS_UNSPACED
from toolformer_ray.text.tokens import Encoded, Encoder

IGNORED = -100  # the label that PyTorch's cross-entropy skips

_BATCH_CHARACTERS = 500_000
_WORD_TOKENS = 16  # how far a cut moves back to fall between words


class Example(TypedDict):
    input_ids: list[int]
    labels: list[int]  # aligned with `input_ids`, as transformers takes them


@dataclass(frozen=True)
class _Need:
    """Token indices: the call is [start, end), and the example that teaches it must hold [first, last)."""

    first: int
    start: int
    end: int
    last: int


def cut_documents(
    rows: Iterable[Row], kind: Kind, encoder: Encoder, *, max_tokens: int, mask_results: bool, with_calls: bool = True
) -> Iterator[tuple[Row, list[Example]]]:
    """Each row with its examples. Every example starts with the token that the filter's sequences start with."""
    if max_tokens < 2:
        raise UserError(f"--max-tokens is {max_tokens}; an example needs at least 2")
    for batch in _batches(rows):
        shown: list[Row] = batch if with_calls else [{"text": source_text(row), "calls": []} for row in batch]
        for row, each, encoded in zip(batch, shown, encoder.encode_many([each["text"] for each in shown]), strict=True):
            given = kind.given(row["text"], (call["start"] for call in row["calls"]))
            with naming(row):
                examples = _cut(each, encoded, given, encoder.start_id, max_tokens, mask_results)
            yield row, examples


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, size = [], 0
    for row in rows:
        batch.append(row)
        size += len(row["text"])
        if size >= _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _cut(row: Row, encoded: Encoded, given: int, start_id: int, max_tokens: int, mask_results: bool) -> list[Example]:
    """The first `given` characters get no labels."""
    text, calls = row["text"], row["calls"]
    ids, offsets = encoded
    starts, ends = [start for start, _ in offsets], [end for _, end in offsets]

    def tokens_over(start: int, end: int) -> tuple[int, int]:
        return bisect_right(ends, start), bisect_left(starts, end)

    labels = list(ids)
    if given:
        first, last = tokens_over(0, given)
        labels[first:last] = [IGNORED] * (last - first)
    if mask_results:
        for call in calls:
            # The tool writes all that follows the arrow: the space, the result and the closing bracket.
            first, last = tokens_over(call["result_start"] - 1, call["end"])
            labels[first:last] = [IGNORED] * (last - first)

    places = [call["offset"] for call in calls]
    added = [0, *accumulate(call["end"] - call["start"] for call in calls)]
    spans = [tokens_over(call["start"], call["end"]) for call in calls]
    windows = [
        tokens_over(*(at + added[bisect_left(places, at)] for at in (call["window_start"], call["window_end"])))
        for call in calls
    ]
    room = max_tokens - 1
    needs = [_need(span, window, spans, room) for span, window in zip(spans, windows, strict=True)]
    starts_word = _starts_word(text, starts, ends) if len(ids) > room else []
    return [
        Example(input_ids=[start_id, *ids[start:end]], labels=[IGNORED] * (1 + new - start) + labels[new:end])
        for start, new, end in _cuts(len(ids), needs, starts_word, room)
    ]


def _starts_word(text: str, starts: Sequence[int], ends: Sequence[int]) -> list[bool]:
    """For each token. A letter of a script without spaces is a word, and may take several tokens."""
    unspaced = set() if text.isascii() else {match.start() for match in OPENS_UNSPACED.finditer(text)}
    return [
        text[start : start + 1].isspace() or (start in unspaced and start >= reached)
        for start, reached in zip(starts, [0, *ends], strict=False)
    ]


def _need(span: tuple[int, int], window: tuple[int, int], spans: Sequence[tuple[int, int]], room: int) -> _Need:
    (start, end), (first, last) = span, window
    if end - start > room:
        raise UserError(f"a call takes {end - start} tokens, and an example has room for {room}; raise --max-tokens")
    if last - first > room:
        # The window and its calls fit in no example: keep the scored words, and as much before the call as fits.
        last = min(last, end + MAX_WEIGHTED_TOKENS, start + room)
        first = max(first, last - room)
        first = next((stop for begin, stop in spans if begin < first < stop), first)
    return _Need(min(first, start), start, end, last)


def _cuts(
    length: int, needs: Sequence[_Need], starts_word: Sequence[bool], room: int
) -> Iterator[tuple[int, int, int]]:
    """Each example's (start, first token that is new, end)."""
    new = waiting = 0
    while new < length:
        start = min(new, needs[waiting].first) if waiting < len(needs) else new
        end = min(length, start + room)
        needed = new + 1
        while waiting < len(needs) and (need := needs[waiting]).start < end:
            if need.first < start or need.last > end:
                end = min(need.start, max(need.first, needed))
                break
            needed = max(needed, need.last)
            waiting += 1
        if end < length:
            earlier = range(end, max(needed, end - _WORD_TOKENS) - 1, -1)
            end = next((index for index in earlier if starts_word[index]), end)
        yield start, new, end
        new = end
