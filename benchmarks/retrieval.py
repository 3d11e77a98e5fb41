"""How often WikiSearch and QA answer NQ-open questions, and how fast.

python -m benchmarks.retrieval NQ-open.dev.jsonl --index INDEX
"""

import argparse
import json
import random
import re
import string
import time
from collections.abc import Sequence
from pathlib import Path

from toolformer_ray import Tool
from toolformer_ray.toolbox.outcome import Request
from toolformer_ray.toolbox.running import OpenTool
from toolformer_tools.qa import qa
from toolformer_tools.wikisearch import wikisearch


def normalise(text: str) -> str:
    """SQuAD's rule: no case, punctuation or articles."""
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return " ".join(re.sub(r"\b(?:a|an|the)\b", " ", bare).split())


def ask(tool: Tool, questions: Sequence[str]) -> list[str | None]:
    with OpenTool(tool) as opened:
        opened.check()
        wall, cpu = time.perf_counter(), time.process_time()
        outcomes = opened.run([Request(question) for question in questions])
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    if errors := [outcome.error for outcome in outcomes if outcome.error]:
        raise SystemExit(f"{tool.name} failed: {errors[0]}")
    print(
        f"{tool.name}: {len(questions)} calls, {len(questions) / cpu:.1f} a CPU second ({cpu:.1f} s, {wall:.1f} s wall)"
    )
    return [outcome.result for outcome in outcomes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("--index", required=True)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--skip", type=int, default=0, help="tune on questions past those that are reported")
    parser.add_argument("--no-qa", action="store_true")
    arguments = parser.parse_args()
    rows = [json.loads(line) for line in arguments.questions.read_text(encoding="utf-8").splitlines()]
    random.Random(0).shuffle(rows)
    questions = [row["question"] for row in rows[arguments.skip :]]
    golds = [set(filter(None, map(normalise, row["answer"]))) for row in rows[arguments.skip :][: arguments.count]]

    results = ask(wikisearch(arguments.index), questions)  # all of them, for a rate that is not the JVM's warm-up
    snippets = [normalise((result or "").partition(" > ")[2]) for result in results]
    held = sum(any(f" {gold} " in f" {text} " for gold in each) for text, each in zip(snippets, golds, strict=False))
    print(f"  the snippet holds an answer for {held / len(golds):.1%} of {len(golds)}")
    if not arguments.no_qa:
        answers = ask(qa(arguments.index), questions[: len(golds)])
        exact = sum(normalise(answer or "") in each for answer, each in zip(answers, golds, strict=True))
        print(f"  exact match {exact / len(golds):.1%}; no result for {answers.count(None) / len(golds):.1%}")


if __name__ == "__main__":
    main()
