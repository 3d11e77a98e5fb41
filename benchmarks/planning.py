"""The planning pass: its speed beside a bare read of the same file, and its memory at 100,000 shards.

python -m benchmarks.planning CORPUS.jsonl.gz [--copies 100] [--shards 100000]
"""

import argparse
import gzip
import json
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from toolformer_ray.config import Config, CorpusConfig
from toolformer_ray.corpus.plan import freeze_plan, load_plan, read_shard
from toolformer_ray.util.storage import Location


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    """In CPU seconds, which other load on the machine changes least."""
    start = time.process_time()
    return work(), time.process_time() - start


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def many_shards(folder: Path, shards: int) -> None:
    file, run = folder / "short.jsonl", Location.of(folder / "many")
    with file.open("w") as lines:
        lines.writelines(json.dumps({"text": f"This is note {number}."}) + "\n" for number in range(shards))
    _, planning = timed(lambda: freeze_plan(Config(input=(str(file),), corpus=CorpusConfig(shard_docs=1)), run))
    plan, loading = timed(lambda: load_plan(run))
    print(f"{len(plan.shards):,} shards: plan {planning:.1f} s, load {loading:.2f} s, peak {peak_megabytes()} MB")


def one_large_file(folder: Path, corpus: Path, copies: int) -> None:
    file, run, members = folder / "large.jsonl.gz", Location.of(folder / "large"), corpus.read_bytes()
    with file.open("wb") as large:
        large.writelines([members] * copies)
    megabytes = len(gzip.decompress(members)) * copies / 1e6
    config = Config(input=(str(file),))
    with gzip.open(file) as lines:
        _, bare = timed(lambda: sum(len(json.loads(line)) for line in lines))
    plan, planning = timed(lambda: freeze_plan(config, run))
    _, reading = timed(lambda: sum(len(read_shard(run, shard, config.corpus)[0]) for shard in plan.shards))
    staged = sum(each.size or 0 for each in run.children(recursive=True))
    print(f"{megabytes:.0f} MB, {plan.documents:,} documents, {len(plan.shards)} shards, peak {peak_megabytes()} MB")
    print(f"plan {megabytes / planning:.0f} MB/s, {planning / bare:.2f} times the time of gzip and json.loads alone")
    print(
        f"{1000 * reading / len(plan.shards):.1f} ms to read a shard; staged {staged / file.stat().st_size:.2f} of gzip"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--copies", type=int, default=100)
    parser.add_argument("--shards", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        many_shards(Path(folder), arguments.shards)
        one_large_file(Path(folder), arguments.corpus, arguments.copies)


if __name__ == "__main__":
    main()
