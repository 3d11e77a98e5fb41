import datetime

import pytest

from toolformer_ray import Document, Site, Window
from toolformer_tools.calendar import calendar, describe

TODAY = "Today is Wednesday, March 6, 2019."


def followed(text):
    """What follows each call that would be scored."""
    window = Window(Document("d", text), 0, len(text), 0)
    sites = [Site(window, proposal.offset) for proposal in calendar.propose(window)]
    return [site.after.strip() for site in sites if calendar.evidence(site, "", TODAY)]


def test_the_result_is_spelled_as_in_the_paper():
    assert describe(datetime.date(2019, 3, 6)) == TODAY


def test_without_a_date_there_is_no_result():
    assert calendar.open()([{}, {"date": "2019-03-06"}]) == [None, TODAY]


@pytest.mark.parametrize(
    ("before", "date"),
    [
        ("Posted on", "March 6, 2019"),
        ("Updated", "Wednesday, 6th Mar. 2019"),
        ("The mayor said on", "Wednesday"),
        ("These are the figures as of", "March 2019"),
        ("Prices have not risen so far in", "2019"),
    ],
)
def test_a_mention_of_the_present_is_tried(before, date):
    assert followed(f"{before} {date}") == [date]


@pytest.mark.parametrize(
    "text",
    [
        "She was born on March 6, 1984 in a barn.",
        "The show opens on Wednesday, April 10.",
        "We meet every Wednesday at noon.",
        "It happened last March in town.",
        "Take bus 2019 to the coast.",
        "They joined the Marching band.",
    ],
)
def test_another_date_or_a_chance_match_is_not(text):
    assert followed(text) == []


def test_a_date_that_the_window_already_gave_is_not_tried_again():
    assert len(followed("Posted on March 6, 2019. Edited on March 6, 2019.")) == 1
