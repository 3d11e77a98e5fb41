"""One self-contained HTML page about a run. It holds sums and sampled examples, so its size is bounded."""

import base64
import hashlib
import os
import re
import shlex
from collections import defaultdict
from dataclasses import asdict
from functools import reduce
from importlib import resources
from operator import or_
from typing import Any

import pyarrow.fs as pafs

from toolformer_ray.config.job_file import config_from_json
from toolformer_ray.dataset.kinds import kind_of
from toolformer_ray.dataset.sliders import PAPER_THRESHOLDS, Slider, sliders_of
from toolformer_ray.errors import UserError
from toolformer_ray.run import reasons
from toolformer_ray.run.manifest import REPORT, read_manifest
from toolformer_ray.run.publishing.combinations import Cells, Grid, Table
from toolformer_ray.run.publishing.rendering import render
from toolformer_ray.run.publishing.scored import ScoredRun
from toolformer_ray.run.publishing.view import FATES, View
from toolformer_ray.util.storage import Location

_SHARED = "run/publishing/templates/report"
# How the report of every release begins.
_OPENING = re.compile(
    rb'\s*<!doctype html>\s*<html lang="en">\s*<head>\s*(<meta [^>]*>\s*)+<title>Toolformer run report</title>'
)


def report(run: str | os.PathLike[str], out: str | os.PathLike[str] | None = None) -> str:
    """Writes the page, by default as `report.html` in the run folder, and returns where it is."""
    location = Location.of(run)
    manifest = read_manifest(location)
    page = location / REPORT if out is None else Location.of(out)
    if page.info().type == pafs.FileType.Directory:
        page = page / REPORT
    if not page.path.lower().endswith((".html", ".htm")):
        raise UserError(f"--out is {page}; give a folder that exists, or a name that ends in .html")
    _keep_users_file(page)

    scored = ScoredRun.open(location, config_from_json(manifest["config"]), kind_of(manifest["config"]))
    sliders = sliders_of(scored)
    grid = Grid({slider.name: slider.stops for slider in sliders})
    view, assets = scored.kind.view(scored, grid), resources.files("toolformer_ray")
    script = "".join((assets / f"{name}.js").read_text(encoding="utf-8") for name in (_SHARED, view.template))
    html = render(
        f"{view.template}.html.j2",
        run=manifest,
        data=_survey(scored, sliders, grid, view),
        style=(assets / f"{_SHARED}.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    try:
        page.write_bytes(html.encode())
    except OSError as error:
        raise UserError(f"cannot write {page} ({error}); choose another place with --out") from None
    return str(page)


def _keep_users_file(page: Location) -> None:
    if not page.exists():
        return
    try:
        with page.open() as file:
            opening = file.read(1024)
    except OSError as error:
        raise UserError(f"cannot read {page} ({error}); choose another place with --out") from None
    if not _OPENING.match(opening):
        raise UserError(f"{page} exists and is not an earlier report; move it, or choose another name with --out")


def _survey(scored: ScoredRun, sliders: list[Slider], grid: Grid, view: View) -> dict[str, Any]:
    calls, documents = ({slider.name: Table(grid) for slider in sliders} for _ in range(2))
    rows, annotated = Table(grid), Table(grid)
    for shard in scored.scan(["id", "text", "candidates"]):
        by_id: defaultdict[str, defaultdict[str, Cells]] = defaultdict(lambda: defaultdict(int))  # rows may share one
        for id, source, verdicts in zip(shard.ids, shard.table["text"].to_pylist(), shard.verdicts, strict=True):
            if not verdicts:
                continue
            kept = view.add(id, source, verdicts)
            rows.add(reduce(or_, kept))
            for (call, _), cells in zip(verdicts, kept, strict=True):
                calls[call.tool].add(cells)
                by_id[id][call.tool] |= cells
        for by_tool in by_id.values():
            annotated.add(reduce(or_, by_tool.values()))
            for name, cells in by_tool.items():
                documents[name].add(cells)
    return {
        "tools": [
            asdict(slider)
            | {"flag": shlex.quote(slider.name)}
            | {"calls": calls[slider.name].to_json(), "documents": documents[slider.name].to_json()}
            for slider in sliders
        ],
        "totals": {"rows": rows.to_json(), "documents": annotated.to_json()},
        "samples": view.examples(),
        "fates": [drop and {"name": drop, "meaning": reasons.reason(drop).meaning} for drop in FATES],
        "paperThresholds": PAPER_THRESHOLDS,
        "paths": {"run": shlex.quote(str(scored.location)), "out": shlex.quote(f"{scored.location}-refiltered")},
    }
