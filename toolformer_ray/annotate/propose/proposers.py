"""The interface of a proposer, and which ones a tool gets."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from toolformer_ray.annotate.propose.sampling import FewShot
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.config import Config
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
    return [Own(tool.propose)] if tool.propose and config.recipe == "guided" else [FewShot()]
