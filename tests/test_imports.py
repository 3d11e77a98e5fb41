"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import toolformer_ray

ROOT = Path(__file__).parent.parent

LAYERS = [
    "config",
    "corpus",
    "engines",
    "toolbox",
    "annotate",
    "dataset",
    "infer",
    "chains",
    "cluster",
    "train",
    "evals",
]
"""A package imports the top files, and the packages before it."""

BACKWARDS = {
    ("toolspec.py", "toolbox"),  # `@tool` reads a signature with pydantic, which is imported only then
    ("dataset/recompute.py", "chains"),  # `verify --rescore` scores steps as the job does
    ("infer/generate.py", "chains"),  # a model tuned on chains answers with the loop
    ("infer/runtime.py", "cluster"),  # decoding runs tools in the job's own hosts
}


def imports(folder):
    """Each file's path, a module that it imports, and the names that it takes."""
    for file in (ROOT / folder).rglob("*.py"):
        path = file.relative_to(ROOT / folder)
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name, ()) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield path, node.module, [alias.name for alias in node.names]


@pytest.mark.parametrize(
    ("library", "homes"),
    [
        ("vllm", {"engines"}),
        ("ray", {"cluster", "train"}),
        ("torch", {"engines", "train", "infer"}),
        ("datasets", {"corpus", "train"}),
    ],
)
def test_a_heavy_library_stays_in_its_place(library, homes):
    users = {path.parts[0] for path, name, _ in imports("toolformer_ray") if name.partition(".")[0] == library}
    assert users and users <= homes


def test_a_package_imports_only_those_before_it():
    ranks = {name: rank for rank, name in enumerate([*LAYERS, "api.py", "cli", "__main__.py"])}
    edges = {
        (path, name.split(".")[1]) for path, name, _ in imports("toolformer_ray") if name.startswith("toolformer_ray.")
    }
    backwards = {(str(path), used) for path, used in edges if ranks.get(used, -1) > ranks.get(path.parts[0], -1)}
    assert backwards == BACKWARDS


def test_built_in_tools_use_only_the_public_api():
    ours = [(name, taken) for _, name, taken in imports("tools") if name.startswith("toolformer_ray")]
    assert ours and all(name == "toolformer_ray" and set(taken) <= set(toolformer_ray.__all__) for name, taken in ours)


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("cli.main api", "torch ray pyarrow transformers pydantic"),
        ("annotate.annotator annotate.rescore engines.choice", "ray vllm pydantic datasets"),
        ("engines.embedded.engine", "ray vllm datasets"),
        ("cluster.status dataset.verify dataset.refilter dataset.report dataset.export cli.summary", "torch ray"),
        ("chains.sampler infer.generate evals.evaluate cluster.hosted cluster.job", "ray vllm torch"),
    ],
)
def test_light_modules_stay_light(modules, absent):
    code = "".join(f"import toolformer_ray.{name}\n" for name in modules.split()) + "import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not set(absent.split()) & set(loaded)
