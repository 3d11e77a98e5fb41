"""A pool's member around a real child process, with no Ray."""

import asyncio
from itertools import pairwise

import psutil
import pytest

from tests.support import faults
from tests.support.time_outs import run_out_on_cue
from toolformer_ray.config.job_file import load_config
from toolformer_ray.toolbox.hosting.health import ToolDown, ToolHealth
from toolformer_ray.toolbox.hosting.host import ToolHost
from toolformer_ray.toolbox.hosting.specs import JobSpec, ToolSpec
from toolformer_ray.toolbox.outcome import Miss, Outcome, Request


@pytest.fixture(autouse=True)
def time_outs(monkeypatch, tmp_path):
    run_out_on_cue(monkeypatch, tmp_path / "hanging")


def use(folder, scenario, pool=None, paths=(), **options):
    """Returns what the scenario does, or the error of the start."""
    tool = {"source": f"{faults.__name__}:unruly", "options": {"control": str(folder), **options}, "pool": pool or {}}
    config = load_config(None, {"tools": {"unruly": tool | {"public": ["control"]}}})
    details = {key: options[key] for key in ("read_only", "batch_size") if key in options}
    host = ToolHost(JobSpec(config), ToolSpec("unruly", "Unruly", config.tools["unruly"].pool, paths=paths, **details))

    async def call(*requests):
        return await host.execute([Request(each) if isinstance(each, str) else each for each in requests])

    async def main():
        try:
            return await host.start() or await scenario(call)
        finally:
            await host.close()

    return asyncio.run(main())


def calls(folder, column=0):
    return [line.split()[column] for line in (folder / "calls").read_text().splitlines()]


def test_raising_hanging_and_exiting_fail_only_their_own_calls(tmp_path):
    words = ["a", "raise", "hang", "b", "exit", "none", "c"]
    outcomes = use(tmp_path, lambda call: call(*words), {"timeout": 600, "retries": 0})
    assert [each.result for each in outcomes] == ["A", None, None, "B", None, None, "C"]
    assert [each.drop for each in outcomes].count(Miss.TOOL_FAILED) == 3 and outcomes[5].drop == Miss.NO_RESULT
    assert "ValueError: no good" in outcomes[1].error
    assert "no answer in 600 s" in outcomes[2].error
    assert "status 3" in outcomes[4].error
    hung = int(calls(tmp_path, 2)[2])
    assert not psutil.pid_exists(hung) or psutil.Process(hung).status() == "zombie"


def test_the_rest_of_a_batch_survives_a_crash(tmp_path):
    outcomes = use(tmp_path, lambda call: call("a", "exit", "b"), {"retries": 1}, batch_size=8)
    assert [each.result for each in outcomes] == ["A", None, "B"]


def test_retries_are_bounded_and_failures_are_not_cached(tmp_path):
    async def scenario(call):
        return await call("once", "raise") + await call("raise")

    assert [each.result for each in use(tmp_path, scenario, {"retries": 1})] == ["ONCE", None, None]
    assert calls(tmp_path).count("raise") == 4


def test_a_call_with_side_effects_is_never_repeated(tmp_path):
    outcomes = use(tmp_path, lambda call: call("once", "exit", "a"), read_only=False)
    assert [each.result for each in outcomes] == [None, None, "A"]
    assert calls(tmp_path) == ["once", "exit", "a"]


def test_equal_calls_with_side_effects_each_run(tmp_path):
    async def scenario(call):
        await asyncio.gather(call("a", "a"), call("a"))
        await call("a")

    use(tmp_path, scenario, read_only=False)
    assert calls(tmp_path) == ["a"] * 4


def test_a_tool_that_stops_answering_is_given_up_after_four_time_outs(tmp_path):
    async def scenario(call):
        await call("a")
        (tmp_path / "stuck").touch()
        return await call(*map(str, range(500))), await call("b")

    first, later = use(tmp_path, scenario, {"timeout": 600})
    assert isinstance(first, ToolDown) and isinstance(later, ToolDown)
    assert "Unruly does not answer" in str(first) and "no answer in 600 s" in str(first)
    assert calls(tmp_path) == ["a", "0", "1", "2", "a"]


@pytest.mark.parametrize(("answers", "down"), [(200, False), (2, True)])
def test_rare_inputs_that_hang_are_borne_and_frequent_ones_are_not(answers, down):
    config = load_config(None, {"tools": ["calculator"]})
    health = ToolHealth(JobSpec(config), ToolSpec("calculator", "Calculator", config.tools["calculator"].pool))
    for _ in range(8):
        health.note([Request("a")] * answers, [Outcome("A")] * answers, 0)
        for _ in range(3):
            health.note([Request("hang")], [Outcome(drop=Miss.TOOL_FAILED)], 60)
        if witness := health.witness():
            health.note([witness], [Outcome("A")], 0)
    assert health.in_doubt == down


def test_the_cache_is_bounded_shared_by_calls_in_flight_and_keyed_by_fields(tmp_path):
    async def scenario(call):
        await asyncio.gather(call("a", "a"), call("a"))
        for word in "bacab":  # c pushes out b, the least recently used
            await call(word)
        return await call(Request("a", {"date": "1"}), Request("a", {"date": "2"}))

    assert [each.result for each in use(tmp_path, scenario, {"cache_size": 2})] == ["A1", "A2"]
    assert "".join(calls(tmp_path)) == "abcbaa"


def test_each_actor_keeps_to_its_share_of_the_rate_limit(tmp_path):
    async def scenario(call):
        return await asyncio.gather(call(*"abcde"), call(*"fghij"))

    use(tmp_path, scenario, {"rate_limit": 20, "actors": 2})
    times = [float(each) for each in calls(tmp_path, 1)]
    assert len(times) == 10 and sum(b - a for a, b in pairwise(times)) > 0.8


@pytest.mark.parametrize(("known", "message"), [("wrong", "lacks 'OK'"), ("hang", "no answer"), ("exit", "status 3")])
def test_a_bad_known_answer_call_fails_the_start(tmp_path, known, message):
    (tmp_path / "known").write_text(known)
    assert message in str(use(tmp_path, None, {"timeout": 600}))


def test_a_node_must_see_the_tools_files(tmp_path):
    assert f"cannot see {tmp_path / 'index'}" in str(use(tmp_path, None, paths=(str(tmp_path / "index"),)))
