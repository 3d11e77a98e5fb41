from decimal import ROUND_HALF_UP, Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolformer_tools.arithmetic import calculate


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("400 / 1400", "0.29"),
        ("27 + 4 * 2", "35"),
        ("10-3-2", "5"),
        ("64 / 8 / 2", "4"),
        ("(2 + 3) * -4", "-20"),
        ("37 / 10", "3.70"),
        ("0.1 + 0.2", "0.30"),
        ("1.005 * 1", "1.01"),
        ("-1 / 8", "-0.13"),
        ("3 / 1000", "0.003"),
        ("-1 / 3000", "-0.00033"),
        ("1 / 20", "0.05"),
        ("1 / 30", "0.033"),
        ("0.0999 * 1", "0.10"),
        ("2.5 * 4", "10"),
        ("1,200,000 / 1,000", "1200"),
        ("658,893 / 11.4%", "5779763.16"),
        ("15 % * 80", "12"),
        ("007 + .5", "7.50"),
        ("6 × 7 ÷ 2 − 1", "20"),
        ("99999999999999999999 + 1", "100000000000000000000"),
    ],
)
def test_arithmetic_is_exact(expression, result):
    assert calculate(expression) == result


@pytest.mark.parametrize(
    "expression",
    [
        *("", " ", "1 +", "()", "1 / 0", "1 / (2 - 2)", "9 ** 9 ** 9", "7 // 2", "7 % 2", "1,20", "1,2345", "1 2"),
        *("1.2.3", "2(3)", "1e9", "0x10", "...", "n0", "__import__('os')", "1 + ٢", "1\n+ 2"),
        *("1+" * 200 + "1", "-" * 60 + "1"),
    ],
)
def test_anything_else_has_no_result(expression):
    assert calculate(expression) is None


@given(st.integers(-(10**6), 10**6), st.integers(1, 999))
def test_quotients_round_half_away_from_zero(a, b):
    assert Decimal(calculate(f"{a} / {b}", digits=0)) == (Decimal(a) / b).quantize(Decimal("0.01"), ROUND_HALF_UP)


@given(st.text("0123456789+-*/().,% ", max_size=30))
def test_no_text_raises(expression):
    result = calculate(expression)
    assert result is None or Decimal(result).is_finite()
