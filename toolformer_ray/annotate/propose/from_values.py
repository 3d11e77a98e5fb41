"""`values`: fills a tool's parameters with a window's values, runs it, and keeps what gives a later value."""

import asyncio
import math
from dataclasses import dataclass, field

from toolformer_ray.annotate.propose.fillings import Filling, fillings
from toolformer_ray.annotate.propose.signature import Signature
from toolformer_ray.annotate.trial import Trial
from toolformer_ray.text.calls import is_valid_input
from toolformer_ray.text.records import Proposal
from toolformer_ray.text.results import supplied
from toolformer_ray.toolbox.outcome import Outcome

STEPS_A_CALL = 16  # of the search, which also passes through fillings that are partial or do not fit
REACH = 150  # characters: a value further on than this costs more


@dataclass
class FromValues:
    signature: Signature
    needs_model: bool = field(default=False, init=False)

    async def propose(self, trial: Trial) -> list[Proposal]:
        window, values = trial.window, trial.window.values
        calls = self._calls(trial)
        proposals = []
        for (input, (filling, _)), outcome in zip(
            calls.items(), await asyncio.gather(*(call for _, call in calls.values())), strict=True
        ):
            for place, chance in supplied(values, input, outcome.result) if outcome.result else ():
                if place >= max(filling.ready, window.calls_from - window.start):
                    chance *= math.exp(filling.cost) * (1 + (place - filling.ready) / REACH)
                    proposals.append(Proposal(window.start + place, input, chance))
        return sorted((each for each in proposals if (each.chance or 0) < 1), key=lambda each: each.chance or 0)

    def _calls(self, trial: Trial) -> dict[str, tuple[Filling, asyncio.Task[Outcome]]]:
        """Started, by their input, as far as the budget goes."""
        signature, calls = self.signature, dict[str, tuple[Filling, asyncio.Task[Outcome]]]()
        for filling in fillings(signature.slots, trial.window.values, STEPS_A_CALL * (1 + int(trial.calls.left))):
            if filling:
                input = signature.input(filling.arguments)
                if input in calls or not is_valid_input(input) or signature.schema.fault(filling.arguments):
                    continue
                if call := trial.calls.outcome(input, guessed=True):
                    calls[input] = filling, call
                    continue
            trial.cut_short()
            break
        return calls
