"""What each Ray Train worker runs: transformers' trainer, from the latest checkpoint if there is one."""

import math
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

import torch
from datasets import Dataset
from transformers import (
    DataCollatorForSeq2Seq,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainerState,
    TrainingArguments,
    set_seed,
)
from transformers.trainer_pt_utils import LengthGroupedSampler
from transformers.utils import logging as transformers_logging

from toolformer_ray.engines.base import derive_seed
from toolformer_ray.engines.models import load_causal_model
from toolformer_ray.text.tokens import load_tokenizer
from toolformer_ray.train.assignment import TrainSpec


def train_on_worker(spec: TrainSpec) -> None:
    import ray.train

    with ExitStack() as stack:
        # `as_directory` copies nothing that is local already, and downloads the rest once a node.
        examples = stack.enter_context(ray.train.Checkpoint(spec.examples.path, spec.examples.fs).as_directory())
        checkpoint = ray.train.get_checkpoint()
        latest = checkpoint and stack.enter_context(checkpoint.as_directory())
        if latest and _is_last(latest):  # the trainer would take one step more
            return
        trainer = build_trainer(spec, examples, stack.enter_context(tempfile.TemporaryDirectory()))
        trainer.add_callback(_HandOver())
        trainer.train(resume_from_checkpoint=latest)


def _is_last(checkpoint: str) -> bool:
    state = TrainerState.load_from_json(os.path.join(checkpoint, "trainer_state.json"))
    return state.global_step >= state.max_steps


def build_trainer(spec: TrainSpec, examples: str, scratch: str) -> Trainer:
    """Needs no Ray."""
    transformers_logging.set_verbosity_error()
    settings = spec.settings
    arguments = training_arguments(spec, scratch)
    set_seed(spec.seed)
    # Weights that train stay in float32, where a small update is not rounded away; bf16 is for the arithmetic.
    dtype = torch.bfloat16 if settings.lora and arguments.bf16 and not arguments.fsdp else torch.float32
    model = load_causal_model(str(settings.model), settings.revision, dtype)
    if settings.gradient_checkpointing and not arguments.fsdp:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    if lora := settings.lora:
        from peft import LoraConfig, get_peft_model

        shape: dict[str, Any] = {"r": lora.rank, "lora_alpha": lora.alpha, "lora_dropout": lora.dropout}
        model = get_peft_model(model, LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", **shape))
    tokenizer = load_tokenizer(str(settings.model), settings.revision)
    tokenizer.pad_token, tokenizer.padding_side = tokenizer.eos_token or tokenizer.bos_token, "right"
    train, validation = (Dataset.from_file(os.path.join(examples, f"{each}.arrow")) for each in ("train", "validation"))
    trainer = _Trainer(
        model, arguments, DataCollatorForSeq2Seq(tokenizer), train_dataset=train, eval_dataset=validation
    )
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Progress())
    return trainer


def training_arguments(spec: TrainSpec, scratch: str) -> TrainingArguments:
    settings = spec.settings
    workers = settings.workers or 1
    share = settings.batch_size // workers
    most = settings.micro_batch_size or (8 if spec.gpu else 2)  # on CPU, each further example can cost gigabytes
    micro = max(size for size in range(1, most + 1) if share % size == 0)
    bf16 = spec.gpu and torch.cuda.is_bf16_supported(including_emulation=False)
    sharded = spec.gpu and workers > 1
    return TrainingArguments(
        scratch,
        per_device_train_batch_size=micro,
        per_device_eval_batch_size=micro,
        gradient_accumulation_steps=share // micro,
        learning_rate=settings.learning_rate or 0.0,
        lr_scheduler_type=settings.schedule,
        warmup_steps=settings.warmup,
        num_train_epochs=settings.epochs,
        max_steps=settings.steps or -1,
        eval_strategy="steps",
        eval_steps=settings.checkpoint_steps,
        save_steps=settings.checkpoint_steps,
        logging_steps=10,
        logging_nan_inf_filter=False,
        prediction_loss_only=True,
        label_names=["labels"],
        bf16=bf16,
        use_cpu=not spec.gpu,
        fsdp=sharded or None,  # type: ignore[arg-type]
        fsdp_config={"version": 2, "activation_checkpointing": settings.gradient_checkpointing} if sharded else None,
        ddp_backend="gloo" if workers > 1 and not spec.gpu else None,
        ddp_find_unused_parameters=False,
        save_on_each_node=False,
        dataloader_pin_memory=spec.gpu,
        seed=spec.seed,
        disable_tqdm=True,
        report_to="none",
    )


class _ByLength(LengthGroupedSampler):
    """Batches of like length, so that little is padding. transformers' own order is another after a resume."""

    def __init__(self, batch_size: int, lengths: list[int], seed: int) -> None:
        super().__init__(batch_size, lengths=lengths)
        self._seed, self._epoch = seed, 0

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __iter__(self) -> Iterator[int]:
        self.generator = torch.Generator().manual_seed(derive_seed(self._seed, self._epoch))
        return super().__iter__()


class _Trainer(Trainer):
    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        args: Any = self.args
        whole: Any = self.train_dataset
        batch_size = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
        return _ByLength(batch_size, whole.data["length"].to_pylist(), args.seed)


class _Progress(TrainerCallback):
    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.is_world_process_zero and state.global_step:
            print(f"resuming from step {state.global_step}", file=sys.stderr)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if state.global_step >= state.max_steps:  # the last step competes for best too
            control.should_evaluate = control.should_save = True
            args.save_only_model = True  # nothing resumes from it, and the optimizer is twice the weights

    def on_log(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        logs = details["logs"]
        for key, name in (("loss", "loss"), ("eval_loss", "validation loss")):
            if state.is_world_process_zero and key in logs:
                print(f"step {state.global_step}/{state.max_steps}: {name} {logs[key]:.3f}", file=sys.stderr)


class _HandOver(TrainerCallback):
    """Gives each checkpoint to Ray Train, which joins the workers' parts in storage and keeps the best and the last."""

    def on_evaluate(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        self._loss = details["metrics"]["eval_loss"]
        if not math.isfinite(self._loss):
            raise FloatingPointError("the validation loss is not finite; lower finetune.learning_rate")

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        import ray.train

        folder = os.path.join(args.output_dir, f"checkpoint-{state.global_step}")
        metrics = {"validation_loss": self._loss, "step": state.global_step, "steps": state.max_steps}
        os.makedirs(folder, exist_ok=True)  # of the last checkpoint, only the first worker has a part
        ray.train.report(metrics, ray.train.Checkpoint.from_directory(folder))
        shutil.rmtree(folder)
