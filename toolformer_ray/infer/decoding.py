"""Greedy decoding in which a call starts as soon as its marker is among the k likeliest tokens.

The engine decodes ahead in short runs, and a run is cut at the first step that should have been a call. Calls are read
only from the tokens that the model writes after such a step, so none in a prompt or a result is ever executed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from toolformer_ray.config.engine import DecodingConfig
from toolformer_ray.engines.base import Continuation, ending_logprob
from toolformer_ray.infer.runtime import Runtime
from toolformer_ray.text.calls import CALL_STOPS, MARKER, NAME, Call, written_call
from toolformer_ray.text.spelling import OPENS_UNSPACED

_LONG_NAME = "WikiSearch"  # a tool that is switched off must be recognised too
_LONGEST_RUN = 16  # runs double up to this, so at most about half of what is decoded is thrown away
_PARTIAL = "\ufffd"  # what some of a character's bytes decode to
_CHARACTER_TOKENS = 4  # at most, one for each byte


@dataclass(frozen=True)
class Generation:
    text: str  # what follows the prompt, with its calls and their results
    plain: str  # the same without them
    calls: list[Call]
    failed: list[dict[str, str]]  # calls that were begun and taken back: each one's `call` and `error`


@dataclass
class _Draft:
    context: list[int]
    fields: Mapping[str, Any]
    words: list[int] = field(default_factory=list)  # the tokens written outside calls
    calls: list[Call] = field(default_factory=list)
    failed: list[dict[str, str]] = field(default_factory=list)
    after_call: int = -1  # the length of the context when the last call closed

    def write(self, token: int) -> None:
        self.context.append(token)
        self.words.append(token)


class Decoder:
    def __init__(self, runtime: Runtime, settings: DecodingConfig, *, taught: bool) -> None:
        """A model that was `taught` calls may not open one that will not run: it would invent the result."""
        self._runtime, self._settings = runtime, settings
        self._encoder = encoder = runtime.encoder
        self._guarded = taught or bool(runtime.tools)
        self._marker = encoder.marker()
        self._name_tokens = 1 + max(len(encoder.encode(f"{name}(")) for name in (*runtime.tools, _LONG_NAME))

    async def decode(self, prompt: str, fields: Mapping[str, Any]) -> Generation:
        draft = _Draft(self._runtime.encoder.sequence(prompt), fields)
        start, size = len(draft.context), 1
        while (room := min(self._settings.max_tokens - len(draft.words), self._room(draft.context))) > 0:
            asked = min(size if self._may_call(draft) else _LONGEST_RUN if self._guarded else room, room)
            top = max(2, self._settings.top_k if self._may_call(draft) else 0) if self._guarded else 0
            run = await self._greedy(draft.context, asked, top=top)
            if not await self._follow(draft, run, ended=len(run.tokens) < asked):
                break
            size = min(2 * size, _LONGEST_RUN)
        decode = self._encoder.decode
        return Generation(decode(draft.context[start:]), decode(draft.words), draft.calls, draft.failed)

    async def _follow(self, draft: _Draft, run: Continuation, ended: bool) -> bool:
        """Takes the run's tokens up to the first step that goes another way. False at the end of the text."""
        for token, top in zip_longest([*run.tokens, *[None] * ended], run.top):
            rank = await self._marker_rank(draft, top) if top else None
            refused = rank == 0 and token == self._marker[0]
            refused |= bool(top) and token is not None and self._spells_marker(draft, token)
            if rank is not None and self._should_call(draft, token, rank):
                if (named := await self._name(draft)) is None:
                    refused = False  # a bracket that opens no call is ordinary text, if the model chose it unforced
                elif named[0] in self._runtime.tools and await self._call(draft, *named):
                    return True
            if refused:
                token = max(top.keys() - {token}, key=top.__getitem__)
            if token is None or token == self._encoder.end_id:
                return False
            draft.write(token)
            if refused:
                break
        return True

    def _may_call(self, draft: _Draft) -> bool:
        budget = self._settings.max_calls if self._runtime.tools and self._settings.top_k else 0
        fits = self._room(draft.context) > len(self._marker) + self._name_tokens
        return fits and len(draft.calls) + len(draft.failed) < budget

    def _spells_marker(self, draft: _Draft, token: int) -> bool:
        """A model that is refused the marker can still write its space, and then its bracket."""
        return self._encoder.decode([token]) == MARKER[-1] and self._encoder.decode(draft.context[-1:]) == MARKER[0]

    def _should_call(self, draft: _Draft, token: int | None, rank: int) -> bool:
        if not self._may_call(draft) or rank >= self._settings.top_k:
            return False
        # C* has no call inside a word or straight after another, so none is forced there.
        return rank == 0 or not (self._is_inside_word(draft, token) or len(draft.context) == draft.after_call)

    def _is_inside_word(self, draft: _Draft, token: int | None) -> bool:
        """In a script without spaces each letter is a word, though it may take several tokens."""
        before = self._encoder.decode(draft.context[-_CHARACTER_TOKENS:])
        after = "" if token is None else self._encoder.decode([token])[:1]
        if before.endswith(_PARTIAL):
            return True
        if OPENS_UNSPACED.match(before + after.replace(_PARTIAL, "x"), len(before)):
            return False
        return (before[-1:].isalnum() or before[-1:] in " .,$") and (after.isalnum() or after == _PARTIAL)

    async def _marker_rank(self, draft: _Draft, top: Mapping[int, float]) -> int | None:
        """How many other tokens are likelier than the whole marker, where its first token is in the step's top."""
        first, *rest = self._marker
        if first not in top or (rest and self._room(draft.context) <= len(self._marker)):
            return None
        logprob = top[first]
        if rest:
            logprob += await ending_logprob(self._runtime.engine, [*draft.context, first], rest)
        return sum(value > logprob for token, value in top.items() if token != first)

    async def _name(self, draft: _Draft) -> tuple[str, list[int]] | None:
        """The tool that the model names after the marker, known or not, and the tokens so far."""
        run = await self._greedy([*draft.context, *self._marker], self._name_tokens, stop=("(", "]", "\n"))
        name, bracket, _ = run.text.partition("(")
        return (name, [*self._marker, *run.tokens]) if bracket and NAME.fullmatch(name) else None

    async def _call(self, draft: _Draft, name: str, tokens: list[int]) -> bool:
        """Lets the model finish the call, runs it, and adds it to the context. A call that fails leaves no trace."""
        if (room := min(self._settings.max_call_tokens, self._room(draft.context) - len(tokens))) > 0:
            tokens = tokens + (await self._greedy([*draft.context, *tokens], room, stop=CALL_STOPS)).tokens
        written = self._encoder.decode(tokens)
        error = "unfinished"
        if call := written_call(written):
            outcome = await self._runtime.call(name, call.input, draft.fields)
            error = outcome.error or "no result"
            if outcome.result is not None:
                call = Call(name, call.input, outcome.result)
                # Encoded afresh, as in training: a token may straddle the arrow.
                whole = self._encoder.encode(f" {call}")
                if len(whole) < self._room(draft.context):
                    draft.context += whole
                    draft.calls.append(call)
                    draft.after_call = len(draft.context)
                    return True
                error = "its result does not fit the context"
        draft.failed.append({"call": written.strip(), "error": error})
        return False

    def _room(self, context: Sequence[int]) -> int:
        return self._runtime.engine.context_length - len(context)

    async def _greedy(self, tokens: list[int], count: int, stop: Sequence[str] = (), top: int = 0) -> Continuation:
        (run,) = await self._runtime.engine.generate(
            tokens, n=1, stop=stop, seed=0, max_tokens=count, temperature=0, top_logprobs=top
        )
        return run
