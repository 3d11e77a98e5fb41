"""The index, and the two tools that read it."""

import sys
from types import SimpleNamespace

import pytest

from tests.tools.support import build_index, results, scanned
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
    ("text", "inputs"),
    [
        ("They say Frankenstein was written by Mary Shelley.", ['"say Frankenstein written"']),
        ("They say Frankenstein was written by Mary Wollstonecraft.", []),
        (f"I read it again. {PASSAGES['Frankenstein']}", []),  # the search finds the document itself
    ],
)
def test_a_search_counts_where_its_snippet_states_the_next_fact(index, tokenizer_folder, text, inputs):
    found, _ = scanned(wikisearch(index), tokenizer_folder, text)
    assert [input for input, _ in found] == inputs


def test_a_lead_in_is_read_only_in_a_sentence_that_could_finish_it(index, monkeypatch):
    read = []

    def answer(questions, contexts, min_confidence):
        read.extend(contexts)
        return [None] * len(questions)

    reader = SimpleNamespace(Reader=lambda *_: SimpleNamespace(answer=answer))
    monkeypatch.setitem(sys.modules, "toolformer_tools.reader", reader)
    calls = [{"question": f"{each} ..."} for each in ("Lima was founded in", "Lima was sacked in", "barges carry")]
    qa(index).open()(calls)
    assert read == [["Lima. It was founded in 1535 on the Pacific coast."], [], []]
    qa(index).paper_open()(calls[:1])
    assert read[-1] == [f"Lima. {PASSAGES['Lima']}"]


@pytest.mark.model
def test_the_reader_gives_a_short_answer_or_none(index):
    questions = ("Who wrote Frankenstein?", "When was Lima founded?", "Who invented the zeppelin?")
    assert results(qa(index), *questions, "Lima was founded in ...") == ["Mary Shelley", "1535", None, "1535"]


def test_passages_that_are_mostly_unreadable_give_no_index(tmp_path):
    (tmp_path / "passages.jsonl").write_text('{"text": "Lima is a city."}\n' + "{broken\n" * 11)
    with pytest.raises(UserError, match=r"11 of 12 records .* raise --max-rejected-share"):
        api.index(tmp_path / "passages.jsonl", tmp_path / "index")
    assert api.index(tmp_path / "passages.jsonl", tmp_path / "index", max_rejected_share=1) == 1
