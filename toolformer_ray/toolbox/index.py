"""Builds the search index of WikiSearch and QA from passages in any of the corpus formats."""

import logging
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from toolformer_ray.config import Config, CorpusConfig
from toolformer_ray.corpus.rows import check_columns, read_rows
from toolformer_ray.corpus.sources import Source, find_sources
from toolformer_ray.errors import UserError
from toolformer_tools.lucene import Passage, require_search, write_index

logger = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]


def index(
    passages: StrPath | Sequence[StrPath],
    out: StrPath,
    *,
    text_column: str | None = None,
    title_column: str | None = None,
) -> int:
    """Returns the number of passages. The folder `out` appears whole or not at all, and nothing is overwritten."""
    require_search()
    folder = Path(out).expanduser().resolve()
    if "://" in os.fspath(out):
        raise UserError(f"Lucene reads a local folder, and {out} is none; give a path that every node can see")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise UserError(f"{folder} exists already; remove it, or choose another --out")
    paths = [passages] if isinstance(passages, str | os.PathLike) else passages
    corpus = CorpusConfig(text_column=text_column, keep_columns=(title_column or "title",))
    sources = find_sources(Config(input=tuple(os.fspath(path) for path in paths), corpus=corpus))
    if title_column:
        check_columns(sources, corpus)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f".{folder.name}.") as scratch:
            count = write_index(_passages(sources, corpus), Path(scratch, "index"))
            if not count:
                raise UserError("the input holds no passage; each row needs a text")
            Path(scratch, "index").replace(folder)
    except OSError as error:
        raise UserError(f"cannot write the index to {folder}: {error.strerror}; choose another --out") from None
    return count


def _passages(sources: Sequence[Source], corpus: CorpusConfig) -> Iterator[Passage]:
    for source in sources:
        skipped, first = 0, None
        for row in read_rows(source, corpus):
            if row.reason:
                skipped, first = skipped + 1, first or row
            else:
                yield Passage("" if row.kept[0] is None else str(row.kept[0]), row.text)
        if first:
            logger.warning("%s: skipped %d rows, first line %d (%s)", source.name, skipped, first.line, first.reason)
