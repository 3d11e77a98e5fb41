"""Which shards count as done, and when failures stop a run."""

import random
from collections import Counter

import pytest

from toolformer_ray.config.job_file import load_config
from toolformer_ray.run.funnel import Funnel
from toolformer_ray.run.ledger import Ledger, Spoiled
from toolformer_ray.run.record import ShardStats
from toolformer_ray.run.shards import finished_shards, write_shard
from toolformer_ray.toolbox.hosting.executor import ToolTally
from toolformer_ray.util.storage import Location

NAMES = {"calculator": "Calculator", "calendar": "Calendar"}


def ledger_of(folder, **settings):
    return Ledger(Location.of(folder), 100, load_config(None, settings), NAMES)


def tally(calls, failed):
    return ToolTally(Counter(Calculator=calls), Counter(Calculator=failed), {"Calculator": "refused"})


def stats(names=("Calculator", "Calendar"), **counts):
    return ShardStats(funnels={name: Funnel(**counts) for name in names}, documents=5)


def test_a_rate_under_the_limit_never_stops_a_long_run_and_a_late_outage_does(tmp_path):
    ledger, rng = ledger_of(tmp_path), random.Random(0)
    ledger.add(0, stats(executed=200, failed=1))
    for _ in range(5000):
        ledger.count_calls(tally(200, sum(rng.random() < 0.005 for _ in range(200))))
    ledger.count_calls(tally(5000, 0))
    ledger.count_calls(tally(200, 200))
    ledger.add(1, stats(executed=200, failed=200))
    with pytest.raises(Spoiled, match=r"Calculator.*refused"):
        for _ in range(6):
            ledger.count_calls(tally(200, 200))
    assert ledger.condemned == {1}


def test_a_stop_keeps_an_unreported_shard_in_which_no_call_failed(tmp_path):
    run = Location.of(tmp_path)
    write_shard(run, 0, [], stats(executed=10))
    write_shard(run, 1, [], stats(executed=10, failed=1))
    ledger_of(tmp_path).remove_condemned([0, 1, 2])
    assert finished_shards(run) == {0}


def test_a_small_run_gets_no_grace_at_its_end(tmp_path):
    ledger = ledger_of(tmp_path)
    ledger.count_calls(tally(10, 2))
    ledger.add(0, stats(executed=10, failed=2))
    with pytest.raises(Spoiled, match="2 of 10 calls"):
        ledger.check()


@pytest.mark.parametrize(("passed", "reopened"), [(9, []), (1, [2])])
def test_a_resume_redoes_spoiled_shards_and_only_those_that_a_moved_cut_needs(tmp_path, passed, reopened):
    run = Location.of(tmp_path)
    write_shard(run, 0, [], stats(executed=10, passed=2))
    write_shard(run, 1, [], stats(executed=10, passed=5, failed=5))
    write_shard(run, 2, [], stats(["Calendar"], executed=10))
    write_shard(run, 3, [], stats(["Calendar"], executed=10))
    ledger = ledger_of(tmp_path, **{"tools.calculator.target": 6})
    ledger.load()
    assert (ledger.done, finished_shards(run)) == ({0}, {0, 2, 3})
    ledger.add(1, stats(executed=10, passed=passed))
    assert ledger.reopened == reopened
    assert finished_shards(run) == {0, 2, 3} - set(reopened)
    for number in reopened:
        ledger.add(number, stats(executed=10, passed=9))
    assert ledger.done == {0, 1, 2, 3}


def test_many_poison_documents_are_a_fault_of_the_job(tmp_path):
    ledger = ledger_of(tmp_path)
    with pytest.raises(Spoiled, match="KeyError"):
        for number in range(4):
            ledger.count_poison(number, "KeyError")
    assert ledger.condemned == {0, 1, 2, 3}
