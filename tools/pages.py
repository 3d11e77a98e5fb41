"""ReAct's two actions over the index. Search opens a page, and Lookup reads on in the page that is open."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from toolformer_ray import Arguments, KnownAnswer, Tool, ToolFunction, folded, sentence_spans
from toolformer_tools.lucene import Index, IndexSource, Passage
from toolformer_tools.snippets import tidied

FIRST_SENTENCES = 5
SIMILAR_TITLES = 5
HITS = 50


def search(index: str | None = None) -> Tool:
    description = "Opens the encyclopedia page with this title and gives its first sentences, or else similar titles."
    example = "The Danube ends in the [Search(Danube)] Black Sea."
    return _tool("Search", description, "entity", example, index, _search, fields=())


def lookup(index: str | None = None) -> Tool:
    description = "Gives the next sentence that holds this string, in the page that Search opened last."
    example = "The page says that it is [Lookup(length)] 2,850 km long."
    return _tool("Lookup", description, "string", example, index, _lookup, fields=("page", "occurrence"))


class _Pages:
    def __init__(self, index: Index) -> None:
        self.hits = lru_cache(256)(lambda entity: index.search(entity, HITS))
        self.page = lru_cache(256)(index.page)


def _sentences(page: Sequence[Passage]) -> list[str]:
    found = (tidied(each.text[slice(*span)]) for each in page for span in sentence_spans(each.text))
    return list(dict.fromkeys(filter(None, found)))


def _search(pages: _Pages, arguments: Arguments) -> str | None:
    if page := pages.page(arguments["entity"]):
        return f"{page[0].title} > {' '.join(_sentences(page)[:FIRST_SENTENCES])}"
    titles = list(dict.fromkeys(hit.title for hit in pages.hits(arguments["entity"]) if hit.title))
    return f"No such page. Similar: {'; '.join(titles[:SIMILAR_TITLES])}" if titles else None


def _lookup(pages: _Pages, arguments: Arguments) -> str | None:
    wanted = folded(re.sub(r"\s+", " ", arguments["string"]))
    found = [each for each in _sentences(pages.page(arguments["page"] or "")) if wanted in folded(each)]
    return next(iter(found[int(arguments["occurrence"] or 0) :]), None)


def _tool(
    name: str,
    description: str,
    parameter: str,
    example: str,
    index: str | None,
    answer: Callable[[_Pages, Arguments], str | None],
    fields: Sequence[str],
) -> Tool:
    source = IndexSource.of(index)

    def open() -> ToolFunction:
        pages = _Pages(Index(source))
        return lambda batch: [answer(pages, arguments) for arguments in batch]

    return Tool(
        name=name,
        description=description,
        parameters={"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]},
        demonstrations=(example,),
        open=open,
        fields=fields,
        version=f"2, index {source.fingerprint}",
        known_answer=KnownAnswer("history", fields=dict.fromkeys(fields)),
        licence="Results quote the index; Wikipedia's text is CC BY-SA 4.0",
        batch_size=64,
        paths=source.paths,
    )
