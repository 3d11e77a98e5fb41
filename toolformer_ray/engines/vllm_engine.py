"""vLLM behind the engine interface. It runs in a child process, and does its own batching and prefix caching."""

import asyncio
import contextlib
import functools
import itertools
import math
import os
from collections.abc import AsyncGenerator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from toolformer_ray.config import Config
from toolformer_ray.engines.base import Continuation, EngineDied, Usage
from toolformer_ray.engines.limits import MAX_IDS, Limits
from toolformer_ray.engines.models import model_context
from toolformer_ray.engines.samples import Decoder, Draft, sample_seed
from toolformer_ray.errors import SetupError, UserError, nearest

# vLLM refuses to start unless one sequence of the whole context fits its cache, and no prompt here is that long.
DEFAULT_CONTEXT = 8192
MAX_STOP_IDS = 128  # vLLM refuses a request with more

_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    # An engine never spans nodes, so none of its sockets has to be reachable from outside.
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # forking a process that has threads can deadlock
    "VLLM_LOGGING_LEVEL": "WARNING",
    "VLLM_LOGGING_STREAM": "ext://sys.stderr",
}


def claim_folder(root: Path) -> tuple[Path, BaseFileLock]:
    """The first numbered folder that no live process holds. It is held for as long as the lock is kept."""
    root.mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        lock = FileLock(root / f"{number}.lock", blocking=False, thread_local=False)
        with contextlib.suppress(Timeout):
            lock.acquire()
            return root / str(number), lock
        number += 1


@functools.cache
def _prepare_process() -> BaseFileLock:
    """Engines that start together corrupt a shared compile cache. Each gets its own, which the next run finds warm."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    root = os.environ.get("VLLM_CACHE_ROOT") or Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "vllm")
    folder, lock = claim_folder(Path(root).expanduser() / "toolformer")
    os.environ["VLLM_CACHE_ROOT"] = str(folder)
    return lock


def load_vllm_engine(config: Config, decoder: Decoder | None = None) -> "VllmEngine":
    _prepare_process()
    from vllm import AsyncEngineArgs
    from vllm.v1.engine.async_llm import AsyncLLM

    options = config.engine.options
    known = [field.name for field in fields(AsyncEngineArgs)]
    if unknown := sorted(set(options) - set(known)):
        raise UserError(f"vLLM has no option {unknown[0]!r}; the nearest is {nearest(unknown[0], known)!r}")
    arguments = {
        "model": config.model,
        "revision": config.revision,
        "dtype": config.engine.dtype,
        "tensor_parallel_size": config.engine.tensor_parallel_size,
        # Left to itself inside an actor, vLLM asks Ray for the GPUs that the actor already holds.
        "distributed_executor_backend": "mp" if config.engine.tensor_parallel_size > 1 else "uni",
        "max_model_len": min(model_context(config), DEFAULT_CONTEXT),
        "max_logprobs": MAX_IDS,
        "enable_prefix_caching": True,
        "generation_config": "vllm",  # not the checkpoint's temperature, top-p or penalties
        "skip_tokenizer_init": True,
        "disable_log_stats": True,
        "use_tqdm_on_load": False,
        **options,
        "hf_overrides": {"head_dtype": "float32", **options.get("hf_overrides", {})},
    }
    decoder = decoder or Decoder.load(config.model, config.revision)
    try:
        llm = AsyncLLM.from_engine_args(AsyncEngineArgs(**arguments))
    except (ValueError, RuntimeError) as error:
        raise SetupError(
            f"vLLM could not start {config.model}: {error}. Check the engine settings, or use --engine torch"
        ) from error
    return VllmEngine(llm, decoder)


class VllmEngine:
    def __init__(self, llm: Any, decoder: Decoder) -> None:
        self.context_length: int = llm.model_config.max_model_len - 1  # scoring adds a token to the prompt
        self.usage = Usage()
        self._llm = llm
        self._decoder = decoder
        self._limits = Limits(self.context_length, llm.model_config.get_vocab_size())
        self._numbers = itertools.count()
        self._stop_ids: dict[tuple[str, ...], list[int]] = {}

    async def logprobs(self, tokens: Sequence[int], start: int, ids: Sequence[Sequence[int]]) -> list[list[float]]:
        self._limits.check_logprobs(tokens, start, ids)
        asked = [row for row, wanted in enumerate(ids) if wanted]
        if not asked:
            return [[] for _ in ids]
        # Cache hits end at the first row, so empty rows at either end are left out.
        first, last = asked[0], asked[-1]
        # vLLM has a row only where a prompt token follows. It does not matter which.
        prompt = [*tokens[: start + last], tokens[0]]
        rows = [list(wanted) for wanted in ids[first : last + 1]]
        table: list[list[float]] = []
        settings = {"prompt_logprob_start": start + first - 1, "prompt_logprob_token_ids": rows}
        async for output in self._request(prompt, max_tokens=1, temperature=0, **settings):
            if output.prompt_token_id_logprobs is not None:
                table = output.prompt_token_id_logprobs.tolist()
        found = dict(enumerate(table, first))
        return [[*found.get(row, ()), *[math.nan] * len(wanted)][: len(wanted)] for row, wanted in enumerate(ids)]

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
        settings = {
            "max_tokens": max_tokens,
            "temperature": temperature,
            "logprobs": top_logprobs or None,
            "stop_token_ids": self._ids_that_stop(tuple(stop)),
        }

        async def sample(index: int) -> Continuation:
            draft = Draft(self._decoder, stop, max_tokens)
            seen = 0
            # Leaving the stream early aborts the request.
            async with contextlib.aclosing(self._request(tokens, seed=sample_seed(seed, index), **settings)) as outputs:
                async for output in outputs:
                    made = output.outputs[0]
                    for step in range(seen, seen := len(made.token_ids)):
                        top = _likeliest(made.logprobs[step], top_logprobs) if top_logprobs else None
                        if continuation := draft.add(made.token_ids[step], top):
                            return continuation
            raise EngineDied(f"vLLM dropped a request after {seen} of {max_tokens} tokens; see its log")

        return await asyncio.gather(*map(sample, range(n)))

    async def close(self) -> None:
        llm, self._llm = self._llm, None
        if llm is not None:
            await asyncio.to_thread(llm.shutdown)

    def _ids_that_stop(self, stop: tuple[str, ...]) -> list[int]:
        """The commonest tokens that hold a stop string. vLLM ends on these at once; others cost a step or two more."""
        if stop not in self._stop_ids:
            texts = (self._decoder.decode([each]) for each in range(self._limits.vocabulary if stop else 0))
            ids = [each for each, text in enumerate(texts) if any(string in text for string in stop)]
            del ids[MAX_STOP_IDS - 1 :]
            self._stop_ids[stop] = ids if self._decoder.end_of_text is None else [*ids, self._decoder.end_of_text]
        return self._stop_ids[stop]

    async def _request(self, tokens: Sequence[int], **settings: Any) -> AsyncGenerator[Any]:
        """vLLM's outputs for one request, each holding all the tokens so far."""
        from vllm import SamplingParams
        from vllm.exceptions import VLLMServerError
        from vllm.inputs import tokens_input

        if self._llm is None:
            raise EngineDied("vLLM stopped: it was closed")
        # ignore_eos keeps out the further end tokens of the checkpoint's generation settings.
        parameters = SamplingParams(detokenize=False, ignore_eos=True, skip_reading_prefix_cache=False, **settings)
        outputs = self._llm.generate(tokens_input(list(tokens)), parameters, str(next(self._numbers)))
        counted = 0
        try:
            async with contextlib.aclosing(outputs):
                async for output in outputs:
                    if not counted:
                        counted = output.num_cached_tokens or 0
                        self.usage.cached += counted
                    through = len(tokens) + len(output.outputs[0].token_ids) - 1  # the newest token has not run
                    self.usage.computed += through - counted
                    counted = through
                    yield output
        except VLLMServerError as error:
            raise EngineDied(f"vLLM stopped: {error.__cause__ or error!r}; its log has the cause") from error


def _likeliest(step: dict[int, Any], count: int) -> dict[int, float]:
    """vLLM adds the sampled token to a step's top."""
    return {each: step[each].logprob for each in sorted(step, key=lambda each: -step[each].logprob)[:count]}
