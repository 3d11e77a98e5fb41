"""The index, and the two tools that read it."""

import pytest

from tests.tools.support import build_index, proposed, results
from toolformer_ray import UserError, api
from toolformer_tools.qa import qa
from toolformer_tools.wikisearch import wikisearch

FILLER = "Barges carry grain and timber along it for most of the year. " * 12
PASSAGES = {
    "Danube": f"The Danube is a river of Europe. {FILLER}Its delta shelters pelicans. {FILLER}",
    "Frankenstein": "Frankenstein is a novel of 1818, written by Mary Shelley during a wet summer.",
    "Lima": "Lima is the capital of Peru. It was founded in 1535 on the Pacific coast.",
}


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return build_index(tmp_path_factory.mktemp("search"), PASSAGES.items())


def test_search_gives_the_title_and_the_part_that_fits_the_query(index):
    lima, delta, nothing = results(wikisearch(index), "capital of Peru", "Danube delta", "zeppelin")
    assert lima == f"Lima > {PASSAGES['Lima']}"
    assert delta.startswith("Danube > ")
    assert "pelicans" in delta
    assert nothing is None


def test_no_character_of_a_query_is_an_operator(index):
    found = results(wikisearch(index), "-Lima", "title:(Lima~ AND NOT", "Lima" + " x" * 1900, "*:*")
    assert [each and each.partition(" > ")[0] for each in found] == ["Lima", "Lima", "Lima", None]


def test_a_missing_index_names_the_command_that_builds_one(tmp_path):
    for index in (None, str(tmp_path)):
        with pytest.raises(UserError, match="toolformer index"):
            wikisearch(index)


def test_an_index_is_never_overwritten(index):
    with pytest.raises(UserError, match="exists already"):
        api.index(f"{index}.jsonl", index)


@pytest.mark.parametrize(
    ("text", "supported"),
    [
        ("They say Frankenstein was written by Mary Shelley.", True),
        ("They say Frankenstein was written by Mary Wollstonecraft.", False),
        (f"I read it again. {PASSAGES['Frankenstein']}", False),  # the search finds the document itself
    ],
)
def test_a_snippet_is_evidence_where_it_states_the_next_fact(index, text, supported):
    tool = wikisearch(index)
    (site, input), *_ = (each for each in proposed(tool, text) if each[0].after.startswith(" Mary"))
    assert "Mary" not in input
    assert tool.evidence(site, input, *results(tool, input)) == supported


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("Lima was founded in 1535.", "When was Lima founded?"),
        ("Lima lies on the coast. It was founded in 1535.", "When was Lima founded?"),
        ("Frankenstein is a novel written by Mary Shelley.", "Who was Frankenstein written by?"),
        ("Mary Shelley (born 30 August 1797) wrote it.", "When was Mary Shelley born?"),
        ("The Danube is a long river.", "What is the Danube?"),
    ],
)
def test_a_question_stands_alone_and_needs_only_the_text_before(index, text, question):
    tool = qa(index)
    site, input = proposed(tool, text)[-1]
    assert input == f'"{question}"'
    assert tool.writable(site, input)


def test_an_answer_is_evidence_only_where_the_text_goes_on_with_it(index):
    tool = qa(index)
    ((site, input),) = proposed(tool, "Frankenstein was written by Mary Shelley.")
    assert [tool.evidence(site, input, each) for each in ("Mary Shelley", "Percy Shelley")] == [True, False]


def test_a_definition_must_agree_in_more_than_one_word(index):
    tool = qa(index)
    ((site, input),) = proposed(tool, "Mary Shelley was an English novelist.")
    answers = ("an English novelist and editor", "an English painter", "English")
    assert [tool.evidence(site, input, each) for each in answers] == [True, False, False]


@pytest.mark.model
def test_the_reader_gives_a_short_answer_or_none(index):
    questions = ("Who wrote Frankenstein?", "When was Lima founded?", "Who invented the zeppelin?")
    assert results(qa(index), *questions) == ["Mary Shelley", "1535", None]


def test_passages_that_are_mostly_unreadable_give_no_index(tmp_path):
    (tmp_path / "passages.jsonl").write_text('{"text": "Lima is a city."}\n' + "{broken\n" * 11)
    with pytest.raises(UserError, match=r"11 of 12 records .* raise --max-rejected-share"):
        api.index(tmp_path / "passages.jsonl", tmp_path / "index")
    assert api.index(tmp_path / "passages.jsonl", tmp_path / "index", max_rejected_share=1) == 1
