"""Every candidate in one text and what became of it, by the job's own code, with no Ray and no run folder."""

import datetime
from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any

from toolformer_ray.annotate.annotator import Annotator
from toolformer_ray.annotate.kind import Annotation
from toolformer_ray.annotate.propose.proposers import default_proposers, left_to_model
from toolformer_ray.annotate.scan import Scanner
from toolformer_ray.config import Config
from toolformer_ray.config.variables import with_engine_variables, with_location_variables
from toolformer_ray.corpus.columns import given_calls
from toolformer_ray.engines.choice import open_engine
from toolformer_ray.engines.models import check_model
from toolformer_ray.errors import UserError
from toolformer_ray.run.funnel import Drop
from toolformer_ray.run.publishing.selection import Rules, kept_calls
from toolformer_ray.run.reasons import printable, reason
from toolformer_ray.run.record import RunRecord, ShardStats, tool_record
from toolformer_ray.text.calls import CALL, Call, insert_calls
from toolformer_ray.text.records import Document, WeighedCall
from toolformer_ray.text.tokens import Encoder
from toolformer_ray.toolbox.call import iso_date
from toolformer_ray.toolbox.hosting.in_process import hosted_tools
from toolformer_ray.toolbox.loading import load_tools
from toolformer_ray.toolbox.toolspec import Tool
from toolformer_ray.util.concurrency import run_to_end

KEPT = "kept"

_FIGURES = ("odds", "loss_none", "loss_empty", "loss_result", "gain")
_AROUND = 40  # characters shown on each side of a place
_NO_PROPOSAL = {
    "Own": "Its own proposer found no place where a result would supply the next words. Try a text like: {example}",
    "FromValues": (
        "No call made from the text's values gave a value that the text states later. Try a text that states the "
        "arguments and then the result, and check the call that you expect with `toolformer call`."
    ),
    "Query": (
        "No query gave a name, date or number that the text goes on with. Try a text that leads up to a fact, and "
        "check with `toolformer call` that the tool knows it."
    ),
    "FewShot": "The model would open no call here. Add demonstrations, or lower the tool's sampling_threshold.",
    "Given": "The calls column has no call of this tool.",
}


def explain(
    text: str, config: Config, date: str | datetime.date | None = None, fields: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    if config.chains:
        raise UserError("`explain` shows what `annotate` does with a text; remove the job's `chains` section")
    if not text.strip() or any("\ud800" <= each <= "\udfff" for each in text):
        raise UserError("the text is empty, or is not valid Unicode; give one or more sentences, in quotes")
    config, document = _alone(with_location_variables(config), text, {"date": iso_date(date)} | dict(fields or {}))
    tools, stats = load_tools(config), ShardStats()
    check_model(config)
    scored, model_tokens = run_to_end(_annotate(config, tools, document, stats))
    rules = Rules.of(RunRecord({}, [tool_record(*each) for each in tools.items()], 0), config)
    verdicts = Annotation().judge(rules, document.id, scored, rules.thresholds)
    found = [asdict(call) | {"gain": call.gain, "reason": drop or KEPT} for call, drop in verdicts]
    found += (asdict(each) for each in document.dropped if each.end is None)
    candidates = [
        {name: each.get(name) for name in ("tool", "offset", "input", "result", *_FIGURES)}
        | {"fate": str(each["reason"])}
        for each in sorted(found, key=_order)
    ]
    kept = ((call.offset, Call(call.tool, call.input, call.result)) for call in kept_calls(verdicts))
    return {
        "text": text,
        "annotated": insert_calls(text, kept)[0],
        "candidates": candidates,
        "tools": {
            tool.name: {
                "threshold": tool.settings.threshold,
                "min_odds": tool.settings.min_odds,
                "executed": stats.funnels[tool.name].executed,
                "note": _note(tool, config, document, stats, any(each["tool"] == tool.name for each in found)),
            }
            for tool in tools.values()
        },
        "model_tokens": model_tokens,
    }


def _alone(config: Config, text: str, fields: dict[str, Any]) -> tuple[Config, Document]:
    """The job with no decoys. It takes given calls only if a field holds its calls column."""
    column = config.corpus.calls_column if config.corpus.calls_column in fields else None
    try:
        given = given_calls(text, fields[column]) if column else ()
    except ValueError as error:
        raise UserError(f"--field {column}: {error}; give a list of calls with `offset` and `input`") from None
    document = Document(fields.get("id", "text"), text, fields.get("url"), fields["date"], fields, given)
    tools = {
        key: replace(tool, proposers=tuple(each for each in tool.proposers or () if each != "given") or None)
        for key, tool in config.tools.items()
    }
    corpus, method = replace(config.corpus, calls_column=column), replace(config.method, decoy_share=0)
    config = replace(config, tools=tools, corpus=corpus, method=method)
    if fault := Annotation().unfit(config, document):
        raise UserError(fault)
    return config, document


async def _annotate(
    config: Config, tools: Mapping[str, Tool], document: Document, stats: ShardStats
) -> tuple[list[WeighedCall], int]:
    encoder, listed = Encoder.load(config.model, config.revision), list(tools.values())
    async with hosted_tools(config, tools, strict=False) as executor:
        live = await Scanner(config, listed, encoder, executor, default_proposers).scan(document, stats)
        if not live:
            return [], 0
        engine = await open_engine(with_engine_variables(config))
        try:
            scored = await Annotator(config, listed, encoder, engine, executor).score(document, live, stats)
            return scored, engine.usage.computed
        finally:
            await engine.close()


def _order(each: Mapping[str, Any]) -> tuple[Any, ...]:
    """By place, and there the one that got furthest first."""
    step = [*Drop, KEPT].index(each["reason"])
    return each["offset"], -step, -(each["odds"] or 0), each["tool"], each["input"] or ""


def _note(tool: Tool, config: Config, document: Document, stats: ShardStats, has_candidates: bool) -> str | None:
    """Why a tool had no candidate, or may have had too few, and what to try."""
    funnel = stats.funnels[tool.name]
    if missing := [name for name in tool.fields if document.get(name) is None]:
        return f"It reads the document's {missing[0]}. Give that as --field {missing[0]}=VALUE."
    notes: list[str] = []
    if funnel.windows and not (has_candidates or funnel.candidates):
        example = " ".join(CALL.sub("", tool.demonstrations[0]).split())
        notes += (_NO_PROPOSAL[type(each).__name__].format(example=example) for each in default_proposers(tool, config))
        if warning := left_to_model(tool, config):
            notes.append(f"Note that {warning}.")
    elif funnel.candidates and not has_candidates:
        notes.append("The model wrote no well-formed call. Add demonstrations, or try a larger model.")
    if stats.uncut_characters:
        notes.append("A run of text that is longer than a window was skipped. Raise method.window_tokens.")
    elif not funnel.windows:
        notes.append("The text does not pass the paper's heuristic for this tool. Try --recipe guided.")
    if funnel.windows_cut:
        notes.append("The budget of calls ended its search. Try a longer text, or raise the tool's max_window_calls.")
    if funnel.failed:
        notes.append(f"{funnel.failed:,} of its calls failed. Try one with `toolformer call`.")
    return " ".join(notes) or None


def explain_lines(found: Mapping[str, Any]) -> Iterator[str]:
    text, place = found["text"], None
    for each in found["candidates"]:
        if each["offset"] != place:
            place = each["offset"]
            around = f"{text[max(0, place - _AROUND) : place]} ▸{text[place : place + _AROUND]}"
            yield f"At offset {place}: {printable(around)}"
        call = each["tool"] if each["input"] is None else str(Call(each["tool"], each["input"], each["result"]))
        fate = each["fate"] if each["fate"] == KEPT else f"dropped: {reason(each['fate']).meaning}"
        yield f"  {printable(call)} {fate}"
        if figures := [f"{name} {each[name]:.2f}" for name in _FIGURES if each[name] is not None]:
            yield f"      {', '.join(figures)}"
    for name, tool in found["tools"].items():
        fates = [each["fate"] for each in found["candidates"] if each["tool"] == name]
        counts = f"{fates.count(KEPT)} of {len(fates)} kept, at a threshold of {tool['threshold']:g}"
        yield f"\n{name}: {counts if fates else 'no candidate'}. {tool['note'] or ''}".rstrip()
    yield f"\n{'\n'.join(map(printable, found['annotated'].splitlines()))}"
