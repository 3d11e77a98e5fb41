"""Runs a tool's calls in this process. Time-outs, retries and caching belong to the actors built on it."""

from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from typing import Self

from toolformer_ray.errors import SetupError, ToolformerError, quote
from toolformer_ray.text.calls import CALL, Call, safe_result
from toolformer_ray.toolbox.arguments import InvalidArguments, parse_arguments
from toolformer_ray.toolbox.outcome import Miss, Outcome, Request
from toolformer_ray.toolbox.returns import result_text
from toolformer_ray.toolbox.toolspec import Arguments, Cited, Tool

_MOST_DECLINED = 20  # in a row, by a tool that no call may be spent on to see whether it works


class Declined(Exception):
    """A service's error that may be about the input, such as "unknown part", or may be an outage."""

    def __init__(self, message: str, drop: Miss = Miss.NO_RESULT) -> None:
        super().__init__(message)
        self.drop = drop


class OpenTool:
    """A tool with its models, index or connection loaded."""

    def __init__(self, tool: Tool) -> None:
        self.tool = tool
        self._answered: Arguments | None = None  # the latest call that had a result
        self._declined = 0  # since then
        self._in_doubt = False
        try:
            self._function = tool.open()
        except ToolformerError:
            raise
        except Exception as error:
            raise SetupError(f"{tool.name} could not start: {quote(error, kind=True)}") from error

    def run(self, requests: Sequence[Request]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        valid: list[tuple[int, Arguments]] = []
        for number, request in enumerate(requests):
            try:
                valid.append((number, parse_arguments(self.tool.parameters, request.input) | request.fields))
            except InvalidArguments as error:
                outcomes[number] = Outcome(drop=Miss.INVALID_ARGUMENTS, error=quote(error))
        for start in range(0, len(valid), self.tool.batch_size):
            numbers, batch = zip(*valid[start : start + self.tool.batch_size], strict=True)
            outcomes.update(
                zip(numbers, self._invoke(batch, all(requests[each].guessed for each in numbers)), strict=True)
            )
        return [outcomes[number] for number in range(len(requests))]

    def check(self) -> None:
        """Makes the tool's known-answer call, so that a broken tool stops a run before it costs anything."""
        if (known := self.tool.known_answer) is None:
            return
        (outcome,) = self.run([Request(known.input, dict(known.fields))])
        call = Call(self.tool.name, known.input)
        if outcome.error is not None:
            raise SetupError(f"the known-answer call {call} failed: {outcome.error}. Fix the tool, then run again")
        if known.result is not None and known.result not in (outcome.result or ""):
            raise SetupError(
                f"the known-answer call {call} gave {outcome.result!r}, which lacks {known.result!r}. "
                "Fix the tool or its known answer, then run again"
            )

    def close(self) -> None:
        if close := getattr(self._function, "close", None):
            close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _invoke(self, batch: Sequence[Arguments], guessed: bool) -> list[Outcome]:
        try:
            results = self._function(list(batch))
            if isinstance(results, str | bytes | Mapping | Set) or len(results) != len(batch):
                raise TypeError(f"a batch of {len(batch)} calls must give a list of as many results")
        except Exception as error:
            if len(batch) > 1 and self.tool.read_only:  # find out which calls are to blame
                return [self._invoke([arguments], guessed)[0] for arguments in batch]
            if isinstance(error, Declined):
                return [self._judge(error, guessed)] * len(batch)
            if guessed and (isinstance(error, ArithmeticError | LookupError) or type(error) is ValueError):
                return [Outcome(drop=Miss.NO_RESULT, error=quote(error, kind=True))] * len(batch)
            if isinstance(error, InvalidArguments):
                return [Outcome(drop=Miss.INVALID_ARGUMENTS, error=quote(error))] * len(batch)
            return [Outcome(drop=Miss.TOOL_FAILED, error=quote(error, kind=True))] * len(batch)
        outcomes = [_outcome(result) for result in results]
        for arguments, outcome in zip(batch, outcomes, strict=True):
            if outcome.result:
                self._answered, self._declined = arguments, 0
        return outcomes

    def _judge(self, declined: Declined, guessed: bool) -> Outcome:
        """The input is to blame if the tool still answers a call that it should."""
        self._declined += 1
        said, proven = quote(declined), self._answered is not None or self.tool.known_answer is not None
        if guessed and not (proven and (self._in_doubt or self._declined % _MOST_DECLINED == 0)):
            return Outcome(drop=declined.drop, error=said)  # most guesses are declined, so few are worth a second call
        if not self.tool.read_only:
            works, doubt = self._declined <= _MOST_DECLINED, f"it has refused {self._declined} calls in a row"
        elif proven:
            works, doubt = self._answers_any(self._sure_calls()), "it also refuses a call that should work"
        else:
            works = declined.drop is Miss.INVALID_ARGUMENTS or self._answers_any(self._sure_calls())
            doubt = "it also refuses its demonstrations; if it does work, set mcp.known_input to an input that it knows"
        self._in_doubt = not works
        if works:
            return Outcome(drop=declined.drop, error=said)
        return Outcome(drop=Miss.TOOL_FAILED, error=f"{said} ({doubt})")

    def _sure_calls(self) -> list[Arguments]:
        if known := self.tool.known_answer:
            return [parse_arguments(self.tool.parameters, known.input) | dict(known.fields)]
        shown = (call[2] for each in self.tool.demonstrations for call in CALL.finditer(each))
        calls: list[Arguments] = [parse_arguments(self.tool.parameters, input) for input in shown]
        return calls if self._answered is None else [self._answered, *calls]

    def _answers_any(self, calls: Sequence[Arguments]) -> bool:
        for arguments in calls:
            with suppress(Exception):
                self._function([arguments])
                self._answered = arguments
                return True
        return False


def _outcome(result: object) -> Outcome:
    try:
        safe = safe_result(result_text(result) or "")
    except Exception as error:
        return Outcome(drop=Miss.TOOL_FAILED, error=quote(error, kind=True))
    cited = result if isinstance(result, Cited) else None
    return Outcome(result=safe, cited=cited) if safe else Outcome(drop=Miss.NO_RESULT, cited=cited)
