"""Rounds of random SIGKILLs on a multi-node cluster. Each must end with the undisturbed run's C* and funnel."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
import yaml

from tests.support.loopback import ROOT, LoopbackCluster, c_star, loopback_cluster, until, write_sums

VICTIMS = ("worker", "tool actor", "tool process", "node", "driver")
DOCUMENTS, SHARD_DOCS = 120, 4


class Round:
    def __init__(self, cluster: LoopbackCluster, nodes: list[dict[str, Any]], folder: Path, name: str) -> None:
        self.cluster, self.nodes, self.folder, self.out = cluster, nodes, folder, folder / name
        self.driver = self._start()

    def shards_done(self) -> int:
        return len(list(self.out.glob("shards/[0-9]*.parquet")))

    def wait_for(self, shards: int) -> None:
        until(lambda: self.shards_done() >= shards or self.driver.poll() is not None)

    def kill(self, victim: str, rng: random.Random) -> bool:
        """Whether there was such a victim, with the run still going."""
        if self.driver.poll() is not None or self.shards_done() == DOCUMENTS // SHARD_DOCS:
            return False
        if victim == "driver":
            self.driver.kill()
            self.driver.wait()
            self.driver = self._start()
        elif victim == "node":
            self.cluster.remove_node(self.nodes.pop(rng.randrange(len(self.nodes))))
            self.nodes.append(self.cluster.add_node(num_gpus=1))
        else:
            with suppress(psutil.NoSuchProcess, IndexError):
                actor = rng.choice(self.cluster.actors("Worker" if victim == "worker" else "ToolHost"))
                (actor.children()[0] if victim == "tool process" else actor).kill()
                return True
            return False
        return True

    def result(self) -> tuple[Any, ...]:
        if self.driver.wait(600):
            raise SystemExit(self.out.with_suffix(".log").read_text())
        manifest = json.loads((self.out / "manifest.json").read_text())
        return c_star(self.out), manifest["documents"], manifest["tools"]

    def _start(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-m", "toolformer_ray", "annotate", "--config", "job.yaml", "--out", self.out.name]
        with self.out.with_suffix(".log").open("a") as log:
            return subprocess.Popen(command, cwd=self.folder, env=self.cluster.environment, stdout=log, stderr=log)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the first round's seed")
    arguments = parser.parse_args()
    kills, same = Counter[str](), 0
    with tempfile.TemporaryDirectory() as name, loopback_cluster() as cluster:
        folder, nodes = Path(name), [cluster.add_node(num_gpus=1) for _ in range(2)]
        options = {"notes": name, "seconds": 0.03}
        job = write_sums(folder, DOCUMENTS) | {
            "engine": {"kind": f"{ROOT}/benchmarks/stand_ins.py:SleepingEngine", "options": options},
            "corpus": {"shard_docs": SHARD_DOCS},
            "cluster": {"address": cluster.address, "workers": 2},
        }
        (folder / "job.yaml").write_text(yaml.safe_dump(job))
        expected = Round(cluster, nodes, folder, "undisturbed").result()
        print(f"undisturbed: {len(expected[0])} documents with calls", flush=True)
        for seed in range(arguments.first, arguments.first + arguments.rounds):
            rng, began, made = random.Random(seed), time.monotonic(), []
            run = Round(cluster, nodes, folder, f"round-{seed}")
            for shards in sorted(rng.sample(range(1, DOCUMENTS // SHARD_DOCS - 4), 2)):
                run.wait_for(shards)
                time.sleep(rng.uniform(0, 0.2))
                if run.kill(victim := rng.choice(VICTIMS), rng):
                    made.append(victim)
            equal = run.result() == expected
            kills.update(made)
            same += equal
            print(
                f"round {seed}: {made}, {time.monotonic() - began:.0f} s, {'same' if equal else 'DIFFERENT'}",
                flush=True,
            )
    print(f"{same} of {arguments.rounds} rounds equal the undisturbed run, after {kills.total()} kills: {dict(kills)}")
    sys.exit(same != arguments.rounds)


if __name__ == "__main__":
    main()
