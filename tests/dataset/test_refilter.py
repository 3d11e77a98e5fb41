import pytest

from tests.support.fakes import sums_corpus
from tests.support.runs import FAKE_ENGINE, annotated, published, rows_of, scored_documents
from toolformer_ray.cli.main import main
from toolformer_ray.dataset.refilter import refilter
from toolformer_ray.dataset.verify import verify
from toolformer_ray.errors import UserError


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_higher_threshold_equals_a_fresh_run_at_that_threshold(tmp_path, tokenizer_folder):
    settings = {"model": tokenizer_folder, "engine": FAKE_ENGINE}
    annotated(tmp_path / "run", sums_corpus(30), **settings)
    gains = sorted(call["gain"] for row in rows_of(tmp_path / "run") for call in row["calls"])
    higher = gains[len(gains) // 2]
    again = refilter(tmp_path / "run", tmp_path / "again", threshold=higher)
    settings |= {"tools__calculator__threshold": higher, "tools__calendar__threshold": higher}
    fresh = annotated(tmp_path / "fresh", sums_corpus(30), **settings)
    assert rows_of(tmp_path / "again") == rows_of(tmp_path / "fresh") != rows_of(tmp_path / "run")
    assert again["documents"] == fresh["documents"]
    assert again["files"] == fresh["files"]


def test_its_output_can_be_refiltered_back_down_to_the_floor(run, tmp_path):
    before = contents(run)
    strict = refilter(run, tmp_path / "strict", threshold={"Calendar": 2.5, "*": 2}, cap={"calculator": 3})
    assert [tool["settings"]["threshold"] for tool in strict["tool_definitions"].values()] == [2, 2.5]
    assert strict["tools"]["Calculator"]["kept"] == 3
    flags = ["--threshold", "0.5", "--cap", "none", "--keep-no-call", "--out", str(tmp_path / "loose")]
    assert main(["refilter", str(tmp_path / "strict"), *flags]) == 0
    settings = {"tools__calculator__threshold": 0.5, "tools__calendar__threshold": 0.5, "output__keep_no_call": True}
    published(tmp_path / "direct", scored_documents(60), **settings)
    assert rows_of(tmp_path / "loose") == rows_of(tmp_path / "direct")
    assert verify(tmp_path / "strict").ok and verify(tmp_path / "loose").ok
    assert contents(run) == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--threshold", "0.4"], "below Calculator's floor of 0.5"),
        (["--threshold", "nan"], "give a number"),
        (["--threshold", "high"], "cannot read --threshold high"),
        (["--threshold", "qa=1"], "its tools are calculator, calendar"),
        (["--cap", "0"], "tools.calculator.cap is 0"),
        (["--validation-share", "1"], "output.validation_share is 1"),
    ],
)
def test_a_wrong_setting_is_refused_before_anything_is_written(run, tmp_path, flags, message, capsys):
    assert main(["refilter", str(run), "--out", str(tmp_path / "new"), *flags]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_it_overwrites_only_its_own_earlier_output(run, tmp_path):
    published(tmp_path / "other", scored_documents(5))
    (tmp_path / "link").symlink_to(run)
    refilter(tmp_path / "other", tmp_path / "from-other")
    refilter(run, tmp_path / "again", threshold=2)
    before = contents(tmp_path)
    for out in ("run", "link", "run/shards/new", "run/README.md", "other", "from-other", "."):
        with pytest.raises(UserError, match=r"; give --out a new or empty folder$"):
            refilter(run, tmp_path / out)
    with pytest.raises(UserError, match="write over the run"):
        refilter(tmp_path / "again", tmp_path / "again")
    assert contents(tmp_path) == before
    refilter(run, tmp_path / "again", threshold=1)
    assert rows_of(tmp_path / "again") == rows_of(run)


def test_it_works_on_a_file_system_that_is_not_local(run, tmp_path):
    remote = f"memory://{tmp_path.name}"
    refilter(run, f"{remote}/a", threshold=2)
    assert verify(f"{remote}/a").ok
    refilter(f"{remote}/a", tmp_path / "back", threshold=1)
    assert rows_of(tmp_path / "back") == rows_of(run)
