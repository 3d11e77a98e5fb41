"""How the input is read and cut into shards, and how C* is published from them."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from annotated_types import Ge, Lt

from toolformer_ray.config.section import FREE, Count, Positive, Section, Share

Format = Literal["jsonl", "parquet", "arrow", "csv", "text", "wet"]


@dataclass(frozen=True)
class CorpusConfig(Section):
    text_column: str | None = None
    id_column: str | None = None
    url_column: str | None = None
    date_column: str | None = None  # without it, a document's date comes from its URL alone
    date_format: str | None = None  # strptime's, for `date_column`
    keep_columns: tuple[str, ...] = ()
    calls_column: str | None = None  # calls to filter, in place of those that the job would find
    format: Format | None = None  # without it, each file's name tells
    text_unit: Literal["file", "paragraph", "line"] = "file"  # what a document is in a text file
    quotes: bool = True  # False for a CSV or TSV file in which `"` is an ordinary character
    subset: str | None = None  # of a Hugging Face dataset
    split: str | None = None  # of a Hugging Face dataset; without it, the only one, or `train`
    limit: Count | None = None
    shard_docs: Count | None = None
    max_rejected_share: Share | None = field(default=None, metadata=FREE)  # see `corpus.rejections`


@dataclass(frozen=True)
class OutputConfig(Section):
    keep_no_call: bool = False
    max_document_calls: Count = 256
    max_chance_share: Share = 0.1  # of a tool's kept calls, as its decoys estimate it
    validation_share: Annotated[float, Ge(0), Lt(1)] | None = None  # 1% of a C* of 10,000 documents or more, else none
    file_mb: Positive = 256  # of text in a data file, before compression
