import random
import re
import shlex
import shutil
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.run.test_chance import DECOYS, hundred_calls
from tests.support.runs import TOOLS, call, config_of, publish, published, rows_of, scored_documents
from toolformer_ray.annotate import call_view
from toolformer_ray.chains.kind import STEP
from toolformer_ray.chains.traces import Step, source_of
from toolformer_ray.cli.main import main
from toolformer_ray.cli.summary import print_summary
from toolformer_ray.config.job_file import config_to_json
from toolformer_ray.dataset.report import report
from toolformer_ray.errors import UserError
from toolformer_ray.run import reasons
from toolformer_ray.run.funnel import Drop, Funnel, TraceDrop
from toolformer_ray.run.manifest import read_manifest
from toolformer_ray.run.record import RunRecord, ShardStats
from toolformer_ray.run.schema import CANDIDATE
from toolformer_ray.run.shards import write_record, write_shard
from toolformer_ray.text.records import Document, Rejection, ScoredStep
from toolformer_ray.util.storage import Location

MARKUP = '</script><!--<script>document.title="ran"</script><img src=x onerror="document.title=1"><b>&amp;</b>'
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens a run's report, which must raise no error and ask for nothing but itself."""
    page, faults = browser.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url.endswith("/report.html") or faults.append(request.url))

    def visit(run):
        page.goto(f"file://{report(run)}")
        return page

    yield visit
    page.close()
    assert faults == []


def test_markup_in_a_document_stays_text(tmp_path, visit):
    text = f"{MARKUP} makes 5 {MARKUP}"
    published(tmp_path, [(Document(MARKUP, text), [call(text, "5", 2, input=MARKUP, result=MARKUP)])], input=[MARKUP])
    page = visit(tmp_path)
    assert page.text_content("#examples p") == f"{MARKUP} makes [Calculator({MARKUP}) -> {MARKUP}] 5 {MARKUP}"
    assert MARKUP in page.text_content("header")
    assert page.title() == "Toolformer run report"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert page.locator("#examples dd").all_text_contents() == ["9.00", "8.00", "6.00", "2.00"]


NAMES = ["Calculator", "Calendar", "Lookup"]


def run_of(folder, rows, candidate=CANDIDATE, floor=0.5, stats=None, **settings):
    """A run of three tools, from rows of a document and its scored candidates."""
    tools = [replace(TOOLS[0], key=n.lower(), name=n, settings={"threshold": 1.0, "floor": floor}) for n in NAMES]
    run, config = Location.of(folder), config_of(**settings)
    shards = [rows[start : start + 50] for start in range(0, len(rows), 50)]
    write_record(run, RunRecord(config_to_json(config), tools, len(shards)))
    for number, shard in enumerate(shards):
        counts = Counter(each.tool for _, calls in shard for each in calls)
        funnels = {n: Funnel(*[counts[n]] * 3, candidates=counts[n], scored=counts[n]) for n in NAMES}
        traces = Counter(sampled=len(shard)) if candidate is STEP else Counter()
        write_shard(run, number, shard, ShardStats(funnels, traces=traces, **stats or {}), candidate=candidate)
    publish(run, config)
    return folder


def contested_documents(count):
    """Tools compete for a few places, with gains that tie and that land on thresholds."""
    chance, text = random.Random(1), "Count one two three four five now."

    def candidate(n):
        gain = chance.choice([chance.randint(1, 14) / 4, chance.uniform(0, 4)])
        return call(text, chance.choice(text.split()[1:]), gain, chance.choice(NAMES), input=str(n))

    return [(Document(f"doc-{n}", text), [*map(candidate, range(chance.randint(0, 9)))]) for n in range(count)]


def trace(id, *steps):
    """A step is its tool, its gain and the steps that it uses. The last one gives the answer."""
    source, offsets = source_of(f"What of {id}?", [Step(f"Thought {n}.") for n in range(len(steps))], "42")
    return Document(id, source), [
        ScoredStep(tool, f"in {n}", f"out {n}", offset, 0, len(source), 9, 8, 8 - gain, n, uses, n == len(steps) - 1)
        for n, ((tool, gain, uses), offset) in enumerate(zip(steps, offsets, strict=True))
    ]


def chains_of(folder, rows, **settings):
    return run_of(folder, rows, STEP, -1000.0, chains={}, **settings)


def random_traces(count):
    chance = random.Random(2)

    def step(n):
        return chance.choice(NAMES), chance.randint(-12, 14) / 4, chance.sample(range(n), chance.randint(0, min(n, 2)))

    return [trace(f"q-{number // 2}", *map(step, range(chance.randint(1, 5)))) for number in range(count)]


def slide(page, **thresholds):
    for name, value in thresholds.items():
        page.get_by_label(f"Threshold for {name}").fill(f"{value:g}")


def run_the_command(page):
    """The folder that the page's own command publishes."""
    program, *arguments = shlex.split(page.locator(".command:visible code").first.text_content())
    assert program == "toolformer"
    assert not main(arguments)
    return Path(arguments[-1])


def assert_counts_are_those_of(page, folder, names=NAMES):
    rows, manifest = rows_of(folder), read_manifest(Location.of(folder))
    cells = page.locator("#counts td:last-child").all_text_contents()
    for name, live, cell in zip(names, page.locator(".live").all_text_contents(), cells[: len(names)], strict=True):
        calls = manifest["tools"][name]["kept"]
        documents = len({row["id"] for row in rows if any(each["tool"] == name for each in row["calls"])})
        assert re.search(r": (\d+) calls? in (\d+) ", live.replace(",", "")).groups() == (str(calls), str(documents))
        assert cell == f"{documents:,} ({calls:,})"
    traces = [manifest["traces"]["kept"]] if "traces" in manifest else []
    total = [sum(len(row["calls"]) for row in rows), *traces, manifest["documents"]["annotated"]]
    assert [int(each) for each in re.findall(r"\d+", page.text_content("#total").replace(",", ""))] == total


COMBINATIONS = [(2, 1, 1), (0.5, 3, 1.25), (3, 0.5, 2), (2.5, 2, 0.75)]
CAPS = {"tools__calculator__cap": 20, "tools__lookup__cap": 45}


@pytest.mark.parametrize("settings", [{}, {"output__max_document_calls": 2}, CAPS | {"output__max_document_calls": 3}])
def test_counts_are_what_the_pages_command_publishes(tmp_path, visit, settings):
    documents = contested_documents(200)
    assert sum(len(calls) for _, calls in documents) > call_view.EXAMPLES
    run = run_of(tmp_path / "Ann's run", documents, **settings)
    page = visit(run)
    assert_counts_are_those_of(page, run)
    for thresholds in COMBINATIONS:
        slide(page, **dict(zip(NAMES, thresholds, strict=True)))
        assert_counts_are_those_of(page, run_the_command(page))


def test_counts_follow_the_odds_that_each_threshold_calls_for(tmp_path, visit):
    published(tmp_path / "run", hundred_calls(), decoys=DECOYS)
    page = visit(tmp_path / "run")
    assert "About 10.0% of the kept calls are chance" in page.inner_text("body")
    for threshold in (0.5, 2):
        slide(page, Calculator=threshold)
        assert_counts_are_those_of(page, run_the_command(page), ["Calculator"])


@pytest.mark.parametrize("most", [2, 256])
def test_counts_of_traces_are_what_the_pages_command_publishes(tmp_path, visit, most):
    run = chains_of(tmp_path / "run", random_traces(250), output__max_document_calls=most)
    page = visit(run)
    assert_counts_are_those_of(page, run)
    for thresholds in [(-2, 1, 3), (0, -0.5, -3), (2, 2.5, 0.5)]:
        slide(page, **dict(zip(NAMES, thresholds, strict=True)))
        assert f"--threshold Calculator={thresholds[0]} " in page.text_content(".command code")
        assert_counts_are_those_of(page, run_the_command(page))


def test_examples_are_judged_at_the_sliders(tmp_path, visit):
    page = visit(run_of(tmp_path / "run", contested_documents(25), tools__lookup__cap=4, output__max_document_calls=2))
    slide(page, Calculator=2, Calendar=0.5)
    funnels = read_manifest(Location.of(run_the_command(page)))["tools"].values()
    dropped = sum((Counter(funnel["dropped"]) for funnel in funnels), Counter())
    assert len(dropped) == 4
    kept = sum(funnel["kept"] for funnel in funnels)
    while page.is_visible("#more"):
        page.click("#more")
    expected = {f"near miss: {reasons.reason(name).meaning}": count for name, count in dropped.items()}
    assert Counter(page.locator("#examples b").all_text_contents()) == expected | {"kept": kept}
    page.select_option("#status", "kept")
    assert page.text_content("#matches").startswith(f"{kept} of ")


def test_a_trace_is_shown_whole_with_the_reason_for_each_step(tmp_path, visit):
    steps = ("Lookup", -1.98, []), ("Lookup", -1.91, []), ("Calculator", 1.5, [0]), ("Calendar", 1.5, [])
    page = visit(chains_of(tmp_path, [trace(MARKUP, *steps)]))
    assert page.locator("#examples > li").count() == 1
    assert page.locator("#examples p").all_text_contents() == [
        f"Question: What of {MARKUP}?",
        *(f"Thought {n}. [{tool}(in {n}) -> out {n}]" for n, (tool, *_) in enumerate(steps)),
        "Answer: 42",
    ]
    low, gains = "dropped: gain below the threshold", "kept: its gain reaches the threshold"
    verdicts = page.locator("#examples b")
    assert verdicts.all_text_contents() == ["kept: step 3 uses its result", low, gains, gains, "trace kept"]
    slide(page, Calendar=2)
    whole = "dropped: its trace's answer came from a dropped step"
    assert verdicts.all_text_contents() == [whole, low, whole, low, "trace dropped whole"]


def test_the_keyboard_moves_a_slider_and_the_command_shows_beside_it(run, visit):
    page = visit(run)
    slider = page.get_by_label("Threshold for Calculator")
    slider.press("ArrowRight")
    assert f"refilter {run} --threshold Calculator=1.05 --out" in page.inner_text("#tool-0 .command")
    assert 0 < page.locator("#tool-0 .command").bounding_box()["y"] - slider.bounding_box()["y"] < 150


def test_controls_and_results_agree_after_going_back(run, visit):
    page = visit(run)
    slide(page, Calculator=2)
    page.fill("#search", "doc-17")
    page.goto("about:blank")
    page.go_back()
    assert f"threshold of {page.get_by_label('Threshold for Calculator').input_value()}:" in page.inner_text(".live")
    found, every = page.text_content("#matches").split(" of ")
    assert (found == every) == (page.input_value("#search") == "")


def test_a_narrow_screen_has_no_sideways_scrolling_or_overlapping_labels(tmp_path, visit):
    calls = [(replace(document, id=document.id + "x" * 130), each) for document, each in contested_documents(9)]
    traces = [trace("y" * 130, ("Calculator", -14.2, []), ("Calculator", 9, [0]))]
    for run in (run_of(tmp_path / ("z" * 99), calls), chains_of(tmp_path / "chains", traces)):
        page = visit(run)
        page.set_viewport_size({"width": 390, "height": 800})
        slide(page, Calculator=2)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        labels = [label.bounding_box() for label in page.locator("#tool-0 .axis span").all()]
        assert len(labels) > 3
        assert all(left["x"] + left["width"] < right["x"] for left, right in pairwise(labels))


def test_context_is_cut_between_words_and_runs_as_most_of_its_letters_do(tmp_path, visit):
    texts = {
        "long": "pomegranates " * 40 + "make 5" + " pomegranates" * 20,
        "english": "صباح الخير is how the letter opens, and it lists 5 items.",
        "arabic": "PDF في الصندوق الكبير يوجد 5 تفاحات حمراء",
    }
    published(tmp_path, [(Document(id, text), [call(text, "5", 2)]) for id, text in texts.items()])
    page = visit(tmp_path)
    shown = {id: page.locator("#examples li", has_text=f"· {id}").locator("p") for id in texts}
    assert [shown[id].get_attribute("dir") for id in texts] == ["ltr", "ltr", "rtl"]
    assert re.fullmatch(r"… (pomegranates )+make \[.*\] 5( pomegranates)+ …", shown["long"].text_content())


def test_the_summary_and_the_page_say_what_was_skipped_and_why_a_tool_kept_nothing(tmp_path, visit, capsys):
    rejections = [Rejection("a.jsonl", line, why) for line, why in [(3, "no text"), (5, MARKUP), (8, "no text")]]
    stats = {"characters": 2000, "uncut_characters": 1500, "rejections": rejections}
    text = "It makes 5 now."
    page = visit(run_of(tmp_path, [(Document("a", text), [call(text, "5", 2)])], stats=stats))
    print_summary(Location.of(tmp_path))
    for said in (capsys.readouterr().out, page.inner_text("body")):
        assert "Skipped 1,500 of 2,000 characters (75.0%): a run of text with no white space" in said
        assert "Rejected 2: no text (first at a.jsonl, line 3)." in said
        assert f"Rejected 1: {MARKUP}" in said
        assert "Nothing kept: no document has the fields that the tool reads; a date comes from" in said
    assert page.locator("#tool-1 .histogram").count() == 0
    assert {"Position", "Candidate", "Floor"} < set(page.locator("#terms dt").all_text_contents())


def test_every_reason_is_explained():
    assert all(reasons.reason(drop).detail for drop in Drop)
    assert all(reasons.trace_reason(drop).meaning != drop.replace("_", " ") for drop in TraceDrop)


def test_search_finds_near_misses(tmp_path, visit):
    text = "The quince crate makes 5 now."
    published(tmp_path, [*scored_documents(20), (Document("q", text), [call(text, "5", 0.75)])])
    page = visit(tmp_path)
    page.fill("#search", "QUINCE calculator")
    assert page.locator("#examples small").all_text_contents() == ["near miss: gain below the threshold · q"]
    page.select_option("#status", "kept")
    assert page.locator("#examples li").count() == 0


def test_a_run_that_kept_nothing_has_a_report(tmp_path, visit):
    published(tmp_path, [])
    assert "0 calls in 0 documents" in visit(tmp_path).text_content("#total")


def test_the_page_does_not_grow_with_the_run(tmp_path):
    sizes = []
    for count in (1000, 5000):
        published(tmp_path / f"{count}", scored_documents(count), shard_docs=1000)
        report(tmp_path / f"{count}", tmp_path / "page.html")
        sizes.append((tmp_path / "page.html").stat().st_size)
    assert sizes[1] < sizes[0] * 1.05 < 500_000


def test_it_writes_over_nothing_but_a_page(run):
    with pytest.raises(UserError, match=r"ends in \.html"):
        report(run, run / "manifest.json")


@pytest.mark.parametrize("content", ["mine", "", "<!doctype html><p>See the <title>Toolformer run report</title>"])
@pytest.mark.parametrize("out", ["report.html", "."])
def test_a_page_that_is_no_report_is_left_alone(tmp_path, content, out):
    published(tmp_path / "run", [])
    (tmp_path / "report.html").write_text(content)
    with pytest.raises(UserError, match="not an earlier report"):
        report(tmp_path / "run", tmp_path / out)
    assert (tmp_path / "report.html").read_text() == content


def test_an_earlier_releases_report_is_replaced(tmp_path):
    published(tmp_path / "run", [])
    page = tmp_path / "old.html"
    page.write_text(
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'sha256-AA+/='">\n"""
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n<title>Toolformer run report</title>'
    )
    report(tmp_path / "run", page)
    assert page.read_text(encoding="utf-8").endswith("</html>\n")
