import pytest

from toolformer_ray.toolbox.arguments import MAX_INPUT_CHARS, InvalidArguments, parse_arguments

ONE = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
SEVERAL = {
    "type": "object",
    "properties": {"amount": {"type": "number"}, "unit": {"enum": ["km", "mi"]}, "stops": {"type": "array"}},
    "required": ["amount"],
}


@pytest.mark.parametrize(
    ("input", "query"),
    [("Danube mouth", "Danube mouth"), ('"Danube mouth"', "Danube mouth"), ("a, b=2", "a, b=2"), ("it's", "it's")],
)
def test_a_lone_string_takes_the_input_as_it_is(input, query):
    assert parse_arguments(ONE, input) == {"query": query}


def test_several_parameters_take_literals_by_place_or_name():
    assert parse_arguments(SEVERAL, '-3.5, stops=(1, 2), unit="km"') == {"amount": -3.5, "unit": "km", "stops": [1, 2]}


@pytest.mark.parametrize(
    "input",
    ["", '"three"', '3, "au"', '3, "km", (), 4', "3, amount=4", "3, speed=4", "1e999", "2 ** 8", "3) + f(4", "(" * 999],
)
def test_what_does_not_fit_the_schema_is_invalid(input):
    with pytest.raises(InvalidArguments):
        parse_arguments(SEVERAL, input)


def test_input_is_never_run(tmp_path):
    with pytest.raises(InvalidArguments):
        parse_arguments(SEVERAL, f"open({str(tmp_path / 'made')!r}, 'w')")
    assert not list(tmp_path.iterdir())


def test_input_past_the_limit_is_refused():
    with pytest.raises(InvalidArguments, match="limit"):
        parse_arguments(ONE, "x" * (MAX_INPUT_CHARS + 1))
