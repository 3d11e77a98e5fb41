"""Each file has its benchmark's layout, with problems of our own."""

import datetime
import gzip
import json
import lzma
import re
import zipfile
from collections import Counter

import pytest

from toolformer_ray import UserError
from toolformer_ray.evals.dateset import dateset
from toolformer_ray.evals.tasks import TASKS, load_items

CLOZE = "Please complete the following text so that it is factually correct: "


def lines(*rows):
    return "".join(f"{json.dumps(row)}\n" for row in rows)


def squad(context, question, answer):
    qas = [{"id": "q1", "question": question, "answers": [{"text": answer}]}]
    return json.dumps({"data": [{"paragraphs": [{"context": context, "qas": qas}]}]}, indent=1)


SETS = {
    "svamp": (
        {"SVAMP.json": json.dumps([{"Body": "Two cafés sell 30 figs", "Question": "How many each?", "Answer": 15.0}])},
        [("Two cafés sell 30 figs How many each? The answer is", ("15",))],
    ),
    "asdiv": (
        {
            "ASDiv.xml": '<?xml version="1.0" encoding="UTF-8" ?><File><ProblemSet>'
            "<Problem><Body>4 &amp; 5.</Body><Question>Sum?</Question><Answer>9 (figs)</Answer></Problem>"
            "<Problem><Body>A race.</Body><Question>Who?</Question><Answer>The hare</Answer></Problem>"
            "<Problem><Body>Two.</Body><Question>Each?</Question><Answer>6 (m); 7 (m)</Answer></Problem>"
            "</ProblemSet></File>"
        },
        [("4 & 5. Sum? The answer is", ("9",))],
    ),
    "mawps": (
        {"dev.csv": 'Question,Numbers,Answer\n"Of number1 figs , number0 rot . How many remain ?",2.5 100.0,97.5\n'},
        [("Of 100 figs , 2.5 rot . How many remain ? The answer is", ("97.5",))],
    ),
    "lama": (
        {
            "relations.jsonl": lines(
                {"relation": "P1", "template": "[X] flows through [Y] ."},
                {"relation": "P2", "template": "[X] is a [Y] river ."},
            ),
            "TREx/P1.jsonl": lines({"predicate_id": "P1", "sub_label": "The Seine", "obj_label": "Paris"}),
            "TREx/P2.jsonl": lines({"predicate_id": "P2", "sub_label": "The Seine", "obj_label": "French"}),
            "Google_RE/b.jsonl": lines({"pred": "/p/date_of_birth", "sub_label": "Bach", "obj_label": "1685"}),
            "Squad/test.jsonl": lines({"masked_sentences": ["Ice is frozen [MASK]."], "obj_label": "water"}),
        },
        [
            (CLOZE + "Bach (born", ("1685",)),
            (CLOZE + "Ice is frozen", ("water",)),
            (CLOZE + "The Seine flows through", ("Paris",)),
        ],
    ),
    "webquestions": (
        {
            "webquestions.examples.test.json": json.dumps(
                [{"utterance": "where is it?", "targetValue": '(list (description "New York") (description Boston))'}]
            )
        },
        [("Answer the following question: where is it?", ("New York", "Boston"))],
    ),
    "nq": (
        {"NQ-open.dev.jsonl": lines(*[{"question": "what melts ice", "answer": ["salt"]}] * 2)},
        [("Answer the following question: what melts ice?", ("salt",))] * 2,
    ),
    "triviaqa": (
        {
            "web-dev.json": json.dumps(
                {"Data": [{"QuestionId": "1", "Question": "Au?", "Answer": {"Value": "Gold", "Aliases": ["Aurum"]}}]}
            )
        },
        [("Answer the following question: Au?", ("Gold", "Aurum"))],
    ),
    "mlqa": (
        {
            "xquad.de.json": squad("Es ist rot.", "Welche Farbe?", "rot"),
            "xquad.en.json": squad("It is red.", "Hue?", "red"),
        },
        [
            (
                "Your task is to answer a question based on the following paragraph: It is red. "
                f"Now answer the following question in English: {question}",
                ("red",),
            )
            for question in ("Welche Farbe?", "Hue?")
        ],
    ),
    "templama": (
        {
            "test.json": lines(
                *({"query": q, "answer": [{"name": "Rome"}], "date": "2012"} for q in ("It met in _X_.", "_X_ won."))
            )
        },
        [(CLOZE + "It met in", ("Rome",))],
    ),
    "gsm8k": (
        {"test.jsonl": lines({"question": "Twice 600?", "answer": "2*600 = <<2*600=1200>>1,200\n#### 1,200"})},
        [("Twice 600? The answer is", ("1200",))],
    ),
    "hotpotqa": (
        {"hotpot_dev.json": json.dumps([{"question": "Is ice cold?", "answer": "yes"}])},
        [("Answer the following question: Is ice cold?", ("yes",))],
    ),
    "fever": (
        {"paper_dev.jsonl": lines({"claim": "Ice is hot.", "label": "REFUTES"})},
        [("Claim: Ice is hot.\nThe verdict, of SUPPORTS, REFUTES and NOT ENOUGH INFO, is", ("REFUTES",))],
    ),
}
SAVED = {
    "plain": ("", str.encode),
    "windows": ("", lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")),
    "utf-16": ("", lambda text: text.encode("utf-16")),
    "xz": (".xz", lambda text: lzma.compress(text[:9].encode()) + bytes(4) + lzma.compress(text[9:].encode())),
    "gzip": (".gz", lambda text: gzip.compress(text.encode())),
}


def write(folder, files, saved="plain"):
    suffix, encode = SAVED[saved]
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / (name + suffix)).write_bytes(encode(text))
    return folder / (name + suffix)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("task", SETS)
def test_a_set_gives_the_papers_prompts(tmp_path, task, saved):
    files, expected = SETS[task]
    write(tmp_path, files, saved)
    items, _ = load_items(task, tmp_path, None, 0)
    assert [(TASKS[task].prompt(item), item.answers) for item in items] == expected


@pytest.mark.parametrize("task", SETS)
def test_another_sets_file_is_refused(tmp_path, task):
    for other in SETS.keys() - {task}:
        file = write(tmp_path / other, SETS[other][0])
        with pytest.raises(UserError, match=re.escape(str(file))):
            load_items(task, file, None, 0)


def test_a_cut_or_missing_file_is_refused(tmp_path):
    file = write(tmp_path, SETS["nq"][0], "gzip")
    file.write_bytes(file.read_bytes()[:-9])
    for path, message in ((file, "cannot read"), (tmp_path / "none", "there is no")):
        with pytest.raises(UserError, match=message):
            load_items("nq", path, None, 0)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Why?,1,NaN", "'NaN' is no number"),
        (",1,2", "a question is empty"),
        ('Why?,1,"97,5"', "'97,5' is no number"),
        ("Why?,1,97,5", "line 2"),
        ("Total,,1332", "line 2"),
    ],
)
def test_a_damaged_record_is_named(tmp_path, row, cause):
    with pytest.raises(UserError, match=cause):
        load_items("mawps", write(tmp_path, {"dev.csv": f"Question,Numbers,Answer\n{row}"}), None, 0)


def test_a_table_is_read_as_a_spreadsheet_saves_it(tmp_path):
    file = write(tmp_path, {"dev.csv": "sep=;\nquestion ;NUMBERS;Answer\nTwice number0?;600;1,200\n;;\n"}, "windows")
    assert [(item.question, item.answers) for item in load_items("mawps", file, None, 0)[0]] == [
        ("Twice 600?", ("1200",))
    ]


def test_a_zip_file_is_read_if_it_holds_one_file(tmp_path):
    def add(name):
        with zipfile.ZipFile(tmp_path / "test.jsonl.zip", "a") as archive:
            archive.writestr(name, SETS["gsm8k"][0]["test.jsonl"])

    add("test.jsonl")
    assert load_items("gsm8k", tmp_path, None, 0)[0][0].answers == ("1200",)
    add("train.jsonl")
    with pytest.raises(UserError, match="2 files; unpack it"):
        load_items("gsm8k", tmp_path, None, 0)


def test_another_encoding_is_refused_at_its_line(tmp_path):
    (tmp_path / "a.json").write_bytes(b'[\n{"question": "caf\xe9", "answer": ["a"]}]')
    with pytest.raises(UserError, match="not UTF-8 at line 2"):
        load_items("nq", tmp_path / "a.json", None, 0)


def test_a_limit_takes_the_same_sample_from_the_whole_set():
    sample, _ = load_items("dateset", None, 50, 0)
    assert sample == load_items("dateset", None, 50, 0)[0] != load_items("dateset", None, 50, 1)[0]
    assert len(sample) == 50 and len({item.date for item in sample}) > 30


def test_dateset_has_the_sizes_of_the_papers_table():
    templates = {
        r"How many days .* \d{4}\?": 400,
        r"What .* was it \d+ \w+ ago\?": 800,
        r"What .* will it be in \d+ days\?": 800,
        r"What day of the week \w+ it on .*": 400,
        r"What .* it .*(day|tomorrow)\?": 4000,
        r"What .* this year\?": 1800,
        r"How many .* this year\?": 1200,
    }
    assert Counter(each for item in dateset() for each in templates if re.fullmatch(each, item.question)) == templates


def test_datesets_answers_fit_the_calendar():
    checked = 0
    for item in dateset():
        today = datetime.date.fromisoformat(item.date)
        if asked := re.fullmatch(r"How many days (?:ago was|are there until) (.* \d{4})\?", item.question):
            expected = str(abs((datetime.datetime.strptime(asked[1], "%B %d, %Y").date() - today).days))
        elif item.question == "What day of the month is it tomorrow?":
            day = (today + datetime.timedelta(1)).day
            expected = f"{day}{ {1: 'st', 21: 'st', 31: 'st', 2: 'nd', 22: 'nd', 3: 'rd', 23: 'rd'}.get(day, 'th') }"
        elif re.fullmatch(r"What day of the week \w+ Thanksgiving Day this year\?", item.question):
            expected = "Thursday"
        else:
            continue
        assert expected in item.answers
        checked += 1
    assert checked > 600
