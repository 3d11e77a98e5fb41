"""What a finished run prints: each tool's funnel, a few kept calls, and advice for a tool that kept none."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from toolformer_ray.dataset.manifest import Manifest, is_chains, read_manifest, read_rows
from toolformer_ray.funnel import Drop, Funnel
from toolformer_ray.storage import Location

EXAMPLES_A_TOOL = 3
ROWS_SEARCHED = 2000

_LARGER_MODEL = "try a larger model, or more text"
_ADVICE = {
    Drop.NOT_PROSE: "the places were in code, links or formulas; use a corpus of prose",
    Drop.PREDICTABLE: "the model already predicts those words; use text where the tool has something to add",
    Drop.MALFORMED: "the model did not write the call's syntax; add demonstrations, or try a larger model",
    Drop.LOOK_AHEAD: "the inputs used words from after the call; write demonstrations that do not",
    Drop.INVALID_ARGUMENTS: "the inputs did not fit the tool's parameters; add demonstrations, or try a larger model",
    Drop.TOOL_FAILED: "try one of its calls with `toolformer call`",
    Drop.NO_RESULT: "the tool had no answers; try one with `toolformer call`, and check what its data covers",
    Drop.NO_EVIDENCE: "no result bore on the words after it; use more text, or text that the tool knows about",
    Drop.COINCIDENCE: "the matches looked like chance; use text that states its operands",
    Drop.TOO_LONG: "lower method.window_tokens, or shorten the tool's results",
    Drop.NON_FINITE: "the model gave no usable probabilities; set engine.dtype to float32",
    Drop.BELOW_THRESHOLD: "`toolformer report` shows the near misses, and `toolformer refilter` can keep them",
}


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
    examples = _examples(run, manifest)
    for name, data in manifest["tools"].items():
        funnel = Funnel.from_json(data)
        print(f"\n{name}", *funnel_lines(funnel), *examples.get(name, ()), sep="\n  ")
        if not funnel.kept:
            print(f"  Nothing kept: {advice(funnel)}.")
    print(f"\nC* is in {run}")


def _chains_lines(run: Location, manifest: Manifest) -> Iterator[str]:
    counts, traces = manifest["documents"], manifest["traces"]
    yield (
        f"{counts['read']:,} questions read: {counts['annotated']:,} with a trace, {counts['no_call']:,} without, "
        f"{counts['rejected']:,} rejected. {manifest['model_tokens']:,} model tokens."
    )
    yield f"\n{traces['sampled']:>13,} traces"
    yield from (f"  {line}" for line in _drops(traces["dropped"].items()))
    yield f"{traces['kept']:>13,} kept, in {traces['chained']:,} of which a call uses another's result"
    for name, funnel in manifest["tools"].items():
        yield f"\n{name}\n{funnel['candidates']:>13,} steps"
        yield from (f"  {line}" for line in _drops(funnel["dropped"].items()))
        yield f"{funnel['kept']:>13,} kept"
    for row in _first_rows(run, manifest, 2):
        yield "\n" + "\n".join(_printable(line) for line in row["text"].split("\n"))
    if not traces["kept"]:
        yield "\nNothing kept: raise --samples, or try a larger model."
    yield f"\nThe traces are in {run}"


def _printable(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)


def _drops(counts: Iterable[tuple[str, int]]) -> Iterator[str]:
    return (f"{-count:>11,}   {reason.replace('_', ' ')}" for reason, count in counts if count)


def funnel_lines(funnel: Funnel) -> Iterator[str]:
    def drops(dropped: Counter[str]) -> Iterator[str]:
        return _drops((reason, dropped[reason]) for reason in Drop)

    yield f"{funnel.windows:>11,} windows in {funnel.documents:,} documents"
    yield f"{funnel.positions:>11,} positions"
    yield from drops(funnel.positions_dropped)
    yield f"{funnel.candidates:>11,} candidates ({funnel.executed:,} calls executed)"
    yield from drops(funnel.dropped)
    yield f"{funnel.kept:>11,} kept"


def advice(funnel: Funnel) -> str:
    """The step at which the last candidates died, and what to try."""
    if not funnel.documents:
        return "no document has the fields that the tool reads; a date comes from the URL, or from --date-column"
    if not funnel.windows:
        return "no window passed the paper's heuristic for this tool; use more text, or --recipe guided"
    if not funnel.positions:
        return (
            "no position in the text called for this tool; use more text or, "
            "if the model and not the tool's own rules chose the positions, lower its sampling_threshold"
        )
    dropped = funnel.dropped if funnel.candidates else funnel.positions_dropped
    last = [reason for reason in Drop if dropped[reason]][-1]
    return f"the last {dropped[last]:,} died at `{last.replace('_', ' ')}`: {_ADVICE.get(last, _LARGER_MODEL)}"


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
