"""C* as two Arrow files of token ids, which the workers map into memory."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

import pyarrow as pa

from toolformer_ray.config.finetune import FinetuneConfig
from toolformer_ray.dataset.kinds import kind_of
from toolformer_ray.dataset.token_rows import Example, cut_documents
from toolformer_ray.errors import UserError
from toolformer_ray.run.kind import Kind
from toolformer_ray.run.manifest import Manifest, Row, read_rows
from toolformer_ray.run.publishing.splits import row_fraction
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.util.storage import Location

MAX_VALIDATION_DOCUMENTS = 1000  # the paper's
VALIDATION_SHARE = 0.02  # of a C* with no validation split

_SCHEMA = pa.schema([("input_ids", pa.list_(pa.int32())), ("labels", pa.list_(pa.int32())), ("length", pa.int32())])


def write_examples(
    run: Location, manifest: Manifest, folder: Location, settings: FinetuneConfig, encoder: Encoder
) -> dict[str, int]:
    """Returns each split's examples."""
    kind = kind_of(manifest["config"])
    fraction = partial(row_fraction, kind)

    def rows(split: str) -> Iterator[Row]:
        files = (entry for entry in manifest["files"] if entry["split"] == split)
        return (row for entry in files for row in read_rows(run / entry["path"]))

    sizes = {
        split: sum(entry["rows"] for entry in manifest["files"] if entry["split"] == split)
        for split in ("train", "validation")
    }
    if sizes["validation"]:
        held = heapq.nsmallest(MAX_VALIDATION_DOCUMENTS, rows("validation"), key=fraction)
    else:
        count = min(max(1, round(VALIDATION_SHARE * sizes["train"])), MAX_VALIDATION_DOCUMENTS)
        held = _held_out(rows("train"), count, fraction)
    taken = set(map(fraction, held))
    splits = {"train": (row for row in rows("train") if fraction(row) not in taken), "validation": iter(held)}
    counts = {
        split: _write(folder / f"{split}.arrow", _examples(its, kind, settings, encoder))
        for split, its in splits.items()
    }
    if not all(counts.values()):
        raise UserError(
            f"{run} has {sum(sizes.values())} documents, and training needs one to learn from and a different one to "
            "validate on; annotate more text"
        )
    return counts


def _held_out(rows: Iterable[Row], count: int, fraction: Callable[[Row], float]) -> list[Row]:
    """Up to `count` rows. A text whose copies do not all fit is left to training, unless there is no other."""
    first = heapq.nsmallest(count + 1, rows, key=fraction)
    return [row for row in first if fraction(row) != fraction(first[-1])] or first[:count]


def _examples(rows: Iterable[Row], kind: Kind, settings: FinetuneConfig, encoder: Encoder) -> Iterator[Example]:
    """A document's last ends with the end-of-text token, so that the model keeps knowing when to stop."""
    cut = partial(cut_documents, mask_results=settings.mask_results, with_calls=settings.calls)
    for _, examples in cut(rows, kind, encoder, max_tokens=settings.max_tokens - 1):
        if examples and (end_id := encoder.end_id) is not None:
            examples[-1]["input_ids"].append(end_id)
            examples[-1]["labels"].append(end_id)
        yield from examples


def _write(file: Location, examples: Iterable[Example]) -> int:
    count, rows = 0, ({**each, "length": len(each["input_ids"])} for each in examples)
    with file.writer() as sink, pa.ipc.new_stream(sink, _SCHEMA) as writer:
        while batch := list(islice(rows, 1024)):
            writer.write_table(pa.Table.from_pylist(batch, _SCHEMA))
            count += len(batch)
    return count
