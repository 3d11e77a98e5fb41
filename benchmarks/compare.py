"""Both recipes against the baseline, for one tool, on as much text as the baseline gets through in its time.

    python -m benchmarks.compare CORPUS --tools calculator --out DIR [--seconds 900] [annotate's flags]

Each run gets a fresh engine. DIR gets the figures, and each run's kept calls for an audit.
"""

import argparse
import asyncio
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.baseline import Baseline
from benchmarks.harness import Found, open_bench, opening, read_documents, write_audit
from toolformer_ray.cli.options import add_job_options, job_config
from toolformer_ray.config import Config
from toolformer_ray.text.records import Document


async def run_baseline(baseline: Baseline, documents: list[Document], seconds: float, in_flight: int) -> list[Document]:
    """Starts documents until the time is up, and finishes those that it started."""
    slots = asyncio.Semaphore(in_flight)
    started = []
    async with asyncio.TaskGroup() as group:
        for document in documents:
            if baseline.bench.seconds > seconds:
                break
            started.append(document)
            for window in baseline.windows(document):
                await slots.acquire()
                group.create_task(baseline.annotate(window)).add_done_callback(lambda _: slots.release())
    return started


def decisions(kept: list[Found]) -> set[tuple[str, int, str]]:
    return {(document.id, call.offset, call.input) for document, call in kept}


async def compare(config: Config, out: Path, seconds: float, characters: int, in_flight: int) -> dict[str, Any]:
    corpus = [opening(document, characters) for document in read_documents(config)]
    async with open_bench(replace(config, recipe="paper")) as bench:
        baseline = Baseline(bench)
        documents = await run_baseline(baseline, corpus, seconds, in_flight)
        cost = bench.cost()
        kept = {f"baseline-{weights}": bench.kept(baseline.scored[weights]) for weights in ("tokens", "words")}
        tokens = sum(len(bench.model.encoder.encode(document.text)) for document in documents)
    report: dict[str, Any] = {"documents": len(documents), "corpus_tokens": tokens, "baseline": cost}

    for recipe in ("paper", "guided"):
        async with open_bench(replace(config, recipe=recipe)) as bench:
            kept[recipe] = bench.kept(await bench.annotate(documents))
            ours = bench.cost()
        report[recipe] = ours | {
            "speed_up": round(cost["seconds"] / ours["seconds"], 2),
            "cpu_speed_up": round(cost["cpu_seconds"] / ours["cpu_seconds"], 2),
            "funnel": bench.stats.funnels[bench.tools[0].name].to_json(),
        }
    report["kept"] = {name: len(calls) for name, calls in kept.items()}
    report["decisions_that_differ"] = len(decisions(kept["paper"]) ^ decisions(kept["baseline-tokens"]))
    for name, calls in kept.items():
        write_audit(out / f"{name}.jsonl", calls)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_job_options(parser)
    parser.add_argument("--seconds", type=float, default=900, help="the baseline starts no document after this")
    parser.add_argument("--characters", type=int, default=2000, help="of each document")
    parser.add_argument("--in-flight", type=int, default=8, help="the baseline's windows; raise it on a GPU")
    arguments = parser.parse_args()
    config = job_config(arguments)
    out = Path(config.out or "runs/bench")
    report = asyncio.run(compare(config, out, arguments.seconds, arguments.characters, arguments.in_flight))
    (out / "figures.json").write_text(json.dumps(report, indent=1))
    print(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
