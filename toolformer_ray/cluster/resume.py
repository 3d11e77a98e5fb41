"""What a run may not change once it has begun."""

import datetime
import json
from collections.abc import Iterator
from dataclasses import asdict, fields, is_dataclass, replace
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.dataset.shards import read_record, write_record
from toolformer_ray.errors import UserError
from toolformer_ray.redact import without_secrets
from toolformer_ray.run_record import RunRecord
from toolformer_ray.storage import Location

# Engine options that size batches and caches.
_FREE_OPTIONS = (
    *("device", "batch_tokens", "cache_tokens"),
    *("max_num_seqs", "max_num_batched_tokens", "gpu_memory_utilization", "enforce_eager"),
)


def as_recorded(config: Config, recorded: RunRecord | None) -> Config:
    """What the user left open stays as the first run settled it: the model may have a new revision by now."""
    if recorded is None or recorded.config["model"] != config.model:
        return config
    engine = recorded.config["engine"]
    settled = {name: engine[name] for name in ("kind", "dtype") if getattr(config.engine, name) == "auto"}
    if ":" in settled.get("kind", ""):  # a run folder never gets to name code that we run
        del settled["kind"]
    revision = config.revision or recorded.config["revision"]
    if config.chains and not config.chains.date and (chains := recorded.config.get("chains")):
        config = replace(config, chains=replace(config.chains, date=datetime.date.fromisoformat(chains["date"])))
    return replace(config, revision=revision, engine=replace(config.engine, **settled))


def check_record(run: Location, config: Config, record: RunRecord) -> bool:
    """Refuses a record that differs from the folder's. Returns whether the folder has one."""
    if (recorded := read_record(run)) is None:
        return False
    # The plan checks the input, by its files and not by how they were named.
    old, new = ({**each, "input": None} for each in without_secrets([recorded.config, record.config]))
    before, now = (json.loads(json.dumps({t.key: asdict(t) for t in each.tools})) for each in (recorded, record))
    if found := list(changes(config, old, new)) or list(changes(None, before, now, ("tools",))):
        raise UserError(
            f"{run} was begun with other settings: {'; '.join(found[:3])}. "
            "Put them back to resume it, or give --out a new folder"
        )
    return True


def freeze_record(run: Location, config: Config, record: RunRecord) -> None:
    if not check_record(run, config, record):
        write_record(run, record)


def changes(section: Any, old: Any, new: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """`section` is the typed counterpart of `new`, which says what is free."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        if old != new:
            yield f"{'.'.join(path)} was {_brief(old)} and is now {_brief(new)}"
        return
    free: tuple[str, ...] = _FREE_OPTIONS if path == ("engine", "options") else ()
    if is_dataclass(section):
        free = tuple(each.name for each in fields(section) if each.metadata.get("free"))
    for key in (key for key in new | old if key not in free):
        inner = section.get(key) if isinstance(section, dict) else getattr(section, key, None)
        yield from changes(inner, old.get(key), new.get(key), (*path, key))


def _brief(value: Any) -> str:
    text = "not set" if value is None else "set" if isinstance(value, dict) else repr(value)
    return text if len(text) <= 80 else f"{text[:79]}…"
