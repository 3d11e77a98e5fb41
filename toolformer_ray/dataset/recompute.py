"""`verify --rescore`: stored losses against the model's own.

A run folder may come from anyone, so it chooses no code: its engine, engine options and tools are never used.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.config.job_file import config_from_json
from toolformer_ray.config.variables import with_engine_variables
from toolformer_ray.engines.choice import KINDS, open_engine
from toolformer_ray.engines.models import check_model
from toolformer_ray.errors import UserError
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.manifest import Manifest
from toolformer_ray.text.records import ScoredCall
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.util.concurrency import map_in_flight, run_to_end

FLOAT32_TOLERANCE = 0.01
HALF_PRECISION_TOLERANCE = 0.25

_LOSSES = ("loss_none", "loss_empty", "loss_result")
_CALLS_AT_ONCE = 64

type Sampled = tuple[str, str, Sequence[ScoredCall], int]  # a row's id, source and calls, and the place of one


def differences(
    manifest: Manifest,
    kind: Kind,
    sample: Sequence[Sampled],
    model: str | None,
    engine: str | Mapping[str, Any] | None,
    tolerance: float | None,
) -> Iterator[tuple[str, float, float]]:
    """For each call: where it is, how far its losses are from the model's, and how far they may be."""
    if not sample:
        return
    config = scoring_config(manifest, model, engine)
    if tolerance is None:
        exact = manifest["config"]["engine"]["dtype"] == config.engine.dtype == "float32"
        tolerance = FLOAT32_TOLERANCE if exact else HALF_PRECISION_TOLERANCE
    for (id, _, calls, at), fresh in zip(sample, run_to_end(_rescore(config, kind, sample)), strict=True):
        gaps = [abs(getattr(calls[at], name) - loss) for name, loss in zip(_LOSSES, fresh, strict=True)]
        largest = max(gap if gap >= 0 else float("inf") for gap in gaps)  # `max` would pass over a NaN
        yield f"document {id!r}, the call at offset {calls[at].offset}", largest, tolerance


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


async def _rescore(config: Config, kind: Kind, sample: Sequence[Sampled]) -> list[Sequence[float]]:
    check_model(config)  # fails in seconds where the model has moved
    encoder = Encoder.load(config.model, config.revision)
    engine = await open_engine(with_engine_variables(config))
    try:
        return await map_in_flight(
            lambda each: kind.rescore(config, encoder, engine, *each[1:]), sample, _CALLS_AT_ONCE
        )
    finally:
        await engine.close()
