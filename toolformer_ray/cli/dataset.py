"""The commands that read a finished run: refilter, verify, audit, export and report."""

import argparse
import json
from collections.abc import Callable
from typing import Any

from toolformer_ray.errors import UserError


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    def command(name: str, run: Callable[[argparse.Namespace], int | None], help: str) -> Callable[..., Any]:
        parser = commands.add_parser(name, help=help, description=f"{help[0].upper()}{help[1:]}.")
        parser.add_argument("folder", metavar="DIR", help="the run folder")
        parser.set_defaults(run=run)
        return parser.add_argument

    option = command("refilter", _refilter, "publish a run again with other thresholds or caps, without a model")
    option("--out", required=True, metavar="DIR2", help="the new run folder")
    option("--threshold", action="append", metavar="[TOOL=]T", help="the least gain, for all tools or one; repeatable")
    option("--cap", action="append", metavar="[TOOL=]N", help="keep a tool's N highest gains; `none` lifts a cap")
    option("--keep-no-call", action=argparse.BooleanOptionalAction, help="keep documents that have no call")
    option("--max-document-calls", type=int, metavar="N", help="the most calls in one document")
    option("--max-chance-share", type=float, metavar="SHARE", help="of a tool's calls that may be coincidences")
    option("--validation-share", type=float, metavar="SHARE", help="of the documents, from 0 to under 1")
    option("--file-mb", type=float, metavar="MB", help="of text in a data file")

    option = command("verify", _verify, "check a run's checksums, counts, spans and gains")
    option("--rescore", type=int, default=0, metavar="N", help="also recompute the losses of N calls with the model")
    option("--model", metavar="NAME", help="where the run's model is now, if it has moved")
    option("--engine", metavar="KIND", help="auto, vllm, torch, or module:factory; never taken from the run")
    option("--tensor-parallel-size", type=int, metavar="N", help="GPUs, for a model that needs several")
    option("--tolerance", type=float, metavar="T", help="for a loss (default: 0.01 in float32, else 0.25)")

    option = command("audit", _audit, "compare a run's calls with known ones, and say which step lost each")
    option("--known", required=True, metavar="FILE", help="records with an `id` and `gold`, a list of calls")
    option("--json", action="store_true", help="print the figures, and every call that differs, as JSON")

    option = command("export", _export, "write C* in a trainer's format")
    option("--format", required=True, choices=("messages", "openai", "tokens", "jsonl"))
    option("--out", required=True, metavar="DIR2", help="a new folder")
    option("--prompt", metavar="TEXT", help="messages, openai: the user turn that opens each conversation")
    option("--tokenizer", metavar="NAME", help="tokens: a model's name or folder (default: the run's model)")
    option("--max-tokens", type=int, metavar="N", help="tokens: the longest example (default: 1024)")
    option("--mask-results", action="store_true", default=None, help="tokens: leave results out of the loss")
    option("--call-start", metavar="TEXT", help="jsonl: what opens a call (default: ' [')")
    option("--arrow", metavar="TEXT", help="jsonl: what comes before a result (default: ' -> ')")
    option("--call-end", metavar="TEXT", help="jsonl: what closes a call (default: ']')")

    option = command("report", _report, "write one HTML page with a run's funnels, gains and examples")
    option("--out", metavar="FILE", help="default: DIR/report.html")


def _options(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names}


def _by_tool(flag: str, given: list[str] | None, parse: Callable[[str], Any]) -> dict[str, Any]:
    from toolformer_ray.dataset.refilter import ALL_TOOLS

    values = {}
    for each in given or ():
        tool, _, value = each.rpartition("=")
        try:
            values[tool or ALL_TOOLS] = parse(value)
        except ValueError:
            raise UserError(f"cannot read {flag} {each}; write {flag} 2, or {flag} calculator=2 for one tool") from None
    return values


def _refilter(arguments: argparse.Namespace) -> None:
    from toolformer_ray.cli.summary import print_summary
    from toolformer_ray.dataset.refilter import refilter
    from toolformer_ray.util.storage import Location

    refilter(
        arguments.folder,
        arguments.out,
        threshold=_by_tool("--threshold", arguments.threshold, float),
        cap=_by_tool("--cap", arguments.cap, lambda value: None if value == "none" else int(value)),
        **_options(arguments, "keep_no_call", "max_document_calls", "max_chance_share", "validation_share", "file_mb"),
    )
    print_summary(Location.of(arguments.out))


def _verify(arguments: argparse.Namespace) -> int:
    from toolformer_ray.dataset.verify import verify

    engine = {"kind": arguments.engine, "tensor_parallel_size": arguments.tensor_parallel_size}
    result = verify(
        arguments.folder,
        engine={name: value for name, value in engine.items() if value is not None},
        **_options(arguments, "rescore", "model", "tolerance"),
    )
    for problem in result.problems:
        print(problem)
    for note in result.notes:
        print(f"note: {note}")
    if result.rescored:
        print(
            f"Rescored {result.rescored:,} calls: the largest difference in a loss is {result.largest_difference:.2g}"
        )
    if not result.ok:
        print(f"FAILED: {result.problem_count:,} {'problem' if result.problem_count == 1 else 'problems'}")
        return 1
    print(f"OK: {result.calls:,} calls in {result.documents:,} documents")
    return 0


def _audit(arguments: argparse.Namespace) -> None:
    from toolformer_ray.dataset.audit import audit, audit_lines

    found = audit(arguments.folder, arguments.known)
    print(json.dumps(found, indent=2) if arguments.json else "\n".join(audit_lines(found)))


def _export(arguments: argparse.Namespace) -> None:
    from toolformer_ray.dataset.export import OPTIONS, export

    names = {name for each in OPTIONS.values() for name in each}
    counts = export(arguments.folder, arguments.out, **_options(arguments, "format", *names))
    print(f"{arguments.out}: {', '.join(f'{rows:,} rows in {split}' for split, rows in counts.items())}")


def _report(arguments: argparse.Namespace) -> None:
    from toolformer_ray.dataset.report import report

    print(report(arguments.folder, arguments.out))
