"""Whether a resumed run still has the input and the settings that its plan was made from."""

import logging
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from toolformer_ray.config import Config, CorpusConfig
from toolformer_ray.corpus.intake import Fingerprint, Scan
from toolformer_ray.corpus.sources import Source
from toolformer_ray.errors import UserError

log = logging.getLogger(__name__)

_REMEDY = "restore it to resume, or give --out a new folder"


def plan_settings(config: Config) -> dict[str, Any]:
    """The settings that shape a plan, as JSON gives them back."""
    bound = (each.name for each in fields(CorpusConfig) if not each.metadata.get("free"))
    settings = {f"corpus.{name}": getattr(config.corpus, name) for name in bound}
    return settings | {"corpus.keep_columns": list(config.corpus.keep_columns), "seed": config.seed}


def check_settings(frozen: Mapping[str, Any], config: Config) -> None:
    for name, value in plan_settings(config).items():
        if frozen.get(name, value) != value:
            raise UserError(f"the setting {name} is {value!r}, but this run began with {frozen[name]!r}: {_REMEDY}")


def check_sources(frozen: Sequence[Fingerprint], sources: Sequence[Source], corpus: CorpusConfig) -> None:
    """Reads again only those sources whose name, size or time is new."""
    limited = sum(each.records for each in frozen) == corpus.limit
    if limited:
        sources = sources[: len(frozen)]
    if len(sources) != len(frozen):
        odd = min({each.name for each in frozen} ^ {each.name for each in sources}, default=frozen[0].name)
        raise _changed(f"it had {len(frozen)} files and has {len(sources)}, see {odd}")
    for old, source in zip(frozen, sources, strict=True):
        if source.stamp is not None and (source.name, source.stamp) == (old.name, old.stamp):
            continue
        log.info("Comparing %s with the plan", source.name)
        scan = Scan([source], replace(corpus, limit=old.records if limited and old is frozen[-1] else None))
        deque(scan.rows(), maxlen=0)
        if scan.fingerprints[0].digest != old.digest:
            raise _changed(f"{source.name} does not hold the documents that {old.name} held")


def _changed(how: str) -> UserError:
    return UserError(f"the input has changed since this run began: {how}; {_REMEDY}")
