"""What the index finds, whatever the spelling, and what identifies it."""

import os
import shutil
import unicodedata
from pathlib import Path

import pytest

from tests.tools.support import build_index, results
from toolformer_ray import UserError, api, content_words
from toolformer_ray.toolbox.outcome import Request
from toolformer_ray.toolbox.running import OpenTool
from toolformer_tools.extras import pinned
from toolformer_tools.lucene import MAX_PASSAGE_CHARS, Index, IndexSource
from toolformer_tools.pages import lookup, search
from toolformer_tools.wikisearch import wikisearch

TITLES = ["C", "C++", "C#", "The Who", "It", "!!!", "MAD", "Mad", "Malmö", "Zürich", "Łódź", "Dune (novel)", "Oak"]
TITLES += ["दिल्ली", "दाल", "Αθήνα", "北京", "東京", "서울"]
PAGES = [
    *((title, f"This is page {number}.") for number, title in enumerate(TITLES)),
    *((f"Oak {number}", "Oak, oak and oak.") for number in range(250)),
    *(("Oak", f"Ring {number} is thin.") for number in range(60)),
    ("Tea", "人们每天都喝很多的水。" * 60 + "龙井茶产于杭州。它很有名。"),
    ("Rail", "東海道新幹線はとても速いです。"),
    ("Rice", "ฉันชอบกินข้าวผัดมาก"),
    ("Ferry", "It sails all day long. " * 30 + "It calls at Tromsø and Besançon."),
]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return build_index(tmp_path_factory.mktemp("index"), PAGES)


def titles(tool, *inputs):
    return [each and each.partition(" > ")[0] for each in results(tool, *inputs)]


@pytest.mark.parametrize("tool", [search, wikisearch])
def test_a_title_finds_its_page_in_any_spelling(index, tool):
    wanted = {title: title for title in TITLES} | {unicodedata.normalize("NFD", title): title for title in TITLES}
    wanted |= {"c++": "C++", "the who": "The Who", "Malmo": "Malmö", "LODZ": "Łódź", "ΑΘΗΝΑ": "Αθήνα"}
    wanted |= {"Dune": "Dune (novel)"}
    assert titles(tool(index), *wanted) == list(wanted.values())


def test_a_sign_is_part_of_a_title(index):
    assert results(search(index), "C+")[0].startswith("No such page. Similar: C")


def test_words_are_found_inside_text_and_choose_the_snippet(index):
    wanted = {"龙井茶": "龙井茶产于杭州", "新幹線": "新幹線", "ข้าวผัด": "ข้าวผัด", "tromso": "Tromsø"}
    for result, part in zip(results(wikisearch(index), *wanted), wanted.values(), strict=True):
        assert part in result


def test_lookup_reads_the_whole_page_in_any_spelling(index):
    asked = [("Ferry", "besancon"), ("Tea", "杭州"), ("Oak", "ring 59")]
    with OpenTool(lookup(index)) as opened:
        found = opened.run([Request(string, {"page": page, "occurrence": 0}) for page, string in asked])
    assert [each.result for each in found] == [
        "It calls at Tromsø and Besançon.",
        "龙井茶产于杭州。",
        "Ring 59 is thin.",
    ]


def test_a_word_keeps_its_combining_marks():
    assert content_words("The दिल्ली of Zu\u0308rich, 1,535.5 m²") == ["दिल्ली", "zürich", "1535.5", "m²"]


def test_a_very_long_passage_is_stored_in_parts_that_lose_nothing(tmp_path):
    text = "The road goes on. " * (MAX_PASSAGE_CHARS // 8)
    parts = Index(IndexSource.of(build_index(tmp_path, [("Road", text)]))).page("Road")
    assert len(parts) == 3 and "".join(part.text for part in parts) == text


def test_the_version_follows_the_passages_and_not_the_folder(tmp_path):
    first, again, changed = (
        build_index(tmp_path, [("Lima", text)], name)
        for name, text in {"a": "A city.", "b": "A city.", "c": "A pity."}.items()
    )
    copy = str(shutil.copytree(first, tmp_path / "copy"))
    version = wikisearch(first).version
    assert [wikisearch(each).version == version for each in (copy, again, changed)] == [True, True, False]
    assert "index" in version and "/" not in version


def test_an_index_of_an_earlier_release_opens_and_searches():
    old = str(Path(__file__).parent / "stored/index-0.3.0")
    assert titles(wikisearch(old), "capital of Peru", "Malmo\u0308") == ["Lima", "Malmö"]
    assert results(search(old), "lima") == ["Lima > Lima is the capital of Peru. It was founded in 1535."]


def test_an_index_follows_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        folder = Path(build_index(tmp_path, PAGES[:1]))
    finally:
        os.umask(before)
    assert folder.stat().st_mode & 0o777 == 0o750
    assert {file.stat().st_mode & 0o777 for file in folder.iterdir()} == {0o640}


def test_a_failed_build_leaves_nothing(tmp_path):
    (tmp_path / "passages.jsonl").write_text('{"text": "Lima is a city."}\n' + "{broken\n" * 11)
    with pytest.raises(UserError):
        api.index(tmp_path / "passages.jsonl", tmp_path / "index")
    assert os.listdir(tmp_path) == ["passages.jsonl"]


def test_a_model_is_pinned_to_the_cached_commit(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    commit, repository = "ab" * 20, tmp_path / "models--team--reader"
    for name, text in {"refs/main": commit, f"snapshots/{commit}/config.json": "{}"}.items():
        (repository / name).parent.mkdir(parents=True)
        (repository / name).write_text(text)
    assert pinned("team/reader", None) == (commit, f"team/reader@{commit}")


def test_a_model_folder_is_identified_by_its_content(tmp_path):
    versions = []
    for weights in (b"one", b"one", b"two"):
        (tmp_path / "model.safetensors").write_bytes(weights)
        versions.append(pinned(str(tmp_path), None))
    assert versions[0] == versions[1] != versions[2]
