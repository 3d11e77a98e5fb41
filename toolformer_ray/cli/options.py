"""The flags that describe a job, shared by every command that takes one."""

import argparse
from typing import TYPE_CHECKING, Any

from toolformer_ray.errors import UserError

if TYPE_CHECKING:
    from toolformer_ray.config import Config

_FLAGS: dict[str, dict[str, Any]] = {
    "out": {"metavar": "DIR", "help": "the run folder; running the same command again resumes it"},
    "model": {"metavar": "NAME", "help": "a causal language model, by hub name or folder"},
    "tools": {"metavar": "A,B", "help": "of calculator, calendar, wikisearch, qa, mt, search, lookup and your own"},
    "recipe": {"choices": ("guided", "paper"), "help": "which candidates are tried (default: guided)"},
    "engine": {"metavar": "KIND", "help": "auto, vllm or torch"},
    "index": {"metavar": "DIR", "help": "the search index of wikisearch and qa"},
    "address": {"help": "of a running Ray cluster (default: start a local Ray)"},
    "workers": {"type": int, "metavar": "N", "help": "engine workers (default: one a GPU, or one on CPU)"},
    "shard_docs": {"type": int, "metavar": "N", "help": "documents a shard (default: sized by text)"},
    "limit": {"type": int, "metavar": "N", "help": "read only the first N documents"},
    "seed": {"type": int, "metavar": "N", "help": "of sampling and of the shards' order"},
    "text_column": {"metavar": "PATH", "help": "where a record holds its text, as a dotted path"},
    "id_column": {"metavar": "PATH", "help": "where it holds its id"},
    "url_column": {"metavar": "PATH", "help": "where it holds its URL"},
    "date_column": {"metavar": "PATH", "help": "where it holds the day it was written (default: read from the URL)"},
    "keep_columns": {"metavar": "A,B", "type": lambda text: text.split(","), "help": "columns to pass through to C*"},
    "calls_column": {"metavar": "PATH", "help": "where it holds calls to filter: a list of {offset, input, tool}"},
}


def add_job_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", nargs="*", metavar="INPUT", help="corpus files, folders, globs or a dataset's name")
    add_job_flags(parser)


def add_job_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="a YAML job file; flags override it")
    for name, details in _FLAGS.items():
        parser.add_argument("--" + name.replace("_", "-"), **details)
    add_set_option(parser)


def add_set_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="any setting, as in tools.qa.threshold=2"
    )


def set_options(arguments: argparse.Namespace) -> dict[str, Any]:
    import yaml

    settings = {}
    for pair in arguments.set:
        key, equals, value = pair.partition("=")
        if not equals:
            raise UserError(f"--set {pair} has no value; write --set {pair}=VALUE")
        try:
            settings[key] = yaml.safe_load(value)
        except yaml.YAMLError:
            raise UserError(f"the value of --set {key} is not YAML; put it in quotes") from None
        if settings[key] is None and not value:
            del settings[key]
        elif settings[key] is None and "." not in key:
            raise UserError(
                f"--set {pair} would change nothing; name the setting with its section, or edit the job file"
            )
    return settings


def add_field_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--field",
        action="append",
        default=[],
        type=lambda text: text.partition("=")[::2],
        metavar="NAME=VALUE",
        help="a document field that a tool reads",
    )


def job_config(arguments: argparse.Namespace, **own: Any) -> Config:
    """`own` are the settings of one command alone."""
    from toolformer_ray.config.job_file import load_job

    flags = {name: getattr(arguments, name) for name in _FLAGS}
    return load_job(arguments.config, {"input": arguments.input or None, **own, **flags, **set_options(arguments)})
