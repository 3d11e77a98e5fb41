import json

import pyarrow.parquet as pq
import pytest

from tests.support.runs import call, published, rows_of
from toolformer_ray.cli.main import main
from toolformer_ray.dataset.export import OPTIONS, export
from toolformer_ray.errors import UserError
from toolformer_ray.text.records import Document, WeighedCall
from toolformer_ray.text.tokens import Encoder

TEXT = "Café 🍐\u2028[x] makes 5 on Monday."


@pytest.fixture
def small(tmp_path, tokenizer_folder):
    calls = [call(TEXT, "5", 2), call(TEXT, "Monday", 2, "Calendar", result="Lundi é")]
    published(tmp_path / "small", [(Document("a", TEXT), calls)], model=tokenizer_folder)
    return tmp_path / "small"


def lines_of(folder):
    return [json.loads(line) for line in (folder / "train-00000.jsonl").read_text().splitlines()]


def test_openai_has_string_arguments_and_matching_ids(small, tmp_path):
    export(small, tmp_path / "out", format="openai", prompt="Go.")
    [line] = lines_of(tmp_path / "out")
    turns = line["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "tool", "assistant", "tool", "assistant"]
    assert turns[0]["content"] == "Go."
    assert "".join(turn["content"] for turn in turns[1::2]) == TEXT
    made = [turn["tool_calls"][0] for turn in turns[1:-1:2]]
    assert [json.loads(each["function"]["arguments"]) for each in made] == [{"expression": "2 + 3"}, {}]
    assert [each["id"] for each in made] == [turn["tool_call_id"] for turn in turns[2::2]] == ["call00000", "call00001"]
    assert [tool["function"]["name"] for tool in line["tools"]] == ["Calculator", "Calendar"]


def test_jsonl_spans_count_bytes_between_the_chosen_markers(small, tmp_path):
    markers = ["--call-start", " <API>", "--arrow", "→", "--call-end", "</API>"]
    assert main(["export", str(small), "--format", "jsonl", "--out", str(tmp_path / "out"), *markers]) == 0
    [line] = lines_of(tmp_path / "out")
    data, (first, second) = line["text"].encode(), line["calls"]
    assert data[first["start"] : first["end"]].decode() == " <API>Calculator(2 + 3)→5</API>"
    assert data[second["result_start"] : second["end"]].decode() == "Lundi é</API>"
    assert (data[: first["start"]] + data[first["end"] : second["start"]] + data[second["end"] :]).decode() == TEXT


def test_tokens_use_the_runs_tokenizer_unless_told(small, tmp_path, tokenizer_folder):
    export(small, tmp_path / "out", format="tokens")
    [row] = pq.read_table(tmp_path / "out/train-00000.parquet").to_pylist()
    assert Encoder.load(tokenizer_folder).decode(row["input_ids"][1:]) == rows_of(small)[0]["text"]
    assert row["labels"] == [-100, *row["input_ids"][1:]]
    with pytest.raises(UserError, match="--tokenizer"):
        export(small, tmp_path / "out", format="tokens", tokenizer=str(tmp_path / "out"))


def test_a_folder_holds_one_format_and_keeps_other_files(run, small, tmp_path):
    out = tmp_path / "out"
    assert export(run, out, format="messages") == {split: len(rows_of(run, split)) for split in ("train", "validation")}
    (out / "notes.txt").write_text("mine")
    export(small, out, format="jsonl")
    assert sorted(file.name for file in out.glob("[!.]*")) == ["README.md", "notes.txt", "train-00000.jsonl"]
    for taken in (run, small, tmp_path):
        with pytest.raises(UserError, match=r"; give --out a new or empty folder$"):
            export(run, taken, format="jsonl")


def test_a_failed_export_leaves_no_shorter_dataset(tmp_path, tokenizer_folder):
    results = {"a": "5", "b": "five " * 60}
    documents = [(Document(id, TEXT), [call(TEXT, "5", 2, result=result)]) for id, result in results.items()]
    published(tmp_path / "run", documents, model=tokenizer_folder, output__file_mb=1e-5)
    with pytest.raises(UserError, match=r"document 'b'.*raise --max-tokens"):
        export(tmp_path / "run", tmp_path / "out", format="tokens", max_tokens=50)
    assert not list((tmp_path / "out").iterdir())


def test_damaged_data_and_another_formats_option_are_refused(small, tmp_path):
    with pytest.raises(UserError, match="--mask-results is for --format tokens"):
        export(small, tmp_path / "out", format="messages", mask_results=True)
    (small / "data/train-00000.parquet").write_bytes(b"")
    with pytest.raises(UserError, match="fails its checksum"):
        export(small, tmp_path / "out", format="jsonl")


@pytest.mark.parametrize("format", OPTIONS)
def test_a_run_that_kept_nothing_exports_no_rows(tmp_path, tokenizer_folder, format):
    published(tmp_path / "run", [], model=tokenizer_folder)
    assert export(tmp_path / "run", tmp_path / "out", format=format) == {"train": 0}


def test_calls_in_text_without_spaces_are_verified_and_exported(tmp_path, tokenizer_folder):
    text, run = "每箱24瓶，17箱共408瓶。", tmp_path / "run"
    kept = WeighedCall("Calculator", "24 * 17", "408", text.index("408"), 0, len(text), 9.0, 8.0, 6.0)
    published(run, [(Document("a", text), [kept])], model=tokenizer_folder)
    assert main(["verify", str(run)]) == 0
    for format in ("tokens", "jsonl", "messages"):
        export(run, tmp_path / format, format=format)
    marked = "每箱24瓶，17箱共 [Calculator(24 * 17) -> 408]408瓶。"
    [row] = pq.read_table(tmp_path / "tokens/train-00000.parquet").to_pylist()
    assert Encoder.load(tokenizer_folder).decode(row["input_ids"][1:]) == marked
    assert lines_of(tmp_path / "jsonl")[0]["text"] == marked
    turns = pq.read_table(tmp_path / "messages/train-00000.parquet").to_pylist()[0]["messages"]
    turns = [json.loads(turn) for turn in turns]
    assert [turn["content"] for turn in turns if turn["role"] == "assistant"] == ["每箱24瓶，17箱共", "408瓶。"]
