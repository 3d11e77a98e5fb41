"""An extractive reader: any transformers model that marks the start and end of an answer in a context."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from transformers import AutoModelForQuestionAnswering

from toolformer_ray import content_words
from toolformer_tools.extras import load_pretrained

MAX_TOKENS = 384
MAX_ANSWER_TOKENS = 15
RANK_DISCOUNT = 0.3


class Reader:
    def __init__(self, name: str, revision: str | None, num_gpus: float) -> None:
        self._tokenizer, self._model = load_pretrained(AutoModelForQuestionAnswering, name, revision, num_gpus)
        self._rows = 64 if num_gpus else 2  # on a CPU, padding costs more than a large batch saves

    def answer(
        self, questions: Sequence[str], contexts: Sequence[Sequence[str]], min_confidence: float
    ) -> list[str | None]:
        """Reads each question's contexts in their order, until a later one could no longer win."""
        votes: list[defaultdict[str, float]] = [defaultdict(float) for _ in questions]
        for rank in range(max(map(len, contexts), default=0)):
            weight = RANK_DISCOUNT**rank
            unsure = [i for i, each in enumerate(contexts) if each[rank:] and max([0, *votes[i].values()]) < weight]
            unsure.sort(key=lambda i: len(contexts[i][rank]))
            for start in range(0, len(unsure), self._rows):
                rows = unsure[start : start + self._rows]
                spans = self._read([_as_question(questions[i]) for i in rows], [contexts[i][rank] for i in rows])
                for i, (text, probability) in zip(rows, spans, strict=True):
                    if not set(content_words(text)) <= set(content_words(questions[i])):  # an echo answers nothing
                        votes[i][text] += probability * weight
        best = [max(each.items(), key=lambda vote: vote[1], default=("", 0.0)) for each in votes]
        return [text if text and confidence >= min_confidence else None for text, confidence in best]

    @torch.inference_mode()
    def _read(self, questions: list[str], contexts: list[str]) -> list[tuple[str, float]]:
        """Each context's likeliest span. The first token, which means "no answer", shares in the probability."""
        batch = self._tokenizer(
            questions,
            contexts,
            padding=True,
            truncation=True,
            max_length=MAX_TOKENS,
            split_special_tokens=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        offsets = batch.pop("offset_mapping").tolist()
        allowed = torch.tensor([[part == 1 for part in batch.sequence_ids(row)] for row in range(len(questions))])
        allowed[:, 0] = True
        output = self._model(**batch.to(self._model.device))
        starts, ends = (
            logits.cpu().masked_fill(~allowed, -torch.inf).softmax(-1)
            for logits in (output.start_logits, output.end_logits)
        )
        starts[:, 0] = 0
        probabilities, places = (starts[:, :, None] * ends[:, None, :]).triu().tril(MAX_ANSWER_TOKENS).flatten(1).max(1)
        spans = []
        for row, place in enumerate(places.tolist()):
            first, last = divmod(place, starts.shape[1])
            text = contexts[row][offsets[row][first][0] : offsets[row][last][1]]
            spans.append((text.strip(" ,;`'\""), probabilities[row].item()))
        return spans


def _as_question(text: str) -> str:
    """Readers are trained on questions with a capital and a question mark, and do worse without."""
    return text[:1].upper() + text[1:].rstrip("? ") + "?"
