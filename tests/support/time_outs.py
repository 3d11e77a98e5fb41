"""Time-outs that no slow machine can spring: one runs out when the tool says that it hangs, and only then."""

import asyncio
import time
from contextlib import asynccontextmanager
from types import SimpleNamespace

from toolformer_ray.toolbox.hosting import host


def run_out_on_cue(monkeypatch, cue):
    """The tool makes the file `cue` just before it hangs. The host's clock then jumps by the time-out."""
    real_timeout, jumps = asyncio.timeout, []

    async def watch(deadline, seconds):
        while not cue.exists():
            await asyncio.sleep(0.01)
        for _ in range(10):  # turns of the loop, in which an answer that was sent before the cue is read
            await asyncio.sleep(0)
        cue.unlink()
        jumps.append(seconds)
        deadline.reschedule(0)

    @asynccontextmanager
    async def timeout(seconds):
        async with real_timeout(seconds) as deadline:
            watcher = asyncio.create_task(watch(deadline, seconds))
            try:
                yield
            finally:
                watcher.cancel()

    monkeypatch.setattr(asyncio, "timeout", timeout)
    monkeypatch.setattr(host, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + sum(jumps)))
