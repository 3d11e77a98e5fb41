"""What a finished run prints: what was skipped, each funnel, a few kept calls, and advice where none was kept."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from toolformer_ray.run.funnel import Drop, Funnel
from toolformer_ray.run.manifest import Manifest, is_chains, read_manifest, read_rows
from toolformer_ray.run.reasons import Reason, advice, reason, skipped, step_advice, trace_advice, trace_reason
from toolformer_ray.util.storage import Location

EXAMPLES_A_TOOL = 3
ROWS_SEARCHED = 2000


def print_summary(run: Location) -> None:
    manifest = read_manifest(run)
    if is_chains(manifest):
        print(*_chains_lines(run, manifest), sep="\n")
        return
    counts = manifest["documents"]
    print(
        f"{counts['read']:,} documents read: {counts['annotated']:,} with calls, {counts['no_call']:,} without, "
        f"{counts['rejected']:,} rejected. {manifest['model_tokens']:,} model tokens."
    )
    for line in skipped(manifest):
        print(_printable(line))
    examples = _examples(run, manifest)
    for name, data in manifest["tools"].items():
        funnel = Funnel.from_json(data)
        print(f"\n{name}", *funnel_lines(funnel), *examples.get(name, ()), sep="\n  ")
        if not funnel.kept:
            print(f"  Nothing kept: {advice(data)}.")
    print(f"\nC* is in {run}")


def _chains_lines(run: Location, manifest: Manifest) -> Iterator[str]:
    counts, traces = manifest["documents"], manifest["traces"]
    yield (
        f"{counts['read']:,} questions read: {counts['annotated']:,} with a trace, {counts['no_call']:,} without, "
        f"{counts['rejected']:,} rejected. {manifest['model_tokens']:,} model tokens."
    )
    yield from map(_printable, skipped(manifest))
    yield f"\n{traces['sampled']:>13,} traces"
    yield from (f"  {line}" for line in _drops(traces["dropped"].items(), trace_reason))
    yield f"{traces['kept']:>13,} kept, in {traces['chained']:,} of which a call uses another's result"
    for name, funnel in manifest["tools"].items():
        yield f"\n{name}\n{funnel['candidates']:>13,} steps"
        yield from (f"  {line}" for line in _drops(funnel["dropped"].items()))
        yield f"{funnel['kept']:>13,} kept"
        if traces["kept"] and not funnel["kept"]:
            yield f"  Nothing kept: {step_advice(funnel)}."
    for row in _first_rows(run, manifest, 2):
        yield "\n" + "\n".join(_printable(line) for line in row["text"].split("\n"))
    if not traces["kept"]:
        yield f"\nNothing kept: {trace_advice(traces)}."
    yield f"\nThe traces are in {run}"


def _printable(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)


def _drops(counts: Iterable[tuple[str, int]], explain: Callable[[str], Reason] = reason) -> Iterator[str]:
    return (f"{-count:>11,}   {name.replace('_', ' ')}: {explain(name).meaning}" for name, count in counts if count)


def funnel_lines(funnel: Funnel) -> Iterator[str]:
    def drops(dropped: Counter[str]) -> Iterator[str]:
        return _drops((name, dropped[name]) for name in Drop)

    yield f"{funnel.windows:>11,} windows in {funnel.documents:,} documents"
    yield f"{funnel.positions:>11,} positions"
    yield from drops(funnel.positions_dropped)
    yield f"{funnel.candidates:>11,} candidates ({funnel.executed:,} calls executed)"
    yield from drops(funnel.dropped)
    yield f"{funnel.kept:>11,} kept"


def _first_rows(run: Location, manifest: Manifest, count: int) -> Iterator[dict[str, Any]]:
    return islice(read_rows(run / manifest["files"][0]["path"]), count)


def _examples(run: Location, manifest: Manifest) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for row in _first_rows(run, manifest, ROWS_SEARCHED):
        for call in {call["tool"]: call for call in row["calls"]}.values():
            lines = found.setdefault(call["tool"], [])
            if len(lines) < EXAMPLES_A_TOOL:
                passage = row["text"][max(0, call["start"] - 90) : call["end"] + 30]
                lines.append(f"gain {call['gain']:.2f}: …{_printable(passage)}…")
    return found
