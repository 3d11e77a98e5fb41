"""WikiSearch: the best BM25 passage for a query, as `Title > snippet`."""

from collections.abc import Sequence

from toolformer_ray import Arguments, Cited, KnownAnswer, Tool, ToolFunction
from toolformer_tools.lucene import Index, IndexSource
from toolformer_tools.snippets import best_snippet

RESULT_CHARS = 390
TITLE_CHARS = 120

DEMONSTRATIONS = (
    'The Danube ends in the [WikiSearch("Danube mouth")] Black Sea.',
    'Frankenstein was written by [WikiSearch("Frankenstein author")] Mary Shelley.',
    'We flew to Peru, whose currency is the [WikiSearch("Peru currency")] sol.',
)


def wikisearch(index: str | None = None) -> Tool:
    source = IndexSource.of(index)
    return Tool(
        name="WikiSearch",
        description="Searches an encyclopedia for a few keywords, and returns a title and a snippet.",
        parameters={"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
        demonstrations=DEMONSTRATIONS,
        open=lambda: _searcher(Index(source)),
        retrieves=True,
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
