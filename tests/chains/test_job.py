"""The whole job on local Ray, and every command that takes its run."""

import asyncio
import json
import shutil
import subprocess
import sys

import pytest
from datasets import load_dataset

from tests.support.scripted import engine_of
from toolformer_ray import UserError, api
from toolformer_ray.chains.kind import Chains
from toolformer_ray.chains.questions import answers_of
from toolformer_ray.dataset.token_rows import cut_documents
from toolformer_ray.text.records import Document
from toolformer_ray.text.tokens import Encoder

pytestmark = pytest.mark.ray

AGE = "How old is a bridge of 1990?"
TODAY = "Thought: I need the year. [Calendar() -> Today is Monday, January 30, 2023.]"
USELESS = "Thought: Try a sum. [Calculator(1990 + 77) -> 2067]"
SUBTRACT = "[Calculator(2023 - 1990) -> 33]"
ENGINE = engine_of(
    f"Question: {AGE}\n{TODAY}\n{USELESS}\nThought: 2067 is no age. {SUBTRACT}\nAnswer: 33\n",
    "Question: Twice 8?\nAction: [Calculator(8 / 0) -> no result]\nAction: [Calculator(8 * 2) -> 16]\n"
    "Action: [Calculator(16) -> 16]\nAnswer: 16.0\n",
    "Question: Twice 8?\nThought: Add. [Calculator(8 + 8) -> 16]\nAnswer: 16\n",
    "Question: Thrice 8?\nAction: [Calculator(8 + 3) -> 11]\nAnswer: 11\n",
)
QUESTIONS = {AGE: "33", "Twice 8?": "8*2 = <<8*2=16>>16\n#### 16", "Thrice 8?": "24"}


@pytest.fixture(scope="module")
def run(tmp_path_factory, tokenizer_folder):
    folder = tmp_path_factory.mktemp("chains")
    rows = [{"id": str(n), "question": q, "answer": a} for n, (q, a) in enumerate([*QUESTIONS.items(), ("Why?", None)])]
    (folder / "questions.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    job = {"model": tokenizer_folder, "engine": ENGINE, "chains": {"date": "2023-01-30", "samples": 6}}
    (folder / "job.yaml").write_text(json.dumps(job))
    command = "chains questions.jsonl --out run --config job.yaml --tools calculator,calendar --shard-docs 2"
    for _ in range(2):  # the second finds it finished
        done = subprocess.run(
            [sys.executable, "-m", "toolformer_ray", *command.split()], cwd=folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert "3 kept, in 1 of which a call uses another's result" in done.stdout
    return folder / "run"


def rows_of(folder, id):
    return [
        row
        for row in load_dataset(str(folder), split="train", cache_dir=str(folder.parent / "cache"))
        if row["id"] == id
    ]


def test_calendar_feeds_a_second_call_and_the_useless_step_goes(run):
    (row,) = rows_of(run, "0")
    assert row["text"] == f"Question: {AGE}\n{TODAY}\nAction: {SUBTRACT}\nAnswer: 33"
    assert (row["question"], row["answer"]) == (AGE, "33")
    steps = [(call["step"], call["depends_on"], call["gain"]) for call in row["calls"]]
    assert steps == [(0, [], pytest.approx(0)), (2, [0], pytest.approx(4.5))]


def test_each_distinct_correct_trace_is_a_row_without_its_failed_steps(run):
    assert sorted(row["text"].split("\n")[1:] for row in rows_of(run, "1")) == [
        ["Action: [Calculator(8 * 2) -> 16]", "Answer: 16"],
        ["Thought: Add. [Calculator(8 + 8) -> 16]", "Answer: 16"],
    ]


def test_the_funnels_add_up(run):
    manifest = json.loads((run / "manifest.json").read_text())
    assert manifest["documents"] == {"read": 4, "annotated": 2, "no_call": 1, "rejected": 1}
    assert manifest["traces"] == {
        "sampled": 18,
        "kept": 3,
        "chained": 1,
        "dropped": {"wrong_answer": 6, "duplicate": 9},
    }
    verified = api.verify(run, rescore=10, engine=ENGINE)
    assert (verified.problems, verified.rescored) == ([], 4)
    assert api.status(run)["state"] == "complete"


def test_refilter_brings_steps_back_and_takes_traces_away(run, tmp_path):
    api.refilter(run, tmp_path / "all", threshold=-1000)
    assert USELESS in (text := rows_of(tmp_path / "all", "0")[0]["text"]) and "2067 is no age." in text
    manifest = api.refilter(run, tmp_path / "first", threshold={"calendar": -1, "calculator": 9})
    assert manifest["traces"]["dropped"] == {
        "wrong_answer": 6,
        "duplicate": 9,
        "below_threshold": 2,
        "answer_dropped": 1,
    }
    assert api.verify(tmp_path / "all") and api.verify(tmp_path / "first")
    with pytest.raises(UserError, match="cap does not apply"):
        api.refilter(run, tmp_path / "capped", cap=1)


def test_exports_and_the_report_take_it(run, tmp_path, tokenizer_folder):
    for format in ("messages", "openai", "tokens", "jsonl"):
        assert api.export(run, tmp_path / format, format=format) == {"train": 3}
    turns = [(turn["role"], turn["content"]) for turn in rows_of(tmp_path / "messages", "0")[0]["messages"]]
    assert turns == [
        ("user", AGE),
        ("assistant", "I need the year."),
        ("tool", "Today is Monday, January 30, 2023."),
        ("assistant", ""),
        ("tool", "33"),
        ("assistant", "Answer: 33"),
    ]
    learned = [label for label in rows_of(tmp_path / "tokens", "0")[0]["labels"] if label >= 0]
    assert Encoder.load(tokenizer_folder).decode(learned).startswith(f"\n{TODAY}")
    with open(api.report(run, tmp_path)) as page:
        assert "of 18 traces kept" in page.read()


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("hotpot.json", '[{"_id": "a", "question": "Q?", "answer": "x"}]', ("question", "_id", "answer")),
        ("fever.jsonl", '{"id": 1, "claim": "C.", "label": "REFUTES"}', ("claim", None, "label")),
        ("sheet.csv", "Claim;Label\nC.;REFUTES\n", ("claim", None, "label")),
    ],
)
def test_a_published_set_needs_no_flags(tmp_path, name, text, columns):
    (tmp_path / name).write_text(text)
    config = Chains().prepare(api.job(tmp_path / name, chains={}), None)
    assert (config.corpus.text_column, config.corpus.id_column, config.chains.answer_column) == columns
    assert Chains().prepare(config, None) == config


@pytest.mark.parametrize(
    ("value", "answers"), [(7.0, ["7"]), (0, ["0"]), (True, ["yes"]), (["a", " "], ["a"]), (float("nan"), []), ({}, [])]
)
def test_an_answer_may_be_a_number_or_a_list(value, answers):
    assert answers_of(Document("1", "Q", columns={"answer": value}), "answer") == answers


def test_questions_without_answers_are_refused(tmp_path, tokenizer_folder):
    (tmp_path / "q.jsonl").write_text('{"question": "Q?", "solution": "x"}')
    with pytest.raises(UserError, match="--answer-column"):
        api.chains(tmp_path / "q.jsonl", out=tmp_path / "run", model=tokenizer_folder)


def test_the_control_does_not_learn_the_question_either(run, tokenizer_folder):
    encoder = Encoder.load(tokenizer_folder)
    ((_, (example,)),) = cut_documents(
        rows_of(run, "0"), Chains(), encoder, max_tokens=999, mask_results=True, with_calls=False
    )
    learned = encoder.decode([label for label in example["labels"] if label >= 0])
    assert learned == "\nThought: I need the year.\nAction:\nAnswer: 33"


def test_rescoring_works_where_a_loop_is_running_and_needs_the_shards(run, tmp_path):
    async def notebook():
        return api.verify(run, rescore=1, engine=ENGINE)

    assert asyncio.run(notebook()).rescored == 1
    alone = shutil.copytree(run, tmp_path / "alone", ignore=shutil.ignore_patterns("shards"))
    assert api.verify(alone) and not api.verify(alone, rescore=1, engine=ENGINE)
