import bz2
import csv
import gzip
import io
import json
import lzma

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.corpus.helpers import ROWS, json_lines, numbered, plain, read, texts, write
from toolformer_ray.corpus import rejections
from toolformer_ray.errors import UserError

BOM = b"\xef\xbb\xbf"


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue().encode()


def parquet(rows):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(rows) if isinstance(rows, list) else rows, sink)
    return sink.getvalue().to_pybytes()


def arrow(rows, writer=pa.ipc.new_stream):
    sink, data = pa.BufferOutputStream(), pa.Table.from_pylist(rows)
    with writer(sink, data.schema) as file:
        file.write_table(data)
    return sink.getvalue().to_pybytes()


def wet(rows, end="\r\n"):
    def record(kind, body, *headers):
        lines = ["WARC/1.0", f"WARC-Type: {kind}", *headers, f"Content-Length: {len(body.encode())}", "", body, "", ""]
        return end.join(lines).encode()

    pages = (
        record("conversion", r["text"], f"WARC-Record-ID: {r['id']}", f"WARC-Target-URI: {r.get('url')}") for r in rows
    )
    return record("warcinfo", "made: here") + b"".join(pages)


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


SAME = {
    "plain.jsonl": json_lines(ROWS),
    "c4.json.gz": gzip.compress(json_lines(ROWS)),
    "members.jsonl.gz": gzip.compress(json_lines(ROWS[:1])) + gzip.compress(json_lines(ROWS[1:])),
    "frames.jsonl.zst": zstd(json_lines(ROWS[:1])) + zstd(json_lines(ROWS[1:])),
    "a.jsonl.bz2": bz2.compress(json_lines(ROWS)),
    "a.jsonl.xz": lzma.compress(json_lines(ROWS)),
    "WINDOWS.JSONL": BOM + json_lines(ROWS).replace(b"\n", b"\r\n \r\n"),
    "joined.jsonl": BOM + json_lines(ROWS[:1]) + BOM + json_lines(ROWS[1:]).strip(),
    "array.json": BOM + json.dumps(ROWS, indent=2).encode(),
    "case.jsonl": json_lines([{key.title(): value for key, value in row.items()} for row in ROWS]),
    "ccnet.jsonl": json_lines([{"id": r["id"], "raw_content": r["text"], "url": r["url"]} for r in ROWS]),
    "dolma.jsonl": json_lines([{"id": r["id"], "text": r["text"], "metadata": {"url": r["url"]}} for r in ROWS]),
    "odd [1] 50%.parquet": parquet(ROWS),
    "a.arrow": arrow(ROWS),
    "a.feather": arrow(ROWS, pa.ipc.new_file),
    "a.csv": table(ROWS),
    "a.tsv.gz": gzip.compress(table(ROWS, delimiter="\t")),
    "excel.csv": BOM + (b"sep=;\n" + table(ROWS, delimiter=";") + b";;\n").replace(b"\n", b"\r\n"),
    "titled.csv": b"Notes of 2020,,\n\n" + table(ROWS).replace(b"id,text,url", b"ID,Text ,URL"),
    "a.warc.wet.gz": gzip.compress(wet(ROWS)),
    "edited.warc.txt": wet(ROWS, "\n").replace(b"Length: ", b"Length: 1"),
}
MANY = numbered(300)
DAMAGED = {
    "cut.jsonl.gz": gzip.compress(json_lines(MANY))[:-20],
    "checksum.jsonl.gz": gzip.compress(json_lines(MANY))[:-8] + bytes(8),
    "cut.jsonl.zst": zstd(json_lines(MANY))[:-20],
    "cut.jsonl.xz": lzma.compress(json_lines(MANY))[:-20],
    "empty.jsonl.gz": b"",
    "cut.json": json.dumps(MANY).encode()[:-20],
    "cut.parquet": parquet(MANY)[:-20],
    "cut.arrow": arrow(MANY)[:-8],
    "cut.csv": table(MANY, quoting=csv.QUOTE_ALL)[:-9],
    "body.wet": wet(MANY)[:-9],
    "header.wet": wet(MANY) + b"WARC/1.0\r\nWARC-Type: conv",
    "edited.wet": wet(MANY, "\n")[:-9],
}


@pytest.mark.parametrize("name", SAME)
def test_every_format_and_way_of_saving_gives_the_same_documents(tmp_path, name):
    assert plain(write(tmp_path / name, SAME[name])) == ROWS


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_stops_the_run_and_is_named(tmp_path, name):
    with pytest.raises(UserError, match=f"{name}.*truncated"):
        read(write(tmp_path / "good.jsonl", ROWS), write(tmp_path / name, DAMAGED[name]))


def test_bad_lines_are_rejected_with_file_line_and_reason(tmp_path):
    bad = {
        b"{oops": rejections.NOT_JSON,
        b"[1]": rejections.NOT_OBJECT,
        b'{"text": "caf\xe9"}': rejections.NOT_UNICODE,
        b'{"text": "\\ud800 alone"}': rejections.NOT_UNICODE,
        b'{"id": 4}': rejections.NO_TEXT,
        b'{"text": " "}': rejections.EMPTY_TEXT,
        b'{"text": 7}': rejections.NOT_STRING,
        b'{"text": "%s"}' % (b"x" * 5_000_001): rejections.TOO_LONG,
        b'{"text": "and the': rejections.CUT_SHORT,
    }
    file = write(tmp_path / "a.jsonl", json_lines([*ROWS, {"text": "x" * 5_000_000}]) + b"\n" + b"\n".join(bad))
    documents, rejected = read(file)
    assert len(documents) == 4
    assert [(r.file, r.line, r.reason) for r in rejected] == [(str(file), *each) for each in enumerate(bad.values(), 6)]


def test_a_bad_csv_row_is_rejected_at_the_line_where_it_starts(tmp_path):
    documents, rejected = read(
        write(tmp_path / "a.csv", b'id,text\n1,"two\nlines"\n2,a, b\n3,caf\xe9\nid,text\n4,NA\n')
    )
    assert [each.text for each in documents] == ["two\nlines", "NA"]
    assert {r.line: r.reason for r in rejected} == {
        4: rejections.RAGGED,
        5: rejections.NOT_UNICODE,
        6: rejections.HEADER,
    }


def test_bad_unicode_in_parquet_costs_one_row(tmp_path):
    column = pa.array([b"fine", b"\xff", b"also fine"]).view(pa.string())
    documents, rejected = read(write(tmp_path / "a.parquet", parquet(pa.table({"text": column}))))
    assert [each.text for each in documents] == ["fine", "also fine"]
    assert [(each.line, each.reason) for each in rejected] == [(2, rejections.NOT_UNICODE)]


def test_bare_quotes_are_refused_until_the_user_says_that_they_are_text(tmp_path):
    file = write(tmp_path / "a.tsv", b'id\ttext\n1\t"No," she said.\n')
    with pytest.raises(UserError, match=r"line 2.*corpus\.quotes=false"):
        read(file)
    assert texts(file, quotes=False) == ['"No," she said.']


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.txt"])
def test_utf_16_is_refused_with_the_remedy(tmp_path, name):
    content = table(ROWS) if name == "a.csv" else json_lines(ROWS)
    with pytest.raises(UserError, match="UTF-8"):
        read(write(tmp_path / name, content.decode().encode("utf-16")))


@pytest.mark.parametrize(
    ("unit", "expected"),
    [("file", ["One.\nTwo.\n\nThree."]), ("paragraph", ["One.\nTwo.", "Three."]), ("line", ["One.", "Two.", "Three."])],
)
def test_a_text_file_is_cut_into_the_chosen_unit(tmp_path, unit, expected):
    assert texts(write(tmp_path / "a.txt", BOM + b"One.\r\nTwo.\r\n\r\nThree.\r\n"), text_unit=unit) == expected


@pytest.mark.parametrize("name", ["plain.jsonl", "a.csv", "a.arrow", "odd [1] 50%.parquet"])
@pytest.mark.parametrize(
    "setting", [{"text_column": "txet"}, {"url_column": "link"}, {"date_column": "day"}, {"keep_columns": ("lang",)}]
)
def test_a_wrong_column_is_refused_and_the_real_ones_are_listed(tmp_path, name, setting):
    with pytest.raises(UserError, match=r"no column.*\['id', 'text', 'url'\]"):
        read(write(tmp_path / name, SAME[name]), **setting)


def test_a_comma_is_text_in_a_tsv_file_of_one_column(tmp_path):
    assert texts(write(tmp_path / "a.tsv", b"text\nOne, two.\n")) == ["One, two."]
