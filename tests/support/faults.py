"""An engine and tools that go wrong on cue. The cues are files in a `control` folder, which they also report to."""

import asyncio
import os
import signal
import sys
import time
from dataclasses import replace
from pathlib import Path

from tests.support.fakes import FakeEngine
from toolformer_ray.engines.base import EngineDied
from toolformer_ray.text.tokens import Encoder
from toolformer_tools.calculator import calculator

MARKED = "Quokka"  # the word in the one document that springs a trap


class TrappedEngine(FakeEngine):
    def __init__(self, config):
        super().__init__(Encoder.load(config.model))
        self.control = Path(config.engine.options["control"])
        self.was_held = False
        (self.control / f"engine-{os.getpid()}").write_text(os.environ.get("OMP_NUM_THREADS", ""))

    def cue(self, name):
        return (self.control / name).exists()

    async def logprobs(self, tokens, start, ids):
        assert "torch" not in sys.modules
        while self.cue("gate"):  # no work is done until the test has seen every worker start
            await asyncio.sleep(0.1)
        if MARKED in self.encoder.decode(tokens):
            await self.spring()
        return await super().logprobs(tokens, start, ids)

    async def spring(self):
        if self.cue("poison"):
            os.kill(os.getpid(), signal.SIGKILL)
        if self.cue("raise"):
            raise ValueError("no good")
        if self.cue("die"):
            (self.control / "die").unlink()
            raise EngineDied("the engine is gone")
        if self.cue("hold") and not self.was_held:  # the first to get here waits until its own cue is removed
            self.was_held = True
            (self.control / "hold").rename(self.control / f"held-{os.getpid()}")
            self.report_writes()
        while self.cue(f"held-{os.getpid()}"):
            self.usage.computed += self.cue("busy")  # so that the driver sees no stall
            await asyncio.sleep(0.1)

    def report_writes(self):
        from toolformer_ray.cluster import annotation

        write = annotation.write_shard

        def reported(run, number, *rest):
            write(run, number, *rest)
            (self.control / f"wrote-{os.getpid()}-{number}").touch()

        annotation.write_shard = reported


def engine(config):
    return TrappedEngine(config)


def flaky_calculator(control, num_gpus=0):
    """The calculator, except that it fails once `broken` exists."""

    def open():
        run = calculator.open()
        Path(control, f"tool-{os.getpid()}").write_text(os.environ.get("CUDA_VISIBLE_DEVICES", ""))

        def guarded(batch):
            broken = Path(control, "broken")
            if Path(control, "stuck").exists():
                time.sleep(3600)
            if broken.exists() and any(broken.read_text() in str(arguments) for arguments in batch):
                raise ConnectionError("the service is down")
            return run(batch)

        return guarded

    return replace(calculator, open=open, known_answer=None, num_gpus=num_gpus)


def unruly(control, read_only=True, batch_size=1, fields=()):
    """Does what its input says, and logs each call."""
    from toolformer_ray import KnownAnswer, Tool

    def one(arguments):
        word, log = arguments["word"], Path(control, "calls")
        with log.open("a") as file:
            file.write(f"{word} {time.monotonic()} {os.getpid()}\n")
        if word == "raise" or (word == "once" and log.read_text().count("once") == 1):
            raise ValueError("no good")
        if word == "hang" or Path(control, "stuck").exists():
            Path(control, "hanging").touch()
            sum(range(10**15))  # holds the interpreter's lock, so no thread or signal handler could end it
        if word == "exit":
            os._exit(3)
        return None if word == "none" else f"{word.upper()}{arguments.get('date', '')}"

    return Tool(
        name="Unruly",
        description="Shouts.",
        parameters={"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
        demonstrations=["He said [Unruly(hi)] HI."],
        open=lambda: lambda batch: [one(arguments) for arguments in batch],
        known_answer=KnownAnswer(Path(control, "known").read_text(), "OK") if Path(control, "known").exists() else None,
        read_only=read_only,
        batch_size=batch_size,
        fields=fields,
    )
