import pytest

from toolformer_ray import Document, Site, Values, Window, is_writable, supplies_next_value
from toolformer_ray.text.languages import language_of


def site(marked):
    text = marked.replace("^", " ").replace("|", "")
    return Site(Window(Document("d", text), 0, len(text), 0), max(marked.find("^"), marked.find("|")))


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("Twenty-five vans took two thirds of the 1,200 crates.", ["25", "2", "2/3", "1200"]),
        ("The B-52 left at 7:30 on March 4, 2022 for its 3rd run of 10-12 days, agent 007 said.", []),
        ("It cost RMB1,250.5 million or EUR12.50, said the COP26 and GPT3.5 notes.", ["1250.5", "12.50"]),
        ("他在二〇二三的夏天买了一百零五个苹果和三四个梨。", ["2023", "105"]),
        ("1. A 4-year loan\n2. A 5km walk", ["4", "5"]),
        ("Sie kaufte zweihundertzehn Äpfel für 1.234,50 € auf dem Markt in der Stadt.", ["210", "1234.50"]),
        ("他买了二十五个苹果，每个16.50元，走了两万三千米。", ["25", "16.50", "23000"]),
    ],
)
def test_quantities_are_read_in_digits_and_in_words_and_codes_are_not(text, numbers):
    assert [each.text for each in Values(text, language_of(text)).numbers] == numbers


def test_a_unit_is_known_by_any_of_its_names():
    text = "Die Strecke ist 310 km lang, das sind rund 193 Meilen oder drei Stunden mit dem Auto."
    units = [each.unit for each in Values(text, language_of(text)).numbers]
    assert units == ["length-kilometer", "length-mile", "duration-hour"]


@pytest.mark.parametrize(
    ("text", "result", "equal"),
    [
        ("It is^620 km.", "619.6", True),
        ("It is^620 km.", "619.4", False),
        ("It is^(2,756 pounds)", "2755.78", True),
        ("It is^29% of it.", "0.293", True),
        ("It is^29 of it.", "0.293", False),
        ("It is^$2.5 million.", "2512000", True),
        ("It is^-4 today.", "4", False),
        ("It has about^522,000 people.", "522250", True),
        ("It has about^522,000 people.", "522600", False),
        ("It has about^522,000 people.", "522", False),
        ("It has about^5,000 people.", "5400", False),
        ("Of 3 kinds, this one is^$2.80.", "2.8", True),
        ("It is 2.8 kg, so^2.80 again.", "2.8", False),
        ("It is 2.8 kg, so^3 bags.", "2.8", False),
        ("Due on^December 1 at noon.", "2023-12-01", True),
        ("Due on^December 1, 2022.", "2023-12-01", False),
        ("It is a^cordless sander.", '{"name":"Cordless sander","sizes":(1,2)}', True),
        ("It has^2 sizes.", '{"name":"Cordless sander","sizes":(1,2)}', True),
        ("Its hash is^12e40099999999999999999999ab.", "12e40099999999999999999999ab", True),
        ("It has a^name.", '{"name":"Cordless sander"}', False),
        ("We go to^Graz.", "The parts are kept in our store at Graz, in the south.", True),
        ("仓库在|上海附近。", "上海", True),
    ],
)
def test_a_result_equals_a_value_as_far_as_the_text_rounds_it(text, result, equal):
    assert supplies_next_value(site(text), "", result) is equal


@pytest.mark.parametrize(
    ("input", "writable"),
    [("1250, 0.065", True), ('"2022-03-04"', True), ("30", False), ("3000000", False), ('"2022-06-19"', False)],
)
def test_look_ahead_goes_by_value_and_not_by_spelling(input, writable):
    place = site("On March 4, 2022 we lent $1,250 at 6.5%, for^30 days or 3 million, until June 19 (04 03).")
    assert is_writable(place, input) is writable
