import pytest

from toolformer_ray.evals.metrics import first_number_matches, interval, within_first_words, without_calls
from toolformer_ray.text.answers import exact_match


@pytest.mark.parametrize(
    ("text", "gold", "right"),
    [
        (" 8 apples, not 9.", "8", True),
        (" 8 apples, not 9.", "9", False),
        (" 5+3=8", "8", True),
        (" 5 + 3 = 8 and 8 + 1 = 9", "5", False),
        (" 51.\n\nNext, 2 + 2 = 4", "51", True),
        (" 5 = five", "5", True),
        (" $1,250.00.", "1250", True),
        (" 12, 500 of them", "12", True),
        (" 18", "8", False),
        (" 8.5", "8", False),
        (" -3", "3", False),
        (" -3", "-3", True),
        (" a B-3 bomber", "3", True),
        (" .5", "0.5", True),
        (" 0.33", "0.3333333", True),
        (" 0.3", "0.3333333", False),
        (" 0.00", "0.001", False),
        (" eight", "8", False),
        (" -$5", "-5", True),
        (" $-5", "-5", True),
        (" −5", "-5", True),
        (" −5", "5", False),
        (" -US$5", "-5", True),
        (" －5", "-5", True),
        (" 1/2 of it", "0.5", True),
        (" 1/2 of it", "1", False),
        (" 2.5 million", "2500000", True),
        (" 0.0033", "0.003333", True),
    ],
)
def test_math_reads_the_first_number_or_the_one_after_an_equals_sign(text, gold, right):
    assert first_number_matches(text, [gold]) is right


@pytest.mark.parametrize(
    ("count", "text", "gold", "right"),
    [
        (5, " a small town near Paris.", "Paris", True),
        (5, " a very small town near Paris.", "Paris", False),
        (5, ' - "a small town near PARIS"', "Paris", True),
        (5, " Parisian", "Paris", False),
        (5, " the city of New York", "New York", True),
        (5, " the big city of New York", "New York", False),
        (20, " word" * 19 + " Lima", "Lima", True),
        (20, " word" * 20 + " Lima", "Lima", False),
        (10, " 14.5 days", "14", False),
        (10, " anything", "?", False),
        (10, " about -40 degrees", "40", False),
        (10, " from 1914-1918", "1918", True),
        (10, " some 1,200 people", "1200", True),
        (10, " दिल्ली में", "दाल", False),
    ],
)
def test_a_gold_answer_must_stand_whole_within_the_first_words(count, text, gold, right):
    assert within_first_words(count, text, ["never said", gold]) is right


def test_neither_a_calls_operands_nor_its_result_are_an_answer():
    assert without_calls(" [Calculator(5 + 3) -> 8] 9 and [Calculator(2 * 4").split() == ["9", "and"]
    assert not within_first_words(5, without_calls(" [QA(Where?) -> Paris] Rome"), ["Paris"])


@pytest.mark.parametrize(
    ("text", "gold", "right"),
    [
        ("The Black Sea.", "black sea", True),
        ("Black Sea coast", "Black Sea", False),
        ("$1,250.00", "1250", True),
        ("1.5", "15", False),
        ("-4", "4", False),
        ("A", "the", False),
        ("", "", False),
        ("3.5 km", "35 km", False),
        ("35.0 km", "35km", True),
        ("1/2", "12", False),
        ("1/2", "0.5", True),
        ("1 1/2 cups", "1.5 cups", True),
        ("3:30", "330", False),
        ("10-12", "1012", False),
        ("10–12", "10-12", True),
        ("1.2.3", "12.3", False),
        ("-$5", "−5", True),
        ("-4 °C", "4 °C", False),
        ("$5", "€5", False),
        ("$5", "5%", False),
        ("25%", "25", True),
        ("3 million", "3,000,000", True),
        ("3 million", "3", False),
        ("<5", ">5", False),
        ("C++", "C", False),
        ("C#", "C", False),
        ("“The U.S.”", "US", True),
        ("Zu\u0308rich", "Zürich", True),
        ("May 3, 1990", "may 3 1990", True),
    ],
)
def test_exact_match(text, gold, right):
    assert exact_match(text, [gold]) is right


def test_the_interval_is_wilsons():
    assert interval(20, 100) == pytest.approx((0.1334, 0.2888), abs=1e-4)
    assert interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
