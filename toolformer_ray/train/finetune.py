"""`toolformer finetune`: check, cut C* into examples, train on Ray, save the best checkpoint."""

import json
import logging
import os
from dataclasses import asdict, replace
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.config.finetune import FinetuneConfig
from toolformer_ray.config.variables import with_location_variables
from toolformer_ray.dataset.kinds import kind_of
from toolformer_ray.engines.models import model_context, pin_model
from toolformer_ray.errors import UserError
from toolformer_ray.infer.taught import FORMAT_VERSION, Taught
from toolformer_ray.run.manifest import Manifest, read_intact_manifest
from toolformer_ray.run.shards import read_record
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.train import checkpoint as folder
from toolformer_ray.train.examples import write_examples
from toolformer_ray.train.launch import training_session
from toolformer_ray.util.folders import BEGUN, TAUGHT, WORK, check_job_folder, locked
from toolformer_ray.util.storage import Location

log = logging.getLogger(__name__)

_FEW_STEPS = 50


def finetune(config: Config) -> Taught:
    """Trains on the run in `config.out`, or resumes doing so. Returns `toolformer.json`, with `out`."""
    config = with_location_variables(config)
    if not config.out:
        raise UserError("there is nothing to train on; give the --out folder of `toolformer annotate`")
    if not config.finetune.out:
        raise UserError("the job has no folder for its checkpoint; give --out CHECKPOINT")
    run, out = Location.of(config.out), Location.of(config.finetune.out)
    manifest = read_intact_manifest(run)
    check_job_folder(out, WORK, (TAUGHT, BEGUN), "checkpoint of `toolformer finetune`")
    with locked(out):
        settings = _resolved(config.finetune, manifest, folder.recorded_job(out))
        folder.check_job(out, _job(settings, config.seed, manifest), settings)
        if not (taught := folder.finished(out)):
            taught = _train(replace(config, finetune=settings), run, manifest, out)
        (out / WORK).remove_folder()
        return taught | {"out": str(out)}


def _resolved(settings: FinetuneConfig, manifest: Manifest, recorded: dict[str, Any] | None) -> FinetuneConfig:
    model = settings.model or manifest["model"]
    revision = settings.revision or (manifest["revision"] if model == manifest["model"] else None)
    if recorded and recorded["finetune"]["model"] == model:  # what was left open stays as the first start settled it
        revision = settings.revision or recorded["finetune"]["revision"]
        settings = replace(settings, workers=settings.workers or recorded["finetune"]["workers"])
    rate = settings.learning_rate or (3e-4 if settings.lora else 5e-5)
    pinned = pin_model(Config(model=model, revision=revision))
    if (
        not (settings.model or settings.revision or recorded)
        and revision not in (None, pinned)
        and os.path.isdir(model)
    ):
        raise UserError(f"{model} has changed since it scored this run; to tune it all the same, give --model {model}")
    return replace(settings, model=model, revision=pinned, learning_rate=rate)


def _job(settings: FinetuneConfig, seed: int, manifest: Manifest) -> dict[str, Any]:
    corpus = [entry["sha256"] for entry in manifest["files"]]
    return {"finetune": asdict(settings) | {"out": None}, "seed": seed, "corpus": corpus, "held_out_by": "text"}


def _train(config: Config, run: Location, manifest: Manifest, out: Location) -> Taught:
    settings = config.finetune
    model, examples = str(settings.model), out / WORK / "examples"
    context = model_context(Config(model=model, revision=settings.revision))
    cut = replace(settings, max_tokens=min(settings.max_tokens, context))
    record = read_record(run)
    encoder = Encoder.load(model, settings.revision)
    if folder.recorded_job(out) is None:
        folder.begin(out, _job(settings, config.seed, manifest))
    counts = write_examples(run, manifest, examples, cut, encoder)
    with training_session(config) as session:
        settings = replace(settings, workers=session.workers)
        job = _job(settings, config.seed, manifest)
        folder.begin(out, job)
        log.info("%(train)d examples to learn from and %(validation)d to validate on", counts)
        metrics = session.train(settings, examples, out)
    if settings.calls and metrics["steps"] < _FEW_STEPS:
        log.warning("So few steps seldom teach a model to call; annotate more text, or raise finetune.epochs")
    taught = {
        "format_version": FORMAT_VERSION,
        "tools": _tools(manifest) if settings.calls else [],
        "chains": kind_of(manifest["config"]).teaches_loop and settings.calls,
        "index": manifest["config"]["index"],
        "method_version": record and record.method_version,
        "examples": counts,
        **metrics,
        "job": job,
    }
    (out / TAUGHT).write_bytes(json.dumps(taught, indent=2).encode() + b"\n")
    return taught


def _tools(manifest: Manifest) -> list[dict[str, Any]]:
    """Those with a call in C*. A `configured` one is more than its key can say, so decoding needs its job file."""
    return [
        {
            **{name: tool[name] for name in ("key", "name", "description", "parameters", "version")},
            "configured": any(manifest["config"]["tools"][tool["key"]][name] for name in ("source", "mcp", "options")),
        }
        for name, tool in manifest["tool_definitions"].items()
        if manifest["tools"][name]["kept"]
    ]
