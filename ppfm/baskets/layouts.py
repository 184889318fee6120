"""Telling, from a text file's first lines, how its baskets are laid out."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ppfm.baskets.spelling import tidy
from ppfm.errors import InputError
from ppfm.tables import name_key

LAYOUTS = ("fimi", "ragged", "long", "matrix")
COMMENT_MARKS = ("#", "%", "@")  # as in SPMF's files

# Column names, the likeliest first.
_BASKETS = ("basket", "transaction", "invoice", "order", "receipt", "bill", "cart", "ticket")
_ITEMS = ("item", "product", "article")
BASKET_NAMES = [name + end for end in ("id", "no", "number", "") for name in _BASKETS] + [
    "tid",
    "id",
]
ITEM_NAMES = [
    *(name + end for end in ("", "name", "id", "code", "description") for name in _ITEMS),
    *("stockcode", "sku", "items", "products", "description"),
]
_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "x"], 1.0) | dict.fromkeys(
    ["false", "f", "no", "n", "?", ""], 0.0
)

Sample = Sequence[Sequence[str]]

_MOST_TITLE_LINES = 5
_ENOUGH_ROWS = 10  # to tell a table from baskets that happen to be of one size


def title_lines(lines: Sequence[str]) -> int | None:
    """In a file of whole numbers, how many lines stand above them. None for any other file."""
    data = [
        (at, line)
        for at, line in enumerate(lines)
        if line.strip() and not line.startswith(COMMENT_MARKS)
    ]
    words = [at for at, line in data if not re.fullmatch(r"[\d\s]+", line)]
    if not words:
        return 0
    is_title = words == [at for at, _ in data[: len(words)]] and len(words) <= _MOST_TITLE_LINES
    return words[-1] + 1 if is_title and len(data) > 3 * len(words) else None


def separator(lines: Sequence[str], marks: str = "\t;|,") -> str | None:
    """The mark that most lines have outside quotes. Names hold commas, so a comma loses ties."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines if not line.startswith("@")]
    lines_with = {mark: sum(mark in line for line in unquoted) for mark in marks}
    best = max(lines_with, key=lines_with.__getitem__)
    return best if lines_with[best] else None


def split(lines: Sequence[str], mark: str | None) -> list[list[str]]:
    if mark is None:
        return [line.split() for line in lines]
    rows = csv.reader(
        (line[: csv.field_size_limit() - 1] for line in lines),
        delimiter=mark,
        skipinitialspace=True,
    )
    return [[tidy(cell) for cell in row] for row in rows]


def quantity(cell: str) -> float:
    """What a cell of a matrix stands for, or NaN."""
    if re.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?", cell):
        return float(cell.replace(",", "."))
    return _FLAGS.get(cell.lower(), math.nan)


def ragged_header(rows: Sample) -> tuple[int, list[int]] | None:
    """The row that numbers the items' columns, and the columns that it heads otherwise."""
    for at, row in enumerate(rows[: _MOST_TITLE_LINES + 1]):
        below = (cell for later in rows[at + 1 :] if later != row for cell in later)
        if sum(map(_is_numbered_item, row)) > 1 and not any(map(_is_numbered_item, below)):
            return at, [column for column, name in enumerate(row) if not _is_numbered_item(name)]
    if [name_key(cell) for cell in rows[0] if cell] in (["items"], ["products"], ["basket"]):
        return 0, []
    # pandas writes 0, 1, 2... above padded rows, with a blank over its index.
    index = [0] if rows[0] and not rows[0][0] else []
    numbers = list(rows[0][len(index) :])
    is_padded = len(set(map(len, rows))) == 1 and not all(c.isdigit() for r in rows[1:] for c in r)
    if is_padded and len(numbers) > 1 and numbers == list(map(str, range(len(numbers)))):
        return 0, index
    return None


def _is_numbered_item(cell: str) -> bool:
    return bool(re.fullmatch(r"(item|product|article|v|col|column)\d+", name_key(cell)))


def first_full_row(rows: Sample) -> int:
    """Where a table starts, below any title."""
    filled = [sum(map(bool, row)) for row in rows]
    least = min(max(filled), max(2, max(filled) // 2 + 1)) if any(filled) else 0
    head = filled[: 2 * _MOST_TITLE_LINES]
    return next((at for at, count in enumerate(head) if count >= least), 0)


def guess(rows: Sample, is_delimited: bool, path: object) -> str:
    """The layout that the sample shows. Raises where baskets cannot be told from a table."""
    rows = [row for row in rows if any(row)]
    body = rows[first_full_row(rows) :]
    if _is_matrix(body):
        return "matrix"
    if not is_delimited or ragged_header(rows) is None:
        names = {name_key(cell) for row in body[:1] for cell in row}
        is_header = names & set(ITEM_NAMES) and names & set(BASKET_NAMES)
        if is_header and max(map(len, body)) == len(body[0]):
            return "long"
        if _is_table(body, is_delimited):
            raise InputError(
                f"{path} may be a table, since its rows are all alike. If a row "
                "is a purchase, name the basket's and the item's column, or number them from 1 "
                "(--basket and --item; basket= and item= in Python). If a row is a basket, give "
                f"the layout {'ragged' if is_delimited else 'fimi'!r}."
            )
    if all(len(row) == 1 for row in rows) and 2 * sum(
        "," in row[0] or ";" in row[0] for row in rows
    ) > len(rows):
        raise InputError(
            f"{path} has a whole list in one cell, such as {rows[-1][0][:40]!r}. Give each "
            "item a cell of its own, or give the layout 'ragged' if that is one item's name."
        )
    return "ragged" if is_delimited else "fimi"


def _is_matrix(rows: Sample) -> bool:
    """Baskets seldom repeat an item, while a matrix's rows repeat 0 and 1 all the time."""
    if len(rows) < 2:
        return False
    # The first row may name the items, and the first column the baskets.
    width = Counter(map(len, rows[1:])).most_common(1)[0][0]
    body = [[cell.lower() for cell in row if cell] for row in rows[1:] if len(row) == width]
    cells = [cell for row in body for cell in row[1:]]
    if not cells or len(body) < 0.7 * (len(rows) - 1):
        return False
    values = list(map(quantity, cells))
    noes, yeses = values.count(0) / len(values), values.count(1) / len(values)
    repeating = sum(len(set(row)) < len(row) for row in body) / len(body)
    is_named = all(math.isnan(quantity(cell)) for cell in rows[0][1:])
    if noes + yeses > 0.99 or noes > 0.5:
        return repeating > 0 or (is_named and noes > 0)
    return noes > 0 and noes + yeses >= 0.5 and repeating >= 0.5


def _is_table(rows: Sample, is_delimited: bool) -> bool:
    if not rows or max(map(len, rows)) < 2:
        return False
    is_long_enough = len(rows) >= _ENOUGH_ROWS
    if is_delimited and is_long_enough and _has_columns(rows):
        return True
    size, alike = Counter(sum(map(bool, row)) for row in rows).most_common(1)[0]
    if size < 2 or alike < 0.9 * len(rows):
        return False
    firsts = [row[0] for row in rows]
    runs = 1 + sum(above != below for above, below in pairwise(firsts))
    numbers_baskets = all(map(str.isdigit, firsts[1:])) and 1 < runs == len(set(firsts)) < len(rows)
    if is_delimited:
        has_names = not all(cell.isdigit() for row in rows[1:] for cell in row if cell)
        return is_long_enough or (numbers_baskets and has_names)
    return is_long_enough and (size == 2 or (size == 3 and numbers_baskets))


def _has_columns(rows: Sample) -> bool:
    """An item of a basket turns up in any column, while a table's columns share few values."""
    if len(set(map(len, rows))) > 1 or not all(all(row[:2]) for row in rows):
        return False
    columns = [set(column) - {""} for column in zip(*rows, strict=True)]
    return len(set().union(*columns)) >= 0.95 * sum(map(len, columns))
