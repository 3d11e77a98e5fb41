"""Why things were dropped or skipped, and what to try: the words that the summary, the card and the report share."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from toolformer_ray.corpus.rejections import SkippedFiles
from toolformer_ray.run.funnel import Drop, Funnel, TraceDrop

_LISTED_REASONS = 5


class Reason(NamedTuple):
    meaning: str
    detail: str = ""
    advice: str = "try a larger model, or more text"


_DEMONSTRATE = "add demonstrations, or try a larger model"
_REFILTER = "`toolformer refilter` can keep near misses at a lower threshold"
_FLOAT32 = "the model gave no usable probabilities; set engine.dtype to float32"
_DOCUMENT_CAP = "raise --max-document-calls with `toolformer refilter`"

_CALLS: dict[str, Reason] = {
    Drop.UNKNOWN_TOOL: Reason(
        "a given call of a tool that the job lacks",
        "Such calls are counted under the job's first tool.",
        "add the tool to the job, or mend its name in the calls column",
    ),
    Drop.NO_FIELDS: Reason(
        "the document lacks a field that the tool reads",
        "A date comes from the URL or from --date-column, and any other field from --keep-columns.",
        "name the field's column with --date-column or --keep-columns",
    ),
    Drop.NO_WINDOW: Reason(
        "outside the text that can take a call",
        "The offset is outside the document, in text that was skipped, or before the first word of a window.",
        "count offsets in characters from the start of the text",
    ),
    Drop.NO_TOKEN: Reason("no token starts there", "The position falls inside one of the model's tokens."),
    Drop.NOT_PROSE: Reason(
        "inside code, a link or a formula",
        "A call there would break the text.",
        "the places were in code, links or formulas; use a corpus of prose",
    ),
    Drop.WINDOW_CAP: Reason("over the window's cap", "A window tries at most method.max_window_candidates calls."),
    Drop.PREDICTABLE: Reason(
        "the model needs no help there",
        "The loss with no call is already under the floor, so no result could gain enough.",
        "the model already predicts those words; use text where the tool has something to add",
    ),
    Drop.MALFORMED: Reason(
        "not a well-formed call",
        "The model did not close the call, or wrote no call of this tool.",
        f"the model did not write the call's syntax; {_DEMONSTRATE}",
    ),
    Drop.DUPLICATE: Reason("a repeat of another sample", "The model wrote the same call twice, and it counts once."),
    Drop.LOOK_AHEAD: Reason(
        "the input uses later text",
        "A model that writes from left to right could not make this call.",
        "the inputs used words from after the call; write demonstrations that do not",
    ),
    Drop.OVER_BUDGET: Reason(
        "over the budget of calls",
        "The tool had been called as often in this window as it may be.",
        "raise the tool's max_window_calls",
    ),
    Drop.INVALID_ARGUMENTS: Reason(
        "the tool cannot take the input",
        "The input does not fit the tool's parameters.",
        f"the inputs did not fit the tool's parameters; {_DEMONSTRATE}",
    ),
    Drop.TOOL_FAILED: Reason(
        "the tool failed", "It raised an error or ran out of time.", "try one of its calls with `toolformer call`"
    ),
    Drop.NO_RESULT: Reason(
        "the tool gave no result",
        "It ran, and had no answer for this input.",
        "the tool had no answers; try one with `toolformer call`, and check what its data covers",
    ),
    Drop.NO_EVIDENCE: Reason(
        "the result does not bear on the next words",
        "It holds nothing that the text goes on to say.",
        "no result bore on the words after it; use more text, or text that the tool knows about",
    ),
    Drop.REPEATED: Reason("the same result stands a few words away", "The call nearer to the words it supplies stays."),
    Drop.LESS_LIKELY: Reason("a likelier input gives the same result", "The input that the model prefers stays."),
    Drop.COINCIDENCE: Reason(
        "a coincidence",
        "The result matches the text, but probably by chance.",
        "the matches looked like chance; use text that states its operands",
    ),
    Drop.TOO_LONG: Reason(
        "too long for the model",
        "The text and the call together exceed the model's context.",
        "lower method.window_tokens, or shorten the tool's results",
    ),
    Drop.NON_FINITE: Reason("the engine gave no finite loss", "The gain could not be worked out.", _FLOAT32),
    Drop.NO_GAIN: Reason("the result helps less than the floor", "Scoring stopped there, and the call is not stored."),
    Drop.NOT_SOLVED: Reason("its trace did not reach the right answer", "Only the steps of right traces are scored."),
    Drop.ANSWER_DROPPED: Reason(
        "its trace's answer came from a dropped step",
        "Without that step, the answer would come from nowhere.",
        _REFILTER,
    ),
    Drop.BELOW_THRESHOLD: Reason("gain below the threshold", "The result helps too little to be kept.", _REFILTER),
    Drop.LIKELY_CHANCE: Reason(
        "too much like the calls that chance gives",
        "Text with its digits redrawn gave too many calls with odds as low as this one's.",
        "`toolformer refilter --max-chance-share` can let more through",
    ),
    Drop.SAME_OFFSET: Reason(
        "a better call has the same place",
        "A position takes one call: the one with the highest gain among those that reach their tool's threshold.",
        "other tools gained more at the same places; raise their thresholds with `toolformer refilter`",
    ),
    Drop.DOCUMENT_CAP: Reason(
        "over the document's cap", "A row holds at most output.max_document_calls calls.", _DOCUMENT_CAP
    ),
    Drop.TOOL_CAP: Reason("over the tool's cap", "A tool with a cap keeps only that many calls, the highest gains."),
}

_MORE_SAMPLES = "raise --samples, or try a larger model"
_TRACES: dict[str, Reason] = {
    TraceDrop.MALFORMED: Reason("a line is no thought, action or answer", advice=_DEMONSTRATE),
    TraceDrop.TOO_LONG: Reason("too long for the model", advice="shorten the demonstrations or the tools' results"),
    TraceDrop.REPEATED_CALL: Reason("it made the same call twice", advice=_MORE_SAMPLES),
    TraceDrop.STEP_LIMIT: Reason("no answer within the limit on steps", advice="raise chains.max_steps"),
    TraceDrop.WRONG_ANSWER: Reason("the answer is wrong", advice=_MORE_SAMPLES),
    TraceDrop.NO_CALL: Reason("right, but no tool answered in it", advice="use questions that need the tools"),
    TraceDrop.DUPLICATE: Reason("an earlier sample made the same calls", advice=_MORE_SAMPLES),
    TraceDrop.NON_FINITE: _CALLS[Drop.NON_FINITE],
    TraceDrop.BELOW_THRESHOLD: Reason("no step's gain reaches the threshold", advice=_REFILTER),
    TraceDrop.ANSWER_DROPPED: Reason("the answer came from a dropped step", advice=_REFILTER),
    TraceDrop.DOCUMENT_CAP: Reason("more steps than the document's cap", advice=_DOCUMENT_CAP),
}


def reason(name: str) -> Reason:
    """Of a position, a call or a step. A later release may have written a name that this one lacks."""
    return _CALLS.get(name) or Reason(name.replace("_", " "))


def trace_reason(name: str) -> Reason:
    return _TRACES.get(name) or Reason(name.replace("_", " "))


def advice(counts: dict[str, Any]) -> str:
    """For a tool that kept no call, from its funnel in a manifest: where the last ones died, and what to try."""
    funnel = Funnel.from_json(counts)
    if not funnel.documents:
        return "no document has the fields that the tool reads; a date comes from the URL, or from --date-column"
    if not funnel.windows:
        return "no window passed the paper's heuristic for this tool; use more text, or --recipe guided"
    if funnel.refused == funnel.executed > 0:
        return (
            f"the tool raised an error on all {funnel.refused:,} inputs that were tried; try one with `toolformer call`"
        )
    dropped = funnel.dropped if funnel.candidates else funnel.positions_dropped
    return _last_died(dropped) or (
        "no position in the text called for this tool; use more text, or "
        "see what `toolformer explain` finds in a sentence that should have a call"
    )


def step_advice(counts: dict[str, Any]) -> str:
    """As `advice`, for a tool of which no trace kept a step."""
    uncalled = "no trace called this tool; show it in the demonstrations, or use questions that need it"
    return _last_died(counts["dropped"]) or uncalled


def trace_advice(counts: dict[str, Any]) -> str:
    """For a run that kept no trace."""
    return _last_died(counts["dropped"], trace_reason) or "no question gave a trace; check the input"


def _last_died(dropped: Mapping[str, int], explain: Callable[[str], Reason] = reason) -> str | None:
    name = next(reversed(list(dropped)), None)
    return name and f"the last {dropped[name]:,} died at `{name.replace('_', ' ')}`: {explain(name).advice}"


def skipped(manifest: dict[str, Any]) -> Iterator[str]:
    """A sentence for each kind of input that the model never saw."""
    for each in manifest.get("skipped_files", ()):
        yield f"Skipped {SkippedFiles(**each)}."
    if uncut := manifest["uncut_characters"]:
        yield (
            f"Skipped {uncut:,} of {manifest['characters']:,} characters ({uncut / manifest['characters']:.1%}): "
            "a run of text with no white space gets no calls if it is longer than a window (method.window_tokens)."
        )
    listed = manifest["rejections"]
    common = Counter(each["reason"] for each in listed).most_common(_LISTED_REASONS)
    total = manifest["documents"]["rejected"]
    bound = "at least " if total > len(listed) else ""
    for why, count in common:
        first = next(each for each in listed if each["reason"] == why)
        yield f"Rejected {bound}{count:,}: {why} (first at {first['file']}, line {first['line']})."
    if rest := total - sum(count for _, count in common):
        yield f"Rejected {rest:,} more; manifest.json lists {len(listed):,} of the {total:,}, each with its reason."


def printable(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text)


def opening_lines(manifest: dict[str, Any], read: str, found: str) -> Iterator[str]:
    counts = manifest["documents"]
    yield (
        f"{counts['read']:,} {read} read: {counts['annotated']:,} with {found}, {counts['no_call']:,} without, "
        f"{counts['rejected']:,} rejected. {manifest['model_tokens']:,} model tokens."
    )
    yield from map(printable, skipped(manifest))


def drop_lines(dropped: Mapping[str, int], explain: Callable[[str], Reason] = reason) -> Iterator[str]:
    return (f"{-count:>11,}   {name.replace('_', ' ')}: {explain(name).meaning}" for name, count in dropped.items())


def funnel_lines(funnel: dict[str, Any]) -> Iterator[str]:
    yield "{windows:>11,} windows in {documents:,} documents".format(**funnel)
    if cut := funnel.get("windows_cut"):
        yield f"{cut:>11,} of them searched only as far as the budget of calls goes"
    yield "{positions:>11,} positions".format(**funnel)
    yield from drop_lines(funnel["positions_dropped"])
    yield "{candidates:>11,} candidates ({executed:,} calls executed)".format(**funnel)
    yield from drop_lines(funnel["dropped"])
    yield "{kept:>11,} kept".format(**funnel)


def measured(funnel: dict[str, Any]) -> Iterator[str]:
    """What a tool's decoys say of its kept calls."""
    if (share := funnel.get("chance_share")) is not None:
        yield f"About {share:.1%} of the kept calls are chance, going by the same text with its digits redrawn."
