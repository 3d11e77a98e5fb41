import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolformer_ray import UserError
from toolformer_ray.chains.demonstrations import parse_demonstration
from toolformer_ray.chains.traces import (
    Step,
    from_source,
    gives_answer,
    parse_step,
    pruned,
    render,
    source_of,
    suppliers,
)
from toolformer_ray.text.calls import Call, insert_calls, safe_result

QUESTION = "Where was the author of Emma born, 12 or 30 miles away?"


def step(input, result, thought="", tool="Search"):
    return Step(thought, Call(tool, input, result))


@given(st.text(), st.lists(st.tuples(st.text(), st.text()), min_size=1, max_size=4), st.text())
def test_a_trace_is_its_source_with_the_calls_inserted(question, pairs, answer):
    steps = [step("x", safe_result(result), safe_result(thought)) for thought, result in pairs]
    source, offsets = source_of(question, steps, answer)
    calls = list(zip(offsets, (each.call for each in steps), strict=True))
    assert insert_calls(source, calls)[0] == render(question, steps, answer)
    assert from_source(source, calls) == (question, steps, answer)


def test_a_line_gives_a_thought_and_a_call_but_never_a_result():
    assert parse_step("Thought: Add [them]. [Calculator(1 + 2) -> 4]") == step(
        "1 + 2", None, "Add (them).", "Calculator"
    )
    assert parse_step("Thought: Hm.") == Step("Hm.")
    assert parse_step("Action:") is parse_step("Observation: 4") is None


@pytest.mark.parametrize(
    ("input", "expected"),
    [
        ("Jane Austen", [0]),
        ("Emma author", []),
        ("1,200 * .5", [2, 3]),
        ("120 + 5", []),
        ("30 - 1", [4]),
        ("4 + 6", [5]),
    ],
)
def test_a_step_depends_on_those_that_found_what_its_input_uses(input, expected):
    earlier = [
        step("Emma", "Emma > A novel whose author is Jane Austen."),
        step("novel", "Novel > Austen wrote six, in 30 years."),
        step("12 * 100", "1200"),
        step("1 / 2", "0.50"),
        step("60 / 2", "30"),
        step("16 / 4", "4"),
    ]
    assert suppliers(QUESTION, earlier, input) == expected


def test_a_step_gives_the_answer_only_if_it_adds_it():
    found = step("Jane Austen", "Jane Austen > Born in Steventon, Hampshire.")
    assert gives_answer(QUESTION, found, "Steventon")
    assert not gives_answer(QUESTION, found, "Steventon Rectory") and not gives_answer(QUESTION, found, "Jane Austen")


@pytest.mark.parametrize(
    ("thought", "stays"),
    [("I need the birthplace.", True), ("Clueless is a film.", False), ("That did not help.", False)],
)
def test_a_thought_goes_if_it_leans_on_a_dropped_step(thought, stays):
    steps = [
        step("Emma film", "Clueless > Its birthplace is in a novel.", "Find the birthplace."),
        step("Emma", "x", thought),
    ]
    assert [each.thought for each in pruned(QUESTION, steps, {1})] == [thought if stays else ""]


def test_a_demonstration_is_a_whole_trace_with_its_results():
    text = "Question: Q?\nThought: Hm.\nThought: Add. [Calculator(1 + 2) -> 3]\nAnswer: 3"
    shown = parse_demonstration(f"{text}\n")
    assert render(shown.question, shown.steps, shown.answer) == text
    for wrong in ("", text.replace(" -> 3", ""), text.replace("Answer", "So"), text.replace("Thought: Hm", "Hm")):
        with pytest.raises(UserError, match="is no trace"):
            parse_demonstration(wrong)


@pytest.mark.parametrize("input", ["80 * 25%", "80 * 1/4", "80 * .25"])
def test_a_result_supplies_an_input_that_spells_its_value_otherwise(input):
    assert suppliers("What is the share?", [Step("", Call("Calculator", "3 / 12", "0.25"))], input) == [0]
