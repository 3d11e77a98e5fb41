"""Time and peak memory of publish, refilter, verify, export and report on a run of a million short documents.

The shards are synthetic: one or two scored candidates a document, with gains drawn at random. Each step has a process
of its own, so its peak is its own.
"""

import argparse
import multiprocessing
import random
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.config import Config, ToolConfig
from toolformer_ray.config.job_file import config_to_json
from toolformer_ray.dataset.export import OPTIONS, export
from toolformer_ray.dataset.refilter import refilter
from toolformer_ray.dataset.report import report
from toolformer_ray.dataset.verify import verify
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.run.manifest import read_manifest
from toolformer_ray.run.publishing.publish import publish
from toolformer_ray.run.record import RunRecord, ShardStats, tool_record
from toolformer_ray.run.shards import write_record, write_shard
from toolformer_ray.text.records import Document, ScoredCall
from toolformer_ray.toolbox.loading import load_tool
from toolformer_ray.util.storage import Location

CONFIG = Config(model="HuggingFaceTB/SmolLM2-135M", tools={"calculator": ToolConfig()})
SHARD_DOCUMENTS = 2000


def scored_document(number: int, chance: random.Random, threshold: float) -> tuple[Document, list[ScoredCall]]:
    """One call that passes, and in every other document a near miss."""
    crates, each = chance.randint(11, 99), chance.randint(11, 99)
    before = f"On trip {number} the depot sent {crates} crates of {each} apples, so the market got"
    text = f"{before} {crates * each} apples, which was more than it could sell before the end of that week."
    gains = {f"{crates} * {each}": threshold + chance.expovariate(1)}
    if number % 2:
        gains[f"{each}*{crates}"] = threshold * chance.random()
    calls = [
        ScoredCall("Calculator", input, str(crates * each), len(before), 0, len(text), 20.5, 20.0, 20.0 - gain)
        for input, gain in gains.items()
    ]
    return Document(f"trip-{number}", text, f"https://example.org/trips/{number}"), calls


def write_shards(run: Location, documents: int) -> None:
    tool = tool_record("calculator", load_tool(CONFIG, "calculator"))
    starts = range(0, documents, SHARD_DOCUMENTS)
    write_record(run, RunRecord(config_to_json(CONFIG), [tool], len(starts)))
    chance = random.Random(0)
    for shard, start in enumerate(starts):
        numbers = range(start, min(start + SHARD_DOCUMENTS, documents))
        rows = [scored_document(number, chance, tool.settings["threshold"]) for number in numbers]
        scored = sum(len(calls) for _, calls in rows)
        funnel = Funnel(documents=len(rows), candidates=scored, scored=scored, passed=len(rows))
        write_shard(run, shard, rows, ShardStats({tool.name: funnel}, documents=len(rows)))


def check(run: str) -> None:
    if not (result := verify(run)).ok:
        raise SystemExit(f"verify failed: {result.problems}")


def measure(step: Callable[[], object]) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds, and the process's peak resident megabytes (as Linux counts them)."""
    wall, cpu = time.perf_counter(), time.process_time()
    step()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    return time.perf_counter() - wall, time.process_time() - cpu, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=1_000_000)
    parser.add_argument("--folder", help="keeps the run here, for a later call with other --steps")
    parser.add_argument("--steps", nargs="+", help="by default, all")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = f"{arguments.folder or scratch}/run"
        steps: dict[str, Callable[[], object]] = {
            "shards": partial(write_shards, Location.of(run), arguments.documents),
            "publish": partial(publish, Location.of(run), CONFIG, Annotation()),
            "refilter": partial(refilter, run, f"{scratch}/refiltered", threshold=1.5),
            "verify": partial(check, run),
            "report": partial(report, run),
            **{name: partial(export, run, f"{scratch}/exported", format=name) for name in OPTIONS},
        }
        print("| Step | Wall s | CPU s | Peak MB |\n|---|--:|--:|--:|")
        for name in arguments.steps or steps:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                wall, cpu, peak = process.submit(measure, steps[name]).result()
            print(f"| {name} | {wall:.1f} | {cpu:.1f} | {peak:.0f} |", flush=True)
        print(read_manifest(Location.of(run))["documents"])
        if (page := Path(run, "report.html")).exists():
            print(f"The report has {page.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
