"""Telling, from a text file's first lines, how its baskets are laid out."""

import csv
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
YES = {"1", "1.0", "true", "t", "yes", "y", "x"}
NO = {"0", "0.0", "false", "f", "no", "n", "?", ""}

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


def separator(lines: Sequence[str]) -> str | None:
    """The mark that most lines have outside quotes. Names hold commas, so a comma loses ties."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines if not line.startswith("@")]
    lines_with = {mark: sum(mark in line for line in unquoted) for mark in "\t;|,"}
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


def is_numbered_item(cell: str) -> bool:
    """Whether a cell is a heading such as "Item 3"."""
    return bool(re.fullmatch(r"(item|product|article|v|col|column)\d+", name_key(cell)))


def ragged_header(rows: Sample) -> int | None:
    """The row that heads the columns "Item 1", "Item 2"..., unless those are the items' names."""
    for at, row in enumerate(rows[: _MOST_TITLE_LINES + 1]):
        below = (cell for later in rows[at + 1 :] if later != row for cell in later)
        if sum(map(is_numbered_item, row)) > 1 and not any(map(is_numbered_item, below)):
            return at
    return None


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
        if len(names) > 1 and names & set(ITEM_NAMES) and names & set(BASKET_NAMES):
            return "long"
        if _is_table(body, is_delimited):
            raise InputError(
                f"{path} has the same number of cells in each row, so it may be a table. If a row "
                "is a purchase, name the basket's and the item's column, or number them from 1 "
                "(--basket and --item; basket= and item= in Python). If a row is a basket, give "
                f"the layout {'ragged' if is_delimited else 'fimi'!r}."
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
    noes, yeses = (sum(cell in flags for cell in cells) / len(cells) for flags in (NO, YES))
    repeating = sum(len(set(row)) < len(row) for row in body) / len(body)
    is_named = not any(cell.lower() in YES | NO or cell.isdigit() for cell in rows[0][1:])
    if noes + yeses > 0.99 or noes > 0.5:
        return repeating > 0 or (is_named and noes > 0)
    return noes > 0 and noes + yeses >= 0.5 and repeating >= 0.5


def _is_table(rows: Sample, is_delimited: bool) -> bool:
    sizes = Counter(sum(map(bool, row)) for row in rows).most_common(1)
    if not sizes or sizes[0][0] < 2 or sizes[0][1] < 0.9 * len(rows):
        return False
    firsts = [row[0] for row in rows]
    runs = 1 + sum(above != below for above, below in pairwise(firsts))
    numbers_baskets = all(map(str.isdigit, firsts[1:])) and 1 < runs == len(set(firsts)) < len(rows)
    if is_delimited:
        has_names = not all(cell.isdigit() for row in rows[1:] for cell in row if cell)
        return len(rows) >= _ENOUGH_ROWS or (numbers_baskets and has_names)
    return numbers_baskets and sizes[0][0] <= 3 and len(rows) >= _ENOUGH_ROWS
