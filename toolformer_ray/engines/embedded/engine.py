"""Gathers concurrent requests, and runs them in passes on a thread of its own."""

import asyncio
import contextlib
import queue
import threading
from collections.abc import Sequence
from typing import Any

import torch

from toolformer_ray.config import Config
from toolformer_ray.engines.base import Continuation, EngineDied, Usage
from toolformer_ray.engines.embedded.network import Network
from toolformer_ray.engines.embedded.passes import Budget, PlainPasses, TreePasses
from toolformer_ray.engines.embedded.sharing import probe_sharing
from toolformer_ray.engines.embedded.work import Job, Sampling, Scoring
from toolformer_ray.engines.limits import Limits, stated_context
from toolformer_ray.engines.models import load_causal_model
from toolformer_ray.engines.samples import Decoder, Draft, sample_seed
from toolformer_ray.errors import SetupError

GATHER_SECONDS = 0.002  # an idle engine waits this long for the rest of a burst
MAX_CACHED_TOKENS = 1 << 18  # bounds the tree's own bookkeeping under a very small model


def default_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


def load_torch_engine(config: Config) -> "TorchEngine":
    options = dict(config.engine.options)
    device = options.pop("device", None) or default_device()
    model = load_causal_model(config.model, config.revision, config.engine.dtype)
    try:
        model.to(device)
    except (RuntimeError, AssertionError) as error:  # a build of torch without CUDA asserts
        raise SetupError(f"cannot put {config.model} on {device}: {error}. Check engine.options.device") from error
    return TorchEngine(model, Decoder.load(config.model, config.revision), **options)


def _cache_bytes(device: torch.device) -> float:
    return 0.5 * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 2**30


class TorchEngine:
    """Takes `model` over: its output head and attention are replaced."""

    def __init__(
        self, model: Any, decoder: Decoder, *, batch_tokens: int | None = None, cache_tokens: int | None = None
    ) -> None:
        network = Network(model)
        self.context_length = stated_context(network.config)
        self.usage = Usage()
        self._limits = Limits(self.context_length, network.vocabulary)
        self._decoder = decoder
        budget = Budget(batch_tokens or (8192 if network.device.type == "cuda" else 1024))
        self._passes: list[PlainPasses | TreePasses] = [PlainPasses(network, budget, self.usage)]
        self._longest_shared = 0
        with torch.inference_mode():
            sharing = probe_sharing(network)
        if sharing:
            fitting = int(_cache_bytes(network.device) / sharing.token_bytes)
            capacity = cache_tokens or min(max(fitting, 2048), MAX_CACHED_TOKENS)
            self._passes.append(TreePasses(network, budget, capacity, self.usage))
            self._longest_shared = min(sharing.longest, capacity)
        self._inbox: queue.SimpleQueue[Sequence[Job]] = queue.SimpleQueue()
        self._lock = threading.Lock()  # no job enters the inbox once the thread has emptied it for good
        self._death: str | None = None
        self._thread = threading.Thread(target=self._serve, name="torch-engine", daemon=True)
        self._thread.start()

    async def logprobs(self, tokens: Sequence[int], start: int, ids: Sequence[Sequence[int]]) -> list[list[float]]:
        self._limits.check_logprobs(tokens, start, ids)
        if not any(ids):
            return [[] for _ in ids]
        return (await self._submit([Scoring(tokens, start, ids)]))[0]

    async def generate(
        self,
        tokens: Sequence[int],
        *,
        n: int,
        stop: Sequence[str],
        seed: int,
        max_tokens: int,
        temperature: float = 1.0,
        top_logprobs: int = 0,
    ) -> list[Continuation]:
        self._limits.check_generate(tokens, n, max_tokens, temperature, top_logprobs)
        drafts = [Draft(self._decoder, stop, max_tokens) for _ in range(n)]
        return await self._submit(
            [Sampling(tokens, draft, sample_seed(seed, i), temperature, top_logprobs) for i, draft in enumerate(drafts)]
        )

    async def close(self) -> None:
        self._die("it was closed")
        await asyncio.to_thread(self._thread.join)

    async def _submit(self, jobs: Sequence[Job]) -> list[Any]:
        with self._lock:
            if self._death:
                raise EngineDied(self._death)
            self._inbox.put(jobs)
        return await asyncio.gather(*(asyncio.wrap_future(job.future) for job in jobs))

    def _die(self, reason: str) -> None:
        with self._lock:
            self._death = self._death or f"the torch engine stopped: {reason}"
            self._inbox.put(())  # wakes the thread

    def _serve(self) -> None:
        cause = None
        try:
            with torch.inference_mode():
                while not self._death:
                    self._gather(wait=not any(passes.jobs or passes.waiting for passes in self._passes))
                    for passes in self._passes:
                        passes.step()
        except Exception as error:  # the cache now holds slots that were never written, so nothing can go on
            cause = error
            remedy = "; lower engine.options.batch_tokens" if isinstance(error, torch.OutOfMemoryError) else ""
            self._die(f"{type(error).__name__}: {error}{remedy}")
        self._gather(wait=False)
        for job in (job for passes in self._passes for job in (*passes.jobs, *passes.waiting)):
            died = EngineDied(self._death)
            died.__cause__ = cause
            job.finish(died)
        self._passes.clear()  # frees the model and the cache

    def _gather(self, wait: bool) -> None:
        if wait:
            self._route(self._inbox.get())
        with contextlib.suppress(queue.Empty):
            for _ in range(64 if wait else 0):
                self._route(self._inbox.get(timeout=GATHER_SECONDS))
        for _ in range(self._inbox.qsize()):
            self._route(self._inbox.get())

    def _route(self, jobs: Sequence[Job]) -> None:
        for job in jobs:
            self._passes[-1 if job.longest <= self._longest_shared else 0].waiting.append(job)
