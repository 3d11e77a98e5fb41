"""WikiSearch: the best BM25 passage for a query, as `Title > snippet`."""

import re
from collections.abc import Iterator, Sequence

from toolformer_ray import (
    Arguments,
    Cited,
    KnownAnswer,
    Proposal,
    Site,
    Tool,
    ToolFunction,
    Window,
    content_words,
    is_mirror,
)
from toolformer_tools.facts import Fact, facts, without_asides
from toolformer_tools.lucene import Index, IndexSource
from toolformer_tools.snippets import best_snippet, sentence_spans, stems

RESULT_CHARS = 390
TITLE_CHARS = 120
CUE_WORDS = 2
NEAR_WORDS = 4

DEMONSTRATIONS = (
    'The Danube ends in the [WikiSearch("Danube mouth")] Black Sea.',
    'Frankenstein was written by [WikiSearch("Frankenstein author")] Mary Shelley.',
    'We flew to Peru, whose currency is the [WikiSearch("Peru currency")] sol.',
)

_CUE = re.compile(r"[a-z]{4,}|won|led|met|son|CEO")  # shorter words are mostly parts of names: "des", "en"
_DEFINES = re.compile(r",|,?(?: (?:is|was))? (?:in(?: the)?|an?)")
_GOES_ON_WITH_LIST = re.compile(r"(?:[,;:]| and| or| [A-Z]\w*)(?: the)?$")


def wikisearch(index: str | None = None) -> Tool:
    source = IndexSource.of(index)
    return Tool(
        name="WikiSearch",
        description="Searches an encyclopedia for a few keywords, and returns a title and a snippet.",
        parameters={"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
        demonstrations=DEMONSTRATIONS,
        open=lambda: _searcher(Index(source)),
        retrieves=True,
        propose=propose,
        evidence=evidence,
        version=f"2, index {source.fingerprint}",
        known_answer=KnownAnswer("history"),  # no result is known for an index of the user's
        licence="Snippets quote the index; Wikipedia's text is CC BY-SA 4.0",
        batch_size=64,
        paths=source.paths,
    )


def _searcher(index: Index) -> ToolFunction:
    def search_one(query: str, pass_over: Sequence[str]) -> Cited | None:
        hits, next_hits = index.search_past(pass_over, query, 1)
        for passage in hits:
            heading = f"{passage.title[:TITLE_CHARS]} > " if passage.title else ""
            snippet = best_snippet(passage.text, query, passage.title, RESULT_CHARS - len(heading))
            return Cited(heading + snippet, {passage.key: snippet}, next_hits)
        return None

    def search(batch: Sequence[Arguments]) -> list[str | None]:
        return [search_one(arguments["query"], arguments.get("pass_over", ())) for arguments in batch]

    return search


def propose(window: Window) -> Iterator[Proposal]:
    """Before each fact, a query of its subject and the words that lead up to it: "Danube ends"."""
    for offset, fact in facts(window).items():
        for subject, cues in _relations(fact).items():
            yield Proposal(offset, _query(subject, cues))


def evidence(site: Site, input: str, result: str) -> bool:
    """The snippet must be about the query's subject, and give the whole of what follows in the same role."""
    fact = facts(site.window).get(site.offset)
    title, _, snippet = result.partition(" > ") if " > " in result else ("", "", result)
    return (
        fact is not None
        and any(
            _query(subject, cues) == input and _states(fact, subject, cues, title, snippet)
            for subject, cues in _relations(fact).items()
        )
        and not is_mirror(site, snippet)
    )


def _query(subject: str, cues: list[str]) -> str:
    return f'"{" ".join([subject, *cues])}"'


def _relations(fact: Fact) -> dict[str, list[str]]:
    """Each likely subject, with the words that say what the fact is to it. With none, the fact defines or places it."""
    lead = without_asides(fact.lead)
    relations: dict[str, list[str]] = {}
    for subject in filter(None, (fact.topic, *fact.names[:1], *fact.names[-1:])):
        between = lead.rpartition(subject)[2]
        words = [word for word in between.split()[-5:] if _CUE.fullmatch(word) and content_words(word)]
        if len(subject) < 3 or (fact.kind == "number" and len(words) < CUE_WORDS):
            continue
        if fact.kind == "description" or _DEFINES.fullmatch(between):
            relations[subject] = []
        elif words and not _GOES_ON_WITH_LIST.search(between):
            relations[subject] = words[-CUE_WORDS:]
    return relations


def _states(fact: Fact, subject: str, cues: list[str], title: str, snippet: str) -> bool:
    about = _bare(without_asides(title).partition(",")[0]) == _bare(subject)
    sentences = [snippet[slice(*span)] for span in sentence_spans(snippet)]
    if not cues:
        return about and bool(sentences) and _defines(fact, subject, sentences[0])
    answer, wanted = stems(fact.answer), set(stems(" ".join(cues)))
    specific = len(answer) > 1  # two words in a row, or a full date, are seldom there by chance
    for sentence in sentences:
        words = stems(sentence)
        at = _find(answer, words, any_order=fact.kind == "date")
        if at is None or not (about or (" " in subject and _find(stems(subject), words) is not None)):
            continue
        near = wanted.intersection(words[max(0, at - NEAR_WORDS) : at + len(answer) + NEAR_WORDS])
        if near == wanted or (near and fact.kind != "number" and (about or specific)):
            return True
        if about and specific and fact.lead.endswith(" by") and f" by {fact.answer}" in sentence:
            return sentence.count(" by ") == 1  # "a novel by" bears out "written by"
    return False


def _defines(fact: Fact, subject: str, opening: str) -> bool:
    """Whether an article's first sentence says what, where or when the subject is, as the text is about to."""
    parts = re.split(r"\b(?:is|was|are|were) (?:an?|the|one)\b", opening, maxsplit=1)
    if len(parts) < 2 or stems(subject)[-1] not in stems(without_asides(parts[0]))[-2:] + stems(parts[0])[:4]:
        return False
    answer, words = stems(fact.answer), stems(parts[1])
    if fact.kind == "description":
        return answer[0] in words and len(set(answer).intersection(words)) >= min(2, len(answer))
    if fact.kind == "name" and not re.search(r"\b(?:is|was) an?$", fact.lead):  # not "France, Spain and Italy"
        return bool(re.search(rf"(?:\b(?:in|of)(?: the)?|,) {re.escape(fact.answer)}(?:[,.;]|$| [a-z(])", parts[1]))
    return _find(answer, words, any_order=fact.kind == "date") is not None


def _bare(name: str) -> str:
    return name.strip().casefold().removeprefix("the ")


def _find(phrase: list[str], words: list[str], any_order: bool = False) -> int | None:
    arrange = sorted if any_order else list
    return next((at for at in range(len(words)) if arrange(words[at : at + len(phrase)]) == arrange(phrase)), None)
