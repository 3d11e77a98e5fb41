import re
from dataclasses import replace

import pytest

from tests.support.fakes import sums_corpus
from tests.support.runs import FAKE_ENGINE, annotated, call, published, rows_of
from toolformer_ray import Document, Window
from toolformer_ray.annotate.guards.decoys import Redrawing
from toolformer_ray.dataset.refilter import refilter
from toolformer_ray.dataset.verify import verify
from toolformer_ray.run.record import Decoys


def hundred_calls():
    """Their odds are 0 to 99, and the odd ones gain more."""
    texts = (f"Crate {number} holds 5 pears." for number in range(100))
    return [
        (Document(f"{n:02}", text), [replace(call(text, "5", 1.5 + n % 2), odds=n)]) for n, text in enumerate(texts)
    ]


# Each hit stands for two in the whole run.
DECOYS = Decoys(
    windows=100, sampled=50, calls=[(1.5, odds) for odds in (1, 3, 5, 7, 9, 19, 29, 39, 49, 59)] + [(0.6, 99)]
)


def test_publishing_raises_the_odds_until_the_share_of_chance_is_low_enough(tmp_path):
    tools = published(tmp_path / "run", hundred_calls(), decoys=DECOYS)["tools"]
    assert (tools["Calculator"]["kept"], tools["Calculator"]["chance_share"]) == (80, 0.1)
    assert tools["Calculator"]["dropped"]["likely_chance"] == 20 and tools["Calendar"]["chance_share"] is None
    assert min(row["calls"][0]["odds"] for row in rows_of(tmp_path / "run")) == 20
    assert "About 10.0% of the kept calls are chance" in (tmp_path / "run/README.md").read_text()
    assert verify(tmp_path / "run").problems == []


@pytest.mark.parametrize(
    ("settings", "kept", "share"),
    [({"max_chance_share": 1}, 100, 0.2), ({"max_chance_share": 0}, 40, 0), ({"threshold": 2}, 50, 0)],
)
def test_refilter_weighs_chance_anew_with_no_model(tmp_path, settings, kept, share):
    published(tmp_path / "run", hundred_calls(), decoys=DECOYS)
    funnel = refilter(tmp_path / "run", tmp_path / "again", **settings)["tools"]["Calculator"]
    assert (funnel["kept"], funnel["chance_share"]) == (kept, share)


@pytest.mark.parametrize(("calls", "decoys"), [(100, replace(DECOYS, sampled=10)), (8, Decoys(100, 50, [(2, 50)]))])
def test_too_small_a_sample_gives_no_share_and_drops_nothing(tmp_path, calls, decoys):
    funnel = published(tmp_path / "run", hundred_calls()[:calls], decoys=decoys)["tools"]["Calculator"]
    assert (funnel["kept"], funnel["chance_share"]) == (calls, None)


def test_a_decoy_keeps_the_shape_of_each_number_and_none_of_its_value():
    text = "In 2015 we sold 4,000 at $12.50, and in 2015 ٣٤ more."
    window = Window(document := Document("d", text), 0, len(text), 0)
    decoy = Redrawing(document, 0, 1).of(window).text
    assert re.fullmatch(
        r"In (20(?!15)\d\d) we sold [1235-9],000 at \$1[13-9]\.[1-46-9]0, and in \1 [١-٩]{2} more\.", decoy
    )
    assert decoy == Redrawing(document, 0, 1).of(window).text != Redrawing(document, 1, 1).of(window).text


def test_decoys_are_measured_and_never_reach_the_funnel_or_the_corpus(tmp_path, tokenizer_folder):
    def run(share):
        settings = {"model": tokenizer_folder, "engine": FAKE_ENGINE, "tools": ["calculator"]}
        folder = tmp_path / str(share)
        manifest = annotated(folder, sums_corpus(30), method__decoy_share=share, **settings)
        return manifest["tools"]["Calculator"], rows_of(folder)

    (measured, rows), (unmeasured, same) = run(1), run(0)
    assert rows == same != [] and measured | {"chance_share": None} == unmeasured
    assert 0 <= measured["chance_share"] <= 0.1
