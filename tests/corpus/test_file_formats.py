import bz2
import csv
import gzip
import io
import json
import lzma
from compression import zstd as zstandard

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


def long_window(data):
    """As `zstd --long=31` writes from a pipe."""
    stream = zstandard.ZstdCompressor(options={zstandard.CompressionParameter.window_log: 31})
    return stream.compress(data) + stream.flush()


COMPRESSORS = {"gz": gzip.compress, "zst": zstd, "bz2": bz2.compress, "xz": lzma.compress}
SAME = {
    "long.jsonl.zst": long_window(json_lines(ROWS)),
    "padded.jsonl.xz": lzma.compress(json_lines(ROWS[:1])) + bytes(8) + lzma.compress(json_lines(ROWS[1:])) + bytes(4),
    "array.jsonl": json.dumps(ROWS).encode(),
    "indented.json": "\n".join(json.dumps(row, indent=2) for row in ROWS).encode(),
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


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_every_stream_of_a_compressed_file_is_read_or_the_run_stops(tmp_path, suffix):
    first, second, third = (COMPRESSORS[suffix](json_lines([row])) for row in ROWS)
    file = tmp_path / f"a.jsonl.{suffix}"
    assert plain(write(file, first + COMPRESSORS[suffix](b"") + second + third)) == ROWS
    flipped = [second[:at] + bytes([second[at] ^ 255]) + second[at + 1 :] + third for at in (0, 2, len(second) - 2)]
    for rest in (*flipped[: 2 if suffix == "zst" else 3], second[:3], second[:-3], b"stray bytes after the end"):
        with pytest.raises(UserError, match="truncated"):
            read(write(file, first + rest))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_gives_the_encoding(tmp_path, encoding):
    def saved(content):
        return ("\ufeff" + content.decode("utf-8-sig").replace("\n", "\r\n")).encode(encoding)

    for name in ("plain.jsonl", "array.json", "a.csv"):
        assert plain(write(tmp_path / name, saved(SAME[name]))) == ROWS
    joined = gzip.compress(saved("Один.\n".encode()) + saved(b"Two.\n"))
    assert texts(write(tmp_path / "a.txt.gz", joined), text_unit="line") == ["Один.", "Two."]


def test_utf_16_that_is_added_to_a_text_file_is_rejected(tmp_path):
    documents, rejected = read(write(tmp_path / "a.txt", b"One\0.\n" + "Two.".encode("utf-16-le")), text_unit="line")
    assert [each.text for each in documents] == ["One\0."]
    assert [(each.line, each.reason) for each in rejected] == [(2, rejections.NOT_TEXT)]


def test_the_header_of_a_joined_file_is_no_document(tmp_path):
    documents, _ = read(write(tmp_path / "a.csv", BOM + b"id,text\n1,One.\n" + BOM + b"ID,Text\n2,Two.\n"))
    assert [each.text for each in documents] == ["One.", "Two."]


@pytest.mark.parametrize("bad", [b'"text": "\\ud83d"', b'"text": "caf\xe9"', b'"text": "A.", "tags": ["\\udc00"]'])
def test_bad_unicode_in_an_array_costs_one_record(tmp_path, bad):
    file = write(tmp_path / "a.json", b'[{"text": "One."}, {%s}, {"text": "Three."}]' % bad)
    documents, rejected = read(file)
    assert [each.text for each in documents] == ["One.", "Three."]
    assert [(each.line, each.reason) for each in rejected] == [(2, rejections.NOT_UNICODE)]


@pytest.mark.parametrize("mark", "\t,;|")
def test_stray_quotes_never_join_rows(tmp_path, mark):
    cells = ['"Come in she said.', "The door was open.", 'The shelf is 12"', "It rained."]
    lines = [f"id{mark}text", *(f"{number}{mark}{cell}" for number, cell in enumerate(cells))]
    file = write(tmp_path / "a.tsv", "\n".join(lines).encode())
    with pytest.raises(UserError, match=r"opens at line 2 closes at line 4.*corpus\.quotes=false"):
        read(file)
    assert texts(file, quotes=False) == cells


@pytest.mark.parametrize("mark", "\t,")
@pytest.mark.parametrize("cells", [["Two\nlines."], ["Well, yes\nand{}no."], ['"A"\n2{}b'], ["a{}b", "Price:\n1{}200"]])
def test_a_cell_that_is_quoted_over_lines_is_read(tmp_path, mark, cells):
    rows = [{"id": number, "text": cell.format(mark)} for number, cell in enumerate(cells)]
    assert texts(write(tmp_path / "a.csv", table(rows, delimiter=mark))) == [row["text"] for row in rows]


@pytest.mark.parametrize("column", [None, "turns"])
@pytest.mark.parametrize("turn", [{"role": "user", "content": "Hello."}, {"from": "human", "value": "Hello."}])
def test_chats_are_refused_as_chats(tmp_path, turn, column):
    for name, encode in (("a.jsonl", json_lines), ("a.parquet", parquet)):
        with pytest.raises(UserError, match=r"chat.*one string in a column `text`"):
            read(write(tmp_path / name, encode([{"turns": [turn]}])), text_column=column)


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
