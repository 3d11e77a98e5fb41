import datetime

import py3langid
import pytest
from babel import localedata
from babel.dates import format_date

from toolformer_ray.text.dates import read_dates
from toolformer_ray.text.languages import language

DAY = datetime.date(2019, 3, 15)


def read(text, code="en"):
    return [(text[d.start : d.end], d.year, d.month, d.day, d.weekday) for d in read_dates(text, language(code))]


@pytest.mark.parametrize(
    ("code", "sentence", "date", "parts"),
    [
        ("en", "It was {}.", "Friday, March 15, 2019", (2019, 3, 15, 4)),
        ("en", "It was {}.", "Fri. 15th Mar. 2019", (2019, 3, 15, 4)),
        ("en", "On the {}, we left.", "3rd of May", (None, 5, 3, None)),
        ("en", "In {} it rained.", "March of 1995", (1995, 3, None, None)),
        ("en", "LONDON, {} - Shares fell.", "SEPT 3", (None, 9, 3, None)),
        ("en", "Due {}.", "15-Mar-2019", (2019, 3, 15, None)),
        ("en", "Sent {}T10:00", "2019-03-15", (2019, 3, 15, None)),
        ("en", "Sent {}.", "3/15/2019", (2019, 3, 15, None)),
        ("en", "Sent {}.", "03/04/2019", (2019, None, None, None)),
        ("en", "At 9am on {} we left.", "March 3", (None, 3, 3, None)),
        ("en", "At 5pm {} we left.", "March 3", (None, 3, 3, None)),
        ("en", "At 10:15 {} we left.", "March 3", (None, 3, 3, None)),
        ("en", "Table 3 {}", "March 14, 2019", (2019, 3, 14, None)),
        ("en", "She lost 5kg in {}.", "May", (None, 5, None, None)),
        ("en", "We scored 5. {} was better.", "April", (None, 4, None, None)),
        ("en", "In {} 12.5% left.", "May", (None, 5, None, None)),
        ("de", "Am {} kam sie.", "Freitag, 15. März 2019", (2019, 3, 15, 4)),
        ("de", "Am {} kam sie.", "03.04.2019", (2019, 4, 3, None)),
        ("fr", "Le {}, il pleut.", "1er mars 2019", (2019, 3, 1, None)),
        ("fr", "En {} 12 personnes sont venues.", "mars", (None, 3, None, None)),
        ("es", "El {} llovió.", "viernes, 15 de marzo de 2019", (2019, 3, 15, 4)),
        ("pt", "Em {} choveu.", "1º de março de 2019", (2019, 3, 1, None)),
        ("ru", "Это было {} года.", "15 марта 2019", (2019, 3, 15, None)),
        ("ru", "Это было в {} года.", "марте 2019", (2019, 3, None, None)),
        ("ru", "Это было в {}.", "пятницу", (None, None, None, 4)),
        ("uk", "Сьогодні {}.", "п'ятниця", (None, None, None, 4)),
        ("pl", "Było to w {} roku.", "marcu 2019", (2019, 3, None, None)),
        ("cs", "Bylo to {} ráno.", "15. 3. 2019", (2019, 3, 15, None)),
        ("fi", "Se oli {}.", "maaliskuussa 2019", (2019, 3, None, None)),
        ("hu", "Ez {} volt.", "2019. március 15-én", (2019, 3, 15, None)),
        ("tr", "Toplantı {} günü.", "15 Mart 2019 Cuma", (2019, 3, 15, 4)),
        ("vi", "Vào ngày {} trời mưa.", "15 tháng 11 năm 2019", (2019, 11, 15, None)),
        ("ar", "في {} سافرنا", "١٥ مارس ٢٠١٩", (2019, 3, 15, None)),
        ("ko", "회의는 {}에 열렸다.", "2019년 3월 15일", (2019, 3, 15, None)),
        ("ko", "회의는 {}에 열렸다.", "금요일", (None, None, None, 4)),
        ("ja", "会議は{}に開かれた。", "２０１９年３月１５日（金）", (2019, 3, 15, 4)),
        ("ja", "会議は{}に開かれた。", "11月", (None, 11, None, None)),
        ("zh", "会议于{}举行。", "2019年3月15日星期五", (2019, 3, 15, 4)),
        ("zh", "会议于 {}举行。", "2019 年 3 月 15 日", (2019, 3, 15, None)),
        ("zh", "会议于{}举行。", "2019年3月", (2019, 3, None, None)),
    ],
)
def test_a_date_is_read_as_its_language_writes_it(code, sentence, date, parts):
    assert read(sentence.format(date), code) == [(date, *parts)]


@pytest.mark.parametrize("first", ["3rd of May", "May 3", "May"])
@pytest.mark.parametrize("second", ["2023-08-14", "2023/08/14", "14/08/2023", "14.08.2023"])
@pytest.mark.parametrize("gap", [", ", " "])
def test_a_date_takes_no_digits_from_the_next(first, gap, second):
    assert [date for date, *_ in read(first + gap + second)] == [first, second]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("en", "Mary, Mark, Janet and Julia met 3 Marines in 2019, and Augusta 5 times."),
        ("en", "They may march 20 miles."),
        ("en", "Version 1.2.3, part 2019-13-45, on 31/31/2019 or 2019-02-30."),
        ("ja", "3か月と15日かかる。"),
        ("pl", "Maria ma 2019 znaczków."),
    ],
)
def test_what_only_looks_like_a_date_is_none(code, text):
    assert read(text, code) == []


def test_every_language_that_can_be_identified_reads_its_own_long_date():
    codes = [code for code, _ in py3langid.rank("") if len(code) == 2 and localedata.exists(code)]
    written = {code: format_date(DAY, "long", language(code).locales[0]) for code in codes}
    assert len(codes) > 90
    found = {code: [date.in_year(None) for date in read_dates(written[code], language(code))] for code in codes}
    assert {code: written[code] for code in codes if found[code] != [DAY]} == {}


@pytest.mark.parametrize(
    ("others", "parts"), [("10/17/2023", (12, 1)), ("17/10/2023", (1, 12)), ("10/17/2023, 17/10/2023", (None, None))]
)
def test_other_dates_show_whether_the_day_comes_first(others, parts):
    assert read(f"Sent {others} and due 12/01/2023.")[-1][2:4] == parts
