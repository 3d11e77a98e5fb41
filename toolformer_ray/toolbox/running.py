"""Runs a tool's calls in this process. Time-outs, retries and caching belong to the actors built on it."""

from collections.abc import Sequence
from typing import Self

from toolformer_ray.calls import Call, safe_result
from toolformer_ray.errors import SetupError, ToolformerError, quote
from toolformer_ray.funnel import Drop
from toolformer_ray.toolbox.arguments import InvalidArguments, parse_arguments
from toolformer_ray.toolbox.outcome import Outcome, Request
from toolformer_ray.toolspec import Arguments, Tool


class OpenTool:
    """A tool with its models, index or connection loaded."""

    def __init__(self, tool: Tool) -> None:
        self.tool = tool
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
                outcomes[number] = Outcome(drop=Drop.INVALID_ARGUMENTS, error=str(error))
        for start in range(0, len(valid), self.tool.batch_size):
            numbers, batch = zip(*valid[start : start + self.tool.batch_size], strict=True)
            outcomes.update(zip(numbers, self._invoke(batch), strict=True))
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

    def _invoke(self, batch: Sequence[Arguments]) -> list[Outcome]:
        try:
            results = self._function(list(batch))
            if isinstance(results, str) or len(results) != len(batch):
                raise TypeError(f"a batch of {len(batch)} calls must give a list of as many results")
            return [_outcome(result) for result in results]
        except Exception as error:
            if len(batch) > 1 and self.tool.read_only:  # find out which calls are to blame
                return [self._invoke([arguments])[0] for arguments in batch]
            if isinstance(error, InvalidArguments):
                return [Outcome(drop=Drop.INVALID_ARGUMENTS, error=str(error))] * len(batch)
            return [Outcome(drop=Drop.TOOL_FAILED, error=quote(error, kind=True))] * len(batch)


def _outcome(result: str | None) -> Outcome:
    safe = "" if result is None else safe_result(str(result))
    return Outcome(result=safe) if safe else Outcome(drop=Drop.NO_RESULT)
