"""Needs neither Ray nor pretrained weights, so that it runs on a bare machine with a GPU."""

import shutil

import pyarrow as pa
import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from toolformer_ray.config.finetune import FinetuneConfig
from toolformer_ray.train.assignment import TrainSpec
from toolformer_ray.train.trainer import build_trainer
from toolformer_ray.util.storage import Location

ON_GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]


@pytest.mark.parametrize(("gpu", "dtype"), [pytest.param(True, torch.bfloat16, marks=ON_GPU), (False, torch.float32)])
def test_training_computes_in_bf16_on_a_gpu_and_keeps_float32_weights(tokenizer_folder, tmp_path, gpu, dtype):
    base = shutil.copytree(tokenizer_folder, tmp_path / "base")
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(base)).save_pretrained(base)
    rows = [list(range(1, 10 + number)) for number in range(8)]
    table = pa.table({"input_ids": rows, "labels": rows, "length": list(map(len, rows))})
    for split in ("train", "validation"):
        with pa.ipc.new_stream(str(tmp_path / f"{split}.arrow"), table.schema) as writer:
            writer.write_table(table)
    settings = FinetuneConfig(model=str(base), steps=10, batch_size=2, learning_rate=0.003)
    trainer = build_trainer(
        TrainSpec(settings, Location.of(tmp_path), 0, gpu), str(tmp_path), str(tmp_path / "scratch")
    )
    seen = set()
    trainer.model.lm_head.register_forward_hook(lambda module, inputs, output: seen.add(output.dtype))
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert seen == {dtype} and trainer.evaluate()["eval_loss"] < before
    assert {weight.dtype for weight in trainer.model.parameters()} == {torch.float32}
