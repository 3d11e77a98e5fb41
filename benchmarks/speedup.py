"""Documents a second with N workers against one, on an engine that only sleeps. Each worker has the same load."""

import argparse
import tempfile
from pathlib import Path

from tests.support.loopback import ROOT, write_sums
from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.cluster.job import annotate
from toolformer_ray.cluster.local import ray_session
from toolformer_ray.config.job_file import load_config
from toolformer_ray.run.ledger import stored_stats
from toolformer_ray.util.storage import Location


def rate(workers: int, documents: int, seconds: float) -> float:
    """From the moment when the last worker has started to the last finished shard."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = {"notes": name, "seconds": seconds}
        engine = {"kind": f"{ROOT}/benchmarks/stand_ins.py:sleeping_together", "options": options}
        settings = {"out": folder / "out", "engine": engine, "workers": workers, "shard_docs": 4}
        annotate(load_config(None, write_sums(folder, workers * documents) | settings), Annotation())
        began = max(file.stat().st_mtime for file in folder.glob("*.started"))
        ended = max(stats.finished_at for _, stats in stored_stats(Location.of(folder / "out")))
    print(f"{workers} workers: {workers * documents} documents in {ended - began:.1f} s")
    return workers * documents / (ended - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=16)
    parser.add_argument("--documents", type=int, default=480, help="for each worker")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each request")
    arguments = parser.parse_args()
    with ray_session(None):
        one, many = (rate(workers, arguments.documents, arguments.seconds) for workers in (1, arguments.workers))
    print(f"speed-up {many / one:.2f}, {many / one / arguments.workers:.1%} of linear")


if __name__ == "__main__":
    main()
