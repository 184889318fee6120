import bz2
import csv
import gzip
import io
import lzma
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppfm import InputError, files, read_tags, tables
from ppfm.files import open_bytes
from ppfm.tagging.reading import Options

CLEAN = "user,tag,n\n007,NA,1\nbjörn,new york,2\n"
ROWS = [["007", "NA", "1"], ["björn", "new york", "2"]]


def strings(stream, name="t.csv"):
    table = tables.open_table(stream, name, Options())
    if not table.find_header():
        raise InputError("t.csv has no header.")
    return table.strings([*range(len(table.names))]).set_axis(table.names, axis=1)


def parse(text, name="t.csv"):
    return strings(
        io.BufferedReader(io.BytesIO(text if isinstance(text, bytes) else text.encode())), name
    )


def read_table(path):
    with open_bytes(path) as stream:
        return strings(stream)


SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "double colons": CLEAN.replace(",", "::"),
    "a footer": CLEAN + "(2 rows)\n",
    "bars": CLEAN.replace(",", " | "),
    "space after comma": 'user, tag, n\n007, NA, 1\nbjörn, "new york", 2\n',
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "title": "Each user and tag, as exported\n\n" + CLEAN,
    "padded title": "My export,,\n,,\n" + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n , ,\n"),
    "trailing separators": CLEAN.replace("1\n", "1,,\n"),
    "two files joined": CLEAN.replace("1\n", "1\nuser,tag,n\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_table(form):
    table = parse(SAVED[form])
    assert list(table) == ["user", "tag", "n"]
    assert table.to_numpy().tolist() == ROWS


def test_spaces_separate_in_a_txt_file():
    aligned = 'user   tag        n\n007    NA         1\nbjörn  "new york" 2\n'
    assert parse(aligned, "t.txt").to_numpy().tolist() == ROWS


def test_known_names_beat_a_title_as_wide_as_the_header():
    assert parse("exported,by,me\n" + CLEAN).to_numpy().tolist() == ROWS


cells = st.text('ab7é ,;|"', min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_comes_back(rows, separator):
    written = io.StringIO()
    csv.writer(written, delimiter=separator).writerows([("user", "tag"), *rows])
    assert parse(written.getvalue()).to_numpy().tolist() == [list(row) for row in rows]


@given(
    (st.binary(max_size=40) | st.text('a,;\t "\n\r#').map(str.encode)).map(b"user,tag\n".__add__)
)
def test_any_content_gives_a_table_or_an_input_error(content):
    try:
        table = parse(content)
    except InputError as error:
        assert "t.csv" in str(error)
    else:
        assert not table.isna().any(axis=None)


@pytest.mark.parametrize(("cell", "lines"), [("x", [4, 6]), ('"x"', [4, 6])])
def test_the_index_is_the_line_in_the_file(cell, lines):
    assert parse(f"Title\n\nuser,tag\na,{cell}\n\nb,y\n").index.tolist() == lines


def test_short_rows_are_filled_and_long_ones_refused():
    assert parse("user,tag,n\na,x\n").to_numpy().tolist() == [["a", "x", ""]]
    with pytest.raises(InputError, match=r"row 3 cannot be split"):
        parse("user,tag\na,x\nb,rock,paper\n")


@pytest.mark.parametrize("rows", ['a,"new\nb,york"\n', 'a,"new\nb,york\n', 'a,b\nc,"york\n'])
def test_a_stray_quote_never_swallows_rows(rows):
    with pytest.raises(InputError, match=r"double its marks"):
        parse("user,tag\n" + rows)
    literal = parse(("user,tag\n" + rows).replace(",", "\t"))
    assert literal.to_numpy().tolist() == [row.split(",") for row in rows.splitlines()]


def test_free_text_may_hold_lines_and_commas(tmp_path):
    (tmp_path / "t.csv").write_text('user,url,tag,note\na,r,x,"one, two, three,\nfour"\n')
    assert len(read_tags(tmp_path / "t.csv")) == 1


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("t.csv", content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zip", zipped)],
)
def test_compressed_files(tmp_path, suffix, pack):
    for content in (CLEAN.encode(), parse(CLEAN).to_parquet(index=False)):
        (path := tmp_path / f"t.{suffix}").write_bytes(pack(content))
        assert read_table(path).to_numpy().tolist() == ROWS


def test_an_excel_sheet(tmp_path):
    rows = [["user", "tag", "n"], ["007", "NA", 1], ["björn", "new york", 2.0]]
    rows = [["My export", None, None], [None] * 3, *rows]
    pd.DataFrame(rows).to_excel(tmp_path / "t.xlsx", index=False, header=False)
    table = read_table(tmp_path / "t.xlsx")
    assert (table.to_numpy().tolist(), table.index.tolist()) == (ROWS, [4, 5])


def test_parquet_cells_become_strings():
    frame = pd.DataFrame(
        {
            "id": [12345678901.0, None],
            "kind": pd.Categorical(["a", "b"]),
            "share": [0.25, 1.0],
            "list": [["x"], None],
        }
    )
    table = parse(frame.to_parquet())
    assert table.to_numpy().tolist() == [
        ["12345678901", "a", "0.25", "['x']"],
        ["", "b", "1.0", ""],
    ]
    assert table.index.tolist() == [1, 2]


def workbook(*rows):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in [("user", "tag"), *rows]:
        book.active.append(row)
    book.active["B9"].number_format = "000"  # an empty cell that the file holds all the same
    book.save(buffer)
    return buffer.getvalue()


def test_a_formula_without_a_saved_value_is_an_error():
    with pytest.raises(InputError, match="formula in cell B3 has no saved value"):
        parse(workbook(("a", "x"), ("b", "=B2")))


def test_excels_carriage_return_is_a_line_break():
    table = parse(workbook(("a", "x_x000D_\ny"), ("b", "z_x000D_")))
    assert table["tag"].tolist() == ["x\ny", "z"]


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 10)
    monkeypatch.setattr(tables, "open_table", None)
    (path := tmp_path / "t.csv").write_text("x" * 11)
    with pytest.raises(InputError, match="11 bytes, and the limit"):
        read_tags(path)
