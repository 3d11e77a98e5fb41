import datetime
import enum
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pydantic
import pytest

from tests.annotate.running import lookup_tool
from toolformer_ray.toolbox.outcome import Miss, Request
from toolformer_ray.toolbox.running import OpenTool


class Colour(enum.Enum):
    BLUE = "blue"


@dataclass
class Tin:
    colour: Colour


class Order(pydantic.BaseModel):
    day: datetime.date


class Opaque:
    pass


async def stream():
    yield "blue"


def outcome(value):
    """From a batch of a hand-built tool, whose other call is never harmed."""
    tool = lookup_tool({"a": value, "b": "fine"}, batch_size=2, read_only=False)
    first, second = OpenTool(tool).run([Request("a"), Request("b")])
    assert second.result == "fine"
    return first


@pytest.mark.parametrize(
    ("value", "text", "nested"),
    [
        ("blé".encode(), "blé", '"blé"'),
        (Colour.BLUE, "blue", '"blue"'),
        (Decimal("1E+3"), "1000", '"1000"'),
        (Fraction(1, 3), "1/3", '"1/3"'),
        (datetime.date(2024, 1, 5), "2024-01-05", '"2024-01-05"'),
        (np.datetime64("2024-01-05"), "2024-01-05", '"2024-01-05"'),
        (np.int64(4), "4", "4"),
        (np.array([0.1, np.nan], dtype=np.float32), "(0.1,null)", "(0.1,null)"),
        ({10, 9}, "(9,10)", "(9,10)"),
        (Tin(Colour.BLUE), '{"colour":"blue"}', '{"colour":"blue"}'),
        (Order(day="2024-01-05"), '{"day":"2024-01-05"}', '{"day":"2024-01-05"}'),
        (float("nan"), None, "null"),
        (Decimal("Infinity"), None, "null"),
        (0, "0", "0"),
    ],
)
def test_a_value_is_written_as_what_it_holds(value, text, nested):
    assert outcome(value).result == text
    assert outcome({"x": [value]}).result == f'{{"x":({nested})}}'


@pytest.mark.parametrize("value", [(each for each in "ab"), stream(), map(str, "ab"), Opaque(), len, b"\xff"])
def test_a_value_with_no_text_is_a_failure_that_names_its_type(value):
    for failed in (outcome(value), outcome({"x": [value]})):
        assert failed.drop is Miss.TOOL_FAILED and type(value).__name__ in failed.error
