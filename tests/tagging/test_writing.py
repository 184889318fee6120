import csv
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppfm
from ppfm.files import guard_formulas, unguard_formulas
from ppfm.tagging.generator import generate_tags
from ppfm.tagging.writing import ENDINGS, write_tags

ODD = [
    "=1+1",
    "+1",
    "-2",
    "@a",
    "'=1+1",
    "'80s",
    "a;=1",
    'b;"=1',
    "c,=1",
    "007",
    "NA",
    "é 東",
    "#x",
    "a\nb",
]


@given(st.text("'\"=+-@;\t\n a", max_size=8))
def test_marking_can_be_undone(label):
    marked = guard_formulas(label)
    assert unguard_formulas(marked) == label
    assert not any(re.match(r'[" ]*[-=+@]', cell) for cell in re.split("[;\t\n]", marked))


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_file_reads_back_the_same(tmp_path, ending):
    frame = generate_tags("flickr", 5).to_pandas().head(len(ODD)).assign(tag=ODD, resource=ODD)
    write_tags(ppfm.Folksonomy(frame), tmp_path / f"out{ending}")
    pd.testing.assert_frame_equal(ppfm.read_tags(tmp_path / f"out{ending}").to_pandas(), frame)


@pytest.mark.parametrize("separator", ",;")
def test_no_cell_is_a_formula_in_any_locale(tmp_path, separator):
    frame = pd.DataFrame({"user": ODD, "resource": ODD, "tag": ODD})
    write_tags(ppfm.Folksonomy(frame), tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert len(cells) > len(ODD) and not [cell for cell in cells if cell.startswith(tuple("=+-@"))]


def test_a_carriage_return_does_not_start_a_row(tmp_path):
    frame = pd.DataFrame({"user": "u", "resource": "r", "tag": ["a\rb", "c"]})
    write_tags(ppfm.Folksonomy(frame), tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8", newline="") as file:
        assert list(csv.reader(file))[1:] == frame.to_numpy().tolist()
