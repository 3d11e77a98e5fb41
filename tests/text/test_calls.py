from hypothesis import given
from hypothesis import strategies as st

from toolformer_ray.text.calls import (
    CALL,
    MAX_RESULT_CHARS,
    NAME,
    Call,
    insert_calls,
    is_valid_input,
    parse_call,
    remove_spans,
    safe_result,
)

tricky = st.lists(
    st.sampled_from(["[", "]", "(", ")", "-", ">", " -> ", " ", "\n", "\\1", "é", "😀"]) | st.text(max_size=3)
)
texts = tricky.map("".join)
calls = st.builds(
    Call, st.from_regex(NAME, fullmatch=True), texts.filter(is_valid_input), st.none() | texts.map(safe_result)
)


@given(calls)
def test_parsing_undoes_formatting(call):
    assert parse_call(str(call)) == call


@given(st.from_regex(CALL, fullmatch=True))
def test_formatting_undoes_parsing(text):
    assert str(parse_call(text)) == text


@given(texts | st.text(), st.data())
def test_removing_the_spans_restores_the_source(source, data):
    offsets = sorted(data.draw(st.sets(st.integers(0, len(source)), max_size=4)))
    placed = [(offset, data.draw(calls.filter(lambda call: call.result is not None))) for offset in offsets]
    text, spans = insert_calls(source, placed)
    assert remove_spans(text, [(span.start, span.end) for span in spans]) == source
    for span, (_, call) in zip(spans, placed, strict=True):
        assert text[span.start : span.end] == f" {call}"
        assert text[span.result_start : span.end - 1] == call.result


def test_a_call_goes_before_the_space():
    text, _ = insert_calls("earned $10.", [(6, Call("Calculator", "0.2 * 50", "10"))])
    assert text == "earned [Calculator(0.2 * 50) -> 10] $10."


def test_the_empty_form_keeps_its_arrow():
    assert str(Call("Calculator", "400 / 1400", "")) == "[Calculator(400 / 1400) -> ]"


def test_a_result_cannot_close_or_open_a_call():
    assert safe_result(" a]\r\n[B(1) -> 2\x00\ud800 ") == "a) (B(1) → 2"
    assert len(safe_result("word " * 10**6)) <= MAX_RESULT_CHARS
