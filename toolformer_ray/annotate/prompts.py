"""The few-shot prompt P(x). Its demonstrations come first and never change, so the prefix cache serves them."""

import os

from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.config.method import Recipe
from toolformer_ray.text.calls import CALL, MARKER, Call, remove_spans
from toolformer_ray.toolbox.schemas import schema_of
from toolformer_ray.toolbox.toolspec import Tool


def few_shot_text(tool: Tool, recipe: Recipe) -> str:
    """`paper` shows each text plain and then with calls. `guided` shows it once, so it cannot look ahead."""
    syntax = Call(tool.name, ", ".join(schema_of(tool.parameters).names))
    about = f"{tool.name}: {' '.join(tool.description.split())} A call is written {syntax}."
    if recipe == "guided":
        examples = "".join(f"Text: {text}\n\n" for text in tool.demonstrations)
        return f"{about} In these texts, a call stands before the words that need its result.\n\n{examples}Text:"
    examples = "".join(f"Input: {_without_calls(text)}\nOutput: {text}\n\n" for text in tool.demonstrations)
    return f"{about} Copy the input, and put a call before the words that need its result.\n\n{examples}Input:"


def _without_calls(text: str) -> str:
    return remove_spans(text, ((max(0, call.start() - 1), call.end()) for call in CALL.finditer(text))).strip()


class Prompt:
    """One tool's prompt, as ids."""

    def __init__(self, tool: Tool, recipe: Recipe, model: Model) -> None:
        self.tool, encode = tool, model.encoder.encode
        self.few_shot = model.encoder.sequence(few_shot_text(tool, recipe))
        self._output_cue = encode("\nOutput:") if recipe == "paper" else None

        # A tokenizer may split the marker or merge it with the name, so read both off a real call's tokens.
        self.marker = model.encoder.marker(tool.name)
        self.name = list(os.path.commonprefix([encode(f"{MARKER}{tool.name}("), encode(MARKER + tool.name)]))

    def before_window(self, tokens: Tokenized) -> list[int]:
        """What precedes the copy of the window in which calls are placed."""
        return self.few_shot if self._output_cue is None else [*self.few_shot, *tokens.ids, *self._output_cue]

    def before_call(self, tokens: Tokenized, offset: int) -> list[int]:
        return [*self.before_window(tokens), *tokens.ids[: tokens.positions[offset]]]
