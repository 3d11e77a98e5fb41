"""How many kept calls are right: against known calls, and against the same text with its digits redrawn.

    python -m benchmarks.quality CORPUS --out DIR [--skip N] [--limit N] [--gold] [--redraw] [annotate's flags]

With --gold, each record's `gold` lists its known calculator calls (`offset`, `input`). The job never sees them.
DIR gets the figures, and the kept calls for an audit.
"""

import argparse
import asyncio
import json
import random
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.harness import Found, open_bench, read_documents, write_audit
from toolformer_ray.cli.options import add_job_options, job_config
from toolformer_ray.config import Config
from toolformer_ray.text.records import Document


def operands(expression: str) -> list[float]:
    return sorted(map(float, re.findall(r"\d*\.?\d+", expression)))


def redrawn(document: Document) -> Document:
    """Every number keeps its length and its place, so whatever is still kept is chance."""
    rng = random.Random(document.id)

    def draw(number: re.Match[str]) -> str:
        first = "0" if number[0][0] == "0" else rng.choice("123456789")
        return first + "".join(rng.choices("0123456789", k=len(number[0]) - 1))

    return replace(document, text=re.sub("[0-9]+", draw, document.text))


def against_gold(documents: list[Document], kept: list[Found]) -> dict[str, Any]:
    gold = {(each.id, call["offset"]): operands(call["input"]) for each in documents for call in each.columns["gold"]}
    right = sum(gold.get((document.id, call.offset)) == operands(call.input) for document, call in kept)
    return {"gold": len(gold), "matched": right, "precision": right / max(1, len(kept)), "recall": right / len(gold)}


async def measure(
    config: Config, documents: list[Document], out: Path, name: str
) -> tuple[list[Found], dict[str, Any]]:
    async with open_bench(config) as bench:
        kept = bench.kept(await bench.annotate([replace(each, columns={}) for each in documents]))
        funnels = {tool: funnel.to_json() for tool, funnel in bench.stats.funnels.items()}
        write_audit(out / f"{name}.jsonl", kept)
        return kept, bench.cost() | {"kept": len(kept), "funnels": funnels}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_job_options(parser)
    parser.add_argument("--skip", type=int, default=0, help="leave out the first N of the --limit documents")
    parser.add_argument("--gold", action="store_true")
    parser.add_argument("--redraw", action="store_true")
    arguments = parser.parse_args()
    config = job_config(arguments)
    if arguments.gold:
        config = replace(config, corpus=replace(config.corpus, keep_columns=("gold",)))
    documents = read_documents(config)
    if arguments.skip:
        skipped = {
            each.id for each in read_documents(replace(config, corpus=replace(config.corpus, limit=arguments.skip)))
        }
        documents = [each for each in documents if each.id not in skipped]

    out = Path(config.out or "runs/bench")
    kept, real = asyncio.run(measure(config, documents, out, "real"))
    report = {"documents": len(documents), "real": real | (against_gold(documents, kept) if arguments.gold else {})}
    print(json.dumps(report, indent=1), flush=True)
    if arguments.redraw:
        report["redrawn"] = asyncio.run(measure(config, list(map(redrawn, documents)), out, "redrawn"))[1]
        print(json.dumps({"redrawn": report["redrawn"]}, indent=1))
    (out / "figures.json").write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
