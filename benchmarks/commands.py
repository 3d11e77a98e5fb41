"""Wall time of every command and of its Python call, on a small and a large input, each in a new process.

A command's flags are spelled from its call's keywords, so this also shows that the two have the same shape.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchmarks.dataset_scale import CONFIG, write_shards
from tests.support.loopback import loopback_cluster
from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.run.publishing.publish import publish
from toolformer_ray.util.storage import Location

PASSAGES = Path(__file__).parents[1] / "jobs/demo/passages.jsonl"
RUN_DOCUMENTS = {"small": 20, "large": 200_000}

_CALL = "import json, sys; from toolformer_ray import api; n, a, k = json.loads(sys.argv[1]); getattr(api, n)(*a, **k)"


@dataclass(frozen=True)
class Case:
    name: str
    arguments: list[Any]
    keywords: dict[str, Any] = field(default_factory=dict)

    def command(self) -> list[str]:
        words = [word for each in self.arguments for word in (each if isinstance(each, list) else [each])]
        for key, value in self.keywords.items():
            words += ["--set", f"{key}={value}"] if "." in key else [f"--{key.replace('_', '-')}", str(value)]
        return [sys.executable, "-m", "toolformer_ray", self.name, *words]

    def call(self) -> list[str]:
        return [sys.executable, "-c", _CALL, json.dumps([self.name, self.arguments, self.keywords])]


def cases(given: argparse.Namespace, size: str, run: str, out: str) -> Iterator[Case]:
    def by_size(small: Any, large: Any) -> Any:
        return small if size == "small" else large

    job = {"model": CONFIG.model, **by_size({"limit": 8}, {})}
    prompts = [f"A crate holds {n} jars. How many jars do {n + 7} crates hold? They hold" for n in range(12, 112)]
    yield Case("call", [f"Calculator({by_size('400 / 1400', ' + '.join(['17 * 3'] * 22))})"])
    yield Case("index", [by_size(str(PASSAGES), given.passages)], {"out": out})
    yield Case("status", [run])
    yield Case("verify", [run])
    yield Case("report", [run])
    yield Case("refilter", [run], {"threshold": 1.5, "out": out})
    yield from (Case("export", [run], {"format": format, "out": out}) for format in ("messages", "tokens"))
    yield Case("estimate", [given.corpus], job)
    yield Case("annotate", [given.corpus], job | {"out": out})
    yield Case("submit", [given.corpus], job | {"out": out})
    yield Case("chains", [given.questions], {"model": CONFIG.model, "limit": by_size(1, 12), "out": out})
    yield Case("finetune", [run], {"out": out, "finetune.steps": by_size(1, 4)})
    yield Case("generate", [by_size(prompts[:1], prompts)], {"model": given.model, "max_tokens": 16})
    task = {"task": "svamp", "data": given.svamp, "limit": by_size(3, 60)}
    yield Case("evaluate", [], {"model": given.model, **task, "out": out})


def seconds(command: list[str], out: Path, environment: Mapping[str, str] | None = None) -> float:
    shutil.rmtree(out, ignore_errors=True)
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise SystemExit(f"{command} failed:\n{done.stderr}")
    return time.perf_counter() - start


def both_ways(case: Case, out: Path) -> list[float]:
    if case.name != "submit":
        return [seconds(command, out) for command in (case.command(), case.call())]
    with loopback_cluster(jobs_api=True) as cluster:
        case = Case(case.name, case.arguments, case.keywords | {"address": cluster.jobs_url})
        return [seconds(command, out, cluster.environment) for command in (case.command(), case.call())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, about in {
        "corpus": "the large input of annotate; the small one is its first 8 documents",
        "passages": "to index",
        "questions": "for chains",
        "svamp": "SVAMP.json",
        "model": "a checkpoint that was taught the calculator",
    }.items():
        parser.add_argument(f"--{name}", required=True, type=lambda path: str(Path(path).resolve()), help=about)
    parser.add_argument("--only", nargs="+", metavar="COMMAND")
    parser.add_argument("--sizes", nargs="+", choices=RUN_DOCUMENTS, default=RUN_DOCUMENTS)
    given = parser.parse_args()
    print("| Command | Input | Command, s | Python, s |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        print(f"| --help | | {seconds(Case('--help', []).command(), out):.2f} | |")
        for size in given.sizes:
            run = Location.of(f"{scratch}/{size}")
            write_shards(run, RUN_DOCUMENTS[size])
            publish(run, CONFIG, Annotation())
            for case in cases(given, size, str(run), str(out)):
                if not given.only or case.name in given.only:
                    command, call = both_ways(case, out)
                    name = f"{case.name} {case.keywords.get('format', '')}".strip()
                    print(f"| {name} | {size} | {command:.2f} | {call:.2f} |", flush=True)


if __name__ == "__main__":
    main()
