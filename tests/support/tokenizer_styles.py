"""Small tokenizers, trained on the spot, with the habits of the families that users bring."""

from functools import cache

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from toolformer_ray.text.tokens import Encoder

STYLES = ("sentencepiece", "sentencepiece-legacy", "llama3", "qwen")
TRAINING_TEXT = [
    "The baker sold 1400 rolls and 29 cakes.\n\nThe baker made [Calculator(2 * 8) -> 16] 16 more, a café rarity.",
    "Input: one text\nOutput: one [Calendar()] text.  Two spaces.",
] * 8


def _byte_level(digits, normalizer=None):
    tokenizer = Tokenizer(models.BPE())
    pattern = rf"[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    if normalizer:
        tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(pattern), "isolated"), pre_tokenizers.ByteLevel(False, use_regex=False)]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=True)
    return _trained(tokenizer, ["<|endoftext|>"], pre_tokenizers.ByteLevel.alphabet())


def _sentencepiece(legacy):
    tokenizer = Tokenizer(models.BPE(byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), pre_tokenizers.Digits(True)])
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    )
    tokenizer.post_processor = processors.TemplateProcessing("<|endoftext|> $A", special_tokens=[("<|endoftext|>", 0)])
    _trained(tokenizer, ["<|endoftext|>", *(f"<0x{byte:02X}>" for byte in range(256))], [])
    if legacy:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        tokenizer.pre_tokenizer = None
    return tokenizer


def _trained(tokenizer, specials, alphabet):
    trainer = trainers.BpeTrainer(
        vocab_size=600, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(TRAINING_TEXT, trainer)
    return tokenizer


@cache
def styled_encoder(style):
    if style.startswith("sentencepiece"):
        return Encoder(_sentencepiece(style.endswith("legacy")), 0)
    return Encoder(_byte_level("{1,3}") if style == "llama3" else _byte_level("", normalizers.NFC()), 0)
