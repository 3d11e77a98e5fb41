"""A sequence-to-sequence model that translates into English: NLLB, an instruction-tuned T5, or a plain translator."""

import re
from collections.abc import Sequence

import torch
from transformers import AutoModelForSeq2SeqLM, GenerationConfig

from toolformer_tools.extras import load_pretrained
from toolformer_tools.languages import Guess

MAX_TOKENS = 128
ENGLISH = "eng_Latn"

# lingua names a macrolanguage where NLLB names its standard variety.
_VARIETIES = {
    "ara": "arb_Arab",
    "aze": "azj_Latn",
    "fas": "pes_Arab",
    "lav": "lvs_Latn",
    "mon": "khk_Cyrl",
    "msa": "zsm_Latn",
    "sqi": "als_Latn",
    "swa": "swh_Latn",
    "zho": "zho_Hans",
}


class Translator:
    def __init__(self, name: str, revision: str | None, num_gpus: float) -> None:
        self._tokenizer, self._model = load_pretrained(AutoModelForSeq2SeqLM, name, revision, num_gpus)
        vocabulary = self._tokenizer.get_vocab()
        self._english = vocabulary.get(ENGLISH)
        codes = {token[:3]: token for token in vocabulary if re.fullmatch(r"[a-z]{3}_[A-Z][a-z]{3}", token)}
        self._codes = {key: vocabulary[code] for key, code in (codes | _VARIETIES).items() if code in vocabulary}
        own = self._model.generation_config
        self._model.generation_config = GenerationConfig(  # greedy, whatever the checkpoint says
            decoder_start_token_id=own.decoder_start_token_id,
            eos_token_id=own.eos_token_id,
            pad_token_id=own.pad_token_id,
            forced_bos_token_id=self._english,
        )

    def encode(self, text: str, language: Guess) -> list[int] | None:
        """None where the model lacks the language or its letters, or the text is too long."""
        if self._model.config.model_type == "t5":
            text = f"Translate to English: {text}"
        ids = self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        if len(ids) > MAX_TOKENS or ids.count(self._tokenizer.unk_token_id) > 1:
            return None
        if self._english is None:
            return [*ids, self._tokenizer.eos_token_id]
        return (
            [self._codes[language.code], *ids, self._tokenizer.eos_token_id] if language.code in self._codes else None
        )

    @torch.inference_mode()
    def generate(self, rows: Sequence[list[int]]) -> list[list[int]]:
        batch = self._tokenizer.pad({"input_ids": list(rows)}, return_tensors="pt").to(self._model.device)
        return self._model.generate(**batch, max_new_tokens=_budget(max(rows, key=len))).tolist()

    def translate(self, texts: Sequence[tuple[str, Guess]]) -> list[str | None]:
        rows = {i: ids for i, each in enumerate(texts) if (ids := self.encode(*each))}
        results: list[str | None] = [None] * len(texts)
        for i, output in zip(rows, self.generate(list(rows.values())) if rows else [], strict=True):
            # One that outruns its own budget is looping. The batch's budget would make results depend on the batch.
            if self._tokenizer.eos_token_id in output[1 : 1 + _budget(rows[i])]:
                results[i] = self._tokenizer.decode(output, skip_special_tokens=True)
        return results


def _budget(ids: list[int]) -> int:
    return len(ids) * 3 // 2 + 6
