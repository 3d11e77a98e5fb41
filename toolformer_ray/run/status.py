"""`toolformer status`: how a run stands, from its folder alone."""

import os
import time
from collections import Counter
from typing import Any

from toolformer_ray.errors import UserError
from toolformer_ray.run.heartbeat import PROGRESS, read_note
from toolformer_ray.run.ledger import Totals, stored_stats
from toolformer_ray.run.manifest import MANIFEST, read_manifest
from toolformer_ray.run.shards import read_record
from toolformer_ray.run.targets import TargetCuts
from toolformer_ray.util.redact import safe_message
from toolformer_ray.util.storage import Location

SILENT_SECONDS = 90.0  # a live driver writes its note several times as often


def status(path: str | os.PathLike[str]) -> dict[str, Any]:
    """`state` is planning, running, publishing, stopped, silent (no word from the driver) or complete."""
    run = Location.of(path)
    record, complete = read_record(run), (run / MANIFEST).exists()
    note = read_note(run)
    if not (record or complete or (run / PROGRESS).exists()):
        raise UserError(f"{run} is no run folder; give the --out of `toolformer annotate`")
    totals, reasons = Totals(), Counter[str]()
    cuts = TargetCuts.of(record) if record else TargetCuts({})
    for number, stats in stored_stats(run):
        totals.add(stats)
        cuts.add(number, stats)
        reasons.update(rejection.reason.partition(":")[0] for rejection in stats.rejections)

    age = time.time() - note["updated_at"] if "updated_at" in note else None
    state = "complete" if complete else note.get("state", "silent")
    if state not in ("complete", "stopped") and (age is None or age > SILENT_SECONDS):
        state = "silent"
    running = state == "running"
    rate = note.get("documents_per_second") if running and "documents" in note else None
    tools = {name: funnel.to_json() for name, funnel in totals.funnels.items()}
    return {
        "state": state,
        "error": safe_message(note["error"]) if "error" in note and not complete else None,
        "seconds_since_update": age,
        "shards": {"done": totals.shards, "planned": record.shards if record else note.get("shards")},
        "documents": {"done": totals.documents, "planned": note.get("documents"), "rejected": totals.rejected},
        "model_tokens": totals.model_tokens,
        "worker_seconds": totals.seconds,
        "documents_per_second": rate,
        "seconds_left": _documents_left(totals, cuts.targets, note["documents"]) / rate if rate else None,
        "workers": note.get("workers", 0) if running else 0,
        "waiting_for": note.get("waiting_for", []) if running else [],
        "failures": {
            "lost_workers": note.get("lost", {}).get("workers", 0),
            "lost_with_node": note.get("lost", {}).get("nodes", 0),
            "tool_calls": {name: funnel.failed for name, funnel in totals.funnels.items()},
            "rejections": dict(reasons.most_common(10)),
        },
        "targets_reached": sorted(cuts.cuts),
        "tools": read_manifest(run)["tools"] if complete else tools,
    }


def _documents_left(totals: Totals, targets: dict[str, int | None], planned: int) -> float:
    """A run ends early once every tool has reached a target."""
    passed = {name: totals.funnels[name].passed for name in targets}
    needs = [
        totals.documents * goal / passed[name] if goal and passed[name] else planned for name, goal in targets.items()
    ]
    return max(0.0, min(planned, max(needs, default=planned)) - totals.documents)
