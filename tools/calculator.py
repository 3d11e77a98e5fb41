"""Calculator: the four operations, exactly. Under `guided` it solves for each number of the text from earlier ones."""

import re
import zlib
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import permutations

from toolformer_ray import Arguments, KnownAnswer, Proposal, Settings, Site, Tool, Window
from toolformer_tools.arithmetic import calculate
from toolformer_tools.derivation import reads_as_derived
from toolformer_tools.quantities import quantities
from toolformer_tools.solver import operands_before, solve

_DIGIT = re.compile(r"[0-9]")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_RESULT_CUE = re.compile(r"(?:=|equals|equal to|total of|average of) ?[$€£]?\d")


def _calculate(calls: Sequence[Arguments], digits: int = 2) -> list[str | None]:
    return [calculate(call["expression"], digits) for call in calls]


def _propose(window: Window) -> Iterator[Proposal]:
    if not _DIGIT.search(window.document.text, window.calls_from, window.end):
        return
    text = window.text
    found = quantities(text)
    for index, target in enumerate(found):
        offset = window.start + target.start - 1
        if not target.in_digits or target.kind == "factor" or offset < window.calls_from or index == 0:
            continue
        # A number that the window has already given is being repeated, not worked out.
        if not target.value or text[target.start - 1] != " " or any(q.value == target.value for q in found[:index]):
            continue
        if reads_as_derived(window.document.text, offset + 1, window.start + target.end):
            for expression, chance in solve(text, target, operands_before(text, found[:index], target.start)):
                yield Proposal(offset, expression, chance)


def _writable(site: Site, input: str) -> bool:
    """Operands come from before the call by construction, though they may be spelled anew: "half" as 2, 20% as 0.2."""
    return True


def _evidence(site: Site, input: str, result: str) -> bool:
    """The next word is the result, to as many places as the text gives."""
    stated = _NUMBER.search(site.after.split(maxsplit=1)[0].replace("$.", "0."))
    if not stated:
        return False
    places = len(stated[0].partition(".")[2])
    return 2 * abs(Fraction(result) - Fraction(stated[0].replace(",", ""))) * 10**places <= 1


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
        "We walked 9 km on Friday, 17 km on Saturday and 6 km on Sunday, [Calculator(9 + 17 + 6)] 32 km in all.",
        "The bill came to $96, and the four of us paid [Calculator(96 / 4)] $24 each.",
        "A coat costs $140. The shop takes 15% off, a saving of [Calculator(140 * 0.15)] $21.",
        "The farm kept 58 ewes and twice as many lambs. That is [Calculator(58 * 2)] 116 lambs, and "
        "[Calculator(58 + 116)] 174 animals.",
    ),
    open=lambda: _calculate,
    settings=Settings(
        sampling_threshold=0.0, positions=20, samples=10, threshold=0.5, max_call_tokens=24, min_odds=-4.5
    ),
    propose=_propose,
    writable=_writable,
    evidence=_evidence,
    heuristic=_heuristic,
    paper_open=lambda: partial(_calculate, digits=0),
    known_answer=KnownAnswer("400 / 1400", "0.29"),
    batch_size=1024,
)
