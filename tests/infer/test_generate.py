import datetime
import json

import pytest

from tests.support.fakes import checkpoint
from tests.support.scripted import engine_of
from toolformer_ray import UserError, api
from toolformer_ray.cli.main import main
from toolformer_tools.calendar import describe

ENGINE = engine_of("It is [Calculator(6 * 7) -> 42] 42.", "It is 40.", "We have [Calendar() ->")


def test_a_batch_uses_the_tools_that_the_model_was_taught(tokenizer_folder, tmp_path):
    model = checkpoint(tokenizer_folder, tmp_path / "model", "calculator", "calendar")
    total, today = api.generate(["It is", "We have"], model=model, engine=ENGINE)
    assert (total.plain, today.calls[0].result) == (" 42.", describe(datetime.date.today()))
    (dated,) = api.generate("We have", model=model, engine=ENGINE, date="2023-01-30", tools="calendar")
    assert dated.text == " [Calendar() -> Today is Monday, January 30, 2023.]"
    assert api.generate("It is", model=model, engine=ENGINE, no_tools=True)[0].text == " 40."


def test_the_command_prints_each_prompt_with_its_continuation(tokenizer_folder, tmp_path, capsys):
    model = checkpoint(tokenizer_folder, tmp_path / "model", "calculator")
    (tmp_path / "job.yaml").write_text(json.dumps({"engine": ENGINE}))
    (tmp_path / "prompts.txt").write_bytes(b"\xef\xbb\xbfIt is\r\n\r\n")
    flags = ["--config", str(tmp_path / "job.yaml"), "--file", str(tmp_path / "prompts.txt")]
    assert main(["generate", "--model", str(model), *flags]) == 0
    assert capsys.readouterr().out == "It is [Calculator(6 * 7) -> 42] 42.\n"


@pytest.mark.parametrize("configured", [True, False])
def test_a_checkpoint_never_names_code_to_run(tokenizer_folder, tmp_path, configured):
    (tmp_path / "tool.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    model = checkpoint(tokenizer_folder, tmp_path / "model", f"{tmp_path}/tool.py:tool", configured=configured)
    with pytest.raises(UserError, match="--config" if configured else "unknown tool"):
        api.generate("It is", model=model, engine=ENGINE)
    assert not (tmp_path / "ran").exists()


def test_a_base_model_gets_the_tools_of_the_job_file(tokenizer_folder, tmp_path):
    (tmp_path / "job.yaml").write_text("tools: [calculator]")
    assert api.generate("It is", model=tokenizer_folder, engine=ENGINE, config=tmp_path / "job.yaml")[0].calls
    assert not api.generate("It is", model=tokenizer_folder, engine=ENGINE)[0].calls


def test_a_model_tuned_on_chains_answers_a_question(tokenizer_folder, tmp_path):
    model = checkpoint(tokenizer_folder, tmp_path / "model", "calculator", chains=True)
    trace = "\nAction: [Calculator(6 * 7) -> 42]\nAction: [Calculator(42 + 1) -> 43]\nAnswer: 43"
    (made,) = api.generate("How many?", model=model, engine=engine_of(f"Question: How many?{trace}\n"))
    assert (made.text, made.plain, len(made.calls)) == (trace, "43", 2)


def test_a_prompt_longer_than_the_context_is_refused(tokenizer_folder):
    with pytest.raises(UserError, match=r"prompt 2 has .* context of 4,096"):
        api.generate(["It is", "x " * 5000], model=tokenizer_folder, engine=ENGINE)


@pytest.mark.model
def test_a_real_model_calls_the_calculator_and_uses_its_result():
    shown = "".join(f"{a} times {b} is [Calculator({a} * {b}) -> {a * b}] {a * b}.\n" for a, b in ((12, 34), (56, 21)))
    (made,) = api.generate(
        f"{shown}417 times 83 is", model="HuggingFaceTB/SmolLM2-135M", tools="calculator", max_tokens=7
    )
    assert made.text.startswith(" [Calculator(417 * 83) -> 34611] 34611.")
