"""A tool in a child process. Only a process can be stopped in the middle of any call, and survive none of its crashes.

The actor around it therefore keeps its cache and its place under the rate limit, and knows which call is to blame.
"""

import asyncio
import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import psutil

from toolformer_ray.errors import SetupError, ToolformerError
from toolformer_ray.toolbox.hosting.specs import JobSpec, ToolSpec
from toolformer_ray.toolbox.outcome import Outcome, Request

_SIZE = 8  # bytes of the length before each message


class ToolDied(Exception):
    """The process crashed, or was ended because it hung."""


class ToolProcess:
    def __init__(self, job: JobSpec, tool: ToolSpec) -> None:
        self._job, self._tool = job, tool
        self._process: asyncio.subprocess.Process | None = None
        self._start_timeout = job.config.cluster.start_timeout

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    async def start(self, *, check: bool) -> None:
        """With `check`, makes the known-answer call too."""
        await self.stop()
        began, first = time.monotonic(), self._start_timeout == self._job.config.cluster.start_timeout
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__, str(theirs.fileno())),
                stdin=asyncio.subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )
        self._reader, self._writer = await asyncio.open_connection(sock=ours)
        try:
            self._writer.write(_framed((self._job, self._tool.key, check)))
            error = await self._receive(self._start_timeout, "cluster.start_timeout" if first else "")
            if check and not error:
                error = await self._receive(self._tool.pool.timeout)
        except ToolDied as died:
            error = SetupError(f"{self._tool.name} did not get through its start and known-answer call: {died}")
        if error:
            await self.stop()
            raise error
        if first:  # a service that hangs a tool's calls may hang its next start too
            self._start_timeout = min(self._start_timeout, self._tool.pool.timeout + 10 * (time.monotonic() - began))

    def send(self, batches: Sequence[Sequence[Request]]) -> None:
        self._writer.write(_framed(batches))

    async def outcomes(self) -> list[Outcome]:
        """Those of the next batch that was sent. After `ToolDied`, that batch is to blame, and no later one has run."""
        return await self._receive(self._tool.pool.timeout)

    async def stop(self, grace: float = 0) -> None:
        """With some grace, the tool gets to close what it has opened."""
        if (process := self._process) is None:
            return
        self._process = None
        self._writer.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), grace)
        if process.returncode is None:
            kill_tree(process.pid)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), 5)

    async def _receive(self, timeout: float, setting: str = "") -> Any:
        process = self._process
        assert process is not None
        try:
            async with asyncio.timeout(timeout):
                size = int.from_bytes(await self._reader.readexactly(_SIZE))
                return pickle.loads(await self._reader.readexactly(size))
        except TimeoutError:
            await self.stop()
            setting = setting or f"tools.{self._tool.key}.pool.timeout"
            raise ToolDied(f"no answer in {timeout:g} s ({setting})") from None
        except asyncio.IncompleteReadError, ConnectionError:
            await self.stop(grace=1)
            raise ToolDied(f"its process ended with status {process.returncode}") from None


def _framed(message: object) -> bytes:
    data = pickle.dumps(message)
    return len(data).to_bytes(_SIZE) + data


def kill_tree(pid: int) -> None:
    """A tool may have started programs of its own, such as an MCP server."""
    with suppress(psutil.Error):
        for each in [*(child.pid for child in psutil.Process(pid).children(recursive=True)), pid]:
            with suppress(ProcessLookupError):
                os.kill(each, signal.SIGKILL)


def _end_with_parent(lifeline: int) -> None:
    os.read(lifeline, 1)  # returns when the actor is gone, however it went
    kill_tree(os.getpid())


def _serve(descriptor: int) -> None:
    from toolformer_ray.toolbox.loading import load_tool
    from toolformer_ray.toolbox.running import OpenTool

    os.set_inheritable(descriptor, False)
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the driver's to handle
    threading.Thread(target=_end_with_parent, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    connection = socket.socket(fileno=descriptor)
    incoming = connection.makefile("rb")

    def receive() -> Any:
        size = int.from_bytes(incoming.read(_SIZE))
        return pickle.loads(incoming.read(size)) if size else None

    job, key, check = receive()
    try:
        with OpenTool(load_tool(job.enter(), key)) as tool:
            connection.sendall(_framed(None))
            if check:
                tool.check()
                connection.sendall(_framed(None))
            while batches := receive():
                for batch in batches:
                    connection.sendall(_framed(tool.run(batch)))
    except ToolformerError as error:
        connection.sendall(_framed(error))


if __name__ == "__main__":
    with suppress(ConnectionError):
        _serve(int(sys.argv[1]))
