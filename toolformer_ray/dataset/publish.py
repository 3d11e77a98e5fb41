"""From scored shards to C*, its card and its manifest, in two streaming passes: one counts, and one writes.

No lock guards the folder, so a dead driver blocks nobody. Drivers with the same settings write the same bytes. Each
also reads the folder back after its last write, and starts over if it is not whole: the last to finish leaves it right.
"""

import hashlib
import logging
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict
from importlib import metadata
from typing import Any

import numpy as np
import pyarrow as pa

from toolformer_ray.calls import Call, insert_calls
from toolformer_ray.config import Config
from toolformer_ray.config.stored import stored_settings
from toolformer_ray.dataset.card import CARD, render_card, unfinished_card
from toolformer_ray.dataset.manifest import (
    DATA_PATH,
    FORMAT_VERSION,
    MANIFEST,
    REPORT,
    SPLITS,
    Manifest,
    file_problem,
    read_manifest,
    unlisted_files,
    write_manifest,
)
from toolformer_ray.dataset.scan import WITHOUT_TEXT, JudgedShard, ScoredRun
from toolformer_ray.dataset.schema import CANDIDATE, STEP, c_star_schema
from toolformer_ray.dataset.selection import kept_calls
from toolformer_ray.dataset.splits import SplitPlan, SplitWriter, plan_splits, split_of
from toolformer_ray.dataset.steps import prune
from toolformer_ray.dataset.tally import Tally
from toolformer_ray.errors import RunError, UserError
from toolformer_ray.records import ScoredCall
from toolformer_ray.storage import Location

logger = logging.getLogger(__name__)

_ATTEMPTS = 5


def publish(run: Location, config: Config) -> Manifest:
    """Of `config`, the tools' thresholds and caps and the `output` section decide what is published."""
    for attempt in range(_ATTEMPTS):
        with suppress(FileNotFoundError):  # the other driver cleared away a file of ours
            _publish_once(run, config)
            manifest = _whole_manifest(run)
            if manifest and (run / CARD).read_bytes() == render_card(manifest):
                return manifest
        logger.info("%s changed while it was published; publishing it again", run)
        time.sleep(random.uniform(0, 2**attempt))
    raise RunError(f"another job keeps publishing to {run} with other settings; stop it, and run this one again")


def _publish_once(run: Location, config: Config) -> None:
    scored = ScoredRun.open(run, config)
    tally = Tally(scored)
    plan = plan_splits(_count(scored, tally, config.output.keep_no_call), config.output.validation_share)
    manifest = _describe(scored, config) | tally.to_json() | {"validation_share": plan.validation_share}
    keep_users_files(run)
    previous = _whole_manifest(run)
    if previous and _content(previous) == _content(manifest):
        manifest["files"] = previous["files"]
    else:
        (run / MANIFEST).remove()
        (run / REPORT).remove()
        (run / CARD).write_bytes(unfinished_card())
        manifest["files"] = _write_data(scored, plan, config)
        for path in unlisted_files(run, manifest):
            (run / path).remove()
    (run / CARD).write_bytes(render_card(manifest))
    write_manifest(run, manifest)
    for info in (run / "data").children():
        if info.base_name.startswith(tuple(f".{split}-" for split in SPLITS)):  # half written by a killed driver
            (run / f"data/{info.base_name}").remove()


def keep_users_files(run: Location) -> None:
    """Publishing clears `data/` and writes the card anew."""
    if foreign := [path for path in unlisted_files(run, {"files": []}) if not DATA_PATH.fullmatch(path)]:
        raise UserError(f"{run / foreign[0]} is no part of C*, and a reader would take it for one; move it elsewhere")
    with suppress(UserError, FileNotFoundError):
        card = (run / CARD).read_bytes()
        if card not in (render_card(read_manifest(run)), unfinished_card()):
            copy = run / f"README-before-{hashlib.sha256(card).hexdigest()[:8]}.md"
            copy.write_bytes(card)
            logger.warning("the card is written anew; the one that was there is now %s", copy)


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
    }


def _rows_in_c_star(shard: JudgedShard, keep_no_call: bool) -> list[int]:
    verdicts = enumerate(shard.verdicts)
    return [row for row, judged in verdicts if keep_no_call or any(drop is None for _, drop in judged)]


def _count(scored: ScoredRun, tally: Tally, keep_no_call: bool) -> Iterator[tuple[str, int]]:
    """Fills `tally`, and yields the id and size of each row of C*."""
    for shard in scored.scan(WITHOUT_TEXT):
        tally.add(shard)
        sizes = shard.table["bytes"].to_pylist()
        yield from ((shard.ids[row], sizes[row]) for row in _rows_in_c_star(shard, keep_no_call))


def _write_data(scored: ScoredRun, plan: SplitPlan, config: Config) -> list[dict[str, Any]]:
    with ExitStack() as stack:
        writers: dict[str, SplitWriter] = {}

        def open_writers(schema: pa.Schema) -> None:
            for split, size in plan.sizes.items():
                writer = SplitWriter(scored.location, split, schema, size, config.output.file_mb * 1e6)
                writers[split] = stack.enter_context(writer)

        for shard in scored.scan():
            if not writers:
                open_writers(_merged(shard, []).schema)
            rows: dict[str, list[int]] = {split: [] for split in writers}
            for row in _rows_in_c_star(shard, config.output.keep_no_call):
                rows[split_of(shard.ids[row], plan.validation_share)].append(row)
            for split, chosen in rows.items():
                if chosen:
                    writers[split].write(_merged(shard, chosen), shard.table["bytes"].to_numpy()[chosen])
        if not writers:
            open_writers(c_star_schema(STEP if config.chains else CANDIDATE))
        return [entry for writer in writers.values() for entry in writer.finish()]


def _merged(shard: JudgedShard, rows: list[int]) -> pa.Table:
    """These rows of a shard as rows of C*."""
    table = shard.table.take(np.array(rows, dtype=np.int64))
    sources = zip(rows, table["text"].to_pylist(), strict=True)
    candidate = table["candidates"].type.value_type
    schema, names = c_star_schema(candidate), candidate.names
    if names == STEP.names:
        merged = [_merge(*prune(source, shard.verdicts[row]), names) for row, source in sources]
    else:
        merged = [_merge(source, kept_calls(shard.verdicts[row]), names) for row, source in sources]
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
