"""The worked examples that prompt each method. The observations are written to fit, and come from no index."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from toolformer_ray.chains.traces import ANSWER, QUESTION, Step, parse_trace
from toolformer_ray.errors import UserError
from toolformer_ray.text.calls import CALL, Call


@dataclass(frozen=True)
class Demonstration:
    question: str
    steps: tuple[Step, ...]
    answer: str
    kind: str = ""  # of task
    reasoning: str = ""  # the same with no tool, for chain of thought
    program: str = ""  # for PAL

    @property
    def tools(self) -> set[str]:
        return {step.call.tool for step in self.steps if step.call}


def _step(thought: str, tool: str, input: str, result: str) -> Step:
    return Step(thought, Call(tool, input, result))


def claim_question(claim: str) -> str:
    return f"Do the facts bear this out? Say SUPPORTS, REFUTES or NOT ENOUGH INFO. {claim}"


BUILT_IN = (
    Demonstration(
        "A ferry has 14 benches that seat 6 people each. 57 people are on board. How many seats are empty?",
        (
            _step("The seats on all benches.", "Calculator", "14 * 6", "84"),
            _step("Take away the seats in use.", "Calculator", "84 - 57", "27"),
        ),
        "27",
        "math",
        "There are 14 * 6 = 84 seats. 84 - 57 = 27 are empty.",
        "seats = 14 * 6\nanswer = seats - 57",
    ),
    Demonstration(
        "A baker made 38 rolls in the morning and 26 at noon. She puts them in bags of 4. How many bags does she fill?",
        (
            _step("The rolls of the whole day.", "Calculator", "38 + 26", "64"),
            _step("Share them out among the bags.", "Calculator", "64 / 4", "16"),
        ),
        "16",
        "math",
        "She made 38 + 26 = 64 rolls. They fill 64 / 4 = 16 bags.",
        "rolls = 38 + 26\nanswer = rolls / 4",
    ),
    Demonstration(
        "A lamp costs $18, and a desk costs 5 times as much. What do a desk and a lamp cost together?",
        (
            _step("The price of the desk.", "Calculator", "18 * 5", "90"),
            _step("Add the lamp.", "Calculator", "90 + 18", "108"),
        ),
        "108",
        "math",
        "The desk costs 18 * 5 = 90. With the lamp that is 90 + 18 = 108.",
        "lamp = 18\ndesk = lamp * 5\nanswer = desk + lamp",
    ),
    Demonstration(
        "Are Lisbon and Porto in the same country?",
        (
            _step("I need Lisbon's country.", "Search", "Lisbon", "Lisbon > Lisbon is the capital of Portugal."),
            _step("I need Porto's country.", "Search", "Porto", "Porto > Porto is a city in northern Portugal."),
        ),
        "yes",
        "questions",
        "Lisbon is in Portugal. Porto is in Portugal too.",
        'lisbon, porto = "Portugal", "Portugal"\nanswer = "yes" if lisbon == porto else "no"',
    ),
    Demonstration(
        "Into which sea does the river that runs through Budapest flow?",
        (
            _step("I start with Budapest.", "Search", "Budapest", "Budapest > Hungary's capital lies on the Danube."),
            _step("The river is the Danube.", "Search", "Danube", "Danube > A river that crosses ten countries."),
            _step("I need the sea.", "Lookup", "sea", "It ends in a delta on the Black Sea."),
        ),
        "Black Sea",
        "questions",
        "Budapest lies on the Danube. The Danube flows into the Black Sea.",
        'river = "Danube"\nanswer = "Black Sea"',
    ),
    Demonstration(
        "In which year did the painter of the mural that shows the bombing of a Basque town die?",
        (
            _step(
                "I start with the mural.",
                "Search",
                "mural bombing Basque town",
                "No such page. Similar: Guernica (painting); Basque Country",
            ),
            _step(
                "The mural is Guernica (painting).",
                "Search",
                "Guernica (painting)",
                "Guernica (painting) > Guernica is a large work of 1937 by Pablo Picasso. It hangs in Madrid.",
            ),
            _step(
                "The painter is Pablo Picasso.",
                "Search",
                "Pablo Picasso",
                "Pablo Picasso > Pablo Picasso (1881-1973) was a Spanish painter who worked in France.",
            ),
        ),
        "1973",
        "questions",
        "The mural is Guernica, by Pablo Picasso. He died in 1973.",
        'painter = "Pablo Picasso"\nanswer = 1973',
    ),
    Demonstration(
        "Pride and Prejudice is a novel by an author from which English county?",
        (
            _step(
                "I start with Pride and Prejudice.",
                "Search",
                "Pride and Prejudice",
                "Pride and Prejudice > Pride and Prejudice is a novel of 1813 by Jane Austen. It is set near London.",
            ),
            _step(
                "The author is Jane Austen.",
                "Search",
                "Jane Austen",
                "Jane Austen > Jane Austen was an English novelist from Hampshire. She finished six novels.",
            ),
        ),
        "Hampshire",
        "questions",
        "Pride and Prejudice is by Jane Austen. She came from Hampshire.",
        'author = "Jane Austen"\nanswer = "Hampshire"',
    ),
    Demonstration(
        claim_question("Mount Etna is in Sicily."),
        (_step("I need Etna's place.", "Search", "Mount Etna", "Mount Etna > A volcano in the east of Sicily."),),
        "SUPPORTS",
        "claims",
        "Etna is a volcano in Sicily, as the claim says.",
        'island = "Sicily"\nanswer = "SUPPORTS" if island == "Sicily" else "REFUTES"',
    ),
    Demonstration(
        claim_question("The Magic Flute was composed by Haydn."),
        (_step("I need its composer.", "Search", "The Magic Flute", "The Magic Flute > An opera by Mozart."),),
        "REFUTES",
        "claims",
        "The Magic Flute is by Mozart, who is not Haydn.",
        'composer = "Mozart"\nanswer = "SUPPORTS" if composer == "Haydn" else "REFUTES"',
    ),
    Demonstration(
        claim_question("Euclid was left-handed."),
        (
            _step("I need Euclid's life.", "Search", "Euclid", "Euclid > A Greek geometer who taught in Alexandria."),
            _step("I need a word on his hands.", "Lookup", "handed", "no result"),
        ),
        "NOT ENOUGH INFO",
        "claims",
        "No source says which hand Euclid used.",
        'answer = "NOT ENOUGH INFO"',
    ),
    Demonstration(
        "How many years ago did the year 1987 begin?",
        (
            _step("I need this year.", "Calendar", "", "Today is Friday, May 6, 2016."),
            _step("Take away 1987.", "Calculator", "2016 - 1987", "29"),
        ),
        "29",
        "dates",
        "If this year is 2016, that was 2016 - 1987 = 29 years ago.",
        "answer = today.year - 1987",
    ),
    Demonstration(
        "What month will it be in 40 days?",
        (_step("I need today's date.", "Calendar", "", "Today is Sunday, March 3, 2019."),),
        "April",
        "dates",
        "If today is March 3, then 40 days later is April 12.",
        'answer = (today + timedelta(days=40)).strftime("%B")',
    ),
)


def built_in(kind: str | None, tools: Collection[str] | None) -> list[Demonstration]:
    """Those of a `kind` of task, or of any but claims, that need no other `tools`. With none, the form needs one."""
    fitting = [each for each in BUILT_IN if (each.kind == kind if kind else each.kind != "claims")]
    if tools is None:
        return fitting
    usable = [each for each in fitting if each.tools <= set(tools)]
    return usable or [Demonstration(fitting[0].question, (Step(fitting[0].reasoning),), fitting[0].answer)]


def parse_demonstration(text: str) -> Demonstration:
    first, _, rest = text.strip().partition("\n")
    steps, answer = parse_trace(rest)
    results = [call[3] for call in CALL.finditer(rest)]
    if not (
        first.startswith(QUESTION) and answer and all(results) and len(results) == sum(bool(s.call) for s in steps)
    ):
        raise UserError(
            f"the demonstration {text[:60]!r} is no trace; write a line `{QUESTION} …`, lines such as "
            f"`Thought: … [Tool(input) -> result]`, and a line `{ANSWER} …`"
        )
    observed = (replace(step, call=replace(step.call, result=results.pop(0))) if step.call else step for step in steps)
    return Demonstration(first.removeprefix(QUESTION).strip(), tuple(observed), answer)
