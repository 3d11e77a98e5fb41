"""Whatever breaks on a multi-node cluster, the run ends with exactly the undisturbed run's documents and calls."""

import os
import signal

import psutil
import pytest

from tests.cluster.conftest import DOCUMENTS, MARKED_ROW
from tests.support.loopback import is_alive, until
from toolformer_ray.run.shards import read_record
from toolformer_ray.run.status import status
from toolformer_ray.util.storage import Location

pytestmark = pytest.mark.ray

STEADY = {"steady": 1}


def test_a_lost_node_is_waited_for_replaced_and_blames_no_document(job, cluster, undisturbed):
    job.on(cluster, resources={"spot": 1}, workers=1, document_tries=1).with_flaky_calculator({"resources": STEADY})
    job.cue("hold")
    job.start()
    job.until(lambda: "waiting for 1 GPU, 1 spot for a worker" in job.log)
    job.until(lambda: status(job.out)["waiting_for"] == ["1 GPU, 1 spot for a worker"])
    for _ in range(2):  # as often as would have made its shards suspects
        node = cluster.add_node(num_gpus=1, resources={"spot": 1})
        pid = job.held()
        cluster.remove_node(node)
        job.release(pid)
        if not _:
            job.cue("hold")
    node = cluster.add_node(num_gpus=1, resources={"spot": 1})
    job.finish()
    cluster.remove_node(node)
    assert job.rows == undisturbed
    assert job.log.count("lost with its node") == 2 and "one at a time" not in job.log
    assert status(job.out)["failures"]["lost_with_node"] == 2


def test_a_killed_worker_tool_actor_and_driver_cost_nothing(job, cluster, undisturbed):
    job.on(cluster, workers=1, shards_in_flight=1, resources=STEADY)
    job.cue("hold")
    driver = job.start()
    first = job.held()
    job.cue("hold")  # for its successor
    os.kill(first, signal.SIGKILL)
    job.release(first)
    (actor,) = cluster.actors("ToolHost")
    tool_processes = actor.children()
    actor.kill()
    job.held()
    until(lambda: not any(map(is_alive, tool_processes)))
    driver.kill()
    before = job.shards()
    assert 0 < len(before) < 12 and not (job.out / "manifest.json").exists()

    job.run("--workers", "2")
    assert job.rows == undisturbed
    assert before.items() <= job.shards().items()
    assert f"{len(before)} of 12 shards are done" in job.log


def test_calls_survive_the_restart_of_their_tool_actor_and_a_dead_engine(job, cluster, undisturbed):
    job.on(cluster, workers=1, shards_in_flight=1, resources=STEADY)
    job.cue("hold")
    job.start()
    pid = job.held()
    for actor in cluster.actors("ToolHost"):
        actor.kill()
    job.cue("die")
    job.release(pid)
    job.finish()
    assert job.rows == undisturbed
    assert "a worker was lost: the engine is gone" in job.log
    assert job.manifest["tools"]["Calculator"]["failed"] == 0


def test_a_worker_that_finishes_after_it_was_given_up_changes_nothing(job, cluster, undisturbed):
    job.on(cluster, resources={"far": 1}, workers=1, shards_in_flight=1, stall_timeout=8)
    job.with_flaky_calculator(num_gpus=0.2)  # so the worker needs nothing outside itself
    cut_off = cluster.add_node(num_gpus=1, resources={"far": 1})
    job.cue("hold")
    job.cue("busy")
    job.start()
    late = job.held()
    os.kill(cut_off["raylet"], signal.SIGSTOP)  # nobody can end the worker now
    os.kill(late, signal.SIGSTOP)
    spare = cluster.add_node(num_gpus=1, resources={"far": 1})
    try:
        job.finish()
        published = job.shards()
        job.release(late)
        os.kill(late, signal.SIGCONT)
        until(lambda: job.pids("wrote"))
    finally:
        cluster.remove_node(cut_off)
        cluster.remove_node(spare)
    assert job.shards() == published
    assert job.rows == undisturbed


def test_a_stalled_worker_is_replaced(job, cluster, undisturbed):
    job.on(cluster, workers=1, stall_timeout=6, resources=STEADY).cue("hold")
    job.run()
    assert "no progress in 6 s" in job.log
    assert job.rows == undisturbed


@pytest.mark.parametrize(("cue", "cause"), [("poison", "its process died"), ("raise", "ValueError: no good")])
def test_a_poison_document_is_rejected_and_its_shard_survives(job, cluster, undisturbed, cue, cause):
    job.on(cluster, workers=1, document_tries=1, resources=STEADY).cue(cue)
    job.run()
    assert job.rows == [row for row in undisturbed if row["id"] != f"doc-{MARKED_ROW}"]
    (rejection,) = job.manifest["rejections"]
    assert rejection["line"] == MARKED_ROW + 1 and cause in rejection["reason"]
    assert job.manifest["documents"]["read"] == DOCUMENTS


def test_a_full_disk_is_waited_out(job, cluster, undisturbed):
    job.on(cluster, workers=1, resources=STEADY).cue("hold")
    job.start()
    worker = psutil.Process(job.held())
    limits = worker.rlimit(psutil.RLIMIT_FSIZE)
    worker.rlimit(psutil.RLIMIT_FSIZE, (300, limits[1]))  # the kernel now cuts each shard short
    job.release(worker.pid)
    job.until(lambda: "waiting for storage" in job.log)
    worker.rlimit(psutil.RLIMIT_FSIZE, limits)
    job.finish()
    assert job.rows == undisturbed
    assert not list(job.out.glob("shards/.*"))


def test_a_failing_tool_stops_the_run_and_the_resume_redoes_its_shards(job, cluster, undisturbed):
    job.on(cluster, workers=1, resources=STEADY).with_flaky_calculator({"retries": 0})
    job.cue("broken", "3")  # about half of the calls
    job.run(code=2)
    assert "Calculator" in job.log and "ConnectionError: the service is down" in job.log
    assert not (job.out / "manifest.json").exists()
    assert status(job.out)["state"] == "stopped"
    assert "tools.calculator.code" not in read_record(Location.of(job.out)).digests  # so its source may be fixed

    job.uncue("broken")
    job.run()
    assert job.rows == undisturbed and "tools.calculator.code" in read_record(Location.of(job.out)).digests


def test_a_tool_that_hangs_stops_the_run_by_name_and_costs_no_shard(job, cluster):
    job.on(cluster, workers=1, shards_in_flight=1, resources=STEADY).with_flaky_calculator({"timeout": 3})
    job.cue("hold")
    job.start()
    pid, before = job.held(), job.shards()
    job.cue("stuck")
    job.release(pid)
    job.finish(code=2)
    assert "Calculator does not answer" in job.log
    assert before and before.items() <= job.shards().items()
