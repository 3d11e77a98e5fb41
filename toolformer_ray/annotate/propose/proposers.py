"""The interface of a proposer, and which ones a tool gets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from toolformer_ray.annotate.propose.from_values import FromValues
from toolformer_ray.annotate.propose.given import Given
from toolformer_ray.annotate.propose.query import Query
from toolformer_ray.annotate.propose.sampling import FewShot
from toolformer_ray.annotate.propose.signature import Signature
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.config import Config
from toolformer_ray.errors import UserError
from toolformer_ray.text.records import Proposal, Window
from toolformer_ray.toolbox.toolspec import Tool


class Proposer(Protocol):
    needs_model: bool
    """If not, it runs in the scan. If so, it runs after it, on a trial that has a `judge`."""

    async def propose(self, trial: Trial) -> Iterable[Proposal]: ...


type Proposers = Callable[[Tool, Config], Sequence[Proposer]]


@dataclass
class Own:
    """A tool's `propose=`."""

    function: Callable[[Window], Iterable[Proposal]]
    needs_model: bool = field(default=False, init=False)

    async def propose(self, trial: Trial) -> Iterable[Proposal]:
        return self.function(trial.window)


def default_proposers(tool: Tool, config: Config) -> Sequence[Proposer]:
    if config.corpus.calls_column:
        allowed = {"model"} if config.recipe == "paper" else {"own", "values", "query", "model"}
        others = (name for name in tool.settings.proposers or () if name in allowed)
        return [Given(), *(_named(name, tool, Signature(tool)) for name in others)]
    if config.recipe == "paper":
        return [FewShot()]
    signature = Signature(tool)
    return [_named(name, tool, signature) for name in tool.settings.proposers or [_suited(tool, signature)]]


def left_to_model(tool: Tool, config: Config) -> str | None:
    """A warning for a tool whose calls only the model can propose, which is slow and finds few."""
    chosen = config.recipe == "paper" or tool.settings.proposers or config.corpus.calls_column
    if chosen or _suited(tool, signature := Signature(tool)) != "model":
        return None
    return (
        f"only the model can propose calls of {tool.name}, which is slow and finds few: {_obstacle(tool, signature)}. "
        "Give the tool a `propose=` function, or give its calls with --calls-column"
    )


def _suited(tool: Tool, signature: Signature) -> str:
    if tool.propose:
        return "own"
    if not tool.read_only:
        return "model"
    return "values" if not signature.unfilled else "query" if signature.free_text else "model"


def _obstacle(tool: Tool, signature: Signature) -> str:
    if not tool.read_only:
        return "it has side effects, so it is never searched"
    return (
        f"no text can fill its parameter `{signature.unfilled[0]}`. Numbers, dates, choices and short strings can be "
        "filled, and so can one free text that stands alone"
    )


def _named(name: str, tool: Tool, signature: Signature) -> Proposer:
    if name == "own" and tool.propose:
        return Own(tool.propose)
    if name == "values" and tool.read_only and not signature.unfilled:
        return FromValues(signature)
    if name == "query" and tool.read_only and (signature.free_text or signature.schema.is_lone_string):
        return Query(signature, signature.free_text or signature.schema.names[0])
    if name == "model":
        return FewShot()
    if name == "given":
        raise UserError(f"{tool.name}'s proposer `given` needs the column that holds the calls; give --calls-column")
    raise UserError(f"the proposer `{name}` cannot serve {tool.name}; remove it from the tool's `proposers`")


def takes_decoys(tool: Tool, proposers: Sequence[Proposer]) -> bool:
    """Where calls are worked out from the text's digits, and trying made-up ones costs little and does no harm."""
    return tool.read_only and not tool.remote and all(isinstance(each, Own | FromValues) for each in proposers)
