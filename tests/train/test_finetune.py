import json
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM

from tests.support.loopback import PATIENCE, ROOT, loopback_cluster, until
from tests.support.runs import published, scored_documents
from toolformer_ray import UserError, api
from toolformer_ray.config.finetune import FinetuneConfig
from toolformer_ray.config.job_file import load_config
from toolformer_ray.run.manifest import read_manifest
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.hosting.process import kill_tree
from toolformer_ray.train.assignment import TrainSpec
from toolformer_ray.train.examples import write_examples
from toolformer_ray.train.launch import _cause
from toolformer_ray.train.trainer import build_trainer, training_arguments
from toolformer_ray.train.weights import save_model
from toolformer_ray.util.storage import Location
from toolformer_tools.reader import Reader


@pytest.fixture(scope="module")
def base(tokenizer_folder, tmp_path_factory):
    """With no dropout, so that runs can be compared."""
    folder = shutil.copytree(tokenizer_folder, tmp_path_factory.mktemp("base") / "model")
    torch.manual_seed(0)
    config = AutoConfig.from_pretrained(folder, n_embd=32, resid_pdrop=0, embd_pdrop=0, attn_pdrop=0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def run(base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus") / "run"
    published(folder, scored_documents(100), model=base)
    return folder


def examples(run, base, folder, **settings):
    source = Location.of(run)
    write_examples(source, read_manifest(source), Location.of(folder), FinetuneConfig(**settings), Encoder.load(base))
    return [pa.ipc.open_stream(folder / f"{split}.arrow").read_all().to_pylist() for split in ("train", "validation")]


def texts(base, rows, column):
    decode = Encoder.load(base).decode
    return [decode([token for token in row[column] if token >= 0]) for row in rows]


def test_results_are_masked_and_the_control_has_the_same_text_without_calls(run, base, tmp_path):
    train, validation = examples(run, base, tmp_path)
    control, _ = examples(run, base, tmp_path, calls=False)
    assert len(validation) == 1 and len(train) == len(control) > 50 and validation[0] not in train
    for seen, learned, plain in zip(
        *(texts(base, *each) for each in ((train, "input_ids"), (train, "labels"), (control, "labels"))), strict=True
    ):
        assert seen.count("]") == learned.count("->") > 0 and "]" not in learned
        assert "[" not in plain and plain.endswith("<s>") and plain[:5] in seen


def test_a_short_limit_loses_no_call(run, base, tmp_path):
    whole, cut = (examples(run, base, tmp_path, max_tokens=size)[0] for size in (1024, 64))
    assert max(row["length"] for row in cut) <= 64 and len(cut) > len(whole)
    assert "".join(texts(base, cut, "labels")).count("->") == "".join(texts(base, whole, "labels")).count("->")


def test_the_batch_is_the_same_on_any_workers(tmp_path):
    spec = TrainSpec(FinetuneConfig(batch_size=36, micro_batch_size=8, workers=1), Location.of(tmp_path), 0, gpu=False)
    arguments = training_arguments(spec, str(tmp_path))
    assert (arguments.per_device_train_batch_size, arguments.gradient_accumulation_steps) == (6, 6)


def test_a_folder_that_is_no_finished_run_or_is_someone_elses_is_refused(run, tmp_path):
    unfinished = shutil.copytree(run, tmp_path / "unfinished")
    (unfinished / "manifest.json").unlink()
    for source, out, message in (
        (tmp_path, tmp_path / "out", "has no manifest.json"),
        (unfinished, tmp_path / "out", "not finished"),
        (run, run, "is no checkpoint"),
    ):
        with pytest.raises(UserError, match=message):
            api.finetune(source, out)
    assert not (tmp_path / "out").exists()


def test_a_model_with_missing_weights_is_refused_and_not_filled_in_at_random(base, tmp_path):
    folder = shutil.copytree(base, tmp_path / "model")
    weights = load_file(Path(base, "model.safetensors"))
    del weights["transformer.ln_f.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(UserError, match=r"lacks 1 of its weights, such as transformer\.ln_f\.weight"):
        api.generate("Crate", model=folder)
    with pytest.raises(UserError, match="not trained to answer questions"):
        Reader(base, None, 0)


STOPS_AFTER_A_CHECKPOINT = """
def stopping(config, enter=launch.enter_worker):
    import ray.train, threading
    report = ray.train.report
    ray.train.report = lambda *arguments: (report(*arguments), threading.Event().wait())
    enter(config)
launch.enter_worker = stopping
"""
CANNOT_SAVE = """
def full(*_): raise OSError(errno.ENOSPC, "No space left")
launch.save_model = full
"""


def start(run, out, fault="", **settings):
    imports = "import errno, sys; from toolformer_ray.cli.main import main; from toolformer_ray.train import launch"
    program = ("-c", f"{imports}{fault}sys.exit(main(sys.argv[1:]))") if fault else ("-m", "toolformer_ray")
    sets = [part for name, value in settings.items() for part in ("--set", f"finetune.{name}={value}")]
    command = [sys.executable, *program, "finetune", str(run), "--out", str(out), *sets]
    with open(f"{out}.log", "w") as log:
        return subprocess.Popen(command, stdout=log, stderr=log)


def finish(process, out, code=0):
    try:
        process.wait(PATIENCE)
    finally:
        if process.poll() is None:
            kill_tree(process.pid)
    text = Path(f"{out}.log").read_text()
    assert process.returncode == code and "Traceback" not in text, text
    return text


@pytest.mark.ray
def test_a_job_that_is_killed_and_then_cannot_save_ends_with_the_weights_of_an_undisturbed_one(run, base, tmp_path):
    settings = {"steps": 120, "batch_size": 4, "checkpoint_steps": 20, "learning_rate": 0.003}
    settings |= {"schedule": "constant_with_warmup", "warmup": 0.5}  # the rate moves at the resume, and never ends at 0
    out = tmp_path / "model"
    process = start(run, out, STOPS_AFTER_A_CHECKPOINT, **settings)
    try:
        until(lambda: process.poll() is not None or list(out.glob("training/checkpoints/*snapshot.json")))
    finally:
        kill_tree(process.pid)
        process.wait()
    with pytest.raises(UserError, match="not finished"):
        api.generate("Crate", model=out)
    with pytest.raises(UserError, match=r"finetune\.steps was 120 and is now 121"):
        api.finetune(run, out, finetune=settings | {"steps": 121})
    log = finish(start(run, out, CANNOT_SAVE, **settings), out, code=2)
    assert "resuming from step 20" in log and "cannot save the model" in log
    log = finish(start(run, out, **settings), out)
    taught = json.loads((out / "toolformer.json").read_text())
    assert taught["step"] == 120 and "validation loss" not in log.replace("a validation loss of", "")  # no further step
    assert [tool["name"] for tool in taught["tools"]] == ["Calculator", "Calendar"]
    assert {file.suffix for file in out.iterdir()} == {".json", ".safetensors"}
    assert api.finetune(run, out, finetune=settings)["step"] == taught["step"]

    examples(run, base, tmp_path)
    spec = TrainSpec(FinetuneConfig(model=base, **settings), Location.of(tmp_path), 0, gpu=False)
    trainer = build_trainer(spec, str(tmp_path), str(tmp_path / "plain"))
    trainer.train()
    best = min((each for each in trainer.state.log_history if "eval_loss" in each), key=lambda each: each["eval_loss"])
    assert (taught["step"], taught["validation_loss"]) == (best["step"], pytest.approx(best["eval_loss"], abs=1e-4))
    expected = load_file(tmp_path / "plain" / f"checkpoint-{best['step']}" / "model.safetensors")
    torch.testing.assert_close(load_file(out / "model.safetensors"), expected, atol=1e-3, rtol=0)


def test_running_out_of_memory_names_the_remedy():
    for text in ("ray.exceptions.OutOfMemoryError: killed\nDetails", "CUDA out of memory. Tried to allocate 2 GiB"):
        assert "micro_batch_size" in _cause(RuntimeError(text))


@pytest.mark.ray
def test_two_nodes_train_an_adapter_into_a_bucket_and_the_best_step_is_merged(run, base, tmp_path, s3):
    stored, out = Location.of("s3://corpora/model"), tmp_path / "model"
    settings = {"steps": 25, "checkpoint_steps": 10, "learning_rate": 0.01, "gradient_checkpointing": True}
    job = {"out": str(run), "cluster": {"resources": {"trainer": 1}}, "finetune": settings | {"out": stored.uri}}
    (tmp_path / "job.yaml").write_text(json.dumps(job))
    with loopback_cluster(jobs_api=True) as cluster:
        for _ in range(2):
            cluster.add_node({"GLOO_SOCKET_IFNAME": "lo"}, num_cpus=1, resources={"trainer": 1})
        script = [
            sys.executable,
            ROOT / "jobs" / "finetune.py",
            tmp_path / "job.yaml",
            "--workers",
            "2",
            "--lora",
            "--no-calls",
        ]
        submit = [Path(sys.executable).with_name("ray"), "job", "submit", "--address", cluster.jobs_url]
        done = subprocess.run(
            [*submit, "--", *script],
            env=cluster.environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
    assert done.returncode == 0 and "world_size=2" in done.stdout, done.stdout + done.stderr
    out.mkdir()
    for info in stored.children(recursive=True):
        (out / info.base_name).write_bytes((stored / info.base_name).read_bytes())
    taught = json.loads((out / "toolformer.json").read_text())
    assert (taught["tools"], taught["steps"]) == ([], 25)
    _, validation = examples(run, base, tmp_path, calls=False)
    (row,) = validation

    def loss(model):
        return AutoModelForCausalLM.from_pretrained(model)(
            torch.tensor([row["input_ids"]]), labels=torch.tensor([row["labels"]])
        ).loss.item()

    assert loss(out) == pytest.approx(taught["validation_loss"], abs=1e-3) and loss(out) < loss(base) - 0.1


def test_a_merged_adapter_follows_the_umask_and_a_failed_save_leaves_no_part(base, tmp_path):
    adapter = get_peft_model(
        AutoModelForCausalLM.from_pretrained(base), LoraConfig(target_modules=["c_attn"], fan_in_fan_out=True)
    )
    checkpoint = SimpleNamespace(as_directory=lambda: nullcontext(tmp_path / "adapter"))
    settings, out = load_config(None, {"finetune.model": base, "finetune.lora": {}}).finetune, tmp_path / "out"
    assert settings.lora
    (tmp_path / "adapter").mkdir()
    with pytest.raises(ValueError, match="adapter_config"):
        save_model(settings, checkpoint, Location.of(out))
    assert not list(out.iterdir())
    adapter.save_pretrained(tmp_path / "adapter")
    save_model(settings, checkpoint, Location.of(out))
    (out / "plain").touch()
    assert {file.stat().st_mode for file in out.iterdir()} == {(out / "model.safetensors").stat().st_mode}


def test_a_local_model_that_was_replaced_since_the_run_is_refused(base, tmp_path):
    published(tmp_path / "run", scored_documents(5), model=base, revision="the digest of other weights")
    with pytest.raises(UserError, match="has changed since it scored this run"):
        api.finetune(tmp_path / "run", tmp_path / "out")


def test_an_unfinished_job_that_held_out_other_documents_is_refused(run, tmp_path):
    (tmp_path / "training/checkpoints/checkpoint_2027").mkdir(parents=True)
    corpus = [entry["sha256"] for entry in read_manifest(Location.of(run))["files"]]
    job = {"corpus": corpus, "seed": 0, "finetune": dict.fromkeys(("model", "revision", "workers"))}
    (tmp_path / "training/job.json").write_text(json.dumps(job))
    with pytest.raises(UserError, match=r"0\.3\.0.*held out other documents"):
        api.finetune(run, tmp_path)
