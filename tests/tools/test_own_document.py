"""A search never cites the document that it annotates. Both recipes run their calls through `execute`."""

import asyncio
import pickle
from types import SimpleNamespace

import pytest

from tests.tools.support import build_index, results
from toolformer_ray import Cited, Document, Window, tool
from toolformer_ray.annotate.execution import Calls
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.toolbox.running import OpenTool
from toolformer_tools.qa import qa
from toolformer_tools.wikisearch import wikisearch

MILL = "Harlow Mill was built by Edda Crane."
TOWER = "Selby Tower was built by Ivo Marsh."
OTHER = "Long ago, and at great cost to the town, the mason Ivo Marsh built what is now called Selby Tower."
CHAPTERS = [f"Selby Tower was built in stage {number}." for number in range(200)]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    pages = [("", text) for text in (MILL.upper(), TOWER, OTHER, *CHAPTERS)]
    return build_index(tmp_path_factory.mktemp("own"), pages)


def annotated(tool, input, text):
    """The results of a call in the document's first window, and the funnel."""
    window, funnel = Window(Document("d", text), 0, 20, 0), Funnel()
    with OpenTool(tool) as opened:

        async def run(name, request):
            return pickle.loads(pickle.dumps(opened.run([request])[0]))

        async def outcome():
            return await Calls(SimpleNamespace(execute=run), tool, window, funnel).outcome(input)

        made = asyncio.run(outcome())
    funnel.dropped.update(filter(None, [made.drop]))
    return [made.result] if made.result else [], funnel


def test_a_call_that_only_the_document_answers_has_no_result(index):
    assert results(wikisearch(index), "Harlow Mill") == [MILL.upper()]
    for text in (MILL, "The hills are green. " * 500 + MILL):
        found, funnel = annotated(wikisearch(index), "Harlow Mill", text)
        assert (found, funnel.executed, funnel.dropped) == ([], 1, {"no_result": 1})


def test_a_search_goes_on_past_all_of_the_documents_passages(index):
    assert annotated(wikisearch(index), "Selby Tower built", "\n".join([TOWER, *CHAPTERS]))[0] == [OTHER]


@pytest.mark.model
def test_the_reader_answers_from_other_passages_alone(index):
    text = " ".join([MILL, TOWER, *CHAPTERS])
    assert annotated(qa(index), "Who built Harlow Mill?", text)[0] == []
    assert annotated(qa(index), "Who built Selby Tower?", text)[0] == ["Ivo Marsh"]


def test_a_users_tool_is_told_what_to_pass_over():
    @tool(demonstrations=["It was [Notes(tower)] Ivo."], retrieves=True)
    def notes(query: str, pass_over: tuple[str, ...] = ()) -> Cited:
        """Searches the notes."""
        id, text = next(each for each in {"a": TOWER, "b": OTHER}.items() if each[0] not in pass_over)
        return Cited(f"note {id}", {id: text})

    assert list(notes.parameters["properties"]) == ["query"]
    assert [annotated(notes, "tower", text)[0] for text in (MILL, TOWER)] == [["note a"], ["note b"]]


def test_a_call_with_invalid_arguments_is_not_counted_as_executed():
    @tool(demonstrations=["It is [Square(3)] 9."])
    def square(number: int) -> int:
        """Squares a number."""
        return number**2

    assert [annotated(square, input, MILL)[1].executed for input in ("k17", "4")] == [0, 1]
