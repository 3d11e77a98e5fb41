import datetime

import pytest

from toolformer_ray import Document, Site, Window
from toolformer_tools.calendar import calendar, describe

TODAY = "Today is Wednesday, March 6, 2019."


def whole(text, date="2019-03-06"):
    return Window(Document("d", text, date=date), 0, len(text), 0)


def marked(text):
    """With a bar at each place where a call would be scored."""
    window = whole(text)
    for offset in sorted((proposal.offset for proposal in calendar.propose(window)), reverse=True):
        assert calendar.evidence(Site(window, offset), "", TODAY)
        text = f"{text[:offset]}|{text[offset:]}"
    return text


def test_the_result_is_spelled_as_in_the_paper():
    assert describe(datetime.date(2019, 3, 6)) == TODAY


def test_without_a_date_there_is_no_result():
    assert calendar.open()([{}, {"date": "2019-03-06"}]) == [None, TODAY]
    assert list(calendar.propose(whole("Posted on March 6, 2019.", date=None))) == []


@pytest.mark.parametrize(
    "text",
    [
        "Posted on| March 6, 2019",
        "Updated| Wednesday, 6th Mar. 2019",
        "Wednesday,| March 6, 2019\n\nA bridge has opened.",
        "The mayor said on| Wednesday",
        "The mayor said on| Tuesday that it was done.",
        "On| Monday, the council met.",
        "The vote was held on| February 28 in the town hall.",
        "These are the figures as of| March 2019",
        "Prices have not risen so far in| 2019",
        "It opened three years ago, in| 2016.",
        "Sales fell last year, in| 2018.",
        "It ends next month, in| April.",
        "We meet next Friday,| March 15.",
        "We left two days ago, on| Monday.",
        "It opened in 1998,| 21 years ago.",
        "It opened in 1998, and has stood for| twenty-one years.",
        "She was born on June 9, 1980, and is| 38 years old.",
        "The fair begins on March 26, in| 20 days.",
        "It is due on March 15, which is next| Friday.",
        "Sales fell in 2018, that is,| last year.",
        "Die Brücke wurde vor drei Jahren, also| 2016, für den Verkehr freigegeben.",
        "Le pont a été ouvert en 1998, il y a| 21 ans, par le maire de la ville.",
        "El puente se abrirá al público pasado mañana,| viernes, según el alcalde.",
        "Мост был открыт 3 года назад, в| 2016 году, сообщил мэр города.",
        "这座大桥于1998年建成，也就是|21年前，当时全市都来庆祝。",
        "この橋は昨年、つまり|2018年に開通しました。",
        "시장은 다리가 내일| 목요일에 개통된다고 밝혔다.",
    ],
)
def test_a_call_goes_before_what_follows_from_today(text):
    assert marked(text.replace("|", "")) == text


@pytest.mark.parametrize(
    "text",
    [
        "She was born on March 6, 1984 in a barn.",
        "It happened on July 4, 1984, a Wednesday.",
        "The show opens on Wednesday, April 10.",
        "It was signed on Monday, March 6.",
        "It was signed on January 15, 2019.",
        "It happened in March last year.",
        "It happened last Thursday.",
        "It opened three years ago, unlike the 2011 bridge.",
        "It opened in 1998 and took 12 years to build.",
        "It opened in 1998 and is 21 metres long.",
        "It costs $2019 and weighs 2019 kg, or 2,019 at most.",
        "They joined the Marching band with Mark.",
    ],
)
def test_another_date_or_a_shared_part_gets_none(text):
    assert marked(text) == text
    assert not any(calendar.evidence(Site(whole(text), offset), "", TODAY) for offset in range(len(text)))


def test_what_the_window_already_gave_of_today_is_not_asked_again():
    text = "Posted on| March 6, 2019. Edited on March 6, 2019. It opened three years ago, in 2016."
    assert marked(text.replace("|", "")) == text


def test_the_less_a_date_says_the_likelier_it_is_chance():
    dates = ("March 6, 2019", "March 6", "March 4", "Wednesday", "Tuesday")
    chances = [proposal.chance for date in dates for proposal in calendar.propose(whole(f"It was on {date}."))]
    assert len(set(chances)) == len(dates) and chances == sorted(chances)


def test_offsets_are_the_documents_and_the_context_takes_no_call():
    text = "Hello. It opened in 1998, on a Wednesday. That was 21 years ago."
    window = Window(Document("d", text, date="2019-03-06"), text.index("It"), len(text), text.index(" That"))
    assert [proposal.offset for proposal in calendar.propose(window)] == [text.index(" 21")]
