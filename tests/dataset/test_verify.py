import json
import shutil
import subprocess
import sys

import pytest

from tests.support.fakes import sums_corpus
from tests.support.runs import FAKE_ENGINE, annotated, edit_first_call
from toolformer_ray.cli.main import main
from toolformer_ray.dataset.recompute import scoring_config
from toolformer_ray.dataset.verify import verify
from toolformer_ray.errors import UserError


def flip(file, at):
    data = bytearray(file.read_bytes())
    data[at] ^= 1
    file.write_bytes(data)


def edit_manifest(run, edit):
    manifest = json.loads((run / "manifest.json").read_text())
    edit(manifest)
    (run / "manifest.json").write_text(json.dumps(manifest))


DAMAGE = {
    "train-00000.parquet fails its checksum": lambda run: flip(run / "data/train-00000.parquet", 900),
    "train-00001.parquet is missing": lambda run: (run / "data/train-00001.parquet").unlink(),
    "README.md is missing": lambda run: (run / "README.md").unlink(),
    "not in the manifest": lambda run: shutil.copy(run / "data/train-00000.parquet", run / "data/train-9.parquet"),
    "000002.parquet is missing": lambda run: (run / "shards/000002.parquet").unlink(),
    "cannot read": lambda run: flip(run / "shards/000001.parquet", 50),
    "and its losses give": lambda run: edit_first_call(run, gain=0.01),
    "under the threshold": lambda run: edit_first_call(run, gain=-5, loss_result=5),
    "is not what text[": lambda run: edit_first_call(run, end=1),
    "result_start that does not fit": lambda run: edit_first_call(run, result_start=1),
    "inside its window": lambda run: edit_first_call(run, window_end=1),
    "documents.read is not": lambda run: edit_manifest(run, lambda m: m["documents"].update(read=1)),
    "not kept + dropped": lambda run: edit_manifest(run, lambda m: m["tools"]["Calendar"].update(candidates=1)),
    "not what the shards add up to": lambda run: edit_manifest(run, lambda m: m["tools"]["Calendar"].update(windows=1)),
    "lacks an entry": lambda run: edit_manifest(run, lambda m: m["documents"].clear()),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_caught_and_named(run, message, capsys):
    assert main(["verify", str(run)]) == 0
    DAMAGE[message](run)
    assert main(["verify", str(run)]) == 1
    assert message in capsys.readouterr().out


def test_a_copy_without_shards_passes_with_a_note(run):
    shutil.rmtree(run / "shards")
    result = verify(run)
    assert result.ok and "only C* was checked" in result.notes[0]


def test_rescoring_catches_losses_that_were_edited_together(tmp_path, tokenizer_folder):
    annotated(tmp_path, sums_corpus(10), model=tokenizer_folder, engine=FAKE_ENGINE)
    result = verify(tmp_path, rescore=3, engine=FAKE_ENGINE)
    assert (result.ok, result.rescored) == (True, 3)
    edit_first_call(tmp_path, loss_result=-1, gain=1)
    assert verify(tmp_path).ok
    [problem] = verify(tmp_path, rescore=100, engine=FAKE_ENGINE).problems
    assert "a loss is 1.0000 from the model's" in problem


def test_rescoring_runs_no_code_that_the_folder_names(run, tmp_path):
    plugin = tmp_path / "plugin.py"
    plugin.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    engine = {"kind": f"{plugin}:engine", "options": {"trust_remote_code": True}}
    edit_manifest(run, lambda manifest: manifest["config"]["engine"].update(engine))
    with pytest.raises(UserError, match="never run"):
        verify(run, rescore=1)
    assert not (tmp_path / "ran").exists()
    config = scoring_config(json.loads((run / "manifest.json").read_text()), None, "vllm")
    assert (config.engine.kind, config.engine.options) == ("vllm", {})


def test_the_commands_that_need_no_model_import_neither_torch_nor_ray(run, tmp_path):
    commands = [["verify", str(run)], ["report", str(run)], ["refilter", str(run), "--out", str(tmp_path / "again")]]
    script = (
        "import sys; from toolformer_ray.cli.main import main\n"
        f"assert not any(map(main, {commands!r}))\n"
        "assert not {'torch', 'ray', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
