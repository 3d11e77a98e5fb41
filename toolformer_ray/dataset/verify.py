"""Checks a run folder: checksums, counts that add up, spans that fit, and gains that agree with their losses."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from toolformer_ray.config.job_file import config_from_json
from toolformer_ray.dataset.kinds import kind_of
from toolformer_ray.errors import ToolformerError, UserError
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.manifest import Manifest, Row, file_problem, read_manifest, read_rows, unlisted_files
from toolformer_ray.run.publishing.card import CARD
from toolformer_ray.run.publishing.scored import ScoredRun
from toolformer_ray.run.publishing.selection import Sample, Verdict, id_fraction
from toolformer_ray.run.publishing.splits import row_fraction, split_of
from toolformer_ray.run.publishing.tally import Tally
from toolformer_ray.text.calls import Call, parse_call, source_text
from toolformer_ray.text.spelling import OPENS_UNSPACED
from toolformer_ray.util.storage import Location

if TYPE_CHECKING:
    from toolformer_ray.dataset.recompute import Sampled

LISTED_PROBLEMS = 50


@dataclass
class Verification:
    """`problems` has the first 50 of `problem_count`. `notes` says what could not be checked."""

    documents: int = 0
    calls: int = 0
    rescored: int = 0
    largest_difference: float = 0.0  # between a stored loss and its recomputed value
    problem_count: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problem_count

    def __bool__(self) -> bool:
        return self.ok

    def fail(self, problem: str) -> None:
        self.problem_count += 1
        if len(self.problems) < LISTED_PROBLEMS:
            self.problems.append(problem)


def verify(
    run: str | os.PathLike[str],
    *,
    rescore: int = 0,
    model: str | None = None,
    engine: str | Mapping[str, Any] | None = None,
    tolerance: float | None = None,
) -> Verification:
    """With `rescore`, that many calls are scored again, by the run's model unless `model` says where it is now."""
    if rescore < 0 or not (tolerance is None or tolerance >= 0):
        raise UserError(f"--rescore is {rescore} and --tolerance is {tolerance}; neither may be negative")
    location = Location.of(run)
    manifest = read_manifest(location)
    kind, result = kind_of(manifest["config"]), Verification()
    sample: Sample[Sampled] = Sample(rescore)
    try:
        from_data, from_shards = (None, sample) if kind.rewrites else (sample, None)
        _check_data(location, manifest, kind, result, from_data if rescore else None)
        for problem in _count_problems(manifest, kind):
            result.fail(f"manifest.json: {problem}")
        _check_shards(location, manifest, kind, result, from_shards if rescore else None)
    except (KeyError, TypeError, AttributeError) as error:
        result.fail(f"manifest.json lacks an entry, or has one of the wrong type: {error!r}")
    if rescore and kind.rewrites and not (location / "shards").exists():
        result.fail("--rescore needs shards/, which holds each trace as it was scored")
    if rescore and not result.ok:
        result.notes.append("nothing was rescored, as the folder failed the other checks")
    elif rescore:
        from toolformer_ray.dataset.recompute import differences

        for where, difference, allowed in differences(manifest, kind, sample.items(), model, engine, tolerance):
            result.rescored += 1
            result.largest_difference = max(result.largest_difference, difference)
            if not difference <= allowed:
                result.fail(f"{where}: a loss is {difference:.4f} from the model's, and {allowed:g} is allowed")
    return result


def _check_data(
    run: Location, manifest: Manifest, kind: Kind, result: Verification, sample: Sample[Sampled] | None
) -> None:
    if not (run / CARD).exists():
        result.fail(f"{CARD} is missing, and `load_dataset` needs it")
    for path in unlisted_files(run, manifest):
        result.fail(f"{path} is not in the manifest")
    kept: Counter[str] = Counter()
    annotated = unread = 0
    last_id = None  # a document's rows follow one another
    for entry in manifest["files"]:
        path, rows = entry["path"], 0
        if problem := file_problem(run, entry):
            result.fail(problem)
        try:
            for row in read_rows(run / path):
                rows += 1
                annotated += bool(row["calls"]) and row["id"] != last_id
                last_id = row["id"]
                kept.update(call["tool"] for call in row["calls"])
                for fault in _row_problems(row, entry["split"], manifest, kind):
                    result.fail(f"{path}, document {row['id']!r}: {fault}")
                if sample:
                    calls = (kind.call(*map(call.get, kind.candidate.names)) for call in row["calls"])
                    _offer(sample, row["id"], source_text(row), [(call, None) for call in calls])
        except (OSError, pa.ArrowException, ValueError, KeyError, TypeError) as error:
            unread += 1
            if not problem:
                result.fail(f"{path} cannot be read as C*: {error!r}")
            continue
        result.documents += rows
        if rows != entry["rows"]:
            result.fail(f"{path} has {rows} rows, and the manifest says {entry['rows']}")
    result.calls = kept.total()
    if unread:
        return
    if annotated != manifest["documents"]["annotated"]:
        result.fail(f"{annotated} documents have a call, and the manifest says {manifest['documents']['annotated']}")
    for name, funnel in manifest["tools"].items():
        if kept[name] != funnel["kept"]:
            result.fail(f"the data has {kept[name]} calls of {name}, and the manifest says {funnel['kept']}")


def _row_problems(row: Row, split: str, manifest: Manifest, kind: Kind) -> Iterator[str]:
    text, calls = row["text"], row["calls"]
    fraction = row_fraction(kind, row) if "split_by" in manifest else id_fraction(row["id"], b"split")  # as up to 0.3.0
    if split_of(fraction, manifest["validation_share"]) != split:
        yield f"its {manifest.get('split_by', 'id')} does not belong in the {split} split"
    if len(calls) > manifest["config"]["output"]["max_document_calls"]:
        yield f"its {len(calls)} calls are over the document cap"
    source = source_text(row)
    added, previous = 0, -1
    needed, problems = kind.needed(calls)
    yield from problems
    for call in calls:
        offset, start, end = call["offset"], call["start"], call["end"]
        written = Call(call["tool"], call["input"], call["result"])
        gain = min(call["loss_none"], call["loss_empty"]) - call["loss_result"]
        tool = manifest["tool_definitions"].get(call["tool"])
        where = f"the call at offset {offset}"
        if text[start : start + 1] != " " or parse_call(text[start + 1 : end]) != written or end > len(text):
            yield f"{where} is not what text[{start}:{end}] holds"
        elif start != offset + added or call["result_start"] != end - 1 - len(call["result"]):
            yield f"{where} has a start or result_start that does not fit"
        if offset <= previous:
            yield f"{where} is out of order, or shares its offset"
        inside = 0 <= call["window_start"] <= offset < call["window_end"] <= len(source)
        if not (inside and (source[offset] == kind.gap or OPENS_UNSPACED.match(source, offset))):
            yield f"{where} is not at a space inside its window"
        if not abs(gain - call["gain"]) <= 1e-6:
            yield f"{where} has a gain of {call['gain']:g}, and its losses give {gain:g}"
        if tool is None:
            yield f"{where} is of {call['tool']!r}, which is no tool of this run"
        elif not gain >= tool["settings"]["threshold"] and call not in needed:
            yield f"{where} gains {gain:g}, under the threshold of {tool['settings']['threshold']:g}"
        added, previous = added + end - start, offset


def _count_problems(manifest: Manifest, kind: Kind) -> Iterator[str]:
    documents = manifest["documents"]
    if documents["read"] != documents["annotated"] + documents["no_call"] + documents["rejected"]:
        yield "documents.read is not annotated + no_call + rejected"
    yield from kind.count_problems(manifest)
    if (rows := sum(entry["rows"] for entry in manifest["files"])) != (expected := kind.rows(manifest)):
        yield f"its files have {rows} rows, and its document counts call for {expected}"
    for name, funnel in manifest["tools"].items():
        if funnel["candidates"] != funnel["kept"] + sum(funnel["dropped"].values()):
            yield f"{name}'s candidates are not kept + dropped"
        if (cap := manifest["tool_definitions"][name]["cap"]) is not None and funnel["kept"] > cap:
            yield f"{name} keeps {funnel['kept']} calls, over its cap of {cap}"


def _check_shards(
    run: Location, manifest: Manifest, kind: Kind, result: Verification, sample: Sample[Sampled] | None
) -> None:
    """Reads every page of every shard against its checksum, and counts again."""
    if not (run / "shards").exists():
        result.notes.append("there is no shards/ folder, so only C* was checked; `refilter` and `report` need it")
        return
    try:
        scored = ScoredRun.open(run, config_from_json(manifest["config"]), kind)
        tally = Tally(scored)
        for shard in scored.scan():
            tally.add(shard)
            if sample:
                for row in zip(shard.ids, shard.table["text"].to_pylist(), shard.verdicts, strict=True):
                    _offer(sample, *row)
    except ToolformerError as error:
        result.fail(str(error))
        return
    counted = tally.to_json()
    if manifest["format_version"] == 1:
        for funnel in counted["tools"].values():
            del funnel["windows_cut"], funnel["refused"], funnel["chance_share"]
    for name in ("documents", "source_bytes", "shards", "tools", *kind.totals(Counter())):
        if counted.get(name) != manifest.get(name):
            result.fail(f"manifest.json: `{name}` is not what the shards add up to")


def _offer(sample: Sample[Sampled], id: str, source: str, verdicts: Sequence[Verdict]) -> None:
    calls = [call for call, _ in verdicts]
    for at, (call, drop) in enumerate(verdicts):
        if drop is None:
            sample.offer(id, call.offset, (id, source, calls, at))
