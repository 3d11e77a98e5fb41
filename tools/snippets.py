"""The part of a passage that best fits a query."""

import re
from collections import Counter

from toolformer_ray import sentence_spans, stems

_SPACED_PUNCTUATION = re.compile(r" (?=[,;:.)](?: |$)|'s\b)|(?<=\() ")


def best_snippet(text: str, query: str, title: str, size: int) -> str:
    """The run of sentences, of `size` characters at most, that holds most of the query. The earliest wins a tie."""
    text = text.strip()
    if len(text) > size:
        text = _best_run(
            [piece for span in sentence_spans(text) for piece in _pieces(text[slice(*span)], size)], query, title, size
        )
    return tidied(text)


def tidied(text: str) -> str:
    """Some collections come tokenized, with spaces around their punctuation."""
    return _SPACED_PUNCTUATION.sub("", " ".join(text.split()))


def _best_run(sentences: list[str], query: str, title: str, size: int) -> str:
    wanted = set(stems(query))
    found = [wanted.intersection(stems(sentence)) for sentence in sentences]
    spread = Counter(stem for each in found for stem in each)
    # A word of the title, or one that is all over the passage, says little about where to look.
    titled = set(stems(title))
    weight = {stem: (0.3 if stem in titled else 1) / count**0.5 for stem, count in spread.items()}
    best, best_score = "", -1.0
    for first in range(len(sentences)):
        last, length = first, 0
        while last < len(sentences) and (length := length + len(sentences[last]) + 1) <= size + 1:
            last += 1
        score = sum(weight[stem] for stem in sorted(set().union(*found[first:last])))
        score += 0.5 * (first == 0)  # an article opens with its main facts
        if score > best_score:
            best, best_score = " ".join(sentences[first:last]), score
    return best


def _pieces(sentence: str, size: int) -> list[str]:
    """A sentence, or its parts where it is too long for a snippet."""
    sentence = sentence.strip()
    return [sentence] if len(sentence) <= size else re.findall(rf"\S.{{0,{size // 3}}}(?= |$)|\S{{1,{size}}}", sentence)
