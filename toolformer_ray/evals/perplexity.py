"""Perplexity of a text, with calls disabled as in the paper."""

import math
from pathlib import Path

from toolformer_ray.errors import RunError, UserError
from toolformer_ray.evals.files import files_of, read_json, read_text, stem
from toolformer_ray.evals.tasks import PERPLEXITY, reading
from toolformer_ray.infer.runtime import Runtime
from toolformer_ray.util.concurrency import map_in_flight

PIECE_TOKENS = 1024  # the length that the paper trains on


def load_texts(data: Path) -> list[str]:
    """A text file whole, or each `text` of JSON Lines."""
    texts = []
    for file in files_of(data, ("*test.txt", "*test.tokens", "*test.raw")):
        with reading(PERPLEXITY, file):
            is_json = stem(file).endswith((".json", ".jsonl"))
            texts += [row["text"].strip() for row in read_json(file)] if is_json else [read_text(file)]
    if not any(text.strip() for text in texts):
        raise UserError(f"{data} has no text; check --data")
    return texts


async def perplexity(runtime: Runtime, texts: list[str], limit: int | None, *, taught: bool) -> tuple[float, int]:
    """Over the first `limit` tokens, in pieces that do not overlap. Returns their number too.

    For a model that was `taught` calls, the marker's probability is shared out among the other tokens.
    """
    size = min(PIECE_TOKENS, runtime.engine.context_length - 2)
    pieces: list[list[int]] = []
    count = 0
    for text in texts:
        ids = runtime.encoder.encode(text)[: limit and limit - count]
        pieces += (ids[start : start + size] for start in range(0, len(ids), size))
        if (count := count + len(ids)) == limit:
            break
    marker = runtime.encoder.marker()
    barred = marker if taught and len(marker) == 1 else []

    async def logprob(piece: list[int]) -> float:
        asked = [[token] if token in barred else [token, *barred] for token in piece]
        rows = await runtime.engine.logprobs([runtime.encoder.start_id, *piece], 1, asked)
        return sum(row[0] - sum(math.log(max(-math.expm1(each), 1e-9)) for each in row[1:]) for row in rows)

    total = sum(await map_in_flight(logprob, pieces, 16))
    if not math.isfinite(total):
        raise RunError("the model gave a probability that is not finite; set engine.dtype to float32")
    return math.exp(-total / count), count
