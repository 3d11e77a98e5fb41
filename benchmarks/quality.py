"""How many kept calls are right: against known calls, and against the same text with its digits redrawn.

    python -m benchmarks.quality CORPUS --out DIR [--skip N] [--limit N] [--gold] [--redraw] [annotate's flags]

With --gold, each record's `gold` lists its known calls, as for `toolformer audit`. The job never sees them.
DIR gets the figures, and the kept calls for an audit.
"""

import argparse
import asyncio
import json
import random
import re
import tempfile
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.harness import open_bench, read_documents, write_audit
from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.cli.options import add_job_options, job_config
from toolformer_ray.config import Config
from toolformer_ray.config.job_file import config_to_json
from toolformer_ray.dataset.audit import audit
from toolformer_ray.run.publishing.publish import publish
from toolformer_ray.run.publishing.scored import ScoredRun
from toolformer_ray.run.publishing.selection import kept_calls
from toolformer_ray.run.record import RunRecord, tool_record
from toolformer_ray.run.shards import write_record, write_shard
from toolformer_ray.text.records import Document
from toolformer_ray.util.storage import Location


def redrawn(document: Document) -> Document:
    """Every number keeps its length and its place, so whatever is still kept is chance."""
    rng = random.Random(document.id)

    def draw(number: re.Match[str]) -> str:
        first = "0" if number[0][0] == "0" else rng.choice("123456789")
        return first + "".join(rng.choices("0123456789", k=len(number[0]) - 1))

    return replace(document, text=re.sub("[0-9]+", draw, document.text))


async def measure(config: Config, documents: list[Document], out: Path, name: str, gold: bool) -> dict[str, Any]:
    """Annotates in this process, and then publishes and audits as the commands do."""
    async with open_bench(config) as bench:
        scored = defaultdict(list)
        for document, call in await bench.annotate(documents):
            scored[document.id].append(call)
        figures = bench.cost()
    kind, by_id = Annotation(), {each.id: each for each in documents}
    bench.stats.documents = len(documents)
    with tempfile.TemporaryDirectory() as folder:
        run, tools = Location.of(folder), list(map(tool_record, config.tools, bench.tools, strict=True))
        write_record(run, RunRecord(config_to_json(config), tools, 1))
        write_shard(run, 0, [(each, scored[each.id]) for each in documents], bench.stats, None, kind.candidate)
        figures["funnels"] = publish(run, config, kind)["tools"]
        (shard,) = ScoredRun.open(run, config, kind).scan()
        kept = [
            (by_id[id], call) for id, its in zip(shard.ids, shard.verdicts, strict=True) for call in kept_calls(its)
        ]
        write_audit(out / f"{name}.jsonl", kept)
        if gold:
            (known,) = config.input
            found = audit(folder, known)
            (out / "audit.json").write_text(json.dumps(found, indent=1))
            figures["audit"] = {key: value for key, value in found.items() if not key.endswith("_calls")}
    return figures | {"kept": len(kept)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add_job_options(parser)
    parser.add_argument("--skip", type=int, default=0, help="leave out the first N of the --limit documents")
    parser.add_argument("--gold", action="store_true")
    parser.add_argument("--redraw", action="store_true")
    arguments = parser.parse_args()
    config = job_config(arguments)
    documents = read_documents(config)
    if arguments.skip:
        skipped = {
            each.id for each in read_documents(replace(config, corpus=replace(config.corpus, limit=arguments.skip)))
        }
        documents = [each for each in documents if each.id not in skipped]

    out = Path(config.out or "runs/bench")
    report = {"documents": len(documents), "real": asyncio.run(measure(config, documents, out, "real", arguments.gold))}
    print(json.dumps(report, indent=1), flush=True)
    if arguments.redraw:
        report["redrawn"] = asyncio.run(measure(config, list(map(redrawn, documents)), out, "redrawn", False))
        print(json.dumps({"redrawn": report["redrawn"]}, indent=1))
    (out / "figures.json").write_text(json.dumps(report, indent=1))


if __name__ == "__main__":
    main()
