"""The filter's `encode`: no special token, no dummy prefix, and `<|endoftext|>` in a text is plain text."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from toolformer_ray.errors import UserError
from toolformer_ray.text.calls import MARKER

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Encoded = tuple[list[int], list[tuple[int, int]]]

_PLAIN_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")


def load_tokenizer(model: str, revision: str | None) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(model, revision=revision, trust_remote_code=False)


def _without_dummy_prefix(step: Any) -> Any:
    """A normalizer or pre-tokenizer, in its JSON form, that adds no space of its own."""
    if isinstance(step, list):
        return [kept for each in step if (kept := _without_dummy_prefix(each)) is not None]
    if not isinstance(step, dict):
        return step
    if step.get("type") == "Prepend":
        return None
    off = {"add_prefix_space": False, "prepend_scheme": "never"}
    return {key: off[key] if key in off else _without_dummy_prefix(value) for key, value in step.items()}


class Encoder:
    def __init__(self, tokenizer: "Tokenizer", start_id: int, end_id: int | None = None) -> None:
        from tokenizers import Tokenizer

        spec = json.loads(tokenizer.to_str())
        for stage in ("normalizer", "pre_tokenizer"):
            spec[stage] = _without_dummy_prefix(spec[stage])
        # A post-processor would also trim the space off each token's offsets.
        spec.update(post_processor=None, truncation=None, padding=None)
        self._tokenizer = Tokenizer.from_str(json.dumps(spec))
        self._tokenizer.encode_special_tokens = True
        self._anchor = self.encode("a")
        self.start_id, self.end_id = start_id, end_id

    @classmethod
    def load(cls, model: str, revision: str | None = None) -> "Encoder":
        """A command asks several times, and each load takes half a second. A folder that has changed is read again."""
        files = (file for file in Path(model).glob("*") if file.is_file())
        return cls._load(model, revision, frozenset((file.resolve(), file.stat().st_mtime_ns) for file in files))

    @classmethod
    @lru_cache(maxsize=2)
    def _load(cls, model: str, revision: str | None, stamps: object) -> Self:
        if encoder := cls._from_plain_folder(Path(model)):
            return encoder
        loaded = load_tokenizer(model, revision)
        start_id = loaded.eos_token_id if loaded.bos_token_id is None else loaded.bos_token_id
        if start_id is None or not hasattr(loaded, "backend_tokenizer"):
            raise UserError(f"{model} needs a fast tokenizer with a BOS or EOS token; choose another model")
        return cls(loaded.backend_tokenizer, start_id, loaded.eos_token_id)

    @classmethod
    def _from_plain_folder(cls, folder: Path) -> Self | None:
        """A tokenizer of no model's own class is just its file, and reading that spares importing torch."""
        from tokenizers import Tokenizer

        file = folder / "tokenizer_config.json"
        settings = json.loads(file.read_bytes()) if file.is_file() else {}
        start = settings.get("bos_token") or settings.get("eos_token")
        if settings.get("tokenizer_class") not in _PLAIN_CLASSES or not isinstance(start, str):
            return None
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        start_id = tokenizer.token_to_id(start)
        end = settings.get("eos_token")
        end_id = tokenizer.token_to_id(end) if isinstance(end, str) else None
        return None if start_id is None else cls(tokenizer, start_id, end_id)

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def sequence(self, text: str) -> list[int]:
        """The ids of a sequence that begins with `text`."""
        return [self.start_id, *self.encode(text)]

    def encode_with_offsets(self, text: str) -> Encoded:
        """Ids, and each one's (start, end) in code points. The bytes of one character share its offsets."""
        encoding = self._tokenizer.encode(text, add_special_tokens=False)
        return encoding.ids, encoding.offsets

    def encode_many(self, texts: list[str]) -> Iterator[Encoded]:
        """`encode_with_offsets` of each, on all cores."""
        return ((each.ids, each.offsets) for each in self._tokenizer.encode_batch(texts, add_special_tokens=False))

    def marker(self, name: str = "Tool") -> list[int]:
        """The tokens that open a call of this tool. Some tokenizers join the bracket to the name."""
        tokens, spans = self.encode_with_offsets(f"{MARKER}{name}(")
        return [token for token, (start, _) in zip(tokens, spans, strict=True) if start < len(MARKER)]

    def decode(self, ids: Sequence[int]) -> str:
        """The text of a continuation. The anchor keeps its leading space, which SentencePiece decoders strip."""
        return self._tokenizer.decode([*self._anchor, *ids], skip_special_tokens=False)[1:]
