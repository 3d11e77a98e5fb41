"""The `toolformer` command."""

import argparse
import logging
import sys
from collections.abc import Sequence

from toolformer_ray.cli import dataset, jobs, tools
from toolformer_ray.errors import ToolformerError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="toolformer", description="Teach a language model to use tools.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for group in (jobs, tools, dataset):
        group.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    logger = logging.getLogger("toolformer_ray")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        return arguments.run(arguments) or 0
    except ToolformerError as error:
        print(f"toolformer: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("toolformer: interrupted", file=sys.stderr)
        return 130
