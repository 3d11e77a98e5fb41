"""What one worker can feed an engine that answers at once, through Ray and the tool actors, and how that scales.

Runs a corpus at two sizes, one ten times the other, and likewise one document full of numbers.
"""

import argparse
import gzip
import json
import random
import tempfile
from pathlib import Path

from tests.support.loopback import ROOT
from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.cluster.job import annotate
from toolformer_ray.cluster.local import ray_session
from toolformer_ray.config.job_file import load_config
from toolformer_ray.text.tokens import Encoder


def measure(label: str, texts: list[str], model: str, encoder: Encoder) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "in.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
        (folder / "notes").mkdir()
        engine = {"kind": f"{ROOT}/benchmarks/stand_ins.py:InstantEngine", "options": {"notes": f"{name}/notes"}}
        settings = {"input": f"{name}/in.jsonl", "out": folder / "out", "model": model, "engine": engine}
        manifest = annotate(load_config(None, settings), Annotation())
        (note,) = (json.loads(file.read_text()) for file in (folder / "notes").iterdir())
    wall, cpu, fed = note["ended"] - note["began"], note["cpu_seconds"], manifest["model_tokens"]
    scanned = sum(len(encoder.encode(text[at : at + 50_000])) for text in texts for at in range(0, len(text), 50_000))
    calls = sum(funnel["executed"] for funnel in manifest["tools"].values())
    print(
        f"{label}: {scanned:,} corpus tokens, {fed:,} model tokens, {calls:,} tool calls in {wall:.1f} s "
        f"({cpu:.1f} s of the worker's CPU), peak {note['peak_mb']:.0f} MB. A second (of CPU): "
        f"{fed / wall:,.0f} ({fed / cpu:,.0f}) model tokens, "
        f"{scanned / wall:,.0f} ({scanned / cpu:,.0f}) corpus tokens",
        flush=True,
    )


def sums(characters: int) -> str:
    rng, sentences, length = random.Random(0), [], 0
    while length < characters:
        a, b = rng.randint(11, 999), rng.randint(11, 99)
        sentences.append(f"They sent {a} crates of {b} apples, or {a * b} in all. ")
        length += len(sentences[-1])
    return "".join(sentences)[:characters]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="JSON Lines with `text`, gzipped")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M", help="only its tokenizer is used")
    parser.add_argument("--documents", type=int, default=700, help="the usual size; the corpus needs ten times as many")
    parser.add_argument("--giant", type=int, nargs="*", default=[500_000, 5_000_000], help="characters")
    arguments = parser.parse_args()
    with gzip.open(arguments.corpus, "rt") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    encoder = Encoder.load(arguments.model)
    with ray_session(None):
        for count in (arguments.documents, 10 * arguments.documents) if arguments.documents else ():
            measure(f"{len(texts[:count]):,} documents", texts[:count], arguments.model, encoder)
        for size in arguments.giant:
            measure(f"one document of {size:,} characters", [sums(size)], arguments.model, encoder)


if __name__ == "__main__":
    main()
