"""A Hugging Face dataset by name, streamed at one revision."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from toolformer_ray.config import CorpusConfig
from toolformer_ray.corpus.file_formats import Records, format_of
from toolformer_ray.errors import UserError, quote


def is_hub_name(typed: str) -> bool:
    """`owner/name`, unless it looks like a path: a mistyped path should fail here, and not be sent to the Hub."""
    is_name = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", typed) is not None
    return is_name and format_of(typed) is None and not os.path.exists(typed.partition("/")[0])


def choose_split(splits: Collection[str], corpus: CorpusConfig, dataset: str) -> str:
    split = corpus.split or (next(iter(splits)) if len(splits) == 1 else "train")
    if split not in splits:
        raise UserError(f"{dataset} has no split {split!r}: set corpus.split to one of {', '.join(splits)}")
    return split


@dataclass(frozen=True)
class HubDataset:
    name: str
    stamp: str | None  # the commit

    @classmethod
    def find(cls, name: str) -> Self:
        from huggingface_hub import HfApi

        try:
            return cls(name, HfApi().dataset_info(name, timeout=10).sha)
        except Exception as error:  # the client's errors share no base class
            raise UserError(
                f"the input {name} does not exist here, and the Hugging Face Hub gave no dataset of that name "
                f"({type(error).__name__}): check the path or the name, and set HF_TOKEN for a private dataset"
            ) from None

    def records(self, corpus: CorpusConfig) -> Records:
        from datasets import load_dataset

        try:
            splits = load_dataset(self.name, corpus.subset, revision=self.stamp, streaming=True)
        except ValueError as error:
            raise UserError(f"{quote(error)}; corpus.subset names the dataset's config") from None
        rows = splits[choose_split(list(splits), corpus, self.name)]
        yield from enumerate(rows.decode(False) if rows.features else rows, 1)  # CSV and text declare no features
