"""The driver's decisions, with no Ray."""

import random
from types import SimpleNamespace

import pytest

from toolformer_ray.cluster.estimate import interval
from toolformer_ray.cluster.shard_queue import ShardQueue
from toolformer_ray.errors import RunError


def drain(crashes):
    """Runs one shard of four documents, and returns its last task and the number of crashes."""
    queue, count = ShardQueue([SimpleNamespace(number=0)], [0], tries=3), 0
    while True:
        task = queue.take(["Calculator"])
        running = {task.trial} if task.trial is not None else set(range(4)) - set(task.poison)
        if crashes(running, count):
            count += 1
            queue.blame(task, "boom")
        elif task.trial is None:
            return task, count
        else:
            queue.passed_trial(task, more=task.trial < 3)


def test_only_the_guilty_documents_are_rejected_after_bounded_tries():
    task, crashes = drain(lambda running, _: running & {1, 3})
    assert (set(task.poison), crashes) == ({1, 3}, 2 + 3 + 3)


def test_bad_luck_rejects_no_document():
    assert not drain(lambda _, count: count < 4)[0].poison


def test_a_shard_that_fails_only_whole_stops_the_run():
    with pytest.raises(RunError, match="none of its documents"):
        drain(lambda running, _: len(running) > 1)


@pytest.mark.parametrize("rate", [0.01, 0.3])
def test_intervals_cover_the_truth_for_rare_and_common_calls(rate):
    rng = random.Random(0)
    sizes = [rng.randint(100, 900) for _ in range(400)]
    kept = [rng.randint(1, 3) * (rng.random() < rate * size / 500) for size in sizes]
    covered = 0
    for _ in range(400):
        sample = rng.sample(range(400), 40)
        found = interval([kept[i] for i in sample], [sizes[i] for i in sample], sum(sizes), counts=True)
        covered += found["low"] <= sum(kept) <= found["high"]
    assert covered >= 0.92 * 400


def test_a_sample_of_everything_is_exact():
    assert interval([1, 4], [10, 20], 30, counts=True) == {"expected": 5, "low": 5, "high": 5}
