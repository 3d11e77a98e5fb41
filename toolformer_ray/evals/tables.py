"""One row of results for each model, setting and set; and the rows as a table and as a plot."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from toolformer_ray.evals.items import Prediction
from toolformer_ray.evals.metrics import interval

Row = dict[str, Any]


def scores(judged: Sequence[tuple[Prediction, bool]]) -> Row:
    count, right = len(judged), sum(correct for _, correct in judged)
    by_tool = Counter(tool for prediction, _ in judged for tool in {call.tool for call in prediction.calls})
    calls = [len(prediction.calls) for prediction, _ in judged]
    return {
        "count": count,
        "accuracy": right / count,
        "interval": list(interval(right, count)),
        "call_rate": sum(map(bool, calls)) / count,
        "call_rate_by_tool": {tool: number / count for tool, number in by_tool.most_common()},
        "calls_per_answer": sum(calls) / count,
    }


def _set_of(row: Row) -> str:
    return f"{row['task']} {row['subset']}".strip()


def _setting_of(row: Row) -> str:
    if row["method"] != "toolformer":
        return row["method"]
    return {"tools": f"tools, k={row['top_k']}", "disabled": "tools disabled"}.get(row["variant"], "no tools")


def table(rows: Sequence[Row]) -> str:
    """In Markdown, and aligned for a terminal."""
    lines = [("set", "model", "decoding", "n", "accuracy % (95% interval)", "calls %", "paper"), *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, tuple("-" * width for width in widths))
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths, strict=False))} |" for line in lines)


def _cells(row: Row) -> tuple[str, ...]:
    if row["accuracy"] is None:
        figure, scale = f"perplexity {row['perplexity']:.2f}", 1
    else:
        figure, scale = "{:.1f} ({:.1f} to {:.1f})".format(*(100 * x for x in (row["accuracy"], *row["interval"]))), 100
    calls = ", ".join(f"{tool} {100 * rate:.1f}" for tool, rate in row["call_rate_by_tool"].items())
    paper = "" if row["paper"] is None else f"{scale * row['paper']:.1f}"
    return _set_of(row), row["model"], _setting_of(row), f"{row['count']:,}", figure, calls or "0", paper


def plot(rows: Sequence[Row], file: Path) -> None:
    """A panel a set. Accuracy runs over k where a model was decoded in over two ways, and otherwise over the models."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    sets = list(dict.fromkeys(map(_set_of, rows)))
    columns = min(3, len(sets))
    with rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(4.5 * columns, 3.8 * -(-len(sets) // columns)), layout="constrained")
        for number, name in enumerate(sets, 1):
            axes = figure.add_subplot(-(-len(sets) // columns), columns, number, title=name)
            _panel(axes, [row for row in rows if _set_of(row) == name])
        figure.savefig(file, dpi=130)


def _panel(axes: Any, rows: Sequence[Row]) -> None:
    is_accuracy = rows[0]["accuracy"] is not None
    by_setting = max(Counter(row["model"] for row in rows).values()) > 2 or len({row["model"] for row in rows}) == 1
    for label, points in _series(rows, by_setting):
        values = [100 * row["accuracy"] if is_accuracy else row["perplexity"] for _, row in points]
        bars = [
            [100 * abs(row["interval"][end] - row["accuracy"]) for _, row in points] for end in (0, 1) if is_accuracy
        ]
        axes.errorbar([x for x, _ in points], values, bars or None, marker="o", capsize=3, label=label)
    axes.set_ylabel("accuracy, %" if is_accuracy else "perplexity")
    axes.set_ylim(0, 1.1 * axes.get_ylim()[1])
    axes.margins(x=0.15)
    axes.tick_params("x", labelrotation=20)
    axes.legend()


def _series(rows: Sequence[Row], by_setting: bool) -> Iterator[tuple[str, list[tuple[str, Row]]]]:
    names = [Path(row["model"]).name for row in rows]
    if len(set(names)) < len({row["model"] for row in rows}):
        names = [row["model"] for row in rows]
    settings = [_setting_of(row).replace("tools disabled", "no tools") for row in rows]
    labels, places = (names, settings) if by_setting else (settings, names)
    for label in dict.fromkeys(labels):
        yield label, [(x, row) for each, x, row in zip(labels, places, rows, strict=True) if each == label]
