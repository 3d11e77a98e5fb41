"""Engines with no model, to measure everything around one. Each leaves a note in the folder `options.notes`."""

import asyncio
import json
import os
import resource
import time
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.engines.base import Continuation, Usage
from toolformer_ray.text.tokens import Encoder

_BLOCK, _BLOCKS = 16, 20_000


class InstantEngine:
    """Answers at once. It counts as computed only what a prefix cache like vLLM's would not have served."""

    context_length = 4096

    def __init__(self, config: Config) -> None:
        self.usage = Usage()
        self._note = Path(config.engine.options["notes"], f"{os.getpid()}.json")
        self._blocks: OrderedDict[int, None] = OrderedDict()
        Encoder.load(config.model, config.revision)  # a real engine would have paid for these imports
        self._began = (time.time(), time.process_time())

    async def logprobs(self, tokens: Sequence[int], start: int, ids: Sequence[Sequence[int]]) -> list[list[float]]:
        length, cached, key = start + len(ids) - 1, 0, 0
        for end in range(_BLOCK, length + 1, _BLOCK):
            key = hash((key, *tokens[end - _BLOCK : end]))
            if key in self._blocks and end < start:
                cached = end
            self._blocks[key] = None
            self._blocks.move_to_end(key)
        while len(self._blocks) > _BLOCKS:
            self._blocks.popitem(last=False)
        self.usage.cached += cached
        self.usage.computed += length - cached
        await self._compute(length - cached)
        cost = 0.3 + hash(tuple(tokens[:start])) % 8 / 4  # varies with the call, so that some pass each step
        return [[-cost] * len(row) for row in ids]

    async def generate(self, tokens: Sequence[int], **settings: Any) -> list[Continuation]:
        raise NotImplementedError("a stand-in writes nothing; use tools that propose their calls")

    async def close(self) -> None:
        note = {
            "began": self._began[0],
            "ended": time.time(),
            "cpu_seconds": time.process_time() - self._began[1],
            "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        }
        self._note.write_text(json.dumps(note))

    async def _compute(self, tokens: int) -> None:
        await asyncio.sleep(0)


class SleepingEngine(InstantEngine):
    """Takes one request at a time, for `options.seconds` each."""

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self._seconds, self._free_at = config.engine.options["seconds"], 0.0

    async def _compute(self, tokens: int) -> None:
        self._free_at = max(self._free_at, time.monotonic()) + self._seconds
        await asyncio.sleep(self._free_at - time.monotonic())


async def sleeping_together(config: Config) -> SleepingEngine:
    """Loads until every worker has started, since a small machine starts them one after another."""
    notes = Path(config.engine.options["notes"])
    (notes / f"{os.getpid()}.started").touch()
    while len(list(notes.glob("*.started"))) < (config.cluster.workers or 1):
        await asyncio.sleep(0.2)
    return SleepingEngine(config)
