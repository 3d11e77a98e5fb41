"""The `toolformer` command."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Sequence
from types import FrameType

from toolformer_ray.cli import dataset, jobs, tools
from toolformer_ray.cli import tuning as models
from toolformer_ray.errors import ToolformerError, quote
from toolformer_ray.util.collector import collect_seldom


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="toolformer", description="Teach a language model to use tools.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (jobs, tools, dataset, models):
        group.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    collect_seldom()
    logger = logging.getLogger("toolformer_ray")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    terminated = False

    def terminate(number: int, frame: FrameType | None) -> None:
        """Does what Ctrl-C would do now, and only once: a supervisor may signal both a process and its group."""
        nonlocal terminated
        if not terminated:
            terminated, interrupt = True, signal.getsignal(signal.SIGINT)
            (interrupt if callable(interrupt) else signal.default_int_handler)(number, frame)

    before = signal.signal(signal.SIGTERM, terminate)
    try:
        status = arguments.run(arguments) or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ToolformerError, OSError) as error:
        print(f"toolformer: {quote(error) if isinstance(error, OSError) else error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("toolformer: interrupted", file=sys.stderr)
        return 143 if terminated else 130
    finally:
        if not terminated:
            signal.signal(signal.SIGTERM, before)
