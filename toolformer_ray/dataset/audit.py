"""A run's calls against known ones: precision, recall, and the step that lost each known call.

It reads the shards alone. No model is loaded, and no tool is run.
"""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from toolformer_ray.config import Config, CorpusConfig
from toolformer_ray.config.job_file import config_from_json
from toolformer_ray.corpus.columns import ABSENT, first_value, listed_calls, lookup
from toolformer_ray.corpus.rows import label, read_records
from toolformer_ray.corpus.sources import find_sources
from toolformer_ray.dataset.kinds import kind_of
from toolformer_ray.dataset.same_call import operands, same_call
from toolformer_ray.errors import UserError
from toolformer_ray.run.manifest import read_manifest
from toolformer_ray.run.publishing.scored import ScoredRun
from toolformer_ray.run.publishing.selection import Verdict
from toolformer_ray.run.reasons import printable, reason
from toolformer_ray.run.record import ToolRecord
from toolformer_ray.text.calls import call_offset
from toolformer_ray.text.records import Document, Dropped, ListedCall, Site, Window
from toolformer_ray.util.storage import Location

GOLD = "gold"

_REACH = 2000  # characters around a call in which its values are looked for
_EXAMPLES = 3
_OWN_REASONS = {
    "no_proposal": "no proposer put a call there",
    "other_input": "only other inputs were proposed there",
    "not_scored": "it was not proposed, or was dropped unscored; this run does not record which",
    "tool_not_run": "the run did not try that tool on the document",
    "outside_text": "the offset is outside the document's text",
}


def audit(run: str | os.PathLike[str], known: str | os.PathLike[str]) -> dict[str, Any]:
    """`known` has records with `id` and `gold`. Only the documents that both it and the run have count."""
    location = Location.of(run)
    config = config_from_json(read_manifest(location)["config"])
    if config.chains:
        raise UserError(f"{location} holds traces, whose steps have no known places; audit a run of `annotate`")
    gold, scored = _read_known(known, config), ScoredRun.open(location, config, kind_of(config))
    comparison = Comparison(scored.record.tools)
    for shard in scored.scan():
        for at in (at for at, id in enumerate(shard.ids) if id in gold):
            (row,) = shard.table.slice(at, 1).to_pylist()
            dropped = [Dropped(**each) for each in row["dropped"]] if "dropped" in row else None
            document = Document(row["id"], row["text"])
            comparison.add(document, gold[document.id], shard.verdicts[at], dropped, shard.stats.funnels)
    if not comparison.documents:
        raise UserError(f"no id in {known} is that of a document of {location}; give the ids that the run's input had")
    return comparison.figures() | {"documents_not_read": len(gold) - comparison.documents}


class Comparison:
    def __init__(self, tools: Iterable[ToolRecord]) -> None:
        self._tools = list(tools)
        self._parameters = {tool.name: tool.parameters for tool in self._tools}
        self.documents = self._known = self._kept = self._same_operands = 0
        self._missed: list[dict[str, Any]] = []
        self._unmatched: list[dict[str, Any]] = []

    def add(
        self,
        document: Document,
        gold: Sequence[ListedCall],
        verdicts: Sequence[Verdict],
        dropped: Iterable[Dropped] | None,
        tried: Iterable[str],
    ) -> None:
        """`dropped` is None where the run did not record its drops."""
        text, tried = document.text, set(tried)
        places: dict[int, list[tuple[ListedCall, str | None]]] = {}
        for call, drop in sorted(verdicts, key=lambda each: each[1] is not None):
            listed = ListedCall(call.offset, call.input, call.tool, call.result)
            places.setdefault(call_offset(text, call.offset), []).append((listed, drop))
        unmatched = [call for place in places.values() for call, drop in place if drop is None]
        self.documents, self._kept = self.documents + 1, self._kept + len(unmatched)
        unnamed = []
        for each in dropped or ():
            if each.input is None:
                unnamed.append(each)
            else:
                listed = ListedCall(each.offset, each.input, each.tool)
                places.setdefault(call_offset(text, each.offset), []).append((listed, each.reason))

        for known in (replace(each, offset=call_offset(text, each.offset)) for each in gold):
            self._known += 1
            offset, tools = known.offset, tried & {it.name for it in self._tools if known.may_be_of(it.name, it.key)}
            here = [each for each in places.get(offset, ()) if each[0].tool in tools]
            start = max(0, offset - _REACH)
            site = Site(Window(document, start, min(len(text), offset + _REACH), start), offset)
            same = (each for each in here if same_call(site, self._parameters[each[0].tool or ""], known, each[0]))
            found, why = next(same, (None, None))
            if found and found in unmatched:
                unmatched.remove(found)
                self._same_operands += operands(found.input) == operands(known.input)
                continue
            if found:
                why = why or "same_offset"  # the kept call already stands for another known one
            elif not tools or not 0 <= offset < len(text):
                why = "outside_text" if tools else "tool_not_run"
            elif dropped is None:
                why = "other_input" if here else "not_scored"
            else:
                why = _lost_place(unnamed, tools, offset, proposed=bool(here))
            proposed = [call.input for call, _ in here]
            self._missed.append({"id": document.id, **asdict(known), "reason": str(why), "proposed": proposed})
        self._unmatched += ({"id": document.id, **asdict(call)} for call in unmatched)

    def figures(self) -> dict[str, Any]:
        def shares(matched: int) -> dict[str, float]:
            return {
                "matched": matched,
                "precision": matched / (self._kept or 1),
                "recall": matched / (self._known or 1),
            }

        return {
            "documents": self.documents,
            "known": self._known,
            "kept": self._kept,
            **shares(self._known - len(self._missed)),
            "same_operands": shares(self._same_operands),
            "missed": dict(Counter(each["reason"] for each in self._missed).most_common()),
            "missed_calls": self._missed,
            "unmatched_calls": self._unmatched,
        }


def _lost_place(unnamed: Iterable[Dropped], tools: set[str], offset: int, proposed: bool) -> str:
    """What was recorded of the position says most, then that another input was tried, then the stretch around it."""
    around = [each for each in unnamed if each.tool in tools and each.offset <= offset < (each.end or each.offset + 1)]
    if exact := [each.reason for each in around if each.end is None]:
        return min(exact)
    if proposed:
        return "other_input"
    return min(each.reason for each in around) if {each.tool for each in around} == tools else "no_proposal"


def _read_known(file: str | os.PathLike[str], run: Config) -> dict[str, list[ListedCall]]:
    ids = ("id", *filter(None, [run.corpus.id_column]))
    corpus = CorpusConfig(text_column=GOLD, keep_columns=ids)
    known: dict[str, list[ListedCall]] = {}
    has_gold = False
    for source in find_sources(Config(input=(os.fspath(file),), corpus=corpus)):
        for line, record in read_records(source, corpus):
            try:
                if isinstance(record, str):
                    raise ValueError(record)
                if (id := label(first_value(record, reversed(ids)))) is None or id in known:
                    raise ValueError("it has no id" if id is None else f"its id {id!r} is an earlier record's")
                has_gold = has_gold or lookup(record, GOLD) is not ABSENT
                known[id] = listed_calls(first_value(record, (GOLD,)))
            except ValueError as error:
                raise UserError(
                    f"{source.name} line {line}: {error}. Give each document one record, with its `id` and "
                    f"`{GOLD}`, a list of calls that each have an `offset` and an `input`"
                ) from None
    if not has_gold:
        raise UserError(f"{file} has no column `{GOLD}`; give each record its list of known calls under that name")
    return known


def audit_lines(found: Mapping[str, Any]) -> Iterator[str]:
    def example(call: Mapping[str, Any]) -> str:
        written = f"{call['tool']}({call['input']})" if call["tool"] else call["input"]
        return " " * 12 + printable(f"{call['id']}, offset {call['offset']}: {written}")

    yield "{documents:,} documents have {known:,} known calls, and the run kept {kept:,} calls in them.".format(**found)
    if unread := found.get("documents_not_read"):
        yield f"The run did not read {unread:,} more documents of the file, which do not count."
    shares = "{matched:,} match: precision {precision:.1%}, recall {recall:.1%}."
    yield shares.format(**found)
    yield "With exactly the same numbers in the input, " + shares.format(**found["same_operands"])
    if found["missed"]:
        yield "\nKnown calls that were missed, by the step that lost them:"
    for name, count in found["missed"].items():
        yield f"{count:>8,}  {name.replace('_', ' ')}: {_OWN_REASONS.get(name) or reason(name).meaning}"
        yield from map(example, [each for each in found["missed_calls"] if each["reason"] == name][:_EXAMPLES])
    if others := found["unmatched_calls"]:
        yield f"\n{len(others):>8,}  kept calls are not among the known ones"
        yield from map(example, others[:_EXAMPLES])
