"""The default guards of `guided` that read text: no look-ahead, and evidence. Tools may build their own from them."""

import regex

from toolformer_ray.text.copies import original
from toolformer_ray.text.records import Site
from toolformer_ray.text.results import fields_of, given_late, supplied
from toolformer_ray.text.spelling import caseless
from toolformer_ray.text.wording.agreement import states
from toolformer_ray.text.wording.facts import facts_of
from toolformer_ray.text.wording.words import content_words, stems

WEIGHTED_WORDS = 5
MAX_WEIGHTED_TOKENS = 16
KEY_WORDS = 4  # a string with more is free text

_ONE_TEXT = regex.compile(r"""(?:\w+=)?(?:"(?P<text>[^"]*)"|(?P<text>(?:(?!, )[^"=])*|[^"=]* \.\.\.))""")


def is_writable(site: Site, input: str) -> bool:
    """False where the input has a number, a date or a word that the text gives only after the call."""
    if any(map(str.isdigit, input)):
        late, input = given_late(site.window.values, site.offset - site.window.start, input)
        if late:
            return False
    unseen = set(content_words(input)).difference(content_words(site.before))
    return not unseen or unseen.isdisjoint(content_words(site.after))


def words_until_supplied(site: Site, input: str, result: str) -> int | None:
    """How many words pass before one that the result holds and the input does not. None if the next five have none."""
    new = set(content_words(result)).difference(content_words(input))
    following = site.after.split(maxsplit=WEIGHTED_WORDS)[:WEIGHTED_WORDS]
    return next((count for count, word in enumerate(following) if not new.isdisjoint(content_words(word))), None)


def supplies_next_words(site: Site, input: str, result: str) -> bool:
    """Whether the result holds one of the next five words, beyond what the input says."""
    return words_until_supplied(site, input, result) is not None


def is_mirror(site: Site, passage: str) -> bool:
    """Whether a retrieved passage has twelve words in a row of the document, or all of a shorter one."""
    return original(site.window.document.text).is_quoted_by(passage)


def supplies_next_value(site: Site, input: str, result: str) -> bool:
    """Whether the text goes on with a number, a date or a phrase of the result, beyond what the input says."""
    return any(site.window.start + each.place == site.offset for each in supplied(site.window.values, input, result))


def is_evidence(site: Site, input: str, result: str) -> bool:
    """Something is found for any query, so before a name, a date or a number its result must state that very fact."""
    query, values = _query_in(site, input, result), site.window.values
    if query and (fact := facts_of(values).get(site.offset - site.window.start)):
        supplies = states(values, fact, query, result)
    else:
        supplies = supplies_next_value(site, input, result) or supplies_next_words(site, input, result)
    return supplies and not is_mirror(site, result)


def _query_in(site: Site, input: str, result: str) -> str | None:
    """An input of several words, unless they are a key: a few from the text, and the result is the entry for them."""
    if not (match := _ONE_TEXT.fullmatch(input)) or len(asked := stems(text := match["text"])) < 2:
        return None
    if len(text.split()) > KEY_WORDS or caseless(text) not in caseless(site.before):
        return text if any(map(str.isalpha, text)) else None
    is_entry = set(asked).isdisjoint(stems(result)) or any(
        stems(each)[: len(asked)] == asked for each in fields_of(result)
    )
    return None if is_entry else text
