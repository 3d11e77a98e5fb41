import json
import subprocess
import sys

import pytest

from toolformer_ray import UserError, api
from toolformer_ray.errors import RunError
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.toolbox.outcome import Request
from toolformer_ray.toolbox.running import OpenTool

CODE = '''
from toolformer_ray import tool

@tool(demonstrations=["The fence is [Area(2, 3)] 6 square metres."])
def area(width: int, height: int) -> int:
    """Multiplies two sides."""
    return width * height

def plain(side: int) -> int:
    return side
'''


@pytest.fixture
def file(tmp_path):
    (tmp_path / "shapes.py").write_text(CODE)
    return tmp_path / "shapes.py"


def load(**entry):
    return load_tools(api.job(tools={"mine": entry}))["mine"]


def test_a_tool_is_found_by_path_or_module_and_takes_the_jobs_settings(file, monkeypatch):
    monkeypatch.syspath_prepend(file.parent)
    for source in (f"{file}:area", "shapes:area"):
        loaded = load(source=source, threshold=3)
        assert (loaded.name, loaded.settings.threshold, loaded.settings.lowest_gain) == ("Area", 3, 1.5)


def test_a_tool_is_found_by_entry_point(file, monkeypatch):
    metadata = file.parent / "shapes-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: shapes\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[toolformer_ray.tools]\narea = shapes:area\n")
    monkeypatch.syspath_prepend(file.parent)
    assert api.call("Area(4, height=5)") == "20"


@pytest.mark.parametrize(
    ("demonstration", "message"),
    [
        ("It is 6 square metres.", "needs a call"),
        ("It is [Size(2, 3)] 6.", "calls Size"),
        ("It is [Area(2, 3) -> 6] 6.", "shows a result"),
        ("[Area(2, 3)] 6 it is.", "a space on each side"),
        ("It is [Area(2)] 6.", "'height' is a required property"),
    ],
)
def test_demonstrations_are_checked(file, demonstration, message):
    with pytest.raises(UserError, match=message):
        load(source=f"{file}:area", demonstrations=[demonstration])


def test_a_function_with_no_decorator_and_a_misspelt_tool_get_their_remedies(file):
    with pytest.raises(UserError, match="@tool"):
        load(source=f"{file}:plain")
    with pytest.raises(UserError, match="calculator"):
        load_tools(api.job(tools=["calculater"]))


@pytest.mark.parametrize(
    ("arguments", "status", "output"),
    [
        (["Calculator(400 / 1400)"], 0, "0.29\n"),
        (["Calendar()", "--date", "2023-01-30"], 0, "Today is Monday, January 30, 2023.\n"),
        (["Area(4, 5)", "--config", "job.yaml"], 0, "20\n"),
        (["Calculator(1 / 0)"], 1, ""),
        (["WikiSearch(Danube)"], 2, ""),
    ],
)
def test_the_call_command(file, arguments, status, output):
    (file.parent / "job.yaml").write_text(json.dumps({"tools": {"mine": {"source": "shapes.py:area"}}}))
    command = [sys.executable, "-m", "toolformer_ray", "call", *arguments]
    done = subprocess.run(command, cwd=file.parent, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (status, output)
    assert "Traceback" not in done.stderr


LATE = """
import dataclasses, enum
from typing import TYPE_CHECKING
from toolformer_ray import tool

if TYPE_CHECKING:
    from decimal import Decimal

@tool(demonstrations=["It is [Paint(red)] red."])
def paint(colour: {kind}) -> Decimal:
    "Names a colour."
    return colour.name

type Shade = Hue
type Hue = Colour
type Price = Decimal

@dataclasses.dataclass
class Tin:
    price: Decimal

class Colour(enum.Enum):
    RED = "red"
"""


@pytest.mark.parametrize("kind", ["Colour", "'Colour'", "Shade"])
def test_a_type_may_be_defined_further_down_and_a_return_type_not_at_all(file, kind):
    file.write_text(LATE.format(kind=kind))
    with OpenTool(load(source=f"{file}:paint")) as opened:
        assert opened.tool.parameters["properties"]["colour"]["enum"] == ["red"]
        assert opened.run([Request("red")])[0].result == "RED"


@pytest.mark.parametrize("kind", ["Decimal", "list[Decimal] | None", "Price", "Tin"])
def test_a_parameters_type_that_never_resolves_is_named(file, kind):
    file.write_text(LATE.format(kind=kind))
    with pytest.raises(UserError, match="parameter colour needs Decimal"):
        load(source=f"{file}:paint")


def test_a_single_call_keeps_to_the_time_out(file):
    file.write_text(CODE.replace("width * height", "sum(range(10**15))"))
    with pytest.raises(RunError, match=r"Area failed: no answer in 0\.1 s"):
        api.call("Area(1, 2)", config=api.job(tools={"area": {"source": f"{file}:area", "pool": {"timeout": 0.1}}}))
