"""The spellings under which a title is found, from the closest to the loosest."""

import unicodedata

import regex

from toolformer_ray import folded

MAX_CHARS = 1000  # Lucene limits the length of a term

_ASIDE = regex.compile(r" ?(?:\([^()]*\)|\[[^\[\]]*\])")
_PART = regex.compile(r"[\p{L}\p{M}\p{N}]+|[\p{S}#*]|(?<!\S)\.(?=\w)")  # "C++", "C#" and ".NET" keep their signs


def title_keys(title: str) -> list[str]:
    """What an index keeps for a title. By the last, "Dune" finds "Dune (novel)"."""
    return _keys(title, _ASIDE.sub("", title))


def wanted_keys(name: str) -> list[str]:
    return _keys(name, name)


def _keys(title: str, short: str) -> list[str]:
    exact = " ".join(unicodedata.normalize("NFC", title).split())
    forms = (exact, exact.casefold(), folded(exact), _loose(exact), _loose(short))
    return [f"{rank} {form[:MAX_CHARS]}" for rank, form in enumerate(forms) if form]


def _loose(title: str) -> str:
    """Without punctuation or a leading article."""
    return regex.sub(r"^(?:the|an?) (?=\w)", "", " ".join(_PART.findall(folded(title))))
