"""The commands that run a job."""

import argparse

from toolformer_ray.cli.options import add_job_options, job_config


def add_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser("annotate", help="turn a corpus into C*, or resume doing so")
    add_job_options(parser)
    parser.set_defaults(run=_annotate)


def _annotate(arguments: argparse.Namespace) -> None:
    config = job_config(arguments)

    from toolformer_ray.cli.summary import print_summary
    from toolformer_ray.cluster.job import annotate
    from toolformer_ray.storage import Location

    annotate(config)
    print_summary(Location.of(config.out or ""))
