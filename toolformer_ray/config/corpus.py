"""How the input is read and cut into shards."""

from dataclasses import dataclass, field

from toolformer_ray.config.section import FREE, Count, Section, Share


@dataclass(frozen=True)
class CorpusConfig(Section):
    text_column: str | None = None
    id_column: str | None = None
    url_column: str | None = None
    date_column: str | None = None  # without it, a document's date comes from its URL alone
    keep_columns: tuple[str, ...] = ()
    limit: Count | None = None
    shard_docs: Count | None = None
    max_rejected_share: Share = field(default=0.05, metadata=FREE)
