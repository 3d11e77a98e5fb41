import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tokenizer_styles import STYLES, styled_encoder
from toolformer_ray import Document, Window
from toolformer_ray.text.windows import cut_windows

PIECES = ["The", " baker", " sold", " 1400", " rolls.", ".\n\n", " ", "\n", "\r\n", "\t", " café", "😀", "x" * 40]


def cut(text, tokens, context=0, style="llama3"):
    return list(cut_windows(Document("d", text), styled_encoder(style), tokens, context))


@pytest.mark.parametrize("style", STYLES)
@given(
    pieces=st.lists(st.sampled_from(PIECES), max_size=80), repeats=st.sampled_from([1, 30]), context=st.integers(0, 9)
)
def test_windows_cover_the_text_once_and_keep_to_their_size(style, pieces, repeats, context):
    text = "".join(pieces) * repeats
    cuts = cut(text, 12, context, style)
    encode = styled_encoder(style).encode
    covered = sum(each for each in cuts if isinstance(each, int))
    done = 0
    for window in (each for each in cuts if isinstance(each, Window)):
        body = text[window.calls_from : window.end]
        assert window.text == window.text.strip()
        assert done <= window.calls_from and window.start <= window.calls_from < window.end
        assert len(encode(" " + body.lstrip())) <= 12
        assert len(encode(" " + window.text)) <= 12 + context
        covered += len("".join(body.split()))
        done = window.end
    assert covered == len("".join(text.split()))


def test_a_paragraph_end_beats_a_sentence_end_which_beats_a_space():
    assert cut("The baker sold rolls and cakes\nThe baker sold. The baker made more", 12)[0].text.endswith("and cakes")
    assert cut("The baker sold rolls and more cakes. The baker made more and more rolls", 12)[0].text.endswith("cakes.")
    assert cut("baker sold " * 20, 12)[0].text == ("baker sold " * 6).strip()


def test_context_is_the_text_just_before():
    second = cut("baker sold " * 20, 12, context=4)[1]
    assert second.document.text[second.start : second.calls_from] == "sold baker sold"


def test_a_run_that_cannot_be_cut_is_skipped_and_counted():
    first, skipped, last = cut("The baker " + "z" * 100_000 + " sold rolls", 12, context=4)
    assert (first.text, skipped, last.text) == ("The baker", 100_000, "sold rolls")


def test_a_script_without_spaces_is_cut_at_its_sentence_ends_and_else_between_letters():
    sentences = cut("今天卖了苹果。" * 40, 64)
    assert len(sentences) > 3 and all(each.text.endswith("。") for each in sentences)
    for text in ("今天卖了苹果。" * 40, "今日は12個のりんごを売った" * 40, "วันนี้ขายแอปเปิ้ล" * 40):
        windows = cut(text, 64, context=20)
        assert "".join(text[each.calls_from : each.end] for each in windows) == text
        assert all(each.start < each.calls_from for each in windows[1:])
