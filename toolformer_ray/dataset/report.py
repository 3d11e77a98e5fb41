"""One self-contained HTML page about a run. Gains are binned and examples sampled, so its size is bounded."""

import base64
import hashlib
import os
from bisect import bisect_right
from importlib import resources
from itertools import accumulate
from typing import Any

import pyarrow.fs as pafs

from toolformer_ray.config.loading import config_from_json
from toolformer_ray.dataset.manifest import REPORT, Manifest, read_manifest
from toolformer_ray.dataset.pages import MEANINGS, funnel_steps, render
from toolformer_ray.dataset.scan import JudgedShard, ScoredRun
from toolformer_ray.dataset.selection import Sample
from toolformer_ray.errors import UserError
from toolformer_ray.funnel import Drop
from toolformer_ray.records import ScoredCall
from toolformer_ray.storage import Location

EXAMPLES = 600  # shared between the tools, half of them kept and half near misses

_STEPS_A_UNIT = 20
_HIGHEST_EDGE = 20
_BEFORE, _AFTER, _FIELD = 320, 120, 400  # characters


class _Gains:
    """For one tool, how many places and documents have their best gain in each bin."""

    def __init__(self, edges: list[float]) -> None:
        self._edges = edges
        self._places, self._documents = [0] * (len(edges) + 1), [0] * (len(edges) + 1)

    def add(self, best_at_each_place: list[float]) -> None:
        for gain in best_at_each_place:
            self._places[bisect_right(self._edges, gain)] += 1
        self._documents[bisect_right(self._edges, max(best_at_each_place))] += 1

    def at_least(self) -> dict[str, list[int]]:
        """The counts that reach each edge."""
        bins = {"calls": self._places, "documents": self._documents}
        return {name: list(accumulate(counts[:0:-1]))[::-1] for name, counts in bins.items()}


def report(run: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> str:
    """Writes the page, by default as `report.html` in the run folder, and returns where it is."""
    location = Location.of(run)
    manifest = read_manifest(location)
    page = location / REPORT if out is None else Location.of(out)
    if page.info().type == pafs.FileType.Directory:
        page = page / REPORT
    if not page.path.lower().endswith((".html", ".htm")):
        raise UserError(f"--out is {page}; give a folder that exists, or a name that ends in .html")
    assets = resources.files("toolformer_ray.dataset") / "templates"
    script = (assets / "report.js").read_text(encoding="utf-8")
    html = render(
        "report.html.j2",
        run=manifest,
        steps={name: funnel_steps(funnel) for name, funnel in manifest["tools"].items()},
        data=_survey(ScoredRun.open(location, config_from_json(manifest["config"])), manifest),
        style=(assets / "report.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    try:
        page.write_bytes(html.encode())
    except OSError as error:
        raise UserError(f"cannot write {page} ({error}); choose another place with --out") from None
    return str(page)


def _edges(tools: dict[str, Any]) -> list[float]:
    """The slider's stops. The run's own thresholds and floors are among them, so every count is exact."""
    own = {tool["settings"][name] for tool in tools.values() for name in ("threshold", "floor")}
    return sorted(own | {step / _STEPS_A_UNIT for step in range(_HIGHEST_EDGE * _STEPS_A_UNIT + 1)})


def _survey(scored: ScoredRun, manifest: Manifest) -> dict[str, Any]:
    tools = manifest["tool_definitions"]
    edges = _edges(tools)
    gains = {name: _Gains(edges) for name in tools}
    size = max(EXAMPLES // (2 * len(tools) or 1), 1)
    samples: dict[tuple[str, bool], Sample[dict[str, Any]]] = {
        (n, kept): Sample(size) for n in tools for kept in (True, False)
    }
    for shard in scored.scan(["id", "text", "candidates"]):
        _add_shard(shard, gains, samples)
    return {
        "edges": edges,
        "tools": [
            {"name": name, "key": tool["key"], **{key: tool["settings"][key] for key in ("threshold", "floor")}}
            | gains[name].at_least()
            for name, tool in tools.items()
        ],
        "examples": [example for sample in samples.values() for example in sample.items()],
    }


def _add_shard(
    shard: JudgedShard, gains: dict[str, _Gains], samples: dict[tuple[str, bool], Sample[dict[str, Any]]]
) -> None:
    for id, source, verdicts in zip(shard.ids, shard.table["text"].to_pylist(), shard.verdicts, strict=True):
        best: dict[str, dict[int, float]] = {}
        for call, drop in verdicts:  # best first
            best.setdefault(call.tool, {}).setdefault(call.offset, call.gain)
            samples[call.tool, drop is None].offer(id, call.offset, _example(id, source, call, drop))
        for name, places in best.items():
            gains[name].add(list(places.values()))


def _example(id: str, source: str, call: ScoredCall, drop: Drop | None) -> dict[str, Any]:
    start, end = max(call.window_start, call.offset - _BEFORE), min(call.window_end, call.offset + _AFTER)
    return {
        "id": id[:_FIELD],
        "tool": call.tool,
        "input": call.input[:_FIELD],
        "result": call.result[:_FIELD],
        "before": ("… " if start else "") + source[start : call.offset],
        "after": source[call.offset : end] + (" …" if end < len(source) else ""),
        "losses": (call.loss_none, call.loss_empty, call.loss_result),
        "gain": call.gain,
        "dropped": drop and MEANINGS[drop],
    }
