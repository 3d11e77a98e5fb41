import pytest

from tests.tools.support import results
from toolformer_ray import Document, Site, Window
from toolformer_ray.config import Config
from toolformer_ray.toolbox.loading import load_tool
from toolformer_tools.arithmetic import calculate
from toolformer_tools.calculator import calculator


def whole(text):
    return Window(Document("d", text), 0, len(text), 0)


def proposed(text):
    """The inputs proposed for the word after `^` that also pass the evidence check."""
    window = whole(text.replace("^", " "))
    site = Site(window, text.index("^"))
    inputs = [each.input for each in calculator.propose(window) if each.offset == site.offset]
    return [each for each in inputs if calculator.evidence(site, each, calculate(each))]


@pytest.mark.parametrize(
    ("text", "expression"),
    [
        ("We had 1,250 bricks and used 475, so^775 are left.", "1250 - 475"),
        ("Each of the 36 tiles costs $2.50, a total of^$90.00 for the floor.", "2.50 * 36"),
        ("The 3 owners split £1,000, which is^£333.33 for each.", "1000 / 3"),
        ("It drew 1,000 visits in 30 days (about^33 a day).", "1000 / 30"),
        ("The coat was $260 until they took 35% off, a saving of^$91 to me.", "260 * 0.35"),
        ("Rent was $840 and rose by 5 percent, so it is now^$882 a month.", "840 * (1 + 0.05)"),
        ("Of 1400 entrants, 400 passed. That is^29% of them.", "400 / 1400"),
        ("Sales went from 66 to 140 units, a^112 percent increase.", "(140 - 66) / 66"),
        ("Twenty-five vans carry twelve boxes each, so^300 boxes go out.", "25 * 12"),
        ("She had 146 stamps and gave half away, so^73 are left.", "146 / 2"),
        ("Of the 84 pupils, two thirds of them walk, so^56 pupils walk.", "84 * 2/3"),
        ("We saw 113 gulls, 47 terns and 29 ducks,^189 birds in all.", "113 + 47 + 29"),
        ("The film lasts 3 hours. How many minutes is that? It is^180 minutes.", "3 * 60"),
        ("Out of 1400 participants, 400 (or^29%) passed the test.", "400 / 1400"),
        ("The price rose from $400 to $500, an increase of^25%.", "(500 - 400) / 400"),
        ("Orders were $101.0 million, up $5.3 million or^5.5% on the year.", "5.3 / (101.0 - 5.3) * 100"),
        ("Sales of $1.25 billion less costs of $317 million leave^$933 million.", "1250 - 317"),
        ("The scores were 71, 88 and 96, for a mean of^85.", "(71 + 88 + 96) / 3"),
        ("North 412 377 South 238 251 East 164 119 Total^814 747", "412 + 238 + 164"),
        ("The farm picked 1834 apples and then 1921 apples. That is^3755 apples.", "1834 + 1921"),
        ("The teacher gave Mary 347 stickers and gave Janet 286 stickers, or^633.", "347 + 286"),
        ("Der Wagen kostete 12.500 € und der Anhänger 3.250 €, zusammen also^15.750 €.", "12500 + 3250"),
        ("Il a acheté douze chaises à 16,50 € chacune, ce qui lui a coûté^198 €.", "12 * 16.50"),
        ("It was lit in 1874 and went dark in 1991,^117 years later.", "1991 - 1874"),
    ],
)
def test_a_worked_out_number_is_solved_for(text, expression):
    assert [sorted(each.split()) for each in proposed(text)[:1]] == [sorted(expression.split())]


@pytest.mark.parametrize(
    "text",
    [
        "The firm raised $964 million, and its shares cost $327. The difference is^$637 million.",
        "The van cost €12.500 and the trailer cost €3.250, so the total was^€15.750 for both.",
        "So there was a 7% rise between 2015 and^2022 in total.",
        "Models B-112 and C35 gave way to^147 others.",
        "Doors open at 7:30 and 11:45 on March 19 or 23 June, so^42 in total.",
        "We had 240 chairs and 120 tables, so^120 tables in total.",
        "The total is^775 once we take 475 from 1,250.",
    ],
)
def test_a_coincidence_is_not_proposed(text):
    assert proposed(text) == []


@pytest.mark.parametrize(
    ("input", "writable"), [("146/2", True), ("146 * 0.5", True), ("73 * 1", False), ("146 - 73", False)]
)
def test_an_operand_may_be_implied_but_may_not_come_from_after_the_call(input, writable):
    text = "She had 146 stamps and gave half away, so 73 are left in 2 albums."
    assert calculator.writable(Site(whole(text), text.index(" 73")), input) is writable


@pytest.mark.parametrize(
    ("fits", "misfits"),
    [
        ("We went 140 miles and 300 miles, 440 in all.", "It took 140 hours and 300 miles, 440 in all."),
        ("Tea for 12 at a price of $15 is $180.", "Tea at $12 and cake at $15 is $180."),
    ],
)
def test_kinds_that_do_not_fit_make_a_hit_far_likelier_to_be_chance(fits, misfits):
    sound, odd = (min((each.chance for each in calculator.propose(whole(text))), default=1) for text in (fits, misfits))
    assert odd > 10 * sound


def test_a_long_number_is_a_smaller_chance_than_a_short_one():
    long, short = (
        next(iter(calculator.propose(whole(f"We had {a} and {b}, so {a + b} in all."))))
        for a, b in ((811, 346), (8, 3))
    )
    assert long.chance * 50 < short.chance


@pytest.mark.parametrize(
    ("text", "sampled"),
    [
        ("12 rows of 7 make 84", True),
        ("a total of 84 seats", True),
        ("12 rows and 7 doors", False),
        ("12, 7 or 31", False),
    ],
)
def test_the_papers_heuristic(text, sampled):
    assert calculator.heuristic(whole(text)) == sampled


@pytest.mark.parametrize(("recipe", "result"), [("guided", "0.003"), ("paper", "0.00")])
def test_a_small_result_keeps_its_digits_except_as_published(recipe, result):
    assert results(load_tool(Config(recipe=recipe), "calculator"), "3 / 1000") == [result]


def test_a_result_that_was_rounded_away_is_no_evidence():
    site = Site(whole("3 grams in 1,000 pills is 0.003 grams."), 25)
    assert [calculator.evidence(site, "3 / 1000", result) for result in ("0.003", "0.00")] == [True, False]
