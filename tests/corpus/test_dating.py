from datetime import date, datetime

import pytest

from tests.corpus.helpers import read, write
from toolformer_ray.corpus.dating import AmbiguousDate, date_in_url, parse_date
from toolformer_ray.errors import UserError


@pytest.mark.parametrize(
    "path",
    [
        "2017/03/09/a",
        "2017/3/9",
        "2017/03/09.html",
        "a/2017-03-09-b",
        "a_2017_03_09",
        "20170309/a",
        "a-20170309.html",
        "2017/mar/09/a",
        "2017/March/9/",
        "2017-03/09/a",
        "2017/0309/a",
        "march-9-2017",
        "09-Mar-2017/a",
        "2017/13/45/2017-03-09",
    ],
)
def test_the_usual_spellings_in_a_url_are_read(path):
    assert date_in_url(f"https://example.org/{path}") == "2017-03-09"


@pytest.mark.parametrize(
    "path",
    [
        "2017/03/",
        "2017/02/30/",
        "2017/03/10-best-films",
        "01/02/2017/",
        "item/120170309",
        "f20170309a",
        "a?from=2017-03-09",
        "2017/page/3/",
        "remembering-march-9-2017",
    ],
)
def test_what_is_no_whole_valid_date_of_the_page_gives_none(path):
    assert date_in_url(f"https://2017-03-09.example.org/{path}") is None


@pytest.mark.parametrize(
    "value",
    [
        *("2024-02-13", " 2024/2/13", "2024-02-13T23:30:00-08:00", "20240213", "13/02/2024", "2/13/2024", "13.02.2024"),
        *("Feb 13, 2024", "Tue, 13 Feb 2024 10:00:00 GMT", 20240213, 1707825600, 1707825600000),
        *(date(2024, 2, 13), datetime(2024, 2, 13, 9)),
    ],
)
def test_a_column_may_spell_its_date_in_any_clear_way(value):
    assert parse_date(value) == "2024-02-13"


@pytest.mark.parametrize("value", ["01/02/2024", "1.2.2024", "13/02/24"])
def test_an_ambiguous_spelling_is_never_guessed(value):
    with pytest.raises(AmbiguousDate):
        parse_date(value)


@pytest.mark.parametrize(
    "value", ["2024", "March 2024", "2024-02", "2024-02-30", "soon", "Monday, March 2024", "45335", "9" * 50]
)
def test_part_of_a_date_is_not_filled_in(value):
    with pytest.raises(ValueError):
        parse_date(value)


@pytest.mark.parametrize(
    "spelling", ["%Y-%m", "%d/%m", "%Y", "%Y %d", "%Y-%W", "%Y-%M-%d", "YYYY-MM-DD", "%d %d", "%Q"]
)
def test_a_format_that_spells_no_whole_day_is_refused(tmp_path, spelling):
    with pytest.raises(UserError, match="a day, a month and a year"):
        read(write(tmp_path / "a.jsonl", [{"text": "A.", "day": None}]), date_column="day", date_format=spelling)


@pytest.mark.parametrize("spelling", ["%y%m%d", "%Y-%j", "%G-W%V-%u", "%d %b %Y %H:%M"])
def test_any_format_of_a_whole_day_is_taken(spelling):
    assert parse_date(date(2024, 2, 13).strftime(spelling), spelling) == "2024-02-13"


def test_a_date_column_is_read_only_when_named_and_an_ambiguous_one_needs_a_format(tmp_path):
    url = "https://example.org/2017/03/09/"
    file = write(tmp_path / "a.jsonl", [{"text": "A.", "url": url, "date": day} for day in ("01/02/2024", None)])
    assert [each.date for each in read(file)[0]] == ["2017-03-09", "2017-03-09"]
    with pytest.raises(UserError, match=r"'01/02/2024' at .*a\.jsonl line 1.*date_format"):
        read(file, date_column="date")
    documents, _ = read(file, date_column="date", date_format="%d/%m/%Y")
    assert [each.date for each in documents] == ["2024-02-01", "2017-03-09"]
