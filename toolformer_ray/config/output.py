"""How C* is published from the scored shards."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Lt

from toolformer_ray.config.section import Count, Positive, Section


@dataclass(frozen=True)
class OutputConfig(Section):
    keep_no_call: bool = False
    max_document_calls: Count = 256
    validation_share: Annotated[float, Ge(0), Lt(1)] | None = None  # 1% of a C* of 10,000 documents or more, else none
    file_mb: Positive = 256  # of text in a data file, before compression
