"""The commands that follow C*: finetune, generate and evaluate."""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from toolformer_ray.cli.options import add_field_option, add_set_option, set_options
from toolformer_ray.errors import UserError


def add_commands(commands: argparse._SubParsersAction[argparse.ArgumentParser]) -> None:
    parser = commands.add_parser("finetune", help="train a model on C* or on chains, or resume doing so")
    option = parser.add_argument
    option("folder", nargs="?", metavar="DIR", help="the finished run (default: the job file's `out`)")
    option("--out", metavar="CHECKPOINT", help="the model's folder; running the same command again resumes it")
    option("--model", metavar="NAME", help="the model to tune (default: the one that scored the run)")
    option("--config", metavar="FILE", help="a YAML job file with a `finetune` section; flags override it")
    option("--no-calls", action="store_true", help="train the control: the same text without its calls")
    option("--lora", action="store_true", help="train a low-rank adapter, and merge it at the end")
    option("--max-tokens", type=int, metavar="N", help="of an example (default: 1024)")
    option("--workers", type=int, metavar="N", help="default: one a GPU, or one on CPU")
    option("--address", help="of a running Ray cluster (default: start a local Ray)")
    add_set_option(parser)
    parser.set_defaults(run=_finetune)

    parser = commands.add_parser("generate", help="continue prompts, and run the calls that the model writes")
    option = parser.add_argument
    option("prompts", nargs="*", metavar="PROMPT")
    option("--model", required=True, metavar="CHECKPOINT")
    option("--file", metavar="FILE", help="more prompts, one a line")
    option("--top-k", type=int, metavar="K", help="a call starts when its marker is in the top K (default: 10)")
    option("--max-tokens", type=int, metavar="N", help="of text, not counting calls (default: 64)")
    add_field_option(parser)
    _add_decoding_options(parser)
    parser.set_defaults(run=_generate)

    parser = commands.add_parser("evaluate", help="score models on the papers' benchmarks")
    option = parser.add_argument
    option("--model", required=True, action="append", metavar="CHECKPOINT", help="repeatable")
    tasks = "svamp, asdiv, mawps, lama, webquestions, nq, triviaqa, mlqa, templama, dateset, perplexity, gsm8k, "
    option("--task", required=True, action="append", metavar="NAME", help=f"{tasks}hotpotqa or fever; repeatable")
    option("--data", action="append", default=[], metavar="PATH", help="one for each task but dateset, in their order")
    methods = "toolformer, direct, cot, cot-sc, act, react, react-cot-sc, cot-sc-react or pal; repeatable"
    option("--method", action="append", default=[], metavar="NAME", help=methods)
    option("--top-k", type=int, action="append", default=[], metavar="K", help="0 disables tools; repeatable")
    option("--limit", type=int, metavar="N", help="a seeded sample of N problems a set; for perplexity, N tokens")
    option("--tokens", type=int, metavar="N", help="perplexity's limit, where it differs from --limit")
    option("--out", metavar="DIR", help="for the predictions, table and plot (default: under evaluations/)")
    _add_decoding_options(parser)
    parser.set_defaults(run=_evaluate)


def _add_decoding_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--max-calls", type=int, metavar="N", help="for each prompt (default: 1)")
    option("--no-tools", action="store_true", help="let no call start")
    option("--tools", metavar="A,B", help="default: those that the model was taught")
    option("--date", metavar="YYYY-MM-DD", help="what Calendar says (default: today)")
    option("--index", metavar="DIR", help="the search index")
    option("--engine", metavar="KIND", help="auto, vllm or torch")
    option("--config", metavar="FILE", help="a job file that defines the tools or the engine")
    option("--json", action="store_true", help="print JSON")
    add_set_option(parser)


def _options(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in (*names, "config")} | set_options(arguments)


_DECODING = ("model", "max_calls", "no_tools", "tools", "date", "index", "engine")


def _finetune(arguments: argparse.Namespace) -> None:
    from toolformer_ray.api import finetune

    flags = ("out", "model", "no_calls", "lora", "max_tokens", "workers", "address")
    taught = finetune(arguments.folder, **_options(arguments, *flags))
    tools = ", ".join(tool["name"] for tool in taught["tools"]) or "none"
    print(
        "Kept step {step:,} of {steps:,}, with a validation loss of {validation_loss:.3f}.".format(**taught),
        f"Tools taught: {tools}.\nThe model is in {taught['out']}",
    )


def _generate(arguments: argparse.Namespace) -> None:
    from toolformer_ray.api import generate
    from toolformer_ray.corpus.streams import read_text

    prompts = list(arguments.prompts)
    if arguments.file:
        prompts += filter(str.strip, read_text(Path(arguments.file)).split("\n"))
    if not prompts:
        raise UserError("there is no prompt; give one, or --file")
    made = generate(prompts, fields=dict(arguments.field), **_options(arguments, *_DECODING, "top_k", "max_tokens"))
    for prompt, each in zip(prompts, made, strict=True):
        print(json.dumps({"prompt": prompt, **asdict(each)}) if arguments.json else prompt + each.text)


def _evaluate(arguments: argparse.Namespace) -> None:
    from toolformer_ray.api import evaluate
    from toolformer_ray.evals.tables import table

    result = evaluate(**_options(arguments, *_DECODING, "task", "data", "method", "top_k", "limit", "tokens", "out"))
    print(json.dumps(result, indent=2) if arguments.json else table(result["rows"]))
    print(f"The predictions are in {result['out']}", file=sys.stderr)
