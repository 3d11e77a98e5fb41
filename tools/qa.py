"""QA: BM25 finds passages, and a reader model picks the answer out of them. It stands in for the paper's Atlas."""

from collections.abc import Iterator, Sequence

from toolformer_ray import (
    Arguments,
    Cited,
    KnownAnswer,
    Proposal,
    Site,
    Tool,
    ToolFunction,
    UserError,
    Window,
    content_words,
    is_writable,
)
from toolformer_tools.extras import pinned
from toolformer_tools.facts import facts
from toolformer_tools.lucene import Index, IndexSource
from toolformer_tools.questions import ASKING, question_before
from toolformer_tools.snippets import best_snippet, stems

READER = "deepset/roberta-base-squad2"
CONTEXT_CHARS = 700
MIN_COVERAGE = 0.3

DEMONSTRATIONS = (
    'Chopin was born in [QA("Where was Chopin born?")] Poland and died in [QA("When did Chopin die?")] 1849.',
    'We saw Guernica, painted by [QA("Who painted Guernica?")] Pablo Picasso.',
)


def qa(
    index: str | None = None,
    model: str = READER,
    revision: str | None = None,
    passages: int = 3,
    min_confidence: float = 0.001,
    num_gpus: float = 0,
) -> Tool:
    source = IndexSource.of(index)
    if not (isinstance(passages, int) and passages > 0 and 0 <= min_confidence <= 1):
        raise UserError(
            f"QA needs passages of 1 or more and min_confidence of 0 to 1, not {passages}, {min_confidence}"
        )
    revision, weights = pinned(model, revision)

    def open() -> ToolFunction:
        from toolformer_tools.reader import Reader

        searcher = Index(source)
        reader = Reader(model, revision, num_gpus)

        def answer(batch: Sequence[Arguments]) -> list[str | None]:
            questions = [arguments["question"] for arguments in batch]
            contexts, cited = [], []
            for question, arguments in zip(questions, batch, strict=True):
                hits, next_hits = searcher.search_past(arguments.get("pass_over", ()), question, passages)
                snippets = {hit.key: best_snippet(hit.text, question, hit.title, CONTEXT_CHARS) for hit in hits}
                contexts.append(_worth_reading(question, [f"{hit.title}. {snippets[hit.key]}" for hit in hits]))
                cited.append((snippets, next_hits))
            answers = reader.answer(questions, contexts, min_confidence)
            return [Cited(text or "", *each) for text, each in zip(answers, cited, strict=True)]

        return answer

    return Tool(
        name="QA",
        description="Answers a short factual question.",
        parameters={"type": "object", "properties": {"question": {"type": "string"}}, "required": ["question"]},
        demonstrations=DEMONSTRATIONS,
        open=open,
        retrieves=True,
        propose=propose,
        writable=writable,
        evidence=evidence,
        version=f"2, index {source.fingerprint}, model {weights}",
        known_answer=KnownAnswer("What is history?"),  # no result is known for an index of the user's
        licence=f"Answers come from the index (Wikipedia's text is CC BY-SA 4.0), read by {model}",
        batch_size=64 if num_gpus else 8,
        num_gpus=num_gpus,
        paths=source.paths,
    )


def _worth_reading(question: str, passages: Sequence[str]) -> list[str]:
    """Reading costs hundreds of searches, so a passage needs all the question's names and some of its words."""
    wanted = set(stems(question))
    names = set(stems(" ".join(word for word in question.split() if word[0].isupper())))
    contexts = []
    for context in passages:
        held = wanted.intersection(stems(context))
        if wanted and names <= held and len(held) >= MIN_COVERAGE * len(wanted):
            contexts.append(context.removeprefix(". "))
    return contexts


def propose(window: Window) -> Iterator[Proposal]:
    for offset, fact in facts(window).items():
        if question := question_before(fact):
            yield Proposal(offset, f'"{question}"')


def writable(site: Site, input: str) -> bool:
    """The words that make it a question need not come from the text."""
    return is_writable(site, ASKING.sub("", input))


def evidence(site: Site, input: str, result: str) -> bool:
    """The answer must be what the text goes on to say: all of it, or the same with more detail."""
    fact = facts(site.window).get(site.offset)
    if fact is None:
        return False
    stated, answer = content_words(fact.answer), content_words(result)
    if input.startswith('"What '):  # a definition has no fixed end, and one word such as "American" says too little
        return len(answer) > 1 and answer[:2] == content_words(site.after)[:2]
    if fact.kind == "date":
        return set(stated) <= set(answer)
    # "eastern India" gives India, but "Bellevue, Washington" is a wrong answer that happens to end well.
    asked = set(content_words(input)).difference(stated)
    new = [word for word in answer if word not in asked]
    return new[: len(stated)] == stated or (new[1:] == stated and "," not in result)
