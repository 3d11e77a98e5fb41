import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.dataset.runs import call, published, rows_of, scored_documents
from toolformer_ray.dataset.refilter import refilter
from toolformer_ray.dataset.report import report
from toolformer_ray.errors import UserError
from toolformer_ray.records import Document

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


@pytest.mark.parametrize("threshold", [0.5, 2.25])
def test_the_slider_counts_what_refilter_then_keeps(run, tmp_path, visit, threshold):
    refilter(run, tmp_path / "out", threshold={"calculator": threshold, "calendar": 99})
    rows = rows_of(tmp_path / "out")
    calls = sum(len(row["calls"]) for row in rows)
    page = visit(run)
    page.get_by_label("Threshold for Calculator").fill(str(round(threshold * 20)))
    assert f"{threshold}: {calls} calls in {len(rows)} documents" in page.text_content("#tool-0 .live")
    assert page.locator("#counts tr").nth(1).locator("td").last.text_content() == f"{len(rows)} ({calls})"
    assert f"--threshold Calculator={threshold} --out" in page.inner_text("#command")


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
    assert "0 calls in 0 documents" in visit(tmp_path).text_content("#tool-1 .live")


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
