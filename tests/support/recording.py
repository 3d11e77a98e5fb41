"""Engine requests as JSON Lines: recorded from a real run, or made up in the shapes that a run has.

To record, give a one-worker job
`engine: {kind: tests/support/recording.py:record, options: {file: /abs/requests.jsonl}}`.
"""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from toolformer_ray.config import Config
from toolformer_ray.engines.base import Continuation, Engine
from toolformer_ray.engines.choice import open_engine

Request = dict[str, Any]
"""`tokens`, and either `start` and `ids` to score, or the `lengths` of the continuations that were sampled."""


class Recorder:
    """Any engine, with each answered request appended to a file. The file holds the corpus's text, as token ids."""

    def __init__(self, engine: Engine, file: Path) -> None:
        self.context_length, self.usage = engine.context_length, engine.usage
        self._engine = engine
        self._file = file.open("a", buffering=1)

    async def logprobs(self, tokens: Sequence[int], start: int, ids: Sequence[Sequence[int]]) -> list[list[float]]:
        rows = await self._engine.logprobs(tokens, start, ids)
        self._write(tokens=list(tokens), start=start, ids=[list(row) for row in ids])
        return rows

    async def generate(self, tokens: Sequence[int], **settings: Any) -> list[Continuation]:
        made = await self._engine.generate(tokens, **settings)
        # Random weights never reach a stop string, so a replay needs the lengths.
        self._write(tokens=list(tokens), lengths=[max(1, len(each.tokens)) for each in made])
        return made

    async def close(self) -> None:
        self._file.close()
        await self._engine.close()

    def _write(self, **request: Any) -> None:
        self._file.write(json.dumps(request) + "\n")


async def record(config: Config) -> Recorder:
    """The engine that `options.kind` names (`auto` by default), recording to `options.file`."""
    options = dict(config.engine.options)
    file, kind = Path(options.pop("file")), options.pop("kind", "auto")
    return Recorder(await open_engine(replace(config, engine=replace(config.engine, kind=kind, options=options))), file)


def read_requests(file: Path) -> list[Request]:
    with file.open() as lines:
        return [json.loads(line) for line in lines]


def made_up(workload: str, windows: int) -> Iterator[Request]:
    """`losses`: 12 calls a window. `positions`: a few-shot prompt and the window. `calls`: 10 places in each window."""
    rng = random.Random(0)

    def text(length: int) -> list[int]:
        return [rng.randrange(1, 30_000) for _ in range(length)]

    prompt = text(450)
    for _ in range(windows):
        window = text(128)
        if workload == "losses":
            for _ in range(12):
                tokens = [*prompt[:4], *text(rng.randint(10, 90)), *window[: rng.randint(46, 126)]]
                start = len(tokens) - rng.randint(5, 30)
                yield {"tokens": tokens, "start": start, "ids": [[token] for token in tokens[start:]]}
        elif workload == "positions":
            yield {"tokens": prompt + window, "start": len(prompt) + 1, "ids": [[7]] * len(window)}
        else:
            for place in rng.sample(range(len(window)), 10):
                context = [*prompt, *window[:place], 7]
                yield {"tokens": context, "lengths": [min(32, 4 + int(rng.expovariate(1 / 9))) for _ in range(5)]}
                for ending in (text(10) for _ in range(3)):
                    yield {"tokens": context + ending, "start": len(context), "ids": [[token] for token in ending]}
