"""QA: BM25 finds passages, and a reader model picks the answer out of them. It stands in for the paper's Atlas."""

from collections.abc import Sequence
from functools import partial

from toolformer_ray import Arguments, Cited, KnownAnswer, Tool, ToolFunction, UserError, sentence_spans, stems
from toolformer_tools.extras import pinned
from toolformer_tools.lucene import Index, IndexSource, Passage
from toolformer_tools.snippets import best_snippet, tidied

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

    def open(lead_ins: bool = True) -> ToolFunction:
        from toolformer_tools.reader import Reader

        searcher = Index(source)
        reader = Reader(model, revision, num_gpus)

        def answer(batch: Sequence[Arguments]) -> list[str | None]:
            questions = [arguments["question"] for arguments in batch]
            contexts, cited = [], []
            for question, arguments in zip(questions, batch, strict=True):
                hits, next_hits = searcher.search_past(arguments.get("pass_over", ()), question, passages)
                excerpts = (_finishing if lead_ins and question.endswith("...") else _snippets)(question, hits)
                contexts.append(_worth_reading(question, [". ".join(each) for each in excerpts.values()]))
                cited.append(({key: text for key, (_, text) in excerpts.items()}, next_hits))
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
        paper_open=partial(open, lead_ins=False),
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


def _snippets(question: str, hits: Sequence[Passage]) -> dict[str, tuple[str, str]]:
    """Each passage's title and excerpt."""
    return {hit.key: (hit.title, best_snippet(hit.text, question, hit.title, CONTEXT_CHARS)) for hit in hits}


def _finishing(lead_in: str, hits: Sequence[Passage]) -> dict[str, tuple[str, str]]:
    """A corpus has a lead-in for every few words, and most lead nowhere. So one sentence at most is read for it.

    That sentence, or its title, has all of the lead-in's words, and a further name or number follows the last of them.
    """
    wanted = stems(lead_in)
    for hit in hits if wanted else ():
        for sentence in (tidied(hit.text[slice(*span)])[:CONTEXT_CHARS] for span in sentence_spans(hit.text)):
            if set(wanted) <= set(stems(f"{hit.title} {sentence}")):
                words = sentence.split()
                near = (each for at, word in enumerate(words) if wanted[-1] in stems(word) for each in words[at:][:4])
                if any(not each.islower() and set(stems(each)).difference(wanted) for each in near):
                    return {hit.key: (hit.title, sentence)}
    return {}
