"""The import rules of docs/architecture.md."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import toolformer_ray

ROOT = Path(__file__).parent.parent

ORDER = "errors util config text corpus engines toolbox run annotate infer chains dataset cluster train evals api cli"
"""A package imports only those before it. `errors` and `util` are one place."""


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
    ranks = {name: rank for rank, name in enumerate(ORDER.split())} | {"errors": 1}
    ours = ((path, name) for path, name, _ in imports("toolformer_ray") if name.startswith("toolformer_ray"))
    edges = {(Path(path.parts[0]).stem, name.partition(".")[2].partition(".")[0]) for path, name in ours}
    assert not {(user, used) for user, used in edges if ranks[used] > ranks.get(user, len(ranks))}
    apart = {("corpus", "engines"), ("annotate", "infer"), ("cluster", "annotate"), ("cluster", "chains")}
    assert not edges & (apart | {pair[::-1] for pair in apart})


def test_folders_stay_small_enough_to_read():
    files = Counter(file.parent for file in (ROOT / "toolformer_ray").rglob("*.py") if file.name != "__init__.py")
    assert files[ROOT / "toolformer_ray"] <= 3 and max(files.values()) <= 15


def test_no_test_imports_a_benchmark():
    assert not [path for path, name, _ in imports("tests") if name.startswith("benchmarks")]


def test_built_in_tools_use_only_the_public_api():
    ours = [(name, taken) for _, name, taken in imports("tools") if name.startswith("toolformer_ray")]
    assert ours and all(name == "toolformer_ray" and set(taken) <= set(toolformer_ray.__all__) for name, taken in ours)


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        ("cli.main api", "torch ray pyarrow transformers pydantic"),
        ("annotate.annotator annotate.rescore engines.choice", "ray vllm pydantic datasets"),
        ("engines.embedded.engine", "ray vllm datasets"),
        ("run.status dataset.verify dataset.refilter dataset.report dataset.export cli.summary", "torch ray"),
        ("infer.generate evals.evaluate toolbox.call", "toolformer_ray.cluster"),
        ("chains.sampler infer.generate evals.evaluate cluster.job", "ray vllm torch"),
    ],
)
def test_light_modules_stay_light(modules, absent):
    code = "".join(f"import toolformer_ray.{name}\n" for name in modules.split()) + "import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not set(absent.split()) & set(loaded)
