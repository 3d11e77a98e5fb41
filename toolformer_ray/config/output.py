"""How C* is published from the scored shards."""

from dataclasses import dataclass

from toolformer_ray.config.section import Count, Section


@dataclass(frozen=True)
class OutputConfig(Section):
    keep_no_call: bool = False
    max_document_calls: Count = 256
