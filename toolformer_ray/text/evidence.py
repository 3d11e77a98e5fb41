"""The default guards of `guided` that read text: no look-ahead, and evidence. Tools may build their own from them."""

import regex

from toolformer_ray.text.copies import original
from toolformer_ray.text.records import Site
from toolformer_ray.text.results import given_late, supplied
from toolformer_ray.text.spelling import caseless

WEIGHTED_WORDS = 5
MAX_WEIGHTED_TOKENS = 16

_WORD = regex.compile(r"\d+(?:[.,]\d+)*|[\p{L}\p{Nl}\p{No}][\p{L}\p{Nl}\p{No}\p{M}]*")
_FUNCTION_WORDS = frozenset(
    regex.findall(
        r"\w+",
        """a about after all also an and any are as at be been before being between both but by can could did do does
        during each for from had has have he her here him his how i if in into is it its just many may me more most much
        my no not of on one only or other our out over s she should so some such t than that the their them then there
        these they this those through to under up us was we were what when where which while who whom whose why will
        with would you your""",
    )
)


def _words(text: str) -> list[str]:
    return [word.replace(",", "") for word in _WORD.findall(caseless(text))]


def content_words(text: str) -> list[str]:
    """The words and numbers of `text` in order, case-folded, without function words or thousands commas."""
    return [word for word in _words(text) if word not in _FUNCTION_WORDS]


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
    supplies = supplies_next_value(site, input, result) or supplies_next_words(site, input, result)
    return supplies and not is_mirror(site, result)
