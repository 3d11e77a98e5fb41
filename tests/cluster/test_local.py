"""`toolformer annotate` with no cluster given."""

import os
import pty
import signal
import socket
import termios
import threading
from contextlib import closing, suppress

import psutil
import pytest

from tests.cluster.conftest import Job
from tests.support.loopback import PATIENCE, is_alive, until
from toolformer_ray.cli.main import main

pytestmark = pytest.mark.ray


def all_gone(processes):
    with suppress(TimeoutError):
        until(lambda: not any(map(is_alive, processes)))
    assert [" ".join(process.cmdline())[:200] for process in processes if is_alive(process)] == []


def connections(process):
    with suppress(psutil.NoSuchProcess):  # Ray ends an idle worker when it likes
        return process.net_connections()
    return []


@pytest.fixture(scope="module")
def orphans(sums, tmp_path_factory):
    """Each process of a run whose driver was killed, with its command."""
    with closing(Job(tmp_path_factory.mktemp("killed"), sums)) as job:
        job.cue("hold")
        driver = job.start()
        job.held()
        commands = {}
        for process in psutil.Process(driver.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                commands[process] = " ".join(process.cmdline())
        driver.kill()
        driver.wait()
    return commands


def test_a_local_ray_dies_with_a_killed_driver(orphans):
    assert len(orphans) > 4
    all_gone([process for process, command in orphans.items() if "Agent" not in command])


def test_a_local_ray_keeps_to_loopback_and_ends_with_ctrl_c(job, undisturbed, capsys):
    job.environment.pop("OMP_NUM_THREADS", None)
    with socket.create_server(("127.0.0.1", 0)) as proxy:  # any HTTP request that left would come here first
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        job.environment |= dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), url)
        job.environment |= dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1,localhost")
        job.cue("hold")
        # A shell's background job ignores SIGINT, and the driver would inherit that.
        driver = job.start(start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        worker = job.held()
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    processes = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
    sockets = [each for process in processes for each in connections(process)]
    hosts = {address.ip for each in sockets for address in (each.laddr, each.raddr) if address}
    assert hosts and hosts <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    cores = int((job.control / f"engine-{worker}").read_text())
    assert min(2, len(os.sched_getaffinity(0))) <= cores <= len(os.sched_getaffinity(0))

    job.until(job.shards)
    assert main(["status", str(job.out)]) == 0
    assert "pass so far" in capsys.readouterr().out
    os.killpg(driver.pid, signal.SIGINT)
    job.finish(code=130)
    all_gone(processes)

    # The resume, on a terminal, with other workers and a thread count of the user's.
    job.environment = os.environ | {"OMP_NUM_THREADS": "3"}
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    shown = []

    def watch():
        with suppress(OSError):
            while data := os.read(screen, 4096):
                shown.append(data)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    job.cue("gate")
    driver = job.start("--workers", "2", stderr=terminal)
    os.close(terminal)
    job.until(lambda: len(job.pids("engine")) > 1)
    processes = psutil.Process(driver.pid).children(recursive=True)
    job.uncue("gate")
    assert "kept" in job.finish()
    all_gone(processes)
    watcher.join(PATIENCE)
    os.close(screen)
    assert job.rows == undisturbed
    assert b"60/60 [" in b"".join(shown)
    assert "3" in {file.read_text() for file in job.control.glob("engine-*")}


def test_a_wrong_known_answer_stops_the_run_before_a_model_loads(job):
    job.settings["tools"] = {"unruly": {"source": "tests.support.faults:unruly", "options": {"control": "control"}}}
    job.cue("known", "wrong")
    job.run(code=2)
    assert "known-answer call" in job.log
    assert not job.pids("engine") and not any(job.out.iterdir())


def test_sigterm_ends_a_run_with_one_line(job):
    job.cue("hold")
    driver = job.start()
    job.held()
    before = job.log
    driver.terminate()
    job.finish(code=143)
    said = [line for line in job.log.removeprefix(before).splitlines() if " documents, " not in line]
    assert said == ["toolformer: interrupted"]


def test_rays_agents_follow_a_killed_driver_too(orphans):
    """They first try for a minute to report the death, so this comes last."""
    all_gone(orphans)
