"""CSV and TSV files, as programs and spreadsheets save them."""

import csv
import re
from collections.abc import Iterator
from itertools import chain, islice, tee
from typing import IO, Any

from toolformer_ray.config import CorpusConfig
from toolformer_ray.corpus import rejections
from toolformer_ray.corpus.columns import fold, text_columns, used_columns
from toolformer_ray.corpus.streams import LONGEST_LINE, bounded_lines, is_misread
from toolformer_ray.errors import UserError


def read_csv(text: IO[str], separators: str, corpus: CorpusConfig) -> Iterator[tuple[int, dict[str, Any] | str]]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    lines = bounded_lines(text)
    head = list(islice(lines, 20))
    if not any(line.strip() for line in head):
        return
    skipped, separator, header = _find_header(head, separators, corpus)
    names = [name for name in header if fold(name) in used_columns(corpus)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise UserError(f"its header has the column {repeated[0]!r} twice; rename one of them")
    body, as_written = tee(chain(head[skipped + 1 :], lines))
    rows = csv.reader(
        body,
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if corpus.quotes else csv.QUOTE_NONE,
        skipinitialspace=f"{separator} " in head[skipped],
        strict=True,
    )
    named = max(index for index, name in enumerate(header, 1) if name)
    line, folded = skipped + 2, list(map(fold, header))
    quoting = False  # until the file shows that its writer puts quotes around cells
    try:
        for row in rows:
            written = list(islice(as_written, skipped + 2 + rows.line_num - line))
            if not quoting and corpus.quotes:
                quoting = any(f'"{cell.replace('"', '""')}"' in "".join(written) for cell in row if '"' in cell)
                if not quoting and len(written) > 1 and _are_rows(written, separator, head[skipped]):
                    raise UserError(
                        f"the quote that opens at line {line} closes at line {line + len(written) - 1}, but each of "
                        'these lines looks like a row; if " is an ordinary character in the file, set '
                        "corpus.quotes=false, and if they are one cell, save the file as JSON Lines or Parquet"
                    )
                quoting = quoting or any(separator in cell or "\n" in cell for cell in row)
            if is_misread("".join(row)):
                yield line, rejections.NOT_TEXT
            elif len(row) == len(header) and all(fold(cell) == name for cell, name in zip(row, folded, strict=True)):
                yield line, rejections.HEADER
            elif any(cell.strip() for cell in row):
                # One cell too many is an unquoted separator, which has shifted or cut the cells after it.
                fits = len(row) >= named and not any(cell.strip() for cell in row[len(header) :])
                record = {name: cell or None for name, cell in zip(header, row, strict=False)}
                yield line, record if fits else rejections.RAGGED
            line += len(written)
    except csv.Error as error:
        raise UserError(
            f"the quotes of the row at line {line} do not pair up ({error}), so the file is truncated or corrupt; "
            'if " is an ordinary character in it, set corpus.quotes=false'
        ) from None


def _find_header(head: list[str], separators: str, corpus: CorpusConfig) -> tuple[int, str, list[str]]:
    """The separator is the one that makes the text column appear. Only titles and comments may come before it."""
    wanted = {fold(name) for path in text_columns(corpus) for name in (path, path.partition(".")[0])}
    seen: list[str] = []
    for number, line in enumerate(head):
        splits = {mark: next(csv.reader([line], delimiter=mark, skipinitialspace=True), []) for mark in separators}
        for separator, cells in splits.items():
            if wanted & set(map(fold, cells)):
                return number, separator, [cell.strip() for cell in cells]
        seen = max(([cell for cell in cells if cell.strip()] for cells in splits.values()), key=len) or seen
        if len(seen) > 1 and not line.lower().startswith(("#", "sep=")):
            break
    raise UserError(
        f"it has no column {text_columns(corpus)[0]!r}: its header reads {[cell[:40] for cell in seen[:20]]}; "
        "name the text with --text-column, and see that the file is UTF-8 and starts with its header"
    )


def _are_rows(lines: list[str], separator: str, header: str) -> bool:
    """Whether lines that quotes join into one row are each a row like the first, if quotes are ordinary characters."""
    mark = re.escape(separator)
    if separator != "\t" and f"{separator} " not in header:
        mark += r"(?![ ])"  # before a space it is punctuation
    width = len(re.split(mark, header))
    rows = [re.split(mark, line) for line in lines if line.strip()]
    alike = len({cells[0].strip().isdigit() for cells in rows}) == 1
    return width > 1 and len(rows) > 1 and alike and all(len(cells) == width for cells in rows)
