"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def imports(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((file.relative_to(ROOT), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield file.relative_to(ROOT), node.module


@pytest.mark.parametrize(("library", "homes"), [("vllm", {"engines"}), ("ray", {"cluster", "train"})])
def test_a_heavy_library_stays_in_its_place(library, homes):
    users = {file.parts[1] for file, name in imports("toolformer_ray") if name.partition(".")[0] == library}
    assert users and users <= homes


def test_built_in_tools_use_only_the_public_api():
    assert {name for _, name in imports("tools") if name.startswith("toolformer_ray")} == {"toolformer_ray"}


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("cli.main api", "torch ray pyarrow transformers pydantic"),
        ("annotate.annotator annotate.rescore engines.choice", "ray vllm pydantic datasets"),
        ("cluster.status dataset.verify dataset.refilter dataset.report", "torch"),
        ("chains.sampler infer.decoding evals.tasks", "ray vllm torch"),
    ],
)
def test_light_modules_stay_light(modules, absent):
    code = "".join(f"import toolformer_ray.{name}\n" for name in modules.split()) + "import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not set(absent.split()) & set(loaded)
