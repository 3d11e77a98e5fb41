"""The model, as one tool's trial sees it."""

import asyncio
import math
from collections.abc import Iterable
from dataclasses import dataclass

from toolformer_ray.annotate.losses import losses
from toolformer_ray.annotate.model import Model
from toolformer_ray.annotate.prompts import Prompt
from toolformer_ray.annotate.sequences import Tokenized
from toolformer_ray.run.funnel import Drop


class NoCallPass:
    """`loss_none` in one window. It waits until every tool has said where it wants that, so one pass serves all."""

    def __init__(self, model: Model, tokens: Tokenized, tools: Iterable[str]) -> None:
        self.wanted: set[int] = set()
        self.losses: dict[int, float] = {}
        self._model, self._tokens, self._awaited = model, tokens, set(tools)
        self._all_in, self._turn = asyncio.Event(), asyncio.Lock()

    async def need(self, tool: str, offsets: Iterable[int]) -> None:
        self.wanted.update(offsets)
        self._awaited.discard(tool)
        if not self._awaited:
            self._all_in.set()
        await self._all_in.wait()
        async with self._turn:
            if missing := self.wanted.difference(self.losses):
                self.losses |= await losses(self._model, self._model.encoder.sequence(""), self._tokens, missing)


@dataclass(frozen=True)
class Judge:
    model: Model
    prompt: Prompt
    no_call: NoCallPass

    async def hopeless(self, offsets: list[int]) -> dict[int, Drop]:
        """No call gains more than `loss_none`, so a position whose loss is under the floor is given up."""
        tool, none = self.prompt.tool, self.no_call.losses
        await self.no_call.need(tool.name, offsets)
        lost = (at for at in offsets if not tool.settings.lowest_gain <= none[at] < math.inf)
        return {at: Drop.PREDICTABLE if math.isfinite(none[at]) else Drop.NON_FINITE for at in lost}
