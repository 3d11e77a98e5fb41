import pytest

from toolformer_ray.toolbox.arguments import MAX_INPUT_CHARS, InvalidArguments, format_arguments, parse_arguments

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


@pytest.mark.parametrize(
    "name", ["from", "as-of", "user.id", "$top", "page size", "2nd", "filter[a]", "µm", "a,b", "None"]
)
def test_a_parameter_may_have_any_name(name):
    schema = {"properties": {"note": {"type": "string"}, name: {"type": "integer"}}}
    arguments = {name: 4, "note": "x, from=1, as-of=2"}
    assert parse_arguments(schema, format_arguments(schema, arguments)) == arguments


@pytest.mark.parametrize("text", ["A7", 'query="A7"', "query=A7", 'query="a" or "b"'])
def test_a_lone_string_may_be_named_and_may_look_as_if_it_were(text):
    assert parse_arguments(ONE, 'query="A7"') == {"query": "A7"}
    assert parse_arguments(ONE, format_arguments(ONE, {"query": text})) == {"query": text}


@pytest.mark.parametrize("pattern", [r"^\p{L}+$", r"^(?<word>\p{Script=Latin}+)$"])
def test_a_pattern_is_read_as_javascript_writes_it(pattern):
    schema = {"properties": {"word": {"type": "string", "pattern": pattern}}}
    assert parse_arguments(schema, "café") == {"word": "café"}
    with pytest.raises(InvalidArguments, match="does not match"):
        parse_arguments(schema, "42")


@pytest.mark.parametrize("rule", [{"pattern": "("}, {"$ref": "urn:elsewhere"}])
def test_a_rule_that_cannot_be_read_is_left_to_the_tool(rule):
    assert parse_arguments({"properties": {"word": {"type": "string", **rule}}}, "fig") == {"word": "fig"}


@pytest.mark.parametrize(
    "schema",
    [
        {"allOf": [ONE]},
        {"anyOf": [ONE, ONE]},
        {"oneOf": [{"$ref": "#/definitions/one"}], "definitions": {"one": ONE}},
        {"$ref": "#/$defs/one", "$defs": {"one": {"allOf": [ONE]}}},
        {**ONE, "properties": {"query": {"$ref": "#/$defs/text"}}, "$defs": {"text": {"type": "string"}}},
    ],
)
def test_parameters_are_found_however_the_schema_is_composed(schema):
    assert parse_arguments(schema, "A7") == parse_arguments(schema, 'query="A7"') == {"query": "A7"}
    with pytest.raises(InvalidArguments):
        parse_arguments(schema, "")
