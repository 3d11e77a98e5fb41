"""Turns the clause before a fact into a question that stands alone: "Chopin was born in" asks where."""

import re

from toolformer_tools.facts import Fact, without_asides

MAX_PREDICATE_WORDS = 14

ASKING = re.compile(r"^\W*(?:Where|When|Who)\b|\bwhat (?:year|date)\b")
"""The words that a question adds to its clause."""

_PRONOUN = re.compile(r"\b(?:[Hh]e|[Ss]he|It|They)\b")
_VERB = re.compile(r"\b(?:is|was|are|were|has|had|have|won|wrote|became|began|took|led|lies|flows|[a-z]{2,}ed)\b")
_ENDING = re.compile(r"([^\",;:“”()]+) (in|at|on|by|from|into|to|of|for|with|as|after|near|since|until)(?: the)?")
_PARTICIPLE = r"(?:[a-z]{2,}ed|born|written|built|made|held|shot|known|sung|set)"
_PASSIVE = re.compile(rf"(is|was|are|were) ((?:first |originally )?{_PARTICIPLE})")
_LAST_PARTICIPLE = re.compile(
    rf"(?P<joint>,| and| which| that| who|)(?P<be> is| was)? (?P<rest>{_PARTICIPLE} \w+(?: the)?)$"
)
_ACTIVE = ("died", "lived", "worked", "moved", "served", "played", "studied", "graduated", "premiered", "opened")


def question_before(fact: Fact) -> str | None:
    lead = without_asides(fact.lead).strip()
    if fact.names:
        name = re.escape(fact.names[0])
        if defined := re.fullmatch(rf"(The )?{name} (is|was) an?", lead):
            return f"What {defined[2]} {(defined[1] or '').lower()}{fact.names[0]}?"
        if fact.kind == "date" and re.fullmatch(rf"{name} \((?:[^()]*[;,] )?born(?: on)?", lead):
            return f"When was {fact.names[0]} born?"
    if fact.kind not in ("name", "date"):
        return None
    if fact.kind == "name" and fact.names and re.search(rf"\b(?:in|from|near) {re.escape(fact.names[-1])},$", lead):
        return f"Where is {fact.names[-1]}?"
    subject, predicate = _split(fact, lead)
    ending = _ENDING.fullmatch(predicate := _last_clause(predicate.strip()))
    if not (subject and ending and _VERB.match(predicate)) or len(predicate.split()) > MAX_PREDICATE_WORDS:
        return None
    said, preposition = ending.groups()
    if said.endswith(" one"):  # "was one of Ethiopia's painters" is not about Ethiopia
        return None
    passive = _PASSIVE.fullmatch(said)
    if fact.kind == "date":
        if passive and preposition in ("in", "on"):
            return f"When {passive[1]} {subject} {passive[2]}?"
        asked = {"on": "date", "in": "year", "since": "year", "until": "year"}.get(preposition)
        return f"{subject[0].upper()}{subject[1:]} {said} {preposition} what {asked}?" if asked else None
    if passive and preposition in ("in", "at"):
        return f"Where {passive[1]} {subject} {passive[2]}?"
    if passive and preposition == "by":
        return f"Who {passive[1]} {subject} {passive[2]} by?"
    return f"{subject[0].upper()}{subject[1:]} {said} {preposition} {'whom' if preposition == 'by' else 'what'}?"


def _split(fact: Fact, lead: str) -> tuple[str | None, str]:
    """The subject, with a name in place of a pronoun, and what is said of it."""
    if fact.topic and (pronoun := _PRONOUN.search(lead)) and not _VERB.search(lead[: pronoun.start()]):
        return fact.topic, lead[pronoun.end() :]
    for name in fact.names:
        if name.endswith("ly") and " " not in name:  # "Initially founded in"
            continue
        if opening := re.match(rf"(?:[^,]+, )?((?:[Tt]he )?{re.escape(name)}) ", lead):
            return re.sub("^The ", "the ", opening[1]), lead[opening.end() :]
    return None, ""


def _last_clause(predicate: str) -> str:
    """Of "is a film written by Ray and directed by", the part that the question is about: "was directed by"."""
    last = _LAST_PARTICIPLE.search(predicate)
    defined = re.match(r"(?:is|was|are|were) an? ", predicate)
    if not last or not (defined or last["joint"] == " and") or predicate.endswith((" has", " had"), 0, last.start()):
        return predicate
    active = last["joint"] in (" that", " which", " who") or last["rest"].startswith(_ACTIVE)
    passive = last["be"] or (predicate.startswith(("is ", "was ", "are ", "were ")) and not active)
    present = last["rest"].startswith(("based", "located", "situated", "known"))
    return f"{'is' if present else 'was'} {last['rest']}" if passive else last["rest"]
