"""When to stop waiting for a tool. Failures that come at once are counted elsewhere; this weighs the time lost."""

from collections.abc import Sequence

from toolformer_ray.errors import RunError
from toolformer_ray.toolbox.hosting.specs import JobSpec, ToolSpec
from toolformer_ray.toolbox.outcome import Miss, Outcome, Request

_DOUBT = 2.9  # time-outs lost since the last answer: three, as near as clocks agree
_GRACE = 5  # calls that may hang at every try, beyond the allowed share of failures


class ToolDown(RunError):
    """The tool has stopped answering, so no further call is sent to it."""

    key: str  # in the config's `tools`


class ToolHealth:
    def __init__(self, job: JobSpec, tool: ToolSpec) -> None:
        self._tool, mcp = tool, job.config.tools[tool.key].mcp
        self._timeout = min(tool.pool.timeout, mcp.timeout) if mcp else tool.pool.timeout
        self._allowed = 1 + (tool.pool.retries if tool.read_only else 0)  # time-outs for one call
        self._silence = self._lost = 0.0  # in time-outs: since the last answer, and in all
        self._answers = 0
        self._answered: Request | None = None
        self._error = ""
        self._down = False

    def note(self, batch: Sequence[Request], outcomes: Sequence[Outcome], seconds: float) -> None:
        failed = False
        for request, outcome in zip(batch, outcomes, strict=True):
            if outcome.drop is Miss.TOOL_FAILED:
                failed, self._error = True, outcome.error or ""
            elif outcome.drop is not Miss.INVALID_ARGUMENTS:  # which need not have reached the tool
                self._answers, self._answered, self._silence = self._answers + 1, request, 0.0
        if failed:
            lost = min(1.0, seconds / self._timeout)
            self._silence += lost
            self._lost += lost
            too_many = self._lost > self._allowed * (_GRACE + self._tool.pool.max_failure_rate * self._answers)
            self._down = self._down or too_many or self._silence >= _DOUBT + 1

    @property
    def in_doubt(self) -> bool:
        """Whether the calls that wait should be held back."""
        return self._down or (self._silence >= _DOUBT and self._can_ask_again)

    def witness(self) -> Request | None:
        """When in doubt, a call that was answered before. It tells an outage from a few inputs that hang."""
        return self._answered if self.in_doubt and not self._down else None

    def check(self) -> None:
        if self.in_doubt:
            self._down = True
            error = ToolDown(
                f"{self._tool.name} does not answer. Its last error: {self._error}. "
                "Fix the tool or raise its time-out, then run the same command"
            )
            error.key = self._tool.key
            raise error

    @property
    def _can_ask_again(self) -> bool:
        return self._tool.read_only and self._answered is not None
