"""Each benchmark's file, as its authors publish it. A file of another kind raises whatever its parsing trips over."""

import io
import re
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

from toolformer_ray.config import CorpusConfig
from toolformer_ray.corpus.columns import first_value
from toolformer_ray.corpus.delimited import read_csv
from toolformer_ray.errors import UserError
from toolformer_ray.evals.files import read_json, read_text, stem
from toolformer_ray.evals.items import Item

Items = Iterator[Item | None]
"""None stands for a record that the paper's metric cannot judge."""

# LAMA's own cloze statements for the three Google-RE relations.
_GOOGLE_RE = {
    "date_of_birth": "[X] (born [Y]).",
    "place_of_birth": "[X] was born in [Y] .",
    "place_of_death": "[X] died in [Y] .",
}
_FEVER_LABELS = ("SUPPORTS", "REFUTES", "NOT ENOUGH INFO")
_NUMBER = r"-?(?:[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?|\d*\.?\d+)"  # the comma of 97,5 separates no thousands


def _number(value: object) -> str:
    text = str(value).strip().replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(rf"{_NUMBER}(?:[eE][-+]?\d\d?)?", text):
        raise ValueError(f"{value!r} is no number, written as 1234.5 or 1,234.5")
    return f"{Decimal(text.replace(',', '')).normalize():f}"


def svamp(file: Path) -> Items:
    for row in read_json(file):
        yield Item(f"{row['Body'].strip()} {row['Question'].strip()}", (_number(row["Answer"]),))


def asdiv(file: Path) -> Items:
    """Some answers are a name, a time or several numbers."""
    for problem in ElementTree.fromstring(read_text(file)).iter("Problem"):
        parts = {part.tag: (part.text or "").strip() for part in problem}
        answer = re.fullmatch(rf"({_NUMBER})(?: ?\([^;]*\))?", parts["Answer"])
        yield answer and Item(f"{parts['Body']} {parts['Question']}", (_number(answer[1]),))


def mawps(file: Path) -> Items:
    if not stem(file).lower().endswith(".csv"):
        for row in read_json(file):
            answers = row["lSolutions"]
            yield Item(row["sQuestion"].strip(), (_number(answers[0]),)) if len(answers) == 1 else None
        return
    text = io.StringIO(read_text(file))
    try:
        rows = list(read_csv(text, ",\t;|", CorpusConfig(text_column="Question")))
    except UserError as error:
        raise ValueError(str(error).partition(";")[0]) from None  # its remedies are settings of a corpus
    for line, row in rows:  # the folds, with `number0` in place of each number
        if isinstance(row, str):
            raise ValueError(f"line {line}: {row}")
        question, numbers, answer = (first_value(row, [name]) or "" for name in ("Question", "Numbers", "Answer"))
        parts = re.split(r"number(\d+)", question.strip())
        if not numbers.strip():
            raise ValueError(f"line {line} is no problem with its numbers")
        parts[1::2] = [_number(numbers.split()[int(index)]) for index in parts[1::2]]
        yield Item("".join(parts), (_number(answer),))


def gsm8k(file: Path) -> Items:
    for row in read_json(file):
        _, answer = row["answer"].split("####")
        yield Item(row["question"], (_number(answer.strip()),))


def _cloze(
    statement: str, mask: str, answers: tuple[str, ...], subset: str = "", date: str | None = None
) -> Item | None:
    """Only a statement that ends with its mask can be completed from left to right."""
    before, after = statement.split(mask, 1)
    return None if re.search(r"\w", after) or not before.strip() else Item(before.rstrip(), answers, subset, date=date)


def lama(file: Path) -> Items:
    if stem(file) == "relations.jsonl":
        return
    templates: dict[str, str] = {}
    for row in read_json(file):
        if "predicate_id" in row:
            templates = templates or _trex_templates(file)
            subset, template = "T-REx", templates[row["predicate_id"]]
        elif "pred" in row:
            subset, template = "Google-RE", _GOOGLE_RE[row["pred"].rpartition("/")[2]]
        else:
            yield _cloze(" ".join(row["masked_sentences"]), "[MASK]", (row["obj_label"],), "SQuAD")
            continue
        yield _cloze(template.replace("[X]", row["sub_label"]), "[Y]", (row["obj_label"],), subset)


def _trex_templates(file: Path) -> dict[str, str]:
    for relations in (found for folder in file.resolve().parents[:2] for found in folder.glob("relations.jsonl*")):
        return {row["relation"]: row["template"] for row in read_json(relations)}
    raise UserError(f"{file} needs LAMA's relations.jsonl for its statements; put that in its folder or the one above")


def templama(file: Path) -> Items:
    """A fact holds for a year, and Calendar gives that year's middle."""
    for row in read_json(file):
        yield _cloze(row["query"], "_X_", tuple(each["name"] for each in row["answer"]), date=f"{row['date']}-07-01")


def webquestions(file: Path) -> Items:
    for row in read_json(file):
        if "utterance" in row:  # Stanford's: (list (description "New York") (description Boston))
            found = re.findall(r'\(description (?:"((?:[^"\\]|\\.)*)"|([^\s)]+))\)', row["targetValue"])
            yield Item(row["utterance"], tuple(quoted.replace('\\"', '"') or bare for quoted, bare in found))
        else:
            yield Item(row["qText"], tuple(row["answers"]))


def nq(file: Path) -> Items:
    for row in read_json(file):
        answers = row["answers"] if "answers" in row else row["answer"]
        if not isinstance(answers, list):
            raise TypeError("its answers are no list")
        yield Item(row["question"], tuple(answers))


def triviaqa(file: Path) -> Items:
    for row in read_json(file):
        if "Data" in row:
            answered = {each["QuestionId"]: each for each in row["Data"]}.values()
            yield from (
                Item(each["Question"], (each["Answer"]["Value"], *each["Answer"]["Aliases"])) for each in answered
            )
        else:
            question = row["context"].removeprefix("Question:").removesuffix("Answer:").strip()
            yield Item(question, (row["answer"], *row["aliases"]))


def mlqa(file: Path) -> Items:
    """An English paragraph with a question in any language. A file in one language is joined to its English twin."""
    if named := re.search(r"context-(\w\w)-question-(\w\w)", file.name):
        context, language = named.groups()
        twin = stem(file).replace(named[0], "context-en-question-en")
    elif named := re.match(r"xquad\.(\w\w)\.", file.name):
        context = language = named[1]
        twin = "xquad.en.json"
    else:
        raise UserError(f"{file} does not say its languages; name it as MLQA or XQuAD do, such as xquad.de.json")
    english = own = _squad(file)
    if context != "en":
        if not (twins := sorted(file.parent.glob(f"{twin}*"))):
            raise UserError(f"{file} has no English paragraphs; put {twin} beside it")
        english = _squad(twins[0])
    for id, item in own.items():
        yield Item(item.question, english[id].answers, language, english[id].context) if id in english else None


def _squad(file: Path) -> dict[str, Item]:
    (whole,) = read_json(file)
    return {
        qa["id"]: Item(qa["question"], tuple(each["text"] for each in qa["answers"]), context=paragraph["context"])
        for article in whole["data"]
        for paragraph in article["paragraphs"]
        for qa in paragraph["qas"]
    }


def hotpotqa(file: Path) -> Items:
    for row in read_json(file):
        if "####" in row["answer"]:
            raise ValueError("its answers are GSM8K's solutions")
        yield Item(row["question"], (row["answer"].strip(),))


def fever(file: Path) -> Items:
    for row in read_json(file):
        yield Item(row["claim"], (_FEVER_LABELS[_FEVER_LABELS.index(row["label"])],))
