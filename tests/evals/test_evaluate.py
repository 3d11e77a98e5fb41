import asyncio
import json
import math

import pytest

from tests.evals.test_benchmarks import lines
from tests.support.fakes import checkpoint
from tests.support.models import plain_logprobs, save_model
from tests.support.scripted import engine_of
from toolformer_ray import UserError, api
from toolformer_ray.cli.main import main
from toolformer_ray.errors import RunError
from toolformer_ray.evals.sandbox import run_program
from toolformer_ray.text.tokens import Encoder

SUMS = engine_of(
    "Six sevens. How many? The answer is 40.",
    "Six sevens. How many? The answer is [Calculator(6 * 7) -> 42] 42.",
    "Two twos. How many? The answer is 4.",
    "Nine nines. How many? The answer is [Calculator(9 * 9) -> 81] 18.",
)


@pytest.fixture
def svamp(tmp_path):
    rows = [
        {"Body": body, "Question": "How many?", "Answer": answer}
        for body, answer in (("Six sevens.", 42), ("Two twos.", 4), ("Nine nines.", 81))
    ]
    (tmp_path / "SVAMP.json").write_text(json.dumps(rows))
    return tmp_path / "SVAMP.json"


def test_the_command_prints_json_and_saves_every_prediction(tokenizer_folder, tmp_path, svamp, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = checkpoint(tokenizer_folder, tmp_path / "model", "calculator")
    (tmp_path / "job.yaml").write_text(json.dumps({"engine": SUMS}))
    command = ["evaluate", "--model", str(model), "--task", "svamp", "--data", str(svamp), "--config", "job.yaml"]
    assert main([*command, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["accuracy"], result["call_rate"], result["paper"]) == (2 / 3, 2 / 3, 0.294)
    (saved,) = tmp_path.glob("evaluations/*/predictions.jsonl")
    judged = [(row["answer"], row["correct"]) for row in map(json.loads, saved.read_text().splitlines())]
    assert judged == [(" 42.", True), (" 4.", True), (" 18.", False)]
    assert main([*command, "--no-tools"]) == 0
    assert "| tools disabled | 3 | 33.3 (6.1 to 79.2) " in capsys.readouterr().out


def test_several_models_and_values_of_k_give_one_table_and_a_plot(tokenizer_folder, tmp_path, svamp):
    control = checkpoint(tokenizer_folder, tmp_path / "$control$")
    models = [tokenizer_folder, control, checkpoint(tokenizer_folder, tmp_path / "tuned", "calculator")]
    result = api.evaluate(model=models, task="svamp", data=svamp, top_k=[0, 1, 10], engine=SUMS, out=tmp_path / "out")
    assert [(row["variant"], row["top_k"], round(3 * row["call_rate"]), row["paper"]) for row in result["rows"]] == [
        ("base", 0, 0, 0.052),
        ("control", 0, 0, 0.05),
        ("disabled", 0, 0, 0.063),
        ("tools", 1, 1, 0.294),
        ("tools", 10, 2, 0.294),
    ]
    assert (tmp_path / "out" / "results.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("task", "called"), [("nq", []), ("hotpotqa", ["QA"])])
def test_qa_is_off_for_the_question_sets(tokenizer_folder, tmp_path, task, called):
    (tmp_path / "qa.py").write_text(
        "from toolformer_ray import tool\n"
        "@tool(name='QA', demonstrations=['It is [QA(x)] x.'])\n"
        "def qa(question: str) -> str:\n    'Answers.'\n    return 'salt'\n"
    )
    (tmp_path / "data.jsonl").write_text(lines({"question": "Why?", "answer": ["salt"] if task == "nq" else "salt"}))
    prompt = "Answer the following question: Why?"
    result = api.evaluate(
        model=tokenizer_folder,
        task=task,
        data=tmp_path / "data.jsonl",
        method="toolformer",
        tools={"qa": {"source": f"{tmp_path}/qa.py:qa"}},
        engine=engine_of(f"{prompt} heat", f"{prompt} [QA(Why?) -> salt] salt"),
        out=tmp_path / "out",
    )
    assert (list(result["call_rate_by_tool"]), result["accuracy"]) == (called, len(called))


def test_the_prompted_methods_and_their_fall_backs(tokenizer_folder, tmp_path):
    questions = {"Settled?": 42, "Split?": 42, "Stuck?": 7, "Coded?": 7}
    (tmp_path / "test.jsonl").write_text(lines(*({"question": q, "answer": f"#### {a}"} for q, a in questions.items())))
    acts = "\nThought: Multiply. [Calculator(6 * 7) -> 42]\nAnswer: 42\n"
    engine = engine_of(
        f"Question: Settled?{acts}",
        f"Question: Split?{acts}",
        *(f"Question: Split?\nThought: x{n}\nAnswer: {n}\n" for n in range(7)),
        "Question: Stuck?\nThought: Hm. [Calculator(1 + 1) -> 2]\nThought: Hm. [Calculator(1 + 1) ->",
        "Question: Stuck?\nAnswer: 7\n",
        "Question: Coded?\nanswer = 3 + 4\n\n# Question: next",
    )
    methods = ["direct", "react", "react-cot-sc", "cot-sc-react", "pal"]
    api.evaluate(
        model=tokenizer_folder, task="gsm8k", data=tmp_path, method=methods, engine=engine, out=tmp_path / "out"
    )
    rows = [json.loads(line) for line in (tmp_path / "out" / "predictions.jsonl").read_text().splitlines()]
    assert {method: [row["answer"] for row in rows if row["method"] == method] for method in methods} == {
        "direct": ["", "", "7", ""],
        "react": ["42", "42", "", ""],
        "react-cot-sc": ["42", "42", "7", ""],
        "cot-sc-react": ["42", "42", "7", ""],
        "pal": ["", "", "", "7"],
    }


def test_perplexity_is_that_of_a_plain_pass(tmp_path):
    model, text = save_model(tmp_path / "model", "gpt2"), " The depot sent [sic] nothing that week.\n" * 3
    (tmp_path / "wiki.test.tokens").write_text(text)
    result = api.evaluate(model=tmp_path / "model", task="perplexity", data=tmp_path, limit=20, out=tmp_path / "out")
    encoder = Encoder.load(str(tmp_path / "model"))
    tokens = [encoder.start_id, *encoder.encode(text)[:20]]
    expected = math.exp(-plain_logprobs(model, tokens)[range(20), tokens[1:]].mean())
    assert (result["perplexity"], result["count"]) == (pytest.approx(expected, rel=1e-3), 20)


def test_mistakes_are_refused_before_the_work(tokenizer_folder, tmp_path, svamp):
    (tmp_path / "long.json").write_text(json.dumps([{"Body": "x " * 5000, "Question": "?", "Answer": 1}]))
    for settings, message in (
        ({"task": "swamp"}, "nearest is svamp"),
        ({"data": ()}, "--data"),
        ({"method": "reacts"}, "nearest is react"),
        ({"limit": 0}, "--limit"),
        ({"out": tmp_path}, "other files"),
        ({"data": tmp_path / "long.json"}, "longer than the model's context"),
    ):
        with pytest.raises(UserError, match=message):
            given = {"task": "svamp", "data": svamp, "out": tmp_path / "out"} | settings
            api.evaluate(model=tokenizer_folder, engine=SUMS, **given)


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        ("total = 0.1 + 0.2\nprint(total)\nanswer = total", "0.3"),
        ('answer = (today + timedelta(days=2)).strftime("%B")', "February"),
        ("answer = 1 +", None),
        ("total = 1", None),
        ("while True:\n    pass", None),
        ("answer = len('x' * 10**9)", None),
        ("answer = open({file!r}).read()", None),
        ("import pathlib\nanswer = pathlib.Path({file!r}).write_text('changed')", None),
        ("import socket\nanswer = 1", None),
        ("import os\nanswer = os.environ['PATH']", None),
    ],
)
def test_a_program_runs_with_no_files_no_network_and_limits(tmp_path, program, answer):
    (file := tmp_path / "own.txt").write_text("kept")
    assert asyncio.run(run_program(program.format(file=str(file)), "2023-01-30")) == answer
    assert file.read_text() == "kept"


def test_a_failing_tool_stops_an_evaluation_and_earlier_results_stand(tokenizer_folder, tmp_path, svamp, caplog):
    (tmp_path / "sums.py").write_text(
        "import os\nfrom toolformer_ray import tool\n"
        "@tool(demonstrations=['It is [Calculator(1 + 1)] 2.'])\n"
        "def calculator(sum: str) -> str:\n    'Adds.'\n    return open(os.path.dirname(__file__) + '/up').read()\n"
    )
    (tmp_path / "up").write_text("42")
    tools = {"sums": {"source": f"{tmp_path}/sums.py:calculator", "pool": {"retries": 0}}}
    common = {"model": tokenizer_folder, "tools": tools, "engine": SUMS}
    study = common | {"task": "svamp", "data": svamp, "out": tmp_path / "out"}
    (tmp_path / "up").rename(tmp_path / "down")
    with pytest.raises(RunError):  # leaves nothing that another evaluation could not replace
        api.evaluate(**study, limit=2)
    (tmp_path / "down").rename(tmp_path / "up")
    api.evaluate(**study)
    before = {name: (tmp_path / "out" / name).read_text() for name in ("predictions.jsonl", "results.json")}
    (tmp_path / "up").unlink()
    with pytest.raises(RunError, match=r"Calculator failed on 2 of 2 calls.*FileNotFoundError"):
        api.evaluate(**study)
    with pytest.raises(UserError, match="new or empty folder"):
        api.evaluate(**study, limit=1)
    assert before == {name: (tmp_path / "out" / name).read_text() for name in before}
    (made,) = api.generate("Six sevens. How many? The answer is", **common)
    assert made.plain == " 40." and "Calculator failed on 1 of 1 calls" in caplog.text
