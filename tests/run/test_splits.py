"""No text is both learned from and validated on."""

import shutil
import unicodedata
from dataclasses import replace

import pyarrow as pa
import pytest

from tests.dataset.test_format_version_1 import STORED
from tests.support.runs import call, published, rows_of
from toolformer_ray.config.finetune import FinetuneConfig
from toolformer_ray.dataset import verify
from toolformer_ray.dataset.export import export
from toolformer_ray.dataset.refilter import refilter
from toolformer_ray.errors import UserError
from toolformer_ray.run.manifest import read_manifest, write_manifest
from toolformer_ray.run.publishing import publish
from toolformer_ray.run.publishing.selection import id_fraction
from toolformer_ray.run.shards import candidates_of, read_scored, write_shard
from toolformer_ray.text.records import Document, ScoredStep
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.train.examples import write_examples
from toolformer_ray.util.storage import Location


def twins(texts, copies):
    """Copies differ in their id, their call, their white space and their Unicode form."""
    documents = []
    for number in range(texts * copies):
        text = f"Crate {number % texts} of the café makes 5 or 7." + "\r\n" * (number % 3)
        text = unicodedata.normalize("NFD" if number % 7 else "NFC", text)
        documents.append((Document(f"{number}", text), [call(text, "makes" if number % 11 else "or", 2)]))
    return documents


def test_equal_texts_share_a_split(tmp_path):
    published(tmp_path, twins(20, 8), output__validation_share=0.5)
    train, validation = (
        {row["text"].split()[1] for row in rows_of(tmp_path, each)} for each in ("train", "validation")
    )
    assert train and validation and not train & validation
    assert verify.verify(tmp_path).problems == []


def test_equal_questions_share_a_split(tmp_path):
    folder = shutil.copytree(STORED.with_name("chains_version_1"), tmp_path / "run")
    run = Location.of(folder)
    table, stats = read_scored(run, 0)
    source, steps = table["text"][0].as_py(), candidates_of(table, ScoredStep)[0]
    documents = []
    for number in range(60):
        question = f"Question: Read this.\nCase {number % 12:02d}."
        text = f"{question}{source.removeprefix('Question:')} or {number}"
        shift = len(question) - len("Question:")
        moved = [replace(step, offset=step.offset + shift, window_end=len(text), loss_result=-9) for step in steps]
        documents.append((Document(f"{number}", text), moved))
    (folder / "shards/000000.parquet").unlink()
    write_shard(run, 0, documents, stats, candidate=table["candidates"].type.value_type)
    out = tmp_path / "out"
    assert refilter(folder, out, validation_share=0.5)["split_by"] == "question"
    train, validation = ({row["text"].split()[4] for row in rows_of(out, each)} for each in ("train", "validation"))
    assert train and validation and not train & validation
    assert not [problem for problem in verify.verify(out).problems if "split" in problem]


def examples(run, model, folder):
    source, encoder = Location.of(run), Encoder.load(model)
    write_examples(source, read_manifest(source), Location.of(folder), FinetuneConfig(), encoder)
    tables = (pa.ipc.open_stream(folder / f"{split}.arrow").read_all() for split in ("train", "validation"))
    return [[encoder.decode(ids[1:]).split()[1] for ids in table["input_ids"].to_pylist()] for table in tables]


def test_training_holds_out_whole_texts_and_needs_two(tmp_path, tokenizer_folder):
    published(tmp_path / "run", twins(70, 3))
    train, validation = examples(tmp_path / "run", tokenizer_folder, tmp_path)
    assert (len(train), len(validation)) == (207, 3) and not set(train) & set(validation)
    published(tmp_path / "same", twins(1, 9))
    with pytest.raises(UserError, match="a different one to validate on"):
        examples(tmp_path / "same", tokenizer_folder, tmp_path)


def test_a_run_that_was_split_by_id_still_serves(tmp_path, monkeypatch, tokenizer_folder):
    def by_id(kind, shard, keep_no_call):
        return [(row, id_fraction(id, b"split")) for row, id in enumerate(shard.ids)]

    run = tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr(publish, "_rows_in_c_star", by_id)
        manifest = published(run, twins(20, 3), output__validation_share=0.2)
    assert not verify.verify(run).ok
    del manifest["split_by"]
    write_manifest(Location.of(run), manifest)
    assert verify.verify(run).problems == []
    assert sum(export(run, tmp_path / "export", format="jsonl").values()) == 60
    assert refilter(run, tmp_path / "again")["split_by"] == "text" and verify.verify(tmp_path / "again").ok
    train, validation = examples(run, tokenizer_folder, tmp_path)
    assert not set(train) & set(validation)
