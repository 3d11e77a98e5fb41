"""The loop in a chat model's own format: JSON schemas in, `tool_calls` and `tool` messages back."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Self

from toolformer_ray.chains.demonstrations import Demonstration
from toolformer_ray.chains.dialects import Turn
from toolformer_ray.chains.traces import ANSWER, Step
from toolformer_ray.config import Config
from toolformer_ray.errors import UserError
from toolformer_ray.infer.runtime import Runtime
from toolformer_ray.run.funnel import Drop
from toolformer_ray.run.record import tool_record
from toolformer_ray.text.calls import NAME, Call, safe_result
from toolformer_ray.text.chat_turns import Json, call_turns, tool_schemas
from toolformer_ray.text.tokens import load_tokenizer
from toolformer_ray.toolbox.arguments import InvalidArguments, format_arguments, parse_arguments

_SYSTEM = f"Answer the question. Call a tool where it helps. End with `{ANSWER}` and the answer alone."
_OWN_SYNTAX = 'To call a tool, write <tool_call>{"name": ..., "arguments": {...}}</tool_call>. The tools are:'
_CALL_OPENING = re.compile(r"(?:<[|\w]+>|\[TOOL_CALLS\]|```(?:json)?|[\s\[])*$")


class FunctionDialect:
    @classmethod
    def load(cls, runtime: Runtime, demonstrations: Sequence[Demonstration], config: Config) -> Self:
        from transformers import GenerationConfig

        tokenizer = load_tokenizer(config.model, config.revision)
        ends: Any = None
        with suppress(OSError):
            ends = GenerationConfig.from_pretrained(config.model, revision=config.revision or "main").eos_token_id
        stops = [
            runtime.encoder.decode([end]) for end in (ends if isinstance(ends, list) else [ends]) if end is not None
        ]
        return cls(runtime, demonstrations, tokenizer, list(filter(None, stops)))

    def __init__(
        self, runtime: Runtime, demonstrations: Sequence[Demonstration], tokenizer: Any, stops: Sequence[str] = ()
    ) -> None:
        """`stops` are the tokens with which the model ends a turn, where it has more than one."""
        self.stops = stops
        if not tokenizer.chat_template:
            raise UserError(f"{tokenizer.name_or_path} has no chat template; use a chat model, or --dialect text")
        self._runtime, self._tokenizer = runtime, tokenizer
        self._special = re.compile("|".join(map(re.escape, filter(str.strip, tokenizer.get_added_vocab()))) or "(?!)")
        self._schemas = tool_schemas({name: vars(tool_record(name, tool)) for name, tool in runtime.tools.items()})
        # Some templates pass over `tools` and `tool_calls` in silence. Those models get both as text.
        question = [{"role": "user", "content": "?"}]
        self._native = self._render(question, self._schemas) != self._render(question, None)
        system = _SYSTEM if self._native else "\n".join((_SYSTEM, _OWN_SYNTAX, *map(json.dumps, self._schemas)))
        self._head: list[Json] = [{"role": "system", "content": system}]
        for each in demonstrations:
            self._head += self._turns(each.question, each.steps)
            self._head.append({"role": "assistant", "content": f"{ANSWER} {each.answer}"})

    def prompt(self, question: str, steps: Sequence[Step]) -> list[int]:
        text = self._render([*self._head, *self._turns(question, steps)], self._schemas if self._native else None)
        return self._tokenizer.encode(text, add_special_tokens=False)

    def read(self, text: str, cut: bool = False) -> Turn:
        for stop in self.stops:
            text = text.partition(stop)[0]
        calls = list(_calls_in(text))
        if not calls:
            _, cue, answer = text.rpartition(ANSWER)
            finished = cue or not (cut or '"name"' in answer)  # a call that is not JSON is no answer either
            return Turn(answer=answer.strip() if finished else None)
        thought = safe_result(_CALL_OPENING.sub("", text[: calls[0][0]]))
        return Turn([self._step(thought if not at else "", *call[1:]) for at, call in enumerate(calls)])

    def _step(self, thought: str, name: str, arguments: Any) -> Step:
        if name not in self._runtime.tools:
            return Step(thought, Call(name, ""))
        try:
            with suppress(ValueError):  # OpenAI's format has them as a string
                arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
            return Step(thought, Call(name, format_arguments(self._runtime.tools[name].parameters, arguments)))
        except InvalidArguments as error:
            return Step(thought, Call(name, "", safe_result(f"error: {error}")), Drop.INVALID_ARGUMENTS)

    def _turns(self, question: str, steps: Sequence[Step]) -> Iterator[Json]:
        yield {"role": "user", "content": self._plain(question)}
        for number, step in enumerate(steps):
            if call := step.call:
                arguments: Json = {}
                with suppress(InvalidArguments, KeyError):
                    arguments = parse_arguments(self._runtime.tools[call.tool].parameters, self._plain(call.input))
                said, seen = self._plain(step.thought), self._plain(step.observation)
                asking, answering = call_turns(number, said, call.tool, arguments, seen)
                if not self._native:
                    written = json.dumps(asking.pop("tool_calls")[0]["function"], ensure_ascii=False)
                    asking["content"] = f"{said}\n<tool_call>{written}</tool_call>".lstrip()
                yield from (asking, answering)

    def _plain(self, text: str) -> str:
        """A zero-width space keeps a question or a result from spelling a token that ends a turn or opens a call."""
        return self._special.sub(lambda token: f"{token[0][0]}\u200b{token[0][1:]}", text)

    def _render(self, messages: Sequence[Json], tools: Sequence[Json] | None) -> str:
        from jinja2 import TemplateError

        try:
            return self._tokenizer.apply_chat_template(
                messages, tools=tools, add_generation_prompt=True, tokenize=False
            )
        except TemplateError as error:
            raise UserError(f"the model's chat template takes no tool calls ({error}); use --dialect text") from None


def _calls_in(text: str) -> Iterator[tuple[int, str, Any]]:
    """Each JSON object with a name and arguments. Models differ mostly in what they wrap it in."""
    at = 0
    while (at := text.find("{", at)) >= 0:
        try:
            value, end = json.JSONDecoder().raw_decode(text, at)
        except ValueError:
            at += 1
            continue
        value = value["function"] if isinstance(value.get("function"), dict) else value
        if isinstance(name := value.get("name"), str) and NAME.fullmatch(name):
            yield at, name, value.get("arguments", value.get("parameters", {}))
        at = end
