"""The two ways to run jobs through the model: packed into a tree that shares prefixes, or as plain padded rows."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from toolformer_ray.engines.base import Usage
from toolformer_ray.engines.embedded import attention
from toolformer_ray.engines.embedded.network import Network
from toolformer_ray.engines.embedded.prefixes import PrefixTree
from toolformer_ray.engines.embedded.tiles import Run, cut
from toolformer_ray.engines.embedded.work import Job, advance


@dataclass(frozen=True)
class Budget:
    """The size of a pass. A single request may exceed it."""

    tokens: int

    @property
    def rows(self) -> int:
        """Each is as wide as the vocabulary, in float32."""
        return max(1, self.tokens // 4)


class TreePasses:
    """Every pass takes the next token of each unfinished sample, then as many waiting jobs as fit."""

    def __init__(self, network: Network, budget: Budget, capacity: int, usage: Usage) -> None:
        self.jobs: list[Job] = []
        self.waiting: deque[Job] = deque()
        self.attention = attention.TreeAttention(capacity, network.device)
        self._network = network
        self._budget = budget
        self._usage = usage
        self._tree = PrefixTree(capacity)
        # What each slot gave the output head, so that a cached token can still be asked for its logits.
        self._states: Tensor | None = None
        # What one more tile costs, in query-key pairs: kernel launches weigh far more beside an accelerator's speed.
        self._tile_overhead = 2_500 if network.device.type == "cpu" else 250_000

    def step(self) -> None:
        runs = self._admit()
        if self.jobs:
            ready = [job for job in self.jobs if len(job.path) == len(job.tokens)]
            row_of: dict[int, int] = {}
            rows = [[row_of.setdefault(s, len(row_of)) for s in job.path[job.positions].tolist()] for job in ready]
            # With everything cached, one token still runs: only the model's own forward knows how to finish logits.
            runs = runs or [Run(ready[0].path[:1], ready[0].tokens[:1])]
            advance(ready, rows, self._run(runs, list(row_of) or [int(runs[0].path[-1])]))
        self.jobs = [job for job in self.jobs if not job.future.done()]

    def _admit(self) -> list[Run]:
        tree, runs = self._tree, []
        tree.begin_pass()
        for job in self.jobs:
            tree.hold(job.path)
        tokens = rows = promised = 0  # `promised` slots are kept back for what unfinished jobs may yet add

        def place(job: Job, matched: np.ndarray) -> None:
            nonlocal tokens, rows, promised
            self._usage.cached += len(matched) - len(job.path)
            # A long prompt takes several passes, since a pass's masks grow with its tokens times their context.
            job.path = tree.grow(matched, job.tokens[: len(matched) + self._budget.tokens])
            if new := job.tokens[len(matched) : len(job.path)]:
                runs.append(Run(job.path, new))
            tokens += len(new)
            rows += len(job.positions)
            promised += job.longest - len(job.path)

        for job in self.jobs:
            place(job, tree.match(job.path, job.tokens))
        while self.waiting:
            job = self.waiting[0]
            if not job.future.done():
                matched = tree.match(job.path, job.tokens)
                if self.jobs and (
                    tokens + len(job.tokens) - len(matched) > self._budget.tokens
                    or rows + len(job.positions) > self._budget.rows
                    or tree.held + promised + tree.unheld(matched) + job.longest - len(matched) > tree.capacity
                ):
                    break
                place(job, matched)
                self.jobs.append(job)
            self.waiting.popleft()
        return runs

    def _run(self, runs: list[Run], wanted: list[int]) -> Tensor:
        tiles = list(cut(runs, self._tile_overhead))
        packed = [run for tile in tiles for run in tile.runs]
        slots = np.concatenate([run.slots for run in packed])
        positions = np.concatenate([run.positions for run in packed])
        self.attention.prepare(tiles, slots, positions)
        attention.current.set(self.attention)
        tokens, written, position_ids, read = (
            torch.as_tensor(each, device=self._network.device)
            for each in ([token for run in packed for token in run.tokens], slots, positions, wanted)
        )

        def choose(hidden: Tensor) -> Tensor:
            if self._states is None:
                self._states = hidden.new_empty(self._tree.capacity, hidden.shape[1])
            return self._states.index_copy_(0, written, hidden)[read]

        self._usage.computed += len(slots)
        return self._network.logprobs(tokens[None], choose, attention.IMPLEMENTATION, position_ids=position_ids[None])


class PlainPasses:
    """The model as it is, on whole sequences of similar length. Right for every causal model, and slow at sampling."""

    def __init__(self, network: Network, budget: Budget, usage: Usage) -> None:
        self.jobs: list[Job] = []
        self.waiting: deque[Job] = deque()
        self._network = network
        self._budget = budget
        self._usage = usage

    def step(self) -> None:
        self.jobs = [job for job in (*self.jobs, *self.waiting) if not job.future.done()]
        self.waiting.clear()
        if not self.jobs:
            return
        # The oldest job always runs, beside those that are a little shorter.
        width = len(self.jobs[0].tokens)
        batch: list[Job] = []
        rows: list[range] = []
        wanted: list[int] = []
        for job in self.jobs:
            if not 0.8 * width <= len(job.tokens) <= width:
                continue
            if batch and (
                (len(batch) + 1) * width > self._budget.tokens or len(wanted) + len(job.positions) > self._budget.rows
            ):
                break
            rows.append(range(len(wanted), len(wanted) + len(job.positions)))
            wanted += [len(batch) * width + position for position in job.positions]
            batch.append(job)
        # Padding on the right needs no mask: a causal model cannot see it.
        padded = [job.tokens + job.tokens[-1:] * (width - len(job.tokens)) for job in batch]
        self._usage.computed += sum(len(job.tokens) for job in batch)
        tokens = torch.tensor(padded, device=self._network.device)
        advance(batch, rows, self._network.logprobs(tokens, lambda hidden: hidden[wanted]))
        self.jobs = [job for job in self.jobs if not job.future.done()]
