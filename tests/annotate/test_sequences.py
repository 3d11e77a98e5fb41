import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.tokenizer_styles import STYLES, styled_encoder
from toolformer_ray import Document, Window
from toolformer_ray.annotate.sequences import Tokenized

pytestmark = pytest.mark.parametrize("style", STYLES)

PIECES = [
    "The",
    "baker",
    "1400",
    "29",
    " ",
    " ",
    "  ",
    "\n",
    ".\n\n",
    "\u00a0",
    "cafe\u0301",
    "😀",
    "[",
    "<|endoftext|>",
]


def tokenized(style, text, weights="words", start=0, calls_from=0):
    return Tokenized(Window(Document("d", text), start, len(text), calls_from), styled_encoder(style), weights)


def test_encode_adds_no_prefix_and_no_special_token(style):
    encoder = styled_encoder(style)
    for text in ("[Calculator(2 * 8) -> 16]", " The baker", "a <|endoftext|> b"):
        assert encoder.decode(encoder.encode(text)) == text
        assert encoder.start_id not in encoder.encode(text)


@given(pieces=st.lists(st.sampled_from(PIECES), max_size=20))
def test_a_position_is_a_space_before_a_word_where_a_token_starts(style, pieces):
    text = "skipped The" + "".join(pieces) + "baker"
    tokens = tokenized(style, text, start=8, calls_from=8)
    for offset, index in tokens.positions.items():
        assert offset > 8 and text[offset] == " " and not text[offset + 1].isspace()
        rest = styled_encoder(style).decode(tokens.ids[index:])
        assert unicodedata.normalize("NFC", rest) == unicodedata.normalize("NFC", text[offset:])


def test_every_single_space_of_plain_text_is_a_position_outside_the_context(style):
    text = "The cafe\u0301 😀 sold 29 cakes.\n\nThe baker"
    spaces = [i for i, char in enumerate(text) if char == " "]
    assert list(tokenized(style, text).positions) == spaces
    assert list(tokenized(style, text, calls_from=spaces[2]).positions) == spaces[2:]


def test_each_token_of_a_word_gets_the_words_weight(style):
    encode = styled_encoder(style).encode
    words = [" 29", " cakes", " and", " 16", " more"]
    expected = [weight / 15 for weight, word in zip((5, 4, 3, 2, 1), words, strict=True) for _ in encode(word)]
    assert len(encode(" 29")) > 1
    assert tokenized(style, "sold" + "".join(words) + " rolls").weights(4) == expected


def test_weights_stop_at_the_windows_end_and_at_sixteen_tokens(style):
    assert tokenized(style, "The baker sold", "tokens").weights(3) == [5 / 15, 4 / 15]
    assert tokenized(style, "The " + "😀" * 30 + " baker").weights(3) == [5 / 15] * 16


def test_white_space_alone_belongs_to_the_next_word(style):
    tokens = tokenized(style, "The baker\tsold")
    assert tokens.weights(3)[:2] == [5 / 15, 4 / 15]


def test_without_spaces_a_position_is_the_first_character_of_a_word_and_a_letter_is_a_word(style):
    text, encode = "卖了120个，共：$36。", styled_encoder(style).encode
    tokens = tokenized(style, text)
    assert [text[offset] for offset in tokens.positions] == ["了", "1", "个", "共", "$"]
    assert tokens.weights(2)[: len(encode("120个"))] == [5 / 15] * len(encode("120")) + [4 / 15] * len(encode("个"))
