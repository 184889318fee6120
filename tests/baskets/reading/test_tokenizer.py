"""The compiled splitter against a plain one."""

import csv
import io
import re
from copy import deepcopy
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppfm import InputError
from ppfm.baskets.reading import tokenizer
from ppfm.baskets.reading.tokenizer import tidy

KERNELS = ("_plain_ends", "_quoted_ends", "_number_cells")
PIECES = [*'ab1é ,;\t"\n', '""', "\n", "abcdefg", "abcdefgh", "ppppppppqqqqqqqq", "牛奶"]
texts = st.lists(st.sampled_from(PIECES), max_size=40).map(lambda parts: "".join(parts) + "\n")


def plain(text, mark, wanted):
    """Rows of labels, with None for a skipped cell; or the line that cannot be split."""
    ends, gap = (" \t\n", "") if mark == " " else (mark + "\n", " *")
    cell = re.compile(f'{gap}"((?:[^"]|"")*+)"{gap}([{ends}])|(?!{gap}")([^{ends}]*)([{ends}])')
    rows, row, at, start = [], [], 0, 0
    while at < len(text):
        if not (found := cell.match(text, at)):
            return text.count("\n", 0, start) + 1
        if len(found[0]) > 1 or mark != " ":
            label = tidy(found[3] if found[1] is None else found[1].replace('""', '"'))
            is_wanted = wanted[min(len(row), len(wanted) - 1)]
            row.append(label if is_wanted else None if found[0][:-1].strip(' "') else "")
        at = found.end()
        if found[0].endswith("\n"):
            rows.append(row)
            row, start = [], at
    return rows


def fast(text, mark, wanted=(True,), lines_a_chunk=10**6):
    lines = io.BytesIO(text.encode()).readlines()
    chunks = [b"".join(lines[at:][:lines_a_chunk]) for at in range(0, len(lines), lines_a_chunk)]
    splitter = tokenizer.Tokenizer("x", mark, wanted, "")
    try:
        parts = [deepcopy(cells) for cells in splitter.split(chunks)]
    except InputError as error:
        return int(re.match(r"Line (\d+)", str(error))[1])
    labels = [*splitter.labels, None, ""]
    return [[labels[n] for n in p.raw[a:b]] for p in parts for a, b in pairwise(p.starts)]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("checks_bounds", [False, True])
@settings(max_examples=150)
@given(texts, st.sampled_from(",;\t "), st.lists(st.booleans(), max_size=2), st.integers(1, 4))
def test_any_text_splits_as_it_does_plainly(checks_bounds, text, mark, wanted, lines_a_chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenizer, "_FIRST_SLOTS", 2)  # so that the table fills, collides and grows
        for name in KERNELS * checks_bounds:  # numpy checks the indexes that compiled code does not
            patch.setattr(tokenizer, name, getattr(tokenizer, name).py_func)
        wanted = [*wanted, True]
        assert fast(text, mark, wanted, lines_a_chunk) == plain(text, mark, wanted)


@given(st.lists(st.lists(st.text('ab,;"\n é', max_size=12), min_size=1), min_size=1, max_size=6))
def test_what_the_csv_module_writes_comes_back(rows):
    written = io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(rows)
    assert fast(written.getvalue(), ",", lines_a_chunk=1) == [list(map(tidy, row)) for row in rows]


def test_many_labels_stay_apart():
    numbers = np.random.default_rng(0).integers(0, 30_000, (20_000, 3))
    rows = [[f"{n}", f"product{n}", f"{m}-of-the-same-long-ending"] for n, m, _ in numbers]
    assert fast("".join(",".join(row) + "\n" for row in rows), ",", lines_a_chunk=3000) == rows


def test_long_labels_with_one_key_stay_apart():
    # A key is mixed from a label's whole 8-byte words and its last 8 bytes, alike in these two.
    assert fast("aaaaaaaa aaaaaaaaa aaaaaaaa\n", " ") == [["a" * 8, "a" * 9, "a" * 8]]


def test_an_open_quote_is_refused_without_reading_on(monkeypatch):
    monkeypatch.setattr(tokenizer, "MAX_QUOTED_BYTES", 100)
    chunks = iter([b'a\n"b\n', *[b"c\n"] * 1000])
    with pytest.raises(InputError, match="Line 2"):
        list(tokenizer.Tokenizer("x", ",", [True], "").split(chunks))
    assert len(list(chunks)) > 900
