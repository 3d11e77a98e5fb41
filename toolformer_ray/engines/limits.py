"""What a request may ask. Checked before it joins a batch, so that a bad one fails alone."""

from collections.abc import Sequence
from dataclasses import dataclass

MAX_IDS = 20  # in a row, and in a step's top
MAX_TEMPERATURE = 2  # vLLM's


def stated_context(model_config: object) -> int:
    """Recurrent and some ALiBi models state no limit, and get a length that they were commonly trained on."""
    stated = (getattr(model_config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
    return next((length for length in stated if length and length > 0), 2048)


@dataclass(frozen=True)
class Limits:
    context_length: int
    vocabulary: int

    def check_logprobs(self, tokens: Sequence[int], start: int, ids: Sequence[Sequence[int]]) -> None:
        self._check_prompt(tokens, room=1)
        if start < 1 or start + len(ids) - 1 > len(tokens):
            raise ValueError(f"{len(ids)} rows from start={start} do not fit {len(tokens)} tokens; rows start at 1")
        if (widest := max(map(len, ids), default=0)) > MAX_IDS:
            raise ValueError(f"a row has {widest} ids; ask for at most {MAX_IDS}")
        self._check_ids([each for row in ids for each in row])

    def check_generate(self, tokens: Sequence[int], n: int, max_tokens: int, temperature: float, top: int) -> None:
        self._check_prompt(tokens, room=max_tokens)
        if n < 1 or max_tokens < 1:
            raise ValueError(f"n={n} and max_tokens={max_tokens} must both be at least 1")
        if not 0 <= temperature <= MAX_TEMPERATURE:
            raise ValueError(f"temperature={temperature} must be from 0 to {MAX_TEMPERATURE}")
        if not 0 <= top <= MAX_IDS:
            raise ValueError(f"top_logprobs={top} must be from 0 to {MAX_IDS}")

    def _check_prompt(self, tokens: Sequence[int], room: int) -> None:
        if not tokens:
            raise ValueError("the prompt is empty; begin it with the start token")
        if len(tokens) + room > self.context_length:
            raise ValueError(
                f"{len(tokens)} tokens and {room} to predict exceed the context of {self.context_length}; "
                "shorten the prompt or the window"
            )
        self._check_ids(tokens)

    def _check_ids(self, ids: Sequence[int]) -> None:
        if ids and not 0 <= min(ids) <= max(ids) < self.vocabulary:
            raise ValueError(
                f"ids from {min(ids)} to {max(ids)} do not fit a vocabulary of {self.vocabulary}; "
                "use the model's own tokenizer"
            )
