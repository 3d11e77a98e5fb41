"""`toolformer annotate` with no cluster given."""

import os
import pty
import signal
import socket
import termios
import threading
from contextlib import suppress

import psutil
import pytest

from tests.support.loopback import until
from toolformer_ray.cli.main import main

pytestmark = pytest.mark.ray


def all_gone(processes, seconds=30):
    def alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != "zombie"

    with suppress(TimeoutError):
        until(lambda: not any(map(alive, processes)), seconds)
    assert [" ".join(process.cmdline())[:200] for process in processes if alive(process)] == []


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
    connections = [each for process in processes for each in process.net_connections()]
    hosts = {address.ip for each in connections for address in (each.laddr, each.raddr) if address}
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
    driver = job.start("--workers", "2", stderr=terminal)
    os.close(terminal)
    job.until(lambda: len(job.pids("engine")) > 1)
    processes = psutil.Process(driver.pid).children(recursive=True)
    assert "kept" in job.finish()
    all_gone(processes)
    watcher.join(10)
    os.close(screen)
    assert job.rows == undisturbed
    assert b"60/60 [" in b"".join(shown)
    assert "3" in {file.read_text() for file in job.control.glob("engine-*")}


def test_a_local_ray_dies_with_a_killed_driver(job):
    job.cue("hold")
    driver = job.start()
    job.held()
    processes = psutil.Process(driver.pid).children(recursive=True)
    prompt = [process for process in processes if "Agent" not in " ".join(process.cmdline())]
    driver.kill()
    assert len(processes) > 4
    all_gone(prompt)
    all_gone(processes, 150)  # Ray's two agents first try for a minute to report the death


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
