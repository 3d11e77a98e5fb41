"""Whether the result of a query states the fact that a text is about to, and does not merely share a word with it."""

from collections.abc import Iterator

import regex

from toolformer_ray.text.dates import Date
from toolformer_ray.text.numbers import Number
from toolformer_ray.text.results import agree, fields_of, phrase_pattern
from toolformer_ray.text.values import Values
from toolformer_ray.text.wording.facts import Fact
from toolformer_ray.text.wording.words import sentence_spans, stems

MIN_COVERAGE = 0.6  # of the query's words
MIN_LINKS = 3
HEADING_WORDS = 6  # that open a result, and say what all of it is about
NEAR_WORDS = 4
ANSWER_SLACK = 2  # words that a bare answer may have besides the fact

_PAUSE = regex.compile(r"[\p{Terminal_Punctuation}(\n]")


def states(values: Values, fact: Fact, query: str, result: str) -> bool:
    """The result is a bare answer that gives the fact whole, or has a sentence that does and that fits the query."""
    result = " > ".join(fields_of(result))
    asked, words = stems(query), stems(result)
    said = stems(values.text[fact.value.start : fact.value.end])
    if _completes_a_name(values.text, fact, result):
        return False
    if sum(word not in said for word in words) <= ANSWER_SLACK:  # but "Bellevue, Washington" is not Washington
        return any(
            "," not in result[:start] or isinstance(fact.value, Number) for start, _ in _mentions(values, fact, result)
        )
    heading = stems(result.partition(" > ")[0])[:HEADING_WORDS]
    following = set(stems(values.text[fact.value.end :])[:NEAR_WORDS]).difference(asked, said)
    for sentence in (result[slice(*span)] for span in sentence_spans(result)):
        own = stems(sentence)
        held = set(asked).intersection(own + heading)
        for start, end in _mentions(values, fact, sentence) if len(held) >= MIN_COVERAGE * len(set(asked)) else ():
            near = stems(sentence[:start])[-NEAR_WORDS:] + stems(sentence[end:])[:NEAR_WORDS]
            links = len(held) + (asked[-1] in near) + len(following.intersection(own))
            if links >= MIN_LINKS + (not fact.is_distinctive):
                return True
    return False


def _mentions(values: Values, fact: Fact, text: str) -> Iterator[tuple[int, int]]:
    value, found = fact.value, Values(text, values.language)
    said = values.text[value.start : value.end]
    yield from (match.span() for match in phrase_pattern(said).finditer(text))
    if isinstance(value, Date):
        yield from ((each.start, each.end) for each in found.dates if agree(value, each))
    elif isinstance(value, Number):
        equal = (each for each in found.figures if any(Values(said, values.language).equals(each.value)))
        yield from ((each.start, each.end) for each in equal)


def _completes_a_name(text: str, fact: Fact, result: str) -> bool:
    """As in "Church of England" and "Charlotte's Web", which a search finds without telling anything."""
    for name in fact.names[-1:]:
        opening, gap = text[name.start : name.end], text[name.end : fact.value.start]
        is_joined = not any(map(str.isalpha, gap)) if " " in opening else not stems(gap)
        if is_joined and not _PAUSE.search(gap):
            return f" {' '.join(stems(text[name.start : fact.value.end]))} " in f" {' '.join(stems(result))} "
    return False
