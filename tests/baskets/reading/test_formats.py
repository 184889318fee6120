"""Containers, streams, and files that are larger than memory."""

import bz2
import gzip
import io
import lzma
import pickle
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import ppfm
from ppfm import files
from ppfm.baskets import granules, loading
from ppfm.baskets.reading import spool

SHOP = [("crème", "whole milk"), ("007", "NA"), ("whole milk",)]
RAGGED = [["whole milk", "crème"], ["007", "NA"], ["whole milk"]]
LONG = [["Order", "Item"], *([at, item] for at, row in enumerate(RAGGED) for item in row)]
MATRIX = [["007", "NA", "crème", "whole milk"], [0, 0, 1, 2], [1, 1, 0, 0], [0, 0, 0, 1]]


def text(rows, mark=","):
    return "".join(mark.join(map(str, row)) + "\n" for row in rows).encode()


def workbook(rows, **others):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for name, content in {**others, "Sales": rows}.items():
        sheet = book.create_sheet(name)
        for row in content:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def zipped(content, *others):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in ("shop/x.csv", "__MACOSX/shop/._x.csv", *others):
            archive.writestr(name, content)
    return buffer.getvalue()


FORMS = {
    "x.tsv": lambda rows: text(rows, "\t"),
    "x.csv.gz": lambda rows: gzip.compress(text(rows)),
    "x.csv.bz2": lambda rows: bz2.compress(text(rows)),
    "x.csv.xz": lambda rows: lzma.compress(text(rows)),
    "x.zip": lambda rows: zipped(text(rows)),
    "x.xlsx": workbook,
    "titled.xlsx": lambda rows: workbook([[None, "Sales"], [], *([None, *row] for row in rows)]),
    "excel.zip": lambda rows: zipped(workbook(rows)),
    "utf-16.csv": lambda rows: text(rows).decode().replace("\n", "\r\n").encode("utf-16"),
}


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.fixture
def read(tmp_path):
    def read(content, name="x.csv", **options):
        (tmp_path / name).write_bytes(content)
        return ppfm.read_baskets(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("rows", [RAGGED, LONG, MATRIX])
@pytest.mark.parametrize("name", FORMS)
def test_each_layout_in_each_form_and_from_a_pipe(read, monkeypatch, name, rows):
    if (name, rows) == ("titled.xlsx", RAGGED):
        rows = [["Items"], *rows]  # or the title could be a basket
    assert list(read(FORMS[name](rows), name)) == SHOP
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Pipe(FORMS[name](rows))))
    assert list(ppfm.read_baskets("-")) == SHOP
    assert not sys.stdin.closed


def test_sheets(read):
    assert list(read(workbook(RAGGED, Notes=[["by", "me"]]), "x.xlsx")) == SHOP
    both = workbook(RAGGED, June=[["tea"]])
    with pytest.raises(ppfm.InputError, match=r"\['June', 'Sales'\].*sheet="):
        read(both, "x.xlsx")
    assert list(read(both, "x.xlsx", sheet="sales")) == SHOP
    with pytest.raises(ppfm.InputError, match="has the sheets"):
        read(both, "x.xlsx", sheet="May")


def test_a_sheets_numbers_read_as_they_show(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([7, 12345678901234.0, "a;b"])
    book.active["A1"].number_format = "000"
    book.save(tmp_path / "x.xlsx")
    assert ppfm.read_baskets(tmp_path / "x.xlsx").items == ("007", "12345678901234", "a;b")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (gzip.compress(text(RAGGED))[:-9], "x.gz", "Cannot read"),
        (zipped(b"a\n", "y.csv"), "x.zip", "holds 2 files"),
        (zipped(b"<", "xl/workbook.xml"), "x.xlsx", "damaged"),
        (b"\xd0\xcf\x11\xe0\0", "x.xls", "old or locked"),
        (b"PAR1\x15xx", "x.parquet", "damaged Parquet"),
        (gzip.compress(b"ARROW1\0"), "x.gz", "read in place"),
    ],
    ids=range(6),
)
def test_damaged_containers(read, content, name, message):
    with pytest.raises(ppfm.InputError, match=message):
        read(content, name)


def test_limits(read, monkeypatch):
    monkeypatch.setattr(loading, "MAX_PURCHASES", 4)
    with pytest.raises(ppfm.InputError, match="over 4 purchases"):
        read(text(LONG))
    monkeypatch.setattr(files, "MAX_BYTES", 100)
    with pytest.raises(ppfm.InputError, match="the limit for a table"):
        read(workbook(RAGGED), "x.xlsx")
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 100)
    with pytest.raises(ppfm.InputError, match="a line of over 100 bytes"):
        read(b"a," * 100)


@pytest.mark.parametrize("layout", [None, "fimi", "ragged", "long", "matrix"])
def test_responses_are_never_plain_data(read, monkeypatch, layout):
    lines = [
        ppfm.distort_basket(row, items=["a", "b"], p=0.9, q=0.9, seed=0) for row in (["a"], [], [])
    ]
    rows = [[line] for line in lines]
    forms = [(FORMS[name](rows), name) for name in FORMS if name != "titled.xlsx"]
    for content, name in [*forms, (pd.DataFrame({"r": lines}).to_parquet(), "x.parquet")]:
        baskets = read(content, name, layout=layout)
        assert (len(baskets), baskets.distortion) == (3, ppfm.Distortion(p=0.9, q=0.9))
    monkeypatch.setattr(files, "CHUNK_BYTES", 64)
    with pytest.raises(ppfm.InputError):
        read(b"a,b\na\n" * 200 + text(rows), layout=layout)
    with pytest.raises(ppfm.InputError, match="response"):
        ppfm.Baskets(pd.DataFrame({0: lines, 1: None}), layout="ragged")


@pytest.mark.parametrize("size", [1, 2, 7, 64])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_chunks_may_end_anywhere(read, monkeypatch, size, end):
    monkeypatch.setattr(files, "CHUNK_BYTES", size)
    noise = ppfm.Distortion(p=0.5, q=0.9)
    content = text([*RAGGED, []] * 40).decode().replace("\n", end)
    for encoding in ("utf-8", "utf-16")[: 1 + (size > 2)]:
        assert list(read(content.encode(encoding), distortion=noise)) == [*SHOP, ()] * 40


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 2**13)
    monkeypatch.setattr(spool, "MAX_BYTES_IN_MEMORY", 2**14)
    monkeypatch.setattr(granules, "BLOCK_SIZE", 1024)


def test_baskets_on_disk_are_the_same_baskets(read, small_memory, tmp_path):
    random = np.random.default_rng(0)
    names = ["jam", "tea", "tea", "tea", "Tea", *map(str, range(20))]
    rows = [random.choice(names, size).tolist() for size in random.integers(1, 6, 5000)]
    expected = ppfm.Baskets([[item.lower() for item in row] for row in rows])
    baskets = read(text(rows), layout="ragged")
    assert baskets.source.on_disk
    assert list(baskets) == list(expected)
    mined = [ppfm.mine(each, min_count=20).supports() for each in (baskets, expected)]
    assert mined[0] == mined[1]
    baskets.save(tmp_path / "x.ppfm")
    assert list(ppfm.read_baskets(tmp_path / "x.ppfm")) == list(expected)
    with pytest.raises(ppfm.InputError, match="ppfm convert"):
        pickle.dumps(baskets.source)


@pytest.mark.parametrize("lines", [b"1 2 3 4 5 6\n7\n", b"0,1,1,1,1\n1,0,0,1,1\n"])
def test_memory_does_not_follow_the_file(read, small_memory, tmp_path, lines):
    read(lines * 2000)  # compile
    (tmp_path / "big.txt").write_bytes(lines * 200_000)
    tracemalloc.start()
    length = len(ppfm.read_baskets(tmp_path / "big.txt"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length == 400_000
    assert peak < len(lines) * 200_000 / 2


@pytest.mark.parametrize("room", [2**14, 2**28])
def test_more_items_than_16_bits_can_number(read, monkeypatch, room):
    monkeypatch.setattr(files, "CHUNK_BYTES", 2**16)
    monkeypatch.setattr(spool, "MAX_BYTES_IN_MEMORY", room)
    rows = [tuple(map(str, range(at, at + 10))) for at in range(0, 70_000, 10)]
    assert list(read(text(rows, " "), layout="fimi", basket=0)) == rows


def test_no_room_for_the_temporary_file(read, small_memory, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "none"))
    with pytest.raises(ppfm.InputError, match="TMPDIR"):
        read(b"1 2\n3\n" * 5000)


def test_text_needs_neither_pandas_nor_pyarrow(tmp_path):
    (tmp_path / "x.csv").write_bytes(text(LONG))
    code = (
        "import sys, ppfm; ppfm.read_baskets('x.csv');"
        "print({'pandas', 'pyarrow', 'openpyxl'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"set()"
