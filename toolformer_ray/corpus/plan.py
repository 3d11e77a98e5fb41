"""The frozen plan: which rows make each shard, and the order in which shards run.

`shards/plan.json` is written last and whole. Each attempt at planning stages its rows in a folder of its own, so a
driver that is killed, or a second one, touches nothing that a plan refers to.
"""

import base64
import json
import logging
import uuid
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, replace
from typing import Any

import pyarrow as pa
import xxhash

from toolformer_ray.config import Config, CorpusConfig
from toolformer_ray.corpus.changes import check_settings, check_sources, plan_settings
from toolformer_ray.corpus.columns import kept_columns
from toolformer_ray.corpus.hub import HubDataset
from toolformer_ray.corpus.intake import Fingerprint, Scan
from toolformer_ray.corpus.rejections import SkippedFiles, check_rejected
from toolformer_ray.corpus.rows import check_columns
from toolformer_ray.corpus.sources import File, Source, find_sources, search_input
from toolformer_ray.corpus.staging import PLAN, STAGING, read_group, stage
from toolformer_ray.errors import RunError, UserError
from toolformer_ray.text.records import Document, ListedCall, Rejection
from toolformer_ray.util.storage import Location

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Shard:
    number: int  # its rank in the shuffled order
    attempt: str  # the folder of its piece
    piece: int
    group: int
    documents: int  # those not rejected
    characters: int


@dataclass(frozen=True)
class Plan:
    shards: Sequence[Shard]
    column_types: pa.Schema
    documents: int
    characters: int
    rejected: int
    skipped_files: Sequence[SkippedFiles] = ()


def check_input(config: Config) -> list[Location]:
    """Fails in seconds on a wrong path or column. Returns the input's files."""
    sources = find_sources(config)
    check_columns(sources, config.corpus)
    return [source.location for source in sources if isinstance(source, File)]


def freeze_plan(config: Config, run: Location) -> Plan:
    """Makes the plan, or loads the frozen one and refuses a changed input."""
    made = not (run / PLAN).exists() and _make_plan(config, run)
    stored = _read(run)
    if not made:
        check_settings(stored["settings"], config)
        check_sources([Fingerprint(*each) for each in stored["sources"]], _pinned(config, stored), config.corpus)
        check_rejected(stored["rejected"], stored["records"], config.corpus, stored["causes"])
    return _plan(stored)


def load_plan(run: Location) -> Plan:
    return _plan(_read(run))


def read_shard(run: Location, shard: Shard, corpus: CorpusConfig) -> tuple[list[Document], list[Rejection]]:
    documents, rejections, kept = [], [], kept_columns(corpus)
    for row in _rows(run, shard):
        if row["reason"]:
            rejections.append(Rejection(row["file"], row["line"], row["reason"]))
        else:
            columns = {name: row[f"kept/{name}"] for name in kept}
            given = tuple(ListedCall(**each) for each in json.loads(row.get("given") or "[]"))
            documents.append(Document(row["id"], row["text"], row["url"], row["date"], columns, given))
    return documents, rejections


def locate(run: Location, shard: Shard, document_id: str) -> tuple[str, int]:
    """The file and the line that a document came from."""
    return {row["id"]: (row["file"], row["line"]) for row in _rows(run, shard)}[document_id]


def discard_staging(run: Location) -> None:
    """Frees the staged copy of the input, and whatever killed attempts left. The plan stays."""
    (run / STAGING).remove_folder()


def restore_staging(config: Config, run: Location) -> None:
    """Stages the input again if a piece is gone, as when a complete run has more to do."""
    stored = _read(run)
    folder = run / STAGING / stored["attempt"]
    if {f"{piece}.parquet" for piece, *_ in stored["groups"]} <= {each.base_name for each in folder.children()}:
        return
    scan = Scan(_pinned(config, stored), config.corpus)
    groups = stage(scan.tables(), folder, config.corpus.shard_docs)
    if _digest(scan, groups, config) != stored["digest"]:
        folder.remove_folder()
        raise UserError("the input has changed since this run began: restore it to resume, or give --out a new folder")


def _pinned(config: Config, stored: dict[str, Any]) -> list[Source]:
    """The input, with each Hub dataset at the commit that the plan was made from."""
    commits = {each.name: each.stamp for each in (Fingerprint(*fields) for fields in stored["sources"])}
    return [
        replace(source, stamp=commits.get(source.name, source.stamp)) if isinstance(source, HubDataset) else source
        for source in search_input(config)[0]
    ]


def _make_plan(config: Config, run: Location) -> bool:
    """False if another driver's plan came first."""
    sources, skipped = search_input(config)
    scan, attempt = Scan(sources, config.corpus), uuid.uuid4().hex[:12]
    check_columns(scan.sources, config.corpus)
    folder, first = run / STAGING / attempt, False
    try:
        groups = stage(scan.tables(), folder, config.corpus.shard_docs)
        rejected, causes = scan.rejections.counts.total(), scan.rejections.describe()
        check_rejected(rejected, scan.records, config.corpus, causes)
        first = not (run / PLAN).exists()
    finally:
        if not first:
            folder.remove_folder()
    if first:
        stored = {
            "attempt": attempt,
            "digest": _digest(scan, groups, config),
            "settings": plan_settings(config),
            "sources": [astuple(each) for each in scan.fingerprints],
            "column_types": base64.b64encode(scan.column_types.serialize()).decode(),
            "records": scan.records,
            "rejected": rejected,
            "causes": causes,
            "skipped_files": [asdict(each) for each in skipped],
            # Sorting by a hash shuffles alike under every version of every library.
            "groups": sorted(groups, key=lambda each: xxhash.xxh3_64_digest(repr((config.seed, *each[:2])).encode())),
        }
        (run / PLAN).write_bytes(json.dumps(stored, separators=(",", ":")).encode())
        if rejected:
            log.warning("Rejected %s of %s records: %s", f"{rejected:,}", f"{scan.records:,}", causes)
    return first


def _digest(scan: Scan, groups: Sequence[tuple[int, ...]], config: Config) -> str:
    content = [plan_settings(config), [each.digest for each in scan.fingerprints], groups]
    return xxhash.xxh3_128_hexdigest(json.dumps(content).encode())


def _read(run: Location) -> dict[str, Any]:
    try:
        return json.loads((run / PLAN).read_bytes())
    except FileNotFoundError:
        raise UserError(f"{run} holds no plan: it is no run folder, or its run is still reading the input") from None
    except ValueError:
        raise UserError(f"{run / PLAN} is damaged: restore it, or give --out a new folder") from None


def _plan(stored: dict[str, Any]) -> Plan:
    shards = [Shard(number, stored["attempt"], *group) for number, group in enumerate(stored["groups"])]
    types = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored["column_types"])))
    documents = stored["records"] - stored["rejected"]
    skipped = [SkippedFiles(**each) for each in stored.get("skipped_files", ())]
    return Plan(shards, types, documents, sum(shard.characters for shard in shards), stored["rejected"], skipped)


def _rows(run: Location, shard: Shard) -> list[dict[str, Any]]:
    try:
        return read_group(run / STAGING / shard.attempt, shard.piece, shard.group).to_pylist()
    except (OSError, pa.ArrowInvalid) as error:
        raise RunError(
            f"cannot read the staged input of shard {shard.number} ({error}): run the command again, "
            f"and if this repeats, first delete {run / STAGING}"
        ) from error
