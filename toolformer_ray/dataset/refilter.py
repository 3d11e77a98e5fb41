"""Publishes a finished run again under other thresholds and caps, into a new run folder. No model is loaded."""

import math
import os
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.config.job_file import config_from_json
from toolformer_ray.dataset.kinds import kind_of
from toolformer_ray.errors import UserError
from toolformer_ray.run.heartbeat import PROGRESS
from toolformer_ray.run.manifest import Manifest, checksum, read_manifest
from toolformer_ray.run.publishing.publish import PUBLISHED, check_data_folder, keep_edited_card, write_published
from toolformer_ray.run.publishing.scored import ScoredRun, require_record
from toolformer_ray.run.record import RunRecord, ToolRecord
from toolformer_ray.run.shards import RECORD, write_record
from toolformer_ray.util.aside import FILES_AT_ONCE, files_in
from toolformer_ray.util.folders import REFILTERED, claimed
from toolformer_ray.util.storage import Location

ALL_TOOLS = "*"


def refilter(
    run: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    threshold: float | Mapping[str, float] | None = None,
    cap: int | Mapping[str, int | None] | None = None,
    **output: Any,
) -> Manifest:
    """A number holds for every tool. A mapping goes by tool, with "*" for the others; a cap of None in it lifts one.

    `output` takes the settings of `OutputConfig`, such as `keep_no_call=True`. What is not given stays as in `run`.
    """
    source, target = Location.of(run), Location.of(out)
    settings, record = read_manifest(source)["config"], require_record(source)
    for tool, value in _by_tool(record, threshold):
        _check_floor(tool, value)
        settings["tools"].setdefault(tool.key, {}).update(threshold=value, floor=tool.settings["floor"])
    for tool, value in _by_tool(record, cap):
        settings["tools"].setdefault(tool.key, {})["cap"] = value
    settings["output"] |= {name: value for name, value in output.items() if value is not None}
    config: Config = config_from_json(settings | {"out": os.fspath(out)})
    kind = kind_of(config)
    kind.check(config)

    marker = f"From the run whose {RECORD} has SHA-256 {checksum(source / RECORD)}\n"
    with claimed(target, source, replace(PUBLISHED, name="refilter"), REFILTERED, marker) as aside:
        check_data_folder(target)
        manifest = write_published(ScoredRun.open(source, config, kind), config, aside)
        _copy_folder(source / "shards", aside / "shards")
        write_record(aside, record)  # an earlier release stored more of the settings, and of its errors
        (aside / PROGRESS).remove()
        keep_edited_card(target, manifest, kind)
    return manifest


def _by_tool(record: RunRecord, given: Any) -> list[tuple[ToolRecord, Any]]:
    if given is None:
        return []
    named = dict(given) if isinstance(given, Mapping) else {ALL_TOOLS: given}
    chosen = [(tool, named[ALL_TOOLS]) for tool in record.tools] if ALL_TOOLS in named else []
    for name in (name for name in named if name != ALL_TOOLS):
        matches = [tool for tool in record.tools if name.casefold() in (tool.key.casefold(), tool.name.casefold())]
        if not matches:
            raise UserError(f"the run has no tool {name!r}; its tools are {', '.join(t.key for t in record.tools)}")
        chosen = [each for each in chosen if each[0] is not matches[0]] + [(matches[0], named[name])]
    return chosen


def _check_floor(tool: ToolRecord, threshold: float) -> None:
    floor = tool.settings["floor"]
    if not isinstance(threshold, int | float) or not math.isfinite(threshold):
        raise UserError(f"the threshold for {tool.name} is {threshold!r}; give a number")
    if threshold < floor:
        raise UserError(
            f"a threshold of {threshold:g} is below {tool.name}'s floor of {floor:g}: the run did not finish scoring "
            f"candidates that could not gain that much, so calls would be missing. Use --threshold {tool.key}={floor:g}"
            f" or more, or annotate again with --set tools.{tool.key}.floor={threshold:g}"
        )


def _copy_folder(source: Location, target: Location) -> None:
    def copy(name: str) -> None:
        with (source / name).open() as original, (target / name).writer() as duplicate:
            shutil.copyfileobj(original, duplicate, 8 << 20)

    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        list(pool.map(copy, (name for name in files_in(source) if "/." not in f"/{name}")))
