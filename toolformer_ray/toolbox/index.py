"""Builds the search index of WikiSearch and QA from passages in any of the corpus formats."""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolformer_ray.config import Config, CorpusConfig
from toolformer_ray.corpus.rejections import RejectionTally, check_rejected
from toolformer_ray.corpus.rows import check_columns, read_rows
from toolformer_ray.corpus.sources import Source, find_sources
from toolformer_ray.errors import UserError
from toolformer_ray.text.records import Rejection
from toolformer_tools.lucene import Passage, require_search, write_index

logger = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]


def index(
    passages: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    text_column: str | None = None,
    title_column: str | None = None,
    max_rejected_share: float | None = None,
) -> int:
    """Returns the number of passages. The folder `out` appears whole or not at all, and nothing is overwritten."""
    require_search()
    folder = Path(out).expanduser().resolve()
    if "://" in os.fspath(out):
        raise UserError(f"Lucene reads a local folder, and {out} is none; give a path that every node can see")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UserError(f"{folder} exists already; remove it, or choose another --out")
    paths = [passages] if isinstance(passages, str | os.PathLike) else passages
    corpus = CorpusConfig(
        text_column=text_column, keep_columns=(title_column or "title",), max_rejected_share=max_rejected_share
    )
    sources = find_sources(Config(input=tuple(os.fspath(path) for path in paths), corpus=corpus))
    if title_column:
        check_columns(sources, corpus)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as scratch:
            count = write_index(_passages(sources, corpus), Path(scratch, "index"))
            Path(scratch, "index").replace(folder)
    except OSError as error:
        raise UserError(f"cannot write the index to {folder}: {error.strerror}; choose another --out") from None
    return count


def _passages(sources: Sequence[Source], corpus: CorpusConfig) -> Iterator[Passage]:
    read, rejected = 0, RejectionTally()
    for source in sources:
        for row in read_rows(source, corpus):
            read += 1
            if row.reason:
                rejected.add(Rejection(source.name, row.line, row.reason))
            else:
                yield Passage("" if row.kept[0] is None else str(row.kept[0]), row.text)
    skipped = rejected.counts.total()
    if skipped == read:
        raise UserError("the input holds no passage; each row needs a text")
    check_rejected(skipped, read, corpus, rejected.describe(), setting="--max-rejected-share")
    if skipped:
        logger.warning("Skipped %s", rejected.describe())
