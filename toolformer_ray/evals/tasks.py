"""Each task: its reader, and the prompt, metric and disabled tool that the papers give it."""

import csv
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

from toolformer_ray.errors import UserError, nearest
from toolformer_ray.evals import benchmarks as readers
from toolformer_ray.evals import metrics
from toolformer_ray.evals.files import files_of
from toolformer_ray.evals.items import Item
from toolformer_ray.text.answers import exact_match

PERPLEXITY = "perplexity"

Kind = Literal["math", "questions", "claims", "dates"]


@dataclass(frozen=True)
class Task:
    read: Callable[[Path], readers.Items] | None  # None where the set is generated
    patterns: tuple[str, ...]  # its files in a folder
    prompt: Callable[[Item], str]
    correct: Callable[[str, Sequence[str]], bool]
    max_tokens: int  # room for the words that the metric reads
    kind: Kind = "questions"
    off: tuple[str, ...] = ()  # tools, by name, that would look the answer up in the set's own source
    blank: str = ""  # makes a question of a text to complete
    method: str = "toolformer"  # by default


def _math(item: Item) -> str:
    return f"{item.question} The answer is"


def _complete(item: Item) -> str:
    return f"Please complete the following text so that it is factually correct: {item.question}"


def _answer(item: Item) -> str:
    return f"Answer the following question: {item.question.rstrip().removesuffix('?')}?"


def _paragraph(item: Item) -> str:
    return (
        f"Your task is to answer a question based on the following paragraph: {item.context} "
        f"Now answer the following question in English: {item.question}"
    )


def _claim(item: Item) -> str:
    return f"Claim: {item.question}\nThe verdict, of SUPPORTS, REFUTES and NOT ENOUGH INFO, is"


def _within(words: int) -> Callable[[str, Sequence[str]], bool]:
    return partial(metrics.within_first_words, words)


_SEARCHES = ("WikiSearch", "Search", "Lookup")
_MATH = Task(None, (), _math, metrics.first_number_matches, 24, "math")
_QUESTIONS = Task(None, (), _answer, _within(20), 48, off=("QA",))
_CLOZE = Task(None, (), _complete, _within(5), 20, blank=" what?")

TASKS = {
    "svamp": replace(_MATH, read=readers.svamp, patterns=("SVAMP.json",)),
    "asdiv": replace(_MATH, read=readers.asdiv, patterns=("ASDiv.xml", "dataset/ASDiv.xml")),
    "mawps": replace(_MATH, read=readers.mawps, patterns=("*.json", "dev.csv", "fold*/dev.csv")),
    "lama": replace(_CLOZE, read=readers.lama, patterns=("[SGT][qoR][uoE]*/*.jsonl", "*.jsonl"), off=_SEARCHES),
    "webquestions": replace(_QUESTIONS, read=readers.webquestions, patterns=("*test*.json",)),
    "nq": replace(_QUESTIONS, read=readers.nq, patterns=("NQ-open.dev.jsonl",)),
    "triviaqa": replace(_QUESTIONS, read=readers.triviaqa, patterns=("*dev.json", "*.jsonl", "*.json")),
    "mlqa": Task(
        readers.mlqa,
        ("*-context-*.json", "test/*.json", "MLQA_V1/test/*.json", "xquad.*.json"),
        _paragraph,
        _within(10),
        28,
    ),
    "templama": replace(_CLOZE, read=readers.templama, patterns=("test.json",)),
    "dateset": replace(_CLOZE, prompt=_answer, kind="dates", blank=""),
    "gsm8k": replace(_MATH, read=readers.gsm8k, patterns=("test.jsonl",), method="react"),
    "hotpotqa": Task(readers.hotpotqa, ("*dev*.json",), _answer, exact_match, 24, method="react"),
    "fever": Task(readers.fever, ("*dev.jsonl",), _claim, exact_match, 12, "claims", method="react"),
}


def check_task(name: str, data: Path | None) -> None:
    if name not in (known := [*TASKS, PERPLEXITY]):
        raise UserError(f"unknown task {name!r}; the nearest is {nearest(name, known)}, of {', '.join(known)}")
    if data is None and name != "dateset":
        raise UserError(f"the task {name} needs its data; give --data PATH")


@contextmanager
def reading(name: str, file: Path) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, SyntaxError) as error:
        cause = f"a record has no field {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise UserError(f"{file} is not in the format of {name} ({cause}); check --task and --data") from None
    except (OSError, EOFError, csv.Error) as error:
        raise UserError(f"cannot read {file} ({error}); download it again") from None


def load_items(name: str, data: Path | None, limit: int | None, seed: int) -> tuple[list[Item], int]:
    """A seeded sample of the set, and how many of its records the metric cannot judge."""
    task = TASKS[name]
    found: list[Item | None] = []
    if task.read is None or data is None:
        from toolformer_ray.evals.dateset import dateset

        found += dateset()
    else:
        for file in files_of(data, task.patterns):
            with reading(name, file):
                found += map(_checked, task.read(file))
    items = [item for item in found if item]
    if name == "mlqa":  # the full release has each question in several files
        items = list(dict.fromkeys(items))
    if not items:
        raise UserError(f"{data} has no problem that {name} can judge; check --task and --data")
    chosen = sorted(random.Random(seed).sample(range(len(items)), min(limit or len(items), len(items))))
    return [items[index] for index in chosen], found.count(None)


def _checked(item: Item | None) -> Item | None:
    if item:
        "".join((item.question, item.context, *item.answers)).encode()  # all are text, and valid Unicode
        if not item.question.strip():
            raise ValueError("a question is empty")
    return item if item and item.answers else None
