"""MT: translates a phrase into English."""

import re
from collections.abc import Iterator, Sequence

from toolformer_ray import (
    Arguments,
    KnownAnswer,
    Proposal,
    Settings,
    Site,
    Tool,
    ToolFunction,
    Window,
    content_words,
    stems,
)
from toolformer_tools.extras import pinned, require_extra
from toolformer_tools.foreign import foreign_phrases, has_foreign_chunk
from toolformer_tools.languages import identify, is_english

NLLB = "facebook/nllb-200-distilled-600M"
MIN_SHARED = 0.6

DEMONSTRATIONS = (
    "The sign read chien méchant, meaning [MT(chien méchant)] dangerous dog.",
    'Her book "Der lange Weg" [MT(Der lange Weg)] (The Long Way) sold well.',
    'He said "tengo mucha hambre", or [MT(tengo mucha hambre)] "I am very hungry".',
)

# What may stand between a phrase and its meaning.
_BRIDGE = re.compile(
    r"(?:[^\w\n]*(?:(?:\w+,? ){0,3}(?:mean(?:s|t|ing)|translat\w+(?: (?:as|to|into))?|literally|that is|in English"
    r"|[A-Z]\w+ for)|or|roughly|simply)\b){0,3}[^\w\n]*(?= [^\w\s]{0,2}\w)"
)


def mt(model: str = NLLB, revision: str | None = None, num_gpus: float = 0) -> Tool:
    require_extra("mt", "lingua", "wordfreq")
    revision, weights = pinned(model, revision)

    def open() -> ToolFunction:
        from toolformer_tools.translator import Translator

        translator = Translator(model, revision, num_gpus)

        def translate(batch: Sequence[Arguments]) -> list[str | None]:
            texts = [arguments["text"] for arguments in batch]
            foreign = [text for text in texts if identify(text).odds > 0.5]
            english = dict(zip(foreign, translator.translate([(t, identify(t)) for t in foreign]), strict=True))
            return [
                None if content_words(english.get(text) or text) == content_words(text) else english[text]
                for text in texts
            ]

        return translate

    return Tool(
        name="MT",
        description="Translates a phrase from any language into English.",
        parameters={"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]},
        demonstrations=DEMONSTRATIONS,
        open=open,
        settings=Settings(sampling_threshold=0.0, positions=20, samples=10, threshold=0.5),
        propose=propose,
        evidence=evidence,
        heuristic=lambda window: has_foreign_chunk(window.text),
        paper_checks_look_ahead=True,
        version=f"2, model {weights}",
        known_answer=KnownAnswer("Das Haus ist sehr klein.", "small"),
        licence=f"Translations by {model}" + (", whose weights are CC BY-NC 4.0" if "nllb" in model.lower() else ""),
        batch_size=64 if num_gpus else 16,
        num_gpus=num_gpus,
    )


def propose(window: Window) -> Iterator[Proposal]:
    """Each foreign phrase, at the place where its English meaning would start."""
    text = window.text
    for start, end in foreign_phrases(text):
        bridge = _BRIDGE.match(text, end)
        if bridge and window.start + bridge.end() >= window.calls_from:
            following = content_words(text[bridge.end() : bridge.end() + 100])[:2]
            if following and all(
                map(is_english, following)
            ):  # in a page that is foreign throughout, no meaning follows
                yield Proposal(window.start + bridge.end(), text[start:end])


def evidence(site: Site, input: str, result: str) -> bool:
    """It must hold the next word, and most of it must come next. Names and other copied words count for nothing."""
    copied = set(stems(input))
    translated = set(stems(result)) - copied
    following = site.after.split()[: len(result.split()) + 2]
    shared = translated.intersection(stems(" ".join(following)))
    first = [stem for stem in stems(" ".join(following[:5])) if stem not in copied][:1]
    return not shared.isdisjoint(first) and len(shared) >= MIN_SHARED * len(translated)
