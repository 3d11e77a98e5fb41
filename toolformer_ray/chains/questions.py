"""Questions with answers, read as a corpus whose text is the question."""

import datetime
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from toolformer_ray.chains.demonstrations import parse_demonstration
from toolformer_ray.config import Config
from toolformer_ray.config.chains import ChainsConfig
from toolformer_ray.corpus.columns import ABSENT, kept_columns, lookup
from toolformer_ray.corpus.sources import find_sources
from toolformer_ray.errors import UserError
from toolformer_ray.text.records import Document

CLAIM = "claim"
SHARD_QUESTIONS = 64  # a question costs far more than its length suggests
NO_FLOOR = -1000.0  # every step is scored in full, so `refilter` may take any threshold


def for_questions(config: Config, date: datetime.date) -> Config:
    """With the columns of the question, the answer and the id spelled out, and with `date` unless it has one."""
    chains = config.chains or ChainsConfig()
    for text in chains.demonstrations or ():
        parse_demonstration(text)
    corpus, first = config.corpus, _first_record(config)

    def present(*names: str) -> str | None:
        return next((name for name in names if lookup(first, name) is not ABSENT), None)

    question = corpus.text_column or present("question", CLAIM) or "question"
    answer = chains.answer_column or ("label" if question == CLAIM else present("answer", "answers") or "answer")
    for flag, column in (("answer", answer), ("trace", chains.trace_column)):
        if column and present(question) and not present(column):
            raise UserError(
                f"the first question has no column {column!r}, only {list(first)[:20]}; give --{flag}-column"
            )
    corpus = replace(
        corpus,
        text_column=question,
        id_column=corpus.id_column or present("_id"),
        keep_columns=tuple(dict.fromkeys(filter(None, (*corpus.keep_columns, answer, chains.trace_column)))),
        shard_docs=corpus.shard_docs or SHARD_QUESTIONS,
    )
    tools = {key: replace(tool, floor=NO_FLOOR) for key, tool in config.tools.items()}
    chains = replace(chains, answer_column=answer, date=chains.date or date)
    return replace(config, corpus=corpus, tools=tools, chains=chains)


def _first_record(config: Config) -> dict[str, Any]:
    source = find_sources(config)[0]
    for column in (config.corpus.text_column or "question", CLAIM):
        with suppress(Exception):  # the check of the input, which comes next, says what is wrong with it
            records = islice(source.records(replace(config.corpus, text_column=column)), 100)
            return next(record for _, record in records if isinstance(record, dict))
    return {}


def own_columns(config: Config) -> dict[str, str]:
    """The names under which a document holds its answer and any ready-made trace."""
    chains = config.chains or ChainsConfig()
    names = {path: name for name, path in kept_columns(config.corpus).items()}
    paths = {"answer": chains.answer_column, "trace": chains.trace_column}
    return {role: names[path] for role, path in paths.items() if path}


def answers_of(document: Document, column: str) -> list[str]:
    """GSM8K's answer is what follows its solution's `####`. A list gives several that are all right."""
    value = document.columns.get(column)
    values = value if isinstance(value, list) else [value]
    texts = (("no", "yes")[each] if isinstance(each, bool) else each for each in values)
    numbers = (int(each) if isinstance(each, float) and each.is_integer() else each for each in texts if each == each)
    answers = (
        " ".join(str(each).rpartition("####")[2].split()) for each in numbers if isinstance(each, str | int | float)
    )
    return list(filter(None, answers))
