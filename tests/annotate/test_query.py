"""Calls of a tool that takes free text: where it is asked, with which words, and which results count."""

from dataclasses import replace

import pytest

from tests.tools.support import scanned
from toolformer_ray import Document, Settings, Site, UserError, Window, tool
from toolformer_ray.annotate.propose.proposers import default_proposers, left_to_model
from toolformer_ray.config import Config
from toolformer_ray.text.evidence import is_evidence

KEYWORDS = 'The office is in [Notes("billing office")] Lisbon.'
QUESTION = 'The office is in [Notes("Where is the billing office?")] Lisbon.'


def notes(results=(), demonstration=KEYWORDS, **details):
    """The tool, and the list of what it is asked."""
    asked = []

    @tool(demonstrations=[demonstration], **details)
    def notes(query: str, limit: int = 1) -> str | None:
        """Searches the notes."""
        asked.append(query)
        return dict(results).get(query)

    return notes, asked


@pytest.mark.parametrize(
    ("text", "keywords", "unfinished"),
    [
        ("Harlow Mill was built by Edda Crane.", "Harlow Mill built", "Harlow Mill was built by ..."),
        ("Harlow Mill is old. It opened on 3 May 1821.", "Harlow Mill opened", "Harlow Mill It opened on ..."),
        ("Selby lies low and its old wall has 14 gates.", "Selby low old wall", "Selby low and its old wall has ..."),
        ('Selby has a "new]" mayor, Ivo Marsh.', "Selby new mayor", "Selby has a new mayor, ..."),
        ("Selby’s old mayor was Ivo Marsh.", "Selby old mayor", "Selby’s old mayor was ..."),
        ("Мельницу построил Иван Петров.", "Мельницу построил", "Мельницу построил ..."),
    ],
)
def test_a_query_is_the_lead_in_worded_like_the_demonstrations(tokenizer_folder, text, keywords, unfinished):
    for demonstration, query in ((KEYWORDS, keywords), (QUESTION, unfinished)):
        search, asked = notes(demonstration=demonstration)
        scanned(search, tokenizer_folder, text)
        assert asked == [query]


def test_nothing_is_asked_before_a_name_that_the_window_has_given(tokenizer_folder):
    search, asked = notes()
    scanned(search, tokenizer_folder, "Edda Crane was a mason. The old mill was built by Crane.")
    assert asked == []


@pytest.mark.parametrize(
    ("text", "query", "result", "rest"),
    [
        (
            "Harlow Mill was built by Edda Crane.",
            "Harlow Mill built",
            "Harlow Mill > The mason Edda Crane built it.",
            " Edda Crane.",
        ),
        (
            "Die Mühle baute 1821 ein Maurer.",
            "Die Mühle baute",
            "Ein Fremder baute 1821 die Mühle am Fluss.",
            " 1821 ein Maurer.",
        ),
        ("पुरानी चक्की बनाई रमेश ने।", "पुरानी चक्की बनाई", "गाँव की पुरानी चक्की रमेश ने बनाई थी।", " रमेश ने।"),
        ("赵州桥的设计者是李春生。", "赵州桥的设计者是", "赵州桥 > 河北的赵州桥的设计者是隋朝工匠李春生。", "李春生。"),
    ],
)
def test_a_users_search_is_served_in_any_script(tokenizer_folder, text, query, result, rest):
    search, _ = notes({query: result})
    assert left_to_model(search, Config()) is None
    assert scanned(search, tokenizer_folder, text)[0] == [(f'"{query}"', rest)]


@pytest.mark.parametrize(
    ("text", "result", "counts"),
    [
        ("Harlow Mill was built by| Edda Crane.", "Edda Crane", True),
        ("Harlow Mill was built by| Edda Crane.", "Ivo Crane", False),
        ("Harlow Mill was built by| Edda Crane.", "Harlow Mill > Ivo Marsh built it. Edda Crane sold rye.", False),
        ("Harlow Mill was built by| Edda Crane.", "Selby Tower > The mason Edda Crane built it.", False),
        ("Harlow Mill was built by| Edda Crane.", '{"title": "Harlow Mill", "text": "Edda Crane built it."}', True),
        ("Harlow Mill was built in| Selby.", "Upton, Selby", False),
        ("Harlow Mill was built on| 3 May 1821.", "Workers built Harlow Mill by May 3, 1821.", True),
        ("Harlow Mill was built on| 3 May 1821.", "Workers built Harlow Mill by May 9, 1821.", False),
        ("Harlow Mill was built for| 950 pounds.", "They built Harlow Mill for 1,950 pounds.", False),
        ("Harlow Mill was built for| 950 pounds.", "They built Harlow Mill for 950.2 pounds.", True),
        ("Harlow Mill was built by Crane and| Marsh.", "Crane & Marsh built Harlow Mill.", False),
        ("Harlow Mill was built by the Guild of| Masons.", "The Guild of Masons built Harlow Mill.", False),
    ],
)
def test_a_result_counts_where_it_states_the_same_fact(text, result, counts):
    place, text = text.index("|"), text.replace("|", "")
    site = Site(Window(Document("d", text), 0, len(text), 0), place)
    assert is_evidence(site, '"Harlow Mill built"', result) == counts


def test_the_entry_for_a_key_need_not_repeat_it():
    text = "Post for internal audit goes to Dublin."
    site = Site(Window(Document("d", text), 0, len(text), 0), text.index(" Dublin"))
    assert is_evidence(site, "internal audit", "Third floor, Quay House, Dublin, since last spring")


def test_a_small_budget_goes_to_the_best_places_and_the_cut_is_counted(tokenizer_folder):
    search, asked = notes(remote=True)
    _, funnel = scanned(search, tokenizer_folder, "The old wall has 14 gates, and Harlow Mill was built by Edda Crane.")
    assert asked == ["gates Harlow Mill built"]
    assert (funnel.windows_cut, funnel.dropped["over_budget"]) == (1, 2)


def test_a_tool_with_side_effects_is_never_asked():
    search, _ = notes(read_only=False)
    assert all(each.needs_model for each in default_proposers(search, Config()))
    with pytest.raises(UserError, match="cannot serve"):
        default_proposers(replace(search, settings=Settings(proposers=("query",))), Config())
