"""The driver's peak memory as it plans many one-document shards and sees each through a worker that does nothing."""

import argparse
import resource
import tempfile
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from tests.support.loopback import write_sums
from toolformer_ray.cluster.progress import Progress
from toolformer_ray.cluster.session import job_session
from toolformer_ray.config.job_file import load_config
from toolformer_ray.corpus.plan import freeze_plan
from toolformer_ray.run.ledger import Ledger
from toolformer_ray.run.record import ShardStats
from toolformer_ray.text.records import Document, Rejection
from toolformer_ray.toolbox.hosting.specs import JobSpec
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.util.storage import Location


class Idle:
    def __init__(self, *parts: object) -> None:
        pass

    def read(self, shard: Any) -> tuple[list[Document], list[Rejection]]:
        return [Document(str(shard.number), "")], []

    def locate(self, shard: Any, document: Document) -> tuple[str, int]:
        return "", 0

    async def process(self, document: Document, stats: ShardStats, tools: Collection[str]) -> None:
        pass

    def write(self, shard: Any, results: object, stats: ShardStats) -> None:
        pass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shards", type=int, default=100_000)
    shards = parser.parse_args().shards
    with tempfile.TemporaryDirectory() as folder:
        settings = write_sums(Path(folder), shards) | {"shard_docs": 1, "cluster.shards_in_flight": 128}
        config, run = load_config(None, settings), Location.of(folder) / "out"
        tools = load_tools(config)
        began = time.monotonic()
        plan = freeze_plan(config, run)
        print(f"planned {len(plan.shards):,} shards in {time.monotonic() - began:.0f} s")
        ledger = Ledger(run, len(plan.shards), config, {key: tool.name for key, tool in tools.items()})
        with job_session(config, tools) as session:
            from toolformer_ray.cluster.driver import Driver

            began, cpu = time.monotonic(), time.process_time()
            progress = Progress(run, ledger, plan.documents)
            Driver(JobSpec(session.config), Idle, plan.shards, session.pools, ledger, progress, session.gpu).run()
            wall, cpu = time.monotonic() - began, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"tracked {ledger.totals.shards:,} in {wall:.0f} s ({cpu:.0f} s of the driver's CPU); peak {peak:.0f} MB")


if __name__ == "__main__":
    main()
