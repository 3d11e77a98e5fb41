"""Makes a corpus of the evidence sentences in LAMA's T-REx files: text that a small Wikipedia index can bear on.

python -m benchmarks.trex_corpus LAMA/TREx --half report --rows 3000 --out trex.jsonl
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path

from toolformer_ray.evals.files import read_json


def sentences(file: Path) -> Iterator[dict[str, str]]:
    for row in read_json(file):
        for evidence in row["evidences"][:1]:
            text = evidence["masked_sentence"].replace("[MASK]", evidence["obj_surface"])
            yield {"id": f"{row['predicate_id']}-{row['uuid']}", "text": text, "subject": row["sub_label"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=("tune", "report"), default="report", help="alternate relations, by name")
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--about", type=Path, metavar="PASSAGES", help="only subjects that are titles in this file")
    parser.add_argument("--out", type=Path, required=True)
    arguments = parser.parse_args()
    files = sorted(arguments.folder.glob("P*.jsonl*"))
    tune, report = ({row["text"]: row for file in files[half::2] for row in sentences(file)} for half in (0, 1))
    # One sentence can be evidence for two relations.
    rows = (
        list(tune.values()) if arguments.half == "tune" else [row for text, row in report.items() if text not in tune]
    )
    if arguments.about:
        titles = {passage["title"] for passage in read_json(arguments.about)}
        rows = [row for row in rows if row["subject"] in titles]
    random.Random(0).shuffle(rows)
    arguments.out.write_text("".join(json.dumps(row) + "\n" for row in rows[: arguments.rows]))


if __name__ == "__main__":
    main()
