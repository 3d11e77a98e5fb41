from fractions import Fraction

import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from toolformer_ray.text.languages import language
from toolformer_ray.text.numbers import read_numbers


def values(text, code="en"):
    return [float(number.value) for number in read_numbers(text, language(code))]


@pytest.mark.parametrize(
    ("code", "text", "found"),
    [
        ("en", "1,862 km in 14 days, at 3.5 an hour and .5 more.", [1862, 14, 3.5, 0.5]),
        ("en", "It fell to -$5, then $-6, then −7; a B-3 flew in 10-12 days", [-5, -6, -7, 3, 10, 12]),
        ("en", "$964 million, £2.5bn, $3M and 5m of rope", [964e6, 2.5e9, 3e6, 5]),
        ("en", "3/4, 1 1/2, 2½ and ¼", [0.75, 1.5, 2.5, 0.25]),
        ("en", "version 1.2.3 of items 1,2,30", [1, 2, 30]),
        ("en", "€1.234,50 or €12,50 or 1'234.5 or 12,34,567", [1234.5, 12.5, 1234.5, 1234567]),
        ("en", "€12.500 may be either, unlike $0.125 and $1.125 billion", [0.125, 1.125e9]),
        ("de", "12.500 € und 16,50 €, 3.5 Meter, 2 Billionen, 4 Mio. €", [12500, 16.5, 3.5, 2e12, 4e6]),
        ("fr", "5 000 $ et 1\u202f234,5 mètres, soit 3 milliards", [5000, 1234.5, 3e9]),
        ("zh", "售价为3.5万元，气温-4度，共１２个", [35000, -4, 12]),
        ("ja", "3万5000円と1億2000万円、-2万45円", [35000, 1.2e8, -20045]),
        ("en", "RMB1,250, EUR3.4m and USD2 billion at COP26", [1250, 3.4e6, 2e9, 26]),
        ("ar", "٣٫٥ و ١٢", [3.5, 12]),
    ],
)
def test_numbers_are_read_as_their_language_writes_them(code, text, found):
    assert values(text, code) == found


def test_a_number_has_its_signs_and_its_place():
    text = "From $1,250.00 by 29 per cent to 15 € or 7%"
    found = [(text[each.start : each.end], each.text, each.currency, each.percent) for each in read_numbers(text)]
    assert found == [
        ("$1,250.00", "1250.00", "$", False),
        ("29 per cent", "29", "", True),
        ("15 €", "15", "€", False),
        ("7%", "7", "", True),
    ]


@pytest.mark.parametrize(
    ("text", "result", "equal"),
    [("620", "619.6", True), ("2,756", "2755.78", True), ("64.9", "64.86", True), ("0.003", "0.00", False)],
)
def test_a_result_is_rounded_as_far_as_the_text_rounds(text, result, equal):
    (number,) = read_numbers(text)
    assert number.is_rounded(Fraction(result)) is equal


@given(st.decimals(-(10**9), 10**9, places=2), st.sampled_from(["en", "de", "fr", "es", "ru", "hi", "ja", "sv"]))
def test_what_a_locale_writes_is_read_back(value, code):
    assert values(f"x {format_decimal(value, locale=code)} x", code) == [float(value)]


@given(st.text("0123456789.,/-$% ½'m٣", max_size=20))
def test_no_text_raises(text):
    assert all(abs(number.value) >= 0 and number.start < number.end for number in read_numbers(text))
