import datetime
import enum
from dataclasses import replace
from typing import Literal

import pytest

from tests.annotate.running import annotate
from tests.support.fakes import FakeEngine
from toolformer_ray import Settings, UserError, tool
from toolformer_ray.annotate.propose.proposers import left_to_model
from toolformer_ray.config import Config
from toolformer_ray.text.calls import Call, insert_calls, remove_spans
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.outcome import Request
from toolformer_ray.toolbox.running import Declined, OpenTool
from toolformer_tools.calculator import calculator

ANY = Settings(threshold=-100, floor=-100, min_odds=-100)
METRES = {"km": 1000, "miles": 1609.344, "m": 1, "feet": 0.3048}


@tool(demonstrations=['It is 12 miles, or [Convert(12, "miles", "km")] 19.3 km.'], settings=ANY)
def convert(value: float, source: Literal[*METRES], target: Literal[*METRES]) -> float:
    """Converts a length."""
    return round(value * METRES[source] / METRES[target], 2)


@tool(demonstrations=['From 3 May 2021, 10 days on is [Later("2021-05-03", 10)] May 13.'], settings=ANY)
def later(start: datetime.date, days: int, hours: int = 0) -> datetime.date | None:
    """Gives the date some days later."""
    return start + datetime.timedelta(days) if days < 1000 else None


@tool(demonstrations=["At 5% a year, $200 earns [Interest(amount=200, rate=0.05)] $10."], settings=ANY)
def interest(amount: float, rate: float) -> float:
    """Gives a year's interest."""
    return round(amount * rate, 2)


@tool(demonstrations=["Item QL-8 costs [Product(QL-8)] $12.40."], settings=ANY)
def product(sku: str) -> dict | None:
    """Describes a product."""
    return {"HX-204": {"price": 84.5, "stores": ["Utrecht", "上海"]}}.get(sku)


@tool(demonstrations=["The design team is in [Office(design)] Vienna."], settings=ANY)
def office(team: str) -> str | None:
    """Gives a team's city."""
    return {"customer care": "Cork"}.get(team)


@tool(demonstrations=["Paris has [People(Paris)] 2,100,000 people."], settings=ANY)
def people(city: str) -> int | None:
    """Counts a city's people."""
    return 281754 if city in ("St. Louis", "Rio de Janeiro", "The Hague", "L'Aquila", "乌鲁木齐") else None


@tool(demonstrations=["Order 1234 went to [Order(1234)] Leeds."], settings=ANY)
def order(id: int) -> str | None:
    """Says where an order went."""
    return {88231: "Graz"}.get(id)


@tool(demonstrations=['From 3 May 2021, 10 days on is [Due("2021-05-03T00:00:00Z", 10)] May 13.'], settings=ANY)
def due(start: datetime.datetime, days: int) -> datetime.datetime:
    """Gives the moment some days later."""
    return start + datetime.timedelta(days)


@pytest.fixture
def engine(tokenizer_folder):
    return FakeEngine(Encoder.load(tokenizer_folder))


def annotated(engine, tool, text):
    calls, _ = annotate(Config(), [tool], engine, text)
    marked, spans = insert_calls(text, [(call.offset, Call(call.tool, call.input)) for call in calls])
    assert remove_spans(marked, [(span.start, span.end) for span in spans]) == text
    return marked


@pytest.mark.parametrize(
    ("tool", "marked"),
    [
        (convert, 'The pipe runs for 385 miles, or [Convert(385, "miles", "km")] 620 km.'),
        (convert, 'Sie ist 310 km lang, das sind also rund [Convert(310, "km", "miles")] 193 Meilen.'),
        (convert, "The trail is 14 miles long and passes 9 huts; 31 walkers finished."),
        (later, 'Pay within 45 days of 17 October 2023, by [Later("2023-10-17", 45)] December 1.'),
        (interest, "At 6.5 percent, $18,400 earns [Interest(amount=18400, rate=0.065)] $1,196 a year."),
        (interest, "It earns $1,196 a year on $18,400 at 6.5 percent."),
        (product, "The HX-204 sells for [Product(HX-204)] $84.50 in all our shops, as in [Product(HX-204)] Utrecht."),
        (product, "型号HX-204存放在 [Product(HX-204)]上海。"),
        (office, "Complaints go to Customer Care in [Office(customer care)] Cork."),
        (people, "St. Louis has [People(St. Louis)] 281,754 people."),
        (people, "In Rio de Janeiro we count [People(Rio de Janeiro)] 282,000."),
        (people, "The Hague has [People(The Hague)] 281,754 people."),
        (people, "L'Aquila's count is [People(L'Aquila)] 281,754."),
        (people, "据统计，乌鲁木齐有 [People(乌鲁木齐)]28.2万人。"),
        (order, "Order #88231 went to [Order(88231)] Graz."),
        (due, 'Pay within 45 days of 17 October 2023, by [Due("2023-10-17T00:00:00Z", 45)] December 1.'),
        (later, 'Sent December 20 and seen January 5, 2024, it ends in 45 days, [Later("2023-12-20", 45)] 2024-02-03.'),
        (office, "In Cork you find customer care."),
        (replace(calculator, settings=ANY), "每箱24瓶，17箱共 [Calculator(24 * 17)]408瓶。"),
    ],
)
def test_a_signature_is_enough_to_find_a_tools_calls(engine, tool, marked):
    head, *rest = marked.split(" [")
    assert annotated(engine, tool, head + "".join(each.partition("]")[2] for each in rest)) == marked


@pytest.mark.parametrize(("error", "refused", "failed"), [(KeyError, 3, 0), (ZeroDivisionError, 3, 0), (OSError, 0, 3)])
def test_an_error_about_a_made_up_input_is_no_failure_of_the_tool(engine, error, refused, failed):
    @tool(demonstrations=["Item QL-8 is in [Store(QL-8)] Lyon."], settings=ANY)
    def store(sku: str) -> str:
        """Says where an item is."""
        if sku != "ZR-5":
            raise error(sku)
        return "Graz"

    calls, funnels = annotate(Config(), [store], engine, "A-1, B-2, C-3 or ZR-5 is in Graz.")
    assert (len(calls), funnels["Store"].refused, funnels["Store"].failed) == (1, refused, failed)
    with OpenTool(store) as opened:
        assert opened.run([Request("A-1")])[0].drop == "tool_failed"


def test_guesses_that_a_service_declines_cost_few_probes_and_an_outage_still_shows():
    calls, up = [], [True]

    def answer(batch):
        calls.extend(batch)
        if batch[0]["team"] != "design" or not up:
            raise Declined("unknown")
        return ["Vienna"]

    with OpenTool(replace(office, open=lambda: answer)) as opened:
        guesses = [Request("design"), *(Request(f"team {number}", guessed=True) for number in range(40))]
        assert {each.drop for each in opened.run(guesses)[1:]} == {"no_result"} and len(calls) == 43
        up.clear()
        assert opened.run(guesses[1:])[-1].drop == "tool_failed"


def test_a_remote_tool_gets_one_call_for_ten_words_and_the_cut_is_counted(engine):
    text = "We ran 385 miles, or 620 km, and then 17 km more, which is not so very far at all."
    calls, funnels = annotate(Config(), [replace(convert, remote=True)], engine, text)
    assert (funnels["Convert"].executed, funnels["Convert"].windows_cut) == (2, 1)
    assert [call.input for call in calls] == ['385, "miles", "km"']


def test_a_tool_with_side_effects_is_never_searched_and_is_named(engine):
    risky = replace(office, read_only=False, settings=Settings(sampling_threshold=1))
    assert annotate(Config(), [risky], engine, "Go to customer care in Cork.")[1]["Office"].executed == 0
    assert "Office" in left_to_model(risky, Config()) and left_to_model(office, Config()) is None
    with pytest.raises(UserError, match="`values` cannot serve Office"):
        annotate(Config(), [replace(risky, settings=Settings(proposers=("values",)))], engine, "Text.")


def test_a_parameter_that_no_text_can_fill_is_named_with_the_remedy():
    @tool(demonstrations=["They add up to [Total((1, 2))] 3."])
    def total(items: list[int]) -> int:
        """Adds."""

    assert "`items`" in (warning := left_to_model(total, Config())) and "propose=" in warning


@tool(demonstrations=["Of 1 2 3 4 5 6 7 8 it is [Eight(1, 2, 3, 4, 5, 6, 7, 8)] 204."], settings=ANY)
def eight(a: int, b: int, c: int, d: int, e: int, f: int, g: int, h: int) -> int:
    """Weighs eight numbers."""
    return sum(weight * each for weight, each in enumerate((a, b, c, d, e, f, g, h), 1))


Depot = enum.StrEnum("Depot", {f"d{number}": f"depot{number}" for number in range(1000)})


@tool(demonstrations=['From depot1 to depot2 it is [Distance("depot1", "depot2")] 7 km.'], settings=ANY)
def distance(start: Depot, end: Depot) -> int:
    """Gives a distance."""
    return 7 * (int(end[5:]) - int(start[5:]))


@pytest.mark.parametrize(
    ("tool", "text", "input"),
    [
        (eight, "Given 11 23 35 47 59 61 73 85 it is 2202.", "11, 23, 35, 47, 59, 61, 73, 85"),
        (distance, "From depot17 to depot940 it is 6,461 km.", '"depot17", "depot940"'),
    ],
)
def test_many_parameters_and_large_choices_are_served_within_the_budget(engine, tool, text, input):
    calls, funnels = annotate(Config(), [tool], engine, text)
    assert input in [call.input for call in calls] and funnels[tool.name].executed <= 128


def test_a_member_of_a_large_choice_may_not_be_named_after_the_call(engine):
    assert annotate(Config(), [distance], engine, "From depot17 it is 6,461 km to depot940.")[0] == []


@pytest.mark.parametrize("tool", [convert, eight, calculator])
def test_a_table_of_numbers_costs_each_window_no_more_than_its_budget(engine, tool):
    table = " ".join(f"{number * 7919 % 9973} km" for number in range(200))
    funnel = annotate(Config(), [replace(tool, settings=Settings(max_window_calls=20))], engine, table)[1][tool.name]
    assert funnel.windows > 3 and funnel.executed <= 20 * funnel.windows
    assert tool is calculator or funnel.windows_cut == funnel.windows
