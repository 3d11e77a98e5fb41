"""`call` and `index`."""

import argparse
import sys

from toolformer_ray.cli.options import add_field_option


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    call = commands.add_parser("call", help="run one tool call, and print its result")
    call.add_argument("call", help="such as 'Calculator(400 / 1400)'")
    call.add_argument("--index", metavar="DIR", help="the index of WikiSearch and QA: a folder or a prebuilt name")
    call.add_argument("--date", metavar="YYYY-MM-DD", help="the document's date (default: today)")
    call.add_argument("--config", metavar="FILE", help="a job file that defines the tool or its options")
    add_field_option(call)
    call.set_defaults(run=_call)

    index = commands.add_parser("index", help="build a search index for WikiSearch and QA")
    index.add_argument("passages", nargs="+", metavar="PASSAGES", help="files of rows with a title and a text")
    index.add_argument("--out", required=True, metavar="DIR", help="the folder to make")
    index.add_argument("--text-column", metavar="NAME", help="default: found as for a corpus")
    index.add_argument("--title-column", metavar="NAME", help="default: title, where the rows have it")
    index.add_argument("--max-rejected-share", type=float, metavar="SHARE", help="of unreadable rows (default: 0.05)")
    index.set_defaults(run=_index)


def _call(arguments: argparse.Namespace) -> int:
    from toolformer_ray.toolbox.call import call

    fields = dict(arguments.field)
    result = call(arguments.call, index=arguments.index, date=arguments.date, config=arguments.config, fields=fields)
    if result is None:
        print("no result", file=sys.stderr)
        return 1
    print(result)
    return 0


def _index(arguments: argparse.Namespace) -> None:
    from toolformer_ray.toolbox.index import index

    options = {name: getattr(arguments, name) for name in ("text_column", "title_column", "max_rejected_share")}
    count = index(arguments.passages, arguments.out, **options)
    print(f"Indexed {count:,} passages in {arguments.out}")
