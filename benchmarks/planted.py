"""Does the step filter tell a useless step from needed ones, and does a model learn better for it?

    python -m benchmarks.planted GSM8K_TRAIN --out DIR [--questions 400] [--held-out 200]

GSM8K's calculator annotations become traces, each with one useless step planted at a random place. With `--held-out`,
one model is tuned on the filtered traces and one on all their steps, and both answer the file's last questions.
"""

import argparse
import json
import random
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any

from scipy import stats

from toolformer_ray import api
from toolformer_ray.chains.questions import NO_FLOOR
from toolformer_ray.chains.scoring import answer_tokens, sequences
from toolformer_ray.chains.traces import Step, from_source, render
from toolformer_ray.evals.files import read_json
from toolformer_ray.evals.metrics import interval
from toolformer_ray.run.manifest import read_manifest, read_rows
from toolformer_ray.text.calls import Call, source_text
from toolformer_ray.text.numbers import read_numbers
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.util.storage import Location
from toolformer_tools.arithmetic import calculate

Row = dict[str, Any]

_ANNOTATED = re.compile(r"(?:[-+*/x×÷()\d\s.,$%]*=)?\s*\$?<<(?P<input>[^=>]*)=[^>]*>>\$?[\d,]*\.?\d*")
_ASIDES = ("Another amount is ?.", "These two make ?.", "The other figure is ?.", "Together that gives ?.")


def planted_trace(problem: Row, rng: random.Random) -> Row | None:
    """A thought is the solution's sentence with `?` for its equation. None for a solution of under two sums."""
    solution, _, answer = problem["answer"].rpartition("####")
    steps, known = [], [[number.text for number in read_numbers(problem["question"])]]
    for line in solution.splitlines():
        found = [each for each in _ANNOTATED.finditer(line) if re.search(r"[\d)] ?[-+*/]", each["input"])]
        if len(found) > 1:
            return None
        if found:
            input = re.sub(r"(?<=[\d)]) ?([-+*/]) ?", r" \1 ", found[0]["input"])
            known.append([*known[-1], result := calculate(input) or ""])
            steps.append(Step(_without(result, line.replace(found[0][0], " ?")), Call("Calculator", input)))
    if len(steps) < 2 or "" in known[-1] or len(known[0]) < 2:
        return None
    place = rng.randint(0, len(steps))
    for _ in range(20):
        input = f" {rng.choice('+-*/')} ".join(rng.sample(known[place], 2))
        result = calculate(input) or ""
        # One that gave a needed result or the answer would not be useless.
        if result.isdigit() and result not in (*known[-1][len(known[0]) :], answer.strip()):
            steps.insert(place, Step(rng.choice(_ASIDES), Call("Calculator", input)))
            trace = render("", steps, answer.strip()).partition("\n")[2]
            return {"question": problem["question"], "answer": answer.strip(), "steps": trace, "planted": place}
    return None


def _without(result: str, sentence: str) -> str:
    """A thought comes before its result, so it cannot state it."""
    for number in reversed(list(read_numbers(sentence))):
        if result and number.written == Fraction(result):
            sentence = f"{sentence[: number.start]}?{sentence[number.end :]}"
    return " ".join(sentence.split())


def _traces(run: Path) -> Iterator[Row]:
    location = Location.of(run)
    return (row for entry in read_manifest(location)["files"] for row in read_rows(location / entry["path"]))


def _with_suppliers(calls: Sequence[Row], chosen: Callable[[Row], bool]) -> set[int]:
    keep: set[int] = set()
    for call in reversed(calls):
        if chosen(call) or call["step"] in keep:
            keep.update((call["step"], *call["depends_on"]))
    return keep


def filter_quality(out: Path, planted: dict[str, int], threshold: float) -> Row:
    """The share of planted steps dropped and of needed ones kept, by the filter and by simpler rules."""
    published = {row["id"]: {call["step"] for call in row["calls"]} for row in _traces(out / "filtered")}
    whole = {row["id"]: row["calls"] for row in _traces(out / "unfiltered")}
    rules: dict[str, Callable[[str], set[int]]] = {
        "the filter": lambda id: published.get(id, set()),
        "losses alone": lambda id: {call["step"] for call in whole[id] if call["gain"] >= threshold},
        "dependencies of the last step": lambda id: _with_suppliers(whole[id], lambda call: call is whole[id][-1]),
        "dependencies of the answer": lambda id: _with_suppliers(whole[id], lambda call: call["gives_answer"]),
    }
    needed = [(id, call["step"]) for id, calls in whole.items() for call in calls if call["step"] != planted[id]]
    figures = {}
    for name, rule in rules.items():
        kept = {id: rule(id) for id in whole}
        dropped, held = sum(planted[id] not in kept[id] for id in whole), sum(step in kept[id] for id, step in needed)
        figures[name] = {"planted dropped": _share(dropped, len(whole)), "needed kept": _share(held, len(needed))}
    return figures


def _share(part: int, count: int) -> str:
    return "{:.1%} ({:.1%} to {:.1%}) of {}".format(part / count, *interval(part, count), count)


def tuned_on(out: Path, name: str) -> Row:
    recipe = {"batch_size": 4, "learning_rate": 2e-4, "checkpoint_steps": 50}
    api.finetune(out / name, out / f"{name}-model", finetune=recipe)
    result = api.evaluate(
        model=out / f"{name}-model", task="gsm8k", data=out / "held_out.jsonl", out=out / f"{name}-results"
    )
    calls = [len(row["calls"]) for row in read_json(Path(result["out"], "predictions.jsonl"))]
    low, high = stats.ttest_1samp(calls, 0).confidence_interval()
    accuracy = _share(round(result["accuracy"] * result["count"]), result["count"])
    return {"accuracy": accuracy, "calls an answer": f"{mean(calls):.2f} ({low:.2f} to {high:.2f})"}


def _write(file: Path, rows: Sequence[Row]) -> None:
    if not file.exists():  # a run resumes only on an input that has not changed
        file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gsm8k", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M")
    parser.add_argument("--questions", type=int, default=400)
    parser.add_argument("--skip", type=int, default=0, help="problems at the start of the file")
    parser.add_argument("--held-out", type=int, default=0)
    arguments = parser.parse_args()
    out, problems, rng = arguments.out, read_json(arguments.gsm8k), random.Random(0)
    cut = len(problems) - arguments.held_out
    traces = filter(None, (planted_trace(problem, rng) for problem in problems[arguments.skip : cut]))
    rows = [{"id": str(number), **row} for number, row in enumerate(islice(traces, arguments.questions))]
    out.mkdir(parents=True, exist_ok=True)
    _write(out / "questions.jsonl", rows)
    manifest = api.chains(
        out / "questions.jsonl", out=out / "filtered", model=arguments.model, trace_column="steps", max_steps=12
    )
    api.refilter(out / "filtered", out / "unfiltered", threshold=NO_FLOOR)
    threshold = manifest["tool_definitions"]["Calculator"]["settings"]["threshold"]
    figures = filter_quality(out, {row["id"]: row["planted"] for row in rows}, threshold)
    figures |= {"traces": manifest["traces"], "model tokens": _tokens(out, manifest)}
    print(json.dumps(figures, indent=2), flush=True)
    if arguments.held_out:
        _write(out / "held_out.jsonl", problems[cut:])
        print(json.dumps({name: tuned_on(out, name) for name in ("filtered", "unfiltered")}, indent=2))


def _tokens(out: Path, manifest: Row) -> Row:
    """What the engine computed, against three whole passes for each step."""
    encoder, plain = Encoder.load(manifest["model"], manifest["revision"]), 0
    for row in _traces(out / "unfiltered"):
        source = source_text(row)
        calls = [(call["offset"], Call(call["tool"], call["input"], call["result"])) for call in row["calls"]]
        question, steps, answer = from_source(source, calls)
        lengths = [len(each) + len(answer_tokens(encoder, answer)) - 1 for each in sequences(encoder, question, steps)]
        plain += sum(sum(lengths[at : at + 3]) for at in range(0, len(lengths) - 1, 2))
    return {"computed": manifest["model_tokens"], "three passes a step": plain}


if __name__ == "__main__":
    main()
