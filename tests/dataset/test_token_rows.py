import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.dataset.token_rows import IGNORED, cut_documents
from toolformer_ray.errors import UserError
from toolformer_ray.text.calls import Call, insert_calls
from toolformer_ray.text.tokens import Encoder


def cut_document(row, encoder, **settings):
    ((_, examples),) = cut_documents([{"id": "a", **row}], Annotation(), encoder, **settings)
    return examples


@pytest.fixture(scope="module")
def encoder(tokenizer_folder):
    return Encoder.load(tokenizer_folder)


def document(words, chosen, window_words=6):
    """Calls before the chosen words, in windows that overlap by three words. Also each call's window, calls and all."""
    source = " ".join(words)
    starts = [len(" ".join([*words[:n], ""])) for n in range(len(words))] + [len(source) + 1]
    placed = [(starts[n] - 1, Call("Calculator", f"{n} * 1", f"{n}")) for n in sorted(chosen)]
    text, spans = insert_calls(source, placed)
    calls, windows = [], []
    for n, (offset, _), span in zip(sorted(chosen), placed, spans, strict=True):
        first = n - n % window_words
        start, end = starts[max(first - 3, 0)], starts[min(first + window_words, len(words))] - 1
        calls.append({"offset": offset, "window_start": start, "window_end": end, **span._asdict()})
        windows.append(insert_calls(source[start:end], [(at - start, c) for at, c in placed if start < at < end])[0])
    return text, calls, windows


def learned(example):
    return [label for label in example["labels"] if label != IGNORED]


@given(data=st.data(), max_tokens=st.integers(24, 300))
def test_every_token_is_learned_once_and_every_call_whole_with_its_window(encoder, data, max_tokens):
    vocabulary = st.sampled_from(["the", "depot", "apples.\n\nSo", "🍐é", "<s>", "12"])
    words = data.draw(st.lists(vocabulary, min_size=20, max_size=120))
    text, calls, windows = document(words, data.draw(st.sets(st.integers(1, len(words) - 1), max_size=25)))
    examples = cut_document({"text": text, "calls": calls}, encoder, max_tokens=max_tokens, mask_results=False)
    assert [token for example in examples for token in learned(example)] == encoder.encode(text)
    for example in examples:
        ids, labels = example["input_ids"], example["labels"]
        assert len(ids) == len(labels) <= max_tokens
        assert all(label in (token, IGNORED) for token, label in zip(ids, labels, strict=True))
        assert ids[0] == encoder.start_id not in ids[1:]
        shown = encoder.decode(ids[1:])
        assert shown.count("[") == shown.count("]")
    for call, window in zip(calls, windows, strict=True):
        [teacher] = [each for each in examples if text[call["start"] : call["end"]] in encoder.decode(learned(each))]
        if len(encoder.encode(f" {window}")) < max_tokens - 4:
            assert window in encoder.decode(teacher["input_ids"])


def test_masking_hides_just_what_the_tool_writes(encoder):
    text, calls, _ = document(["so", "the", "2", "apples"], {2})
    [example] = cut_document({"text": text, "calls": calls}, encoder, max_tokens=99, mask_results=True)
    assert encoder.decode(example["input_ids"][1:]) == "so the [Calculator(2 * 1) -> 2] 2 apples"
    assert encoder.decode(learned(example)) == "so the [Calculator(2 * 1) -> 2 apples"


def test_plain_text_is_cut_between_words(encoder):
    examples = cut_document({"text": "zebra " * 20 + "zebra", "calls": []}, encoder, max_tokens=15, mask_results=False)
    assert {word for each in examples for word in encoder.decode(learned(each)).split()} == {"zebra"}


def test_a_call_that_fits_no_example_is_refused(encoder):
    text, calls, _ = document(["so", "the", "2"], {2})
    with pytest.raises(UserError, match="raise --max-tokens"):
        cut_document({"text": text, "calls": calls}, encoder, max_tokens=5, mask_results=False)


def test_text_without_spaces_is_cut_between_letters(encoder):
    text = "每箱二十四瓶，十七箱共四百零八瓶。" * 5
    examples = cut_document({"text": text, "calls": []}, encoder, max_tokens=21, mask_results=True)
    assert len(examples) > 1 and "".join(encoder.decode(learned(each)) for each in examples) == text
