"""Calculator: the four operations, exactly. Under `guided` it solves for each number of the text from earlier ones."""

import re
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import permutations

from toolformer_ray import (
    Arguments,
    KnownAnswer,
    Proposal,
    Settings,
    Site,
    Tool,
    Window,
    is_writable,
    supplies_next_value,
)
from toolformer_tools.arithmetic import calculate
from toolformer_tools.solver import constants, solve

_DIGIT = re.compile(r"\d")
_OPERAND = re.compile(r"\d/\d\b|[\d.,]+")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_RESULT_CUE = re.compile(r"(?:=|equals|equal to|total of|average of) ?[$€£]?\d")


def _calculate(calls: Sequence[Arguments], digits: int = 2) -> list[str | None]:
    return [calculate(call["expression"], digits) for call in calls]


def _propose(window: Window) -> Iterator[Proposal]:
    if not _DIGIT.search(window.document.text, window.calls_from, window.end) or not window.values.figures:
        return
    values, given = window.values, set()
    for index, target in enumerate(values.numbers):
        place, said = values.place(target.start), (target.value, target.percent)
        # A number that the window has already given is being repeated, not worked out.
        is_new = target.in_digits and target.value and "/" not in target.text and said not in given
        if is_new and place is not None and window.start + place >= window.calls_from:
            for expression, chance in solve(values, index):
                yield Proposal(window.start + place, expression, chance)
        given.add(said)


def _writable(site: Site, input: str) -> bool:
    """Some operands need not stand in the text: those of a percentage, a half, an average or a change of unit."""
    operands = _OPERAND.findall(input)
    known = {1, 2, 100, len(operands) - 1, *constants(site.window.values, site.offset - site.window.start)}
    return is_writable(site, " ; ".join(each for each in operands if not (each.isdecimal() and int(each) in known)))


def _evidence(site: Site, input: str, result: str) -> bool:
    """The next word is the result, to as many places as the text gives."""
    return len(re.findall(r"[\d.,]+", input)) > 1 and supplies_next_value(site, "", result)


def _heuristic(window: Window) -> bool:
    """The paper's rules: an arithmetic triple, a cue such as "total of", or one in a hundred with three numbers."""
    text = window.text
    if _RESULT_CUE.search(text):
        return True
    numbers = [float(each.replace(",", "")) for each in _NUMBER.findall(text)]
    if len(numbers) < 3:
        return False
    rounded = [round(each, 2) for each in numbers]
    present = set(rounded)
    for i, j in permutations(range(len(numbers)), 2):
        a, b = numbers[i], numbers[j]
        for value in (round(each, 2) for each in (a + b, a * b, a / b if b else -1)):
            if value in present and rounded.count(value) > (value == rounded[i]) + (value == rounded[j]):
                return True
    return zlib.crc32(text.encode()) % 100 == 0


calculator = Tool(
    name="Calculator",
    description="Works out an arithmetic expression with + - * / and brackets.",
    parameters={
        "type": "object",
        "properties": {"expression": {"type": "string"}},
        "required": ["expression"],
        "additionalProperties": False,
    },
    demonstrations=(
        "The hall has 14 rows of 22 seats, so it holds [Calculator(14 * 22)] 308 people. With 35 seats empty, "
        "there were [Calculator(308 - 35)] 273 in the audience.",
        "We walked 9 km on Friday, 17 km on Saturday and 6 km on Sunday, [Calculator(9 + 17 + 6)] 32 km in all. "
        "On Monday 4 of us went home.",
        "Sales were $8.1 million, against $7.5 million in 2009, a rise of [Calculator(8.1 - 7.5)] $0.6 million or "
        "[Calculator((8.1 - 7.5) / 7.5)] 8%. The firm has 41 shops.",
        "The bill came to $96, and the four of us paid [Calculator(96 / 4)] $24 each.",
        "A coat costs $140. The shop takes 15% off, a saving of [Calculator(140 * 0.15)] $21.",
        "Of the 650 members, 212 or [Calculator(212 / 650 * 100)] 32.6 percent have voted.",
        "The farm kept 58 ewes and twice as many lambs. That is [Calculator(58 * 2)] 116 lambs.",
    ),
    open=lambda: _calculate,
    settings=Settings(
        sampling_threshold=0.0, positions=20, samples=10, threshold=0.5, max_call_tokens=24, min_odds=-2.5
    ),
    propose=_propose,
    writable=_writable,
    evidence=_evidence,
    heuristic=_heuristic,
    paper_open=lambda: partial(_calculate, digits=0),
    known_answer=KnownAnswer("400 / 1400", "0.29"),
    batch_size=1024,
)
