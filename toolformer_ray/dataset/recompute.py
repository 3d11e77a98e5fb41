"""`verify --rescore`: stored losses against the model's own.

A run folder may come from anyone, so it chooses no code: its engine, engine options and tools are never used.
"""

import asyncio
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from toolformer_ray.annotate.rescore import rescore
from toolformer_ray.chains.pruning import trace_of
from toolformer_ray.chains.scoring import Triple, score_steps
from toolformer_ray.config import Config
from toolformer_ray.config.job_file import config_from_json
from toolformer_ray.config.variables import with_engine_variables
from toolformer_ray.dataset.conversations import Row
from toolformer_ray.engines.choice import KINDS, open_engine
from toolformer_ray.engines.models import check_model
from toolformer_ray.errors import UserError
from toolformer_ray.run.manifest import Manifest, is_chains
from toolformer_ray.run.schema import CANDIDATE
from toolformer_ray.text.calls import source_text
from toolformer_ray.text.records import ScoredCall
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.util.concurrency import run_to_end

FLOAT32_TOLERANCE = 0.01
HALF_PRECISION_TOLERANCE = 0.25

_LOSSES = ("loss_none", "loss_empty", "loss_result")
_CALLS_AT_ONCE = 64


def differences(
    manifest: Manifest,
    sample: Sequence[tuple[Row, Row]],
    model: str | None,
    engine: str | Mapping[str, Any] | None,
    tolerance: float | None,
) -> Iterator[tuple[str, float, float]]:
    """For each (row, call) of C*: where it is, how far its losses are from the model's, and how far they may be."""
    if not sample:
        return
    config = scoring_config(manifest, model, engine)
    if tolerance is None:
        exact = manifest["config"]["engine"]["dtype"] == config.engine.dtype == "float32"
        tolerance = FLOAT32_TOLERANCE if exact else HALF_PRECISION_TOLERANCE
    for (row, call), fresh in zip(sample, run_to_end(_rescore(config, sample, is_chains(manifest))), strict=True):
        gaps = [abs(call[name] - getattr(fresh, name)) for name in _LOSSES]
        largest = max(gap if gap >= 0 else float("inf") for gap in gaps)  # `max` would pass over a NaN
        yield f"document {row['id']!r}, the call at offset {call['offset']}", largest, tolerance


def scoring_config(manifest: Manifest, model: str | None, engine: str | Mapping[str, Any] | None) -> Config:
    """Of the run's settings, only those that define a loss."""
    stored = manifest["config"]
    chosen = {"kind": engine} if isinstance(engine, str) else dict(engine or {})
    if "kind" not in chosen and stored["engine"]["kind"] not in KINDS:
        raise UserError(
            f"the run was scored by the engine {stored['engine']['kind']!r}, and code that a run folder names is "
            "never run. Name that engine yourself with --engine if you trust it, or use --engine auto"
        )
    return config_from_json(
        {
            "model": model or stored["model"],
            "revision": stored["revision"] if model in (None, stored["model"]) else None,
            "recipe": stored["recipe"],
            "method": {"weights": stored["method"]["weights"]},
            "engine": {"dtype": stored["engine"]["dtype"]} | chosen,
        }
    )


async def _rescore(config: Config, sample: Sequence[tuple[Row, Row]], chains: bool) -> list[Any]:
    check_model(config)  # fails in seconds where the model has moved
    encoder = Encoder.load(config.model, config.revision)
    engine = await open_engine(with_engine_variables(config))

    async def step(row: Row, call: Row) -> Triple:
        question, steps, answer = trace_of(row["source"], row["steps"])
        steps = steps[: sum(each.offset <= call["offset"] for each in row["steps"])]
        return (await score_steps(engine, encoder, question, steps, answer) or [Triple(*[math.nan] * 3)])[-1]

    async def some(batch: Sequence[tuple[Row, Row]]) -> Sequence[Any]:
        if chains:
            return await asyncio.gather(*(step(*each) for each in batch))
        stored = [
            (
                source_text(row),
                ScoredCall(**{name: call[name] for name in CANDIDATE.names}),
            )
            for row, call in batch
        ]
        return await rescore(config, encoder, engine, stored)

    try:
        batches = (sample[start : start + _CALLS_AT_ONCE] for start in range(0, len(sample), _CALLS_AT_ONCE))
        return [fresh for batch in batches for fresh in await some(batch)]
    finally:
        await engine.close()
