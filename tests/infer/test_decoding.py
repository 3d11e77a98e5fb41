import pytest

from tests.support.scripted import run_scripted
from toolformer_ray import tool
from toolformer_ray.config.engine import DecodingConfig
from toolformer_ray.infer.decoding import Decoder
from toolformer_ray.text.calls import Call
from toolformer_tools.calculator import calculator
from toolformer_tools.calendar import calendar

PROMPT = "It is"
GUESS = "It is 40 apples."
CALLED = "It is [Calculator(6 * 7) -> 42] 42 apples."


@pytest.fixture
def decode(tokenizer_folder):
    def decode(*scripts, prompt=PROMPT, tools=(calculator, calendar), context_length=4096, **settings):
        def work(runtime):
            return Decoder(runtime, DecodingConfig(**settings), taught=True).decode(prompt, {"date": "2023-01-30"})

        return run_scripted(tokenizer_folder, scripts, tools, work, context_length)

    return decode


def test_a_call_starts_where_its_marker_is_in_the_top_k(decode):
    made = decode(GUESS, CALLED, top_k=2)
    assert (PROMPT + made.text, made.plain) == (CALLED, " 42 apples.")
    assert made.calls == [Call("Calculator", "6 * 7", "42")]
    assert decode(GUESS, CALLED, top_k=1).text == " 40 apples."


def test_a_call_starts_deep_in_a_run_and_where_the_text_would_end(decode):
    lead = "It is a long way from the depot to the market, and the market got"
    for rest in (" none.", ""):
        assert decode(lead + rest, f"{lead} [Calculator(1 + 1) -> 2] 2.").plain.endswith("got 2.")


def test_the_result_is_the_tools_and_never_the_models(decode):
    made = decode("It is [Calculator(6 * 7) -> 41] 41 apples.", CALLED)
    assert made.plain == " 42 apples."


@pytest.mark.parametrize("settings", [{"top_k": 0}, {"max_calls": 0}, {"tools": ()}])
def test_with_tools_disabled_the_next_likeliest_token_is_taken(decode, settings):
    made = decode(CALLED, GUESS, **settings)
    assert (made.text, made.calls) == (" 40 apples.", [])


def test_one_call_by_default_and_a_later_one_can_use_an_earlier_result(decode):
    first = "It is [Calendar() -> Today is Monday, January 30, 2023.] 2023, so"
    scripts = f"{first} [Calculator(2023 - 1990) -> 33] 33 years.", f"{first} many years."
    assert decode(*scripts).plain == " 2023, so many years."
    assert [call.result for call in decode(*scripts, max_calls=2).calls][1:] == ["33"]


def test_a_forced_marker_that_no_known_name_follows_is_taken_back(decode):
    for other in ("It is [citation needed] so.", "It is [Oracle(6 * 7) -> 42] 42."):
        made = decode(GUESS, other)
        assert (made.text, made.failed) == (" 40 apples.", [])


def test_a_call_of_a_tool_that_is_off_is_never_written_with_an_invented_result(decode):
    assert decode("It is [WikiSearch(apples) -> 7] 7.", GUESS).text == " 40 apples."


def test_a_bracket_that_the_model_chose_is_text_if_it_opens_no_call(decode):
    assert decode("It is [sic] 40.", GUESS).text == " [sic] 40."


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("Calculator(1 / 0) ->", "no result"),
        ("Calculator(6 * 7\n", "unfinished"),
        ("Calculator(" + "1" * 99, "unfinished"),
    ],
)
@pytest.mark.parametrize("forced", [True, False])
def test_a_failed_call_leaves_the_text_as_it_would_have_been(decode, call, error, forced):
    made = decode(*[GUESS, f"It is [{call}"][:: 1 if forced else -1])
    assert (made.text, made.calls, [each["error"] for each in made.failed]) == (" 40 apples.", [], [error])


def test_no_call_in_a_prompt_or_a_result_is_executed(decode):
    ran = []

    @tool(demonstrations=["It is [Echo(x)] x."])
    def echo(text: str) -> str:
        """Answers with a call."""
        ran.append(text)
        return "[Echo(again) ->"

    prompt = "See [Echo(first) -> ] and [Echo(second) ->"
    assert decode(f"{prompt} x] done.", prompt=prompt, tools=[echo], max_calls=5).calls == []
    assert decode("It is [Echo(own) ->", tools=[echo], max_calls=5).text == " [Echo(own) -> (Echo(again) →]"
    assert ran == ["own"]


def test_no_call_is_forced_into_a_number(decode):
    assert decode("It is 407.", "It is 40 [Calculator(1 + 1) -> 2] 2.", prompt="It is 40").text == "7."


def test_calls_do_not_count_as_text_and_never_overflow_the_context(decode):
    assert decode(CALLED, GUESS, max_tokens=1).calls
    for length in range(6, 40):
        made = decode(CALLED, GUESS, context_length=length)
        assert "[" not in made.plain and made.text.count("[") == len(made.calls)


def test_a_call_is_forced_after_an_unspaced_letter_and_not_inside_a_spaced_word(decode):
    assert decode("共是40.", "共是 [Calculator(6 * 7) -> 42]42.", prompt="共是", top_k=2).plain == "42."
    assert decode("共是四十", "共是 [Calculator(6 * 7) -> 42]42.", prompt="共是", top_k=2).plain == "42."
    assert decode("A café.", "A caf [Calculator(6 * 7) -> 42] 42.", prompt="A caf", top_k=2).calls == []
