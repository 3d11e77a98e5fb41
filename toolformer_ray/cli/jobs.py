"""The commands that run a job, and that look ahead of it and into it."""

import argparse
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from toolformer_ray.cli.options import add_field_option, add_job_flags, add_job_options, job_config

if TYPE_CHECKING:
    from toolformer_ray.config import Config


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser("annotate", help="turn a corpus into C*, or resume doing so")
    add_job_options(parser)
    parser.add_argument("--directory", help=argparse.SUPPRESS)  # the submitter's, where the head has it too
    parser.set_defaults(run=_annotate)

    parser = commands.add_parser("chains", help="turn questions with answers into filtered ReAct traces")
    add_job_options(parser)
    parser.add_argument("--samples", type=int, metavar="N", help="traces a question (default: 4)")
    parser.add_argument("--max-steps", type=int, metavar="N", help="default: 7, and 5 for claims")
    parser.add_argument("--dialect", choices=("text", "functions"), help="functions: a chat model's own format")
    parser.add_argument("--answer-column", metavar="PATH", help="default: answer, or label beside a claim")
    parser.add_argument("--trace-column", metavar="PATH", help="ready-made traces, to filter in place of samples")
    parser.set_defaults(run=_chains)

    parser = commands.add_parser("estimate", help="predict a job's time and kept calls from a random sample")
    add_job_options(parser)
    sample = "documents to try or, under 1, their share (default: a tenth, between 100 and 2,000)"
    parser.add_argument("--sample", type=float, metavar="N", help=sample)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_estimate)

    parser = commands.add_parser("explain", help="show every candidate in one text, with its losses and fate")
    parser.add_argument("text", metavar="TEXT", help="the text itself, in quotes")
    add_job_flags(parser)
    parser.add_argument("--date", metavar="YYYY-MM-DD", help="the day the text was written (default: today)")
    add_field_option(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_explain, input=None)

    usage = "%(prog)s JOB.yaml [INPUT ...] --address http://HEAD:8265 [options]"
    parser = commands.add_parser("submit", usage=usage, help="run a job on a cluster, through Ray's Jobs API")
    add_job_options(parser)
    parser.add_argument("--no-wait", action="store_true", help="print the job's id, and do not follow its log")
    parser.set_defaults(run=_submit)

    parser = commands.add_parser("status", help="show how a run stands")
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_status)


def _annotate(arguments: argparse.Namespace) -> None:
    config = job_config(arguments)
    if arguments.directory:
        with suppress(OSError):
            os.chdir(arguments.directory)
    _run(config)


def _chains(arguments: argparse.Namespace) -> None:
    own = ("samples", "max_steps", "dialect", "answer_column", "trace_column")
    _run(job_config(arguments, chains={}, **{name: getattr(arguments, name) for name in own}))


def _run(config: Config) -> None:
    from toolformer_ray.cli.summary import print_summary
    from toolformer_ray.cluster.job import annotate
    from toolformer_ray.config.variables import filled_location
    from toolformer_ray.dataset.kinds import kind_of
    from toolformer_ray.util.storage import Location

    annotate(config, kind_of(config))
    print_summary(Location.of(filled_location(config.out or "", "out")))


def _explain(arguments: argparse.Namespace) -> None:
    from toolformer_ray.dataset.explain import explain, explain_lines

    found = explain(arguments.text, job_config(arguments), arguments.date, dict(arguments.field))
    print(json.dumps(found, indent=2) if arguments.json else "\n".join(explain_lines(found)))


def _estimate(arguments: argparse.Namespace) -> None:
    config = job_config(_with_job_file(arguments))

    from toolformer_ray.cluster.estimate import estimate
    from toolformer_ray.dataset.kinds import kind_of

    result = estimate(config, kind_of(config), arguments.sample)
    print(json.dumps(result, indent=2) if arguments.json else "\n".join(_estimate_lines(result)))


def _submit(arguments: argparse.Namespace) -> None:
    config = job_config(_with_job_file(arguments))

    from toolformer_ray.cluster.submit import submit

    print(submit(config, follow=not arguments.no_wait))


def _status(arguments: argparse.Namespace) -> None:
    from toolformer_ray.run.status import status

    result = status(arguments.folder)
    print(json.dumps(result, indent=2) if arguments.json else "\n".join(_status_lines(result)))


def _with_job_file(arguments: argparse.Namespace) -> argparse.Namespace:
    if arguments.input and not arguments.config and arguments.input[0].endswith((".yaml", ".yml")):
        arguments.config = arguments.input.pop(0)
    return arguments


def _estimate_lines(result: Mapping[str, Any]) -> Iterator[str]:
    def count(figure: Mapping[str, float]) -> str:
        return "{expected:,.0f} ({low:,.0f} to {high:,.0f})".format(**figure)

    yield f"From {result['sample']['documents']:,} of {result['corpus']['documents']:,} documents, with 95% intervals:"
    if hours := result["gpu_hours"]:
        yield "  GPU-hours: {expected:,.2f} ({low:,.2f} to {high:,.2f})".format(**hours)
    times = {bound: _clock(3600 * value) for bound, value in result["worker_hours"].items()}
    yield "  time on one worker, once the model has loaded: {expected} ({low} to {high})".format(**times)
    yield f"  model tokens: {count(result['model_tokens'])}"
    for name, tool in result["tools"].items():
        yield f"{name}\n  tool calls: {count(tool['tool_calls'])}\n  kept calls: {count(tool['kept'])}"
        if tool["corpus_share"] < 1:
            yield f"  reaches its target after about {tool['corpus_share']:.1%} of the corpus"
        if tool["kept_in_sample"] < 10 and result["sample"]["documents"] < result["corpus"]["documents"]:
            yield f"  The sample kept only {tool['kept_in_sample']}; a larger --sample narrows this."


def _status_lines(result: Mapping[str, Any]) -> Iterator[str]:
    from toolformer_ray.run.reasons import funnel_lines

    state, shards, documents, failures = (result[key] for key in ("state", "shards", "documents", "failures"))
    age = result["seconds_since_update"]
    yield state + ("" if state == "complete" or age is None else f", last heard of {_clock(age)} ago")
    if result["error"]:
        yield f"  {result['error']}"
    if state == "silent":
        yield "  If the driver is gone, the same command resumes the run."
    yield from (f"  waiting for {each}" for each in result["waiting_for"])
    yield f"shards: {shards['done']:,}" + ("" if shards["planned"] is None else f" of {shards['planned']:,}")
    yield f"documents: {documents['done']:,} done, {documents['rejected']:,} rejected"
    yield from (f"{count:>11,} {reason}" for reason, count in failures["rejections"].items())
    yield f"model tokens: {result['model_tokens']:,} in {_clock(result['worker_seconds'])} of workers' time"
    if rate := result["documents_per_second"]:
        left = _clock(result["seconds_left"])
        yield f"rate: {rate:,.2f} documents a second, workers: {result['workers']}, {left} left"
    yield f"workers lost: {failures['lost_workers']} crashed or stalled, {failures['lost_with_node']} with their node"
    for name, funnel in result["tools"].items():
        *steps, kept = funnel_lines(funnel)
        yield f"\n{name}" + (" (target reached)" if name in result["targets_reached"] else "")
        last = kept if state == "complete" else "{scored:>11,} scored, of which {passed:,} pass so far".format(**funnel)
        yield from (f"  {line}" for line in (*steps, last))


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(max(0, seconds))))
