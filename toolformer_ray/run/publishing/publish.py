"""From scored shards to C*, its card and its manifest, in two streaming passes: one counts, and one writes.

No lock guards the folder, so a dead driver blocks nobody. Drivers with the same settings write the same bytes. Each
also reads the folder back after its last write, and starts over if it is not whole: the last to finish leaves it right.
"""

import logging
import random
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict
from importlib import metadata
from typing import Any

import numpy as np
import pyarrow as pa

from toolformer_ray.config import Config
from toolformer_ray.config.stored import stored_settings
from toolformer_ray.errors import RunError, UserError
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.manifest import (
    FORMAT_VERSION,
    MANIFEST,
    REPORT,
    Manifest,
    file_problem,
    read_manifest,
    unlisted_files,
    write_manifest,
)
from toolformer_ray.run.publishing.card import CARD, render_card, unfinished_card
from toolformer_ray.run.publishing.scored import WITHOUT_TEXT, JudgedShard, ScoredRun
from toolformer_ray.run.publishing.splits import SplitPlan, SplitWriter, plan_splits, source_fraction, split_of
from toolformer_ray.run.publishing.tally import Tally
from toolformer_ray.run.schema import c_star_schema
from toolformer_ray.text.calls import Call, insert_calls
from toolformer_ray.text.records import ScoredCall
from toolformer_ray.util.aside import OutputKind, built_aside
from toolformer_ray.util.folders import keep_copy
from toolformer_ray.util.storage import Location

logger = logging.getLogger(__name__)

_ATTEMPTS = 5
# The hidden ones are what a kill leaves of a release that wrote in place.
_OWN_FILE = re.compile(r"data/\.?(train|validation)-\d{5,}\.parquet(\.[0-9a-f]+)?|shards/\d{6,}\.parquet")


def _is_outdated(run: Location, name: str) -> bool:
    if name == REPORT:
        return b"<title>Toolformer run report</title>" in (run / name).read_bytes()
    return bool(_OWN_FILE.fullmatch(name))


PUBLISHED = OutputKind("run", {CARD: unfinished_card(), MANIFEST: None}, _is_outdated)


def publish(run: Location, config: Config, kind: Kind) -> Manifest:
    """Of `config`, the tools' thresholds and caps and the `output` section decide what is published."""
    for attempt in range(_ATTEMPTS):
        with suppress(FileNotFoundError):  # the other driver cleared away a file of ours
            _publish_once(run, config, kind)
            manifest = _whole_manifest(run)
            if manifest and (run / CARD).read_bytes() == render_card(manifest, kind):
                return manifest
        logger.info("%s changed while it was published; publishing it again", run)
        time.sleep(random.uniform(0, 2**attempt))
    raise RunError(f"another job keeps publishing to {run} with other settings; stop it, and run this one again")


def _publish_once(run: Location, config: Config, kind: Kind) -> None:
    with built_aside(run, PUBLISHED) as aside:
        check_data_folder(run)
        scored = ScoredRun.open(run, config, kind)
        plan, manifest = _planned(scored, config)
        previous = _whole_manifest(run)
        stands = previous is not None and _content(previous) == _content(manifest)
        manifest["files"] = previous["files"] if previous and stands else _write_data(scored, plan, config, aside)
        keep_edited_card(run, manifest, kind)
        _write_description(run if stands else aside, manifest, kind)


def write_published(scored: ScoredRun, config: Config, folder: Location) -> Manifest:
    """Into an empty folder that is not the run's own."""
    plan, manifest = _planned(scored, config)
    manifest["files"] = _write_data(scored, plan, config, folder)
    _write_description(folder, manifest, scored.kind)
    return manifest


def check_data_folder(run: Location) -> None:
    if foreign := [path for path in unlisted_files(run, {"files": []}) if not _OWN_FILE.fullmatch(path)]:
        raise UserError(f"{run / foreign[0]} is no part of C*, and a reader would take it for one; move it elsewhere")


def keep_edited_card(run: Location, new: Manifest, kind: Kind) -> None:
    ours = [render_card(new, kind), unfinished_card()]
    with suppress(UserError):
        ours.append(render_card(read_manifest(run), kind))
    if (run / CARD).exists() and (run / CARD).read_bytes() not in ours:
        keep_copy(run, CARD)


def _planned(scored: ScoredRun, config: Config) -> tuple[SplitPlan, Manifest]:
    """The manifest still lacks its files."""
    tally = Tally(scored)
    plan = plan_splits(_count(scored, tally, config.output.keep_no_call), config.output.validation_share)
    splits = {"validation_share": plan.validation_share, "split_by": scored.kind.split_by}
    return plan, _describe(scored, config) | tally.to_json() | splits


def _write_description(folder: Location, manifest: Manifest, kind: Kind) -> None:
    (folder / CARD).write_bytes(render_card(manifest, kind))
    write_manifest(folder, manifest)


def _whole_manifest(run: Location) -> Manifest | None:
    """The folder's manifest, if `data/` is exactly what it lists."""
    with suppress(UserError):
        manifest = read_manifest(run)
        if not unlisted_files(run, manifest) and not any(file_problem(run, entry) for entry in manifest["files"]):
            return manifest
    return None


def _content(manifest: Manifest) -> tuple[Any, ...]:
    """What decides the data files. The counts stand for the shards."""
    return {**manifest, "config": None, "files": None}, manifest["config"].get("output")


def _describe(scored: ScoredRun, config: Config) -> Manifest:
    rules = scored.rules
    settings = stored_settings(config)
    return {
        "format_version": FORMAT_VERSION,
        "toolformer_version": metadata.version("toolformer-ray"),
        "model": settings["model"],
        "revision": settings["revision"],
        "config": settings,
        "tool_definitions": {
            tool.name: asdict(tool)
            | {"settings": tool.settings | {"threshold": rules.thresholds[tool.name]}, "cap": rules.caps.get(tool.name)}
            for tool in scored.record.tools
        },
        "skipped_files": [asdict(each) for each in scored.record.skipped_files],
    }


def _rows_in_c_star(kind: Kind, shard: JudgedShard, keep_no_call: bool) -> Iterator[tuple[int, float]]:
    """Each one's place in the shard, and the fraction that picks its split."""
    verdicts = shard.verdicts
    rows = [row for row, judged in enumerate(verdicts) if keep_no_call or any(drop is None for _, drop in judged)]
    for row, text in zip(rows, shard.table["text"].take(np.array(rows, dtype=np.int64)).to_pylist(), strict=True):
        yield row, source_fraction(kind, text, (call.offset for call, _ in verdicts[row]))


def _count(scored: ScoredRun, tally: Tally, keep_no_call: bool) -> Iterator[tuple[float, int]]:
    """Fills `tally`, and yields the fraction and size of each row of C*."""
    for shard in scored.scan([*WITHOUT_TEXT, "text"]):
        tally.add(shard)
        sizes = shard.table["bytes"].to_pylist()
        yield from ((fraction, sizes[row]) for row, fraction in _rows_in_c_star(scored.kind, shard, keep_no_call))


def _write_data(scored: ScoredRun, plan: SplitPlan, config: Config, folder: Location) -> list[dict[str, Any]]:
    with ExitStack() as stack:
        writers: dict[str, SplitWriter] = {}

        def open_writers(schema: pa.Schema) -> None:
            for split, size in plan.sizes.items():
                writer = SplitWriter(folder, split, schema, size, config.output.file_mb * 1e6)
                writers[split] = stack.enter_context(writer)

        for shard in scored.scan():
            if not writers:
                open_writers(_merged(scored.kind, shard, []).schema)
            rows: dict[str, list[int]] = {split: [] for split in writers}
            for row, fraction in _rows_in_c_star(scored.kind, shard, config.output.keep_no_call):
                rows[split_of(fraction, plan.validation_share)].append(row)
            for split, chosen in rows.items():
                if chosen:
                    writers[split].write(_merged(scored.kind, shard, chosen), shard.table["bytes"].to_numpy()[chosen])
        if not writers:
            open_writers(c_star_schema(scored.kind.candidate))
        return [entry for writer in writers.values() for entry in writer.finish()]


def _merged(kind: Kind, shard: JudgedShard, rows: list[int]) -> pa.Table:
    """These rows of a shard as rows of C*."""
    table = shard.table.take(np.array(rows, dtype=np.int64))
    sources = zip(rows, table["text"].to_pylist(), strict=True)
    candidate = table["candidates"].type.value_type
    schema, names = c_star_schema(candidate), candidate.names
    merged = [_merge(*kind.published(source, shard.verdicts[row]), names) for row, source in sources]
    columns = {name: table[name] for name in ("id", "url", "date")}
    columns |= {"text": [text for text, _ in merged], "calls": [calls for _, calls in merged]}
    result = pa.table(columns, schema=schema)
    if "columns" in table.column_names:
        for field, values in zip(table["columns"].type, table["columns"].flatten(), strict=True):
            if field.name not in schema.names:
                result = result.append_column(field, values)
    return result


def _merge(source: str, calls: list[ScoredCall], names: list[str]) -> tuple[str, list[tuple[Any, ...]]]:
    """The annotated text, and its calls as the fields with these `names`, then the gain and the span."""
    text, spans = insert_calls(source, ((call.offset, Call(call.tool, call.input, call.result)) for call in calls))
    return text, [
        (*(getattr(call, name) for name in names), call.gain, *span) for call, span in zip(calls, spans, strict=True)
    ]
