"""What the report asks of a kind of row, and what the views of calls and of traces share."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol

from toolformer_ray.run.funnel import Drop
from toolformer_ray.run.publishing.combinations import Cells, Grid, Table, Verdicts
from toolformer_ray.run.publishing.selection import Verdict
from toolformer_ray.text.records import ScoredCall

FATES = (None, *Drop)  # the page names a verdict by its place here

_LONGEST_ID = 400


class View(Protocol):
    """`<template>.html.j2` has its words, and `<template>.js` draws one of its examples."""

    template: str

    def add(self, id: str, source: str, verdicts: Sequence[Verdict]) -> list[Cells]:
        """Takes a row with the verdicts of `Kind.judge`, and returns where each of its calls is kept."""

    def examples(self) -> list[list[dict[str, Any]]]:
        """Samples of the rows that it took, each in random order. An example has `row_json` and a list of `calls`."""


def row_json(id: str, text: str) -> dict[str, Any]:
    """A text runs in the direction of most of its letters, whichever comes first."""
    kinds = Counter(map(unicodedata.bidirectional, text))
    return {"id": id[:_LONGEST_ID], "dir": "rtl" if kinds["R"] + kinds["AL"] > kinds["L"] else "ltr"}


def call_json(grid: Grid, call: ScoredCall, verdicts: Verdicts) -> dict[str, Any]:
    fates = Table(grid)
    for drop, cells in verdicts.items():
        fates.add(cells, FATES.index(drop))
    return {
        "tool": call.tool,
        "input": call.input,
        "result": call.result,
        "losses": [round(loss, 2) for loss in (call.loss_none, call.loss_empty, call.loss_result)],
        "gain": call.gain,
        "fates": fates.to_json(),
    }
