"""`query`: asks with the words that lead up to a name, date or number that is new to the window.

What follows a place decides only whether to ask there. What is asked comes from the text before it.
"""

from dataclasses import dataclass, field

import regex

from toolformer_ray.annotate.propose.signature import Signature
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.text.calls import CALL
from toolformer_ray.text.records import Proposal
from toolformer_ray.text.spelling import UNSPACED
from toolformer_ray.text.wording.facts import Fact, facts_of
from toolformer_ray.text.wording.words import content_words

LEAD_TERMS = 3  # a longer query finds the sentence's topic, and less often the fact

_TERM = regex.compile(  # searched from the end; four letters stand for a word where there are no spaces
    rf"(?rV1)(?:{UNSPACED}\p{{M}}*){{1,4}}|[\w--{UNSPACED}]+(?:[-.,'’&][\w--{UNSPACED}]+)*"
)
_NOT_IN_A_CALL = regex.compile(r'(?:["\\\[\]\s\p{C}--\p{Cf}]|->)+', regex.V1)

type Span = tuple[int, int]


@dataclass
class Query:
    signature: Signature
    parameter: str
    needs_model: bool = field(default=False, init=False)

    async def propose(self, trial: Trial) -> list[Proposal]:
        """The best first, since the budget is spent in this order."""
        window, text = trial.window, trial.window.text
        calls = (call[2] for each in trial.tool.demonstrations for call in CALL.finditer(each))
        wording = _unfinished if any(regex.search("[?？؟]", each) for each in calls) else _keywords
        ranked = []
        for place, fact in facts_of(window.values).items():
            if window.start + place >= window.calls_from and len(terms := _lead_in(text, fact)) > 1:
                input = self.signature.input({self.parameter: wording(text, fact, terms)})
                about_a_name = any((name.start, name.end) in terms for name in fact.names)
                ranked.append(((not fact.is_distinctive, not about_a_name, place), input))
        if len({input for _, input in ranked}) > trial.calls.left:
            trial.cut_short()
        return [Proposal(window.start + place, input) for (*_, place), input in sorted(ranked)]


def _lead_in(text: str, fact: Fact) -> list[Span]:
    """The sentence's last names and content words. If none is a name, the nearest one says what they are about."""
    names = [(name.start, name.end) for name in fact.names]
    terms: list[Span] = []
    end = fact.place
    while len(terms) < LEAD_TERMS and (word := _TERM.search(text, fact.sentence, end)):
        last = word.end() - 2 * (word[0][-2:-1] in ("'", "’"))  # "Ohio's" stands for the name
        name = next((each for each in names if each[0] < last <= each[1]), None)
        end = name[0] if name else max([word.start(), *(each[1] for each in names if each[1] < word.end())])
        if name or content_words(word[0]):
            terms.insert(0, name or (end, word.end()))
    return names[-1:] + terms if terms and set(names).isdisjoint(terms) else terms


def _keywords(text: str, fact: Fact, terms: list[Span]) -> str:
    ends = {end for _, end in terms}
    return _plain("".join(" " * (start not in ends) + text[start:end] for start, end in terms))


def _unfinished(text: str, fact: Fact, terms: list[Span]) -> str:
    """For a tool that is asked questions, the sentence as far as it has got: "Ceres was discovered by ..."."""
    subject, start = ("", terms[0][0]) if len(terms) <= LEAD_TERMS else (text[slice(*terms[0])], terms[1][0])
    if start < fact.sentence:
        subject, start = text[slice(*terms[0])], fact.sentence
    return _plain(f"{subject} {text[start : fact.place]} ...")


def _plain(query: str) -> str:
    return _NOT_IN_A_CALL.sub(" ", query).strip()
