"""The checkpoint folder. `training/` holds the work in progress, and `toolformer.json`, written last, ends it."""

import json
from contextlib import suppress
from typing import Any

from toolformer_ray.config.comparison import changed_settings
from toolformer_ray.config.finetune import FinetuneConfig
from toolformer_ray.errors import UserError
from toolformer_ray.infer.taught import Taught, parse_taught
from toolformer_ray.run.fingerprint import refuse_changes
from toolformer_ray.util.folders import BEGUN, TAUGHT, WORK, visible
from toolformer_ray.util.storage import Location

CHECKPOINTS = "checkpoints"


def finished(out: Location) -> Taught | None:
    return parse_taught((out / TAUGHT).read_bytes(), str(out)) if (out / TAUGHT).exists() else None


def recorded_job(out: Location) -> dict[str, Any] | None:
    """The job that the folder's weights come from. Until there are any, its settings may still be put right."""
    taught = finished(out)
    if not (taught or any(name.startswith("checkpoint_2") for name in visible(out / WORK / CHECKPOINTS))):
        return None
    with suppress(FileNotFoundError, ValueError):
        job: Any = taught.get("job") if taught else json.loads((out / BEGUN).read_bytes())
        match job:
            case {"corpus": list(), "finetune": {"model": _, "revision": _, "workers": _}}:
                return job
    raise UserError(f"{out / (TAUGHT if taught else BEGUN)} is damaged; restore it, or give --out a new folder")


def check_job(out: Location, job: dict[str, Any], settings: FinetuneConfig) -> None:
    if (recorded := recorded_job(out)) is None:
        return
    if recorded["corpus"] != job["corpus"]:
        raise UserError(f"{out} was trained on another C*; give --out a new folder")
    if "held_out_by" not in recorded and not finished(out):
        raise UserError(
            f"{out} was begun by toolformer-ray 0.3.0 or earlier, which held out other documents; "
            "finish it with that release, or give --out a new folder"
        )
    refuse_changes(out, changed_settings({"finetune": settings}, {"held_out_by": "text"} | recorded, job))


def begin(out: Location, job: dict[str, Any]) -> None:
    (out / BEGUN).write_bytes(json.dumps(job).encode())
