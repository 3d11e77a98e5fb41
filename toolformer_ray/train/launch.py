"""Starts Ray Train's workers, and has the best checkpoint saved."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

from toolformer_ray.cluster.local import is_local
from toolformer_ray.cluster.session import shipped_session
from toolformer_ray.config import Config, EngineConfig
from toolformer_ray.config.finetune import FinetuneConfig
from toolformer_ray.errors import RunError, SetupError, UserError, quote
from toolformer_ray.train.assignment import TrainSpec, enter_worker
from toolformer_ray.train.checkpoint import CHECKPOINTS
from toolformer_ray.train.weights import save_model
from toolformer_ray.util.folders import WORK
from toolformer_ray.util.storage import Location

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
_LOCAL = {
    "GLOO_SOCKET_IFNAME": _LOOPBACK,
    "NCCL_SOCKET_IFNAME": _LOOPBACK,
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "THP_MEM_ALLOC_ENABLE": "1",  # on CPU, an eighth of a step's time is otherwise page faults
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.25",  # each checkpoint, and the end, waits for the next one
    "RAY_LOGGER_LEVEL": "warning",
}
# Otherwise each line of progress comes twice, among every library's debugging output.
_QUIET = {"RAY_TRAIN_ENABLE_PRINT_PATCH": "0", "RAY_TRAIN_ENABLE_WORKER_STRUCTURED_LOGGING": "0"}


@dataclass(frozen=True)
class TrainingSession:
    config: Config
    gpu: bool
    workers: int
    resources: dict[str, float]  # for each worker

    def train(self, settings: FinetuneConfig, examples: Location, out: Location) -> dict[str, float]:
        """Resumes from whatever checkpoints `out` holds, and leaves the best there as a model. Returns its metrics."""
        import ray.train

        storage = out / WORK
        if os.path.isdir(model := str(settings.model)):
            settings = replace(settings, model=os.path.abspath(model))
        trainer = _trainer_class(is_local(self.config))(
            enter_worker,
            train_loop_config={"spec": TrainSpec(settings, examples, self.config.seed, self.gpu)},
            scaling_config=ray.train.ScalingConfig(
                num_workers=self.workers, use_gpu=self.gpu, resources_per_worker=self.resources
            ),
            run_config=ray.train.RunConfig(  # type: ignore[call-arg]
                name=CHECKPOINTS,
                storage_path=storage.path,
                storage_filesystem=storage.fs,
                checkpoint_config=ray.train.CheckpointConfig(
                    num_to_keep=1, checkpoint_score_attribute="validation_loss", checkpoint_score_order="min"
                ),
                failure_config=ray.train.FailureConfig(max_failures=settings.restarts),
                logging_config=ray.train.LoggingConfig(log_level="CRITICAL"),
                callbacks=[_failure_notice()],
            ),
        )
        try:
            result = trainer.fit()
        except ray.train.TrainingFailedError as error:
            raise RunError(
                f"training failed: {_cause(error)}. The same command resumes from the last checkpoint"
            ) from error
        checkpoint, metrics = min(result.best_checkpoints or (), key=lambda each: each[1]["validation_loss"])
        try:
            self._save(settings, checkpoint, out)
        except (ray.exceptions.RayError, OSError) as error:
            raise RunError(f"cannot save the model: {_cause(error)}. The same command tries again") from error
        return metrics

    def _save(self, settings: FinetuneConfig, checkpoint: Any, out: Location) -> None:
        import ray

        if is_local(self.config):  # this process has imported transformers already
            return save_model(settings, checkpoint, out)
        # On a worker's node: a head has neither the memory to merge an adapter nor the disk for a checkpoint.
        saving = ray.remote(save_model).options(
            num_cpus=0, num_gpus=int(self.gpu), resources=self.config.cluster.resources
        )
        ray.get(saving.remote(settings, checkpoint, out))


def _cause(error: Exception) -> str:
    if re.search("OutOfMemory|out of memory|running low on memory", str(error)):
        return "a worker ran out of memory; free some, lower finetune.micro_batch_size, or use --lora"
    return quote(str(error).strip().rpartition("\n")[2]).rstrip(".")


@contextmanager
def training_session(config: Config) -> Iterator[TrainingSession]:
    settings, local = config.finetune, is_local(config)
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, _QUIET | (_LOCAL if local else {})))
        # The workers need this package, and none of the user's tools or engines.
        stack.enter_context(shipped_session(replace(config, tools={}, engine=EngineConfig())))
        import ray

        total = ray.cluster_resources()
        gpus = int(total.get("GPU", 0))
        gpu = bool(gpus) if config.cluster.gpu is None else config.cluster.gpu
        most = max(gpus, 1) if gpu else 1
        workers = settings.workers or max(count for count in range(1, most + 1) if settings.batch_size % count == 0)
        if settings.batch_size % workers:
            raise UserError(
                f"finetune.batch_size is {settings.batch_size}; make it a multiple of the {workers} workers"
            )
        if local and gpu and workers > gpus:
            raise SetupError(f"{workers} workers need a GPU each, and this machine has {gpus}; lower --workers")
        # Ray gives a worker as many threads as CPUs.
        cpus = total["CPU"] / workers if local else 1
        resources = {"CPU": int(cpus) or int(cpus * 100) / 100, **config.cluster.resources}
        yield TrainingSession(config, gpu, workers, resources | ({"GPU": 1} if gpu else {}))


def _trainer_class(local: bool) -> Any:
    from ray.train.torch import TorchTrainer

    class Trainer(TorchTrainer):
        def _register_sigint_handler(self, controller: Any) -> None:
            """Ray Train's own would answer Ctrl-C with status 0, as if the job had finished."""

        def _create_default_callbacks(self) -> list[Any]:
            """A local Ray ends with the job, and has no dashboard for the cleaner to ask."""
            callbacks = super()._create_default_callbacks()  # type: ignore[misc]
            return [each for each in callbacks if not (local and "PlacementGroupCleaner" in type(each).__name__)]

    return Trainer


def _failure_notice() -> Any:
    """One line, where Ray Train's own log would give every worker's traceback at each restart."""
    from ray.train import UserCallback

    class Notice(UserCallback):
        def after_exception(self, run_context: Any, worker_exceptions: dict[int, Exception]) -> None:
            if (rank := next(iter(worker_exceptions), None)) is not None:
                print(f"worker {rank} failed: {_cause(worker_exceptions[rank])}", file=sys.stderr)

    return Notice()
