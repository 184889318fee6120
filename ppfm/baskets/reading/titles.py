"""The titles and the header above a table with a basket a row."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, takewhile

from ppfm.baskets.reading.heads import ENOUGH_ROWS, MOST_TITLE_ROWS, Head
from ppfm.baskets.reading.hints import (
    BASKET_NAMES,
    ITEM_NAMES,
    KNOWN_NAMES,
    PADDINGS,
    Hints,
    counts_up,
    has_digit,
    is_date,
    names_no_item,
    option,
)
from ppfm.dialects import Sample, name_key
from ppfm.errors import InputError

_LIST_NAMES = {
    *("item", "items", "product", "products", "articles", "itemset", "itemsets", "itemlist"),
    *("basket", "baskets", "transaction", "transactions", "purchases", "itemname", "productname"),
}
_ID_NAMES = {name for name in BASKET_NAMES if name.endswith(("id", "no", "number"))}
_HEADINGS = {*_ID_NAMES, "items", "products"}  # which nobody buys
_COLUMN_STEMS = ("item", "product", "article", "v", "col", "column")
_TITLE = re.compile(
    r"(?i)\b(report|export(ed)?|sales|data(set)?|baskets|transactions|orders|purchases|generated"
    r"|table|(19|20)\d\d)\b|:$|: "
)


def numbers_items(row: Sequence[str], below: Sample) -> bool:
    """Whether a row is a header such as "Item 1, Item 2", in any language."""
    stems = Counter(map(_stem, row))
    del stems[""]
    if not stems or not below:
        return False
    stem, count = stems.most_common(1)[0]
    if stem not in _COLUMN_STEMS:
        numbered = [name_key(cell) for cell in row if _stem(cell) == stem]
        if len(stem) < 3 or not counts_up(numbered) or len(row) < max(map(len, below)):
            return False
    cells = {cell for later in below if later != row for cell in later}
    return count > 1 and stem not in map(_stem, cells)


def _stem(cell: str) -> str:
    found = None if cell.isdigit() else re.fullmatch(r"(\D+)\d+", name_key(cell))
    return found[1] if found and found[1] != "unnamed" else ""


def is_range(row: Sequence[str]) -> bool:
    """Whether a row is pandas's 0, 1, 2..., perhaps after the names of other columns."""
    numbers = [cell for cell in row if cell.isdigit() or not names_no_item(cell)]
    return len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))


def rows_above(head: Head, hints: Hints) -> int:
    """How many rows stand above the baskets."""
    filled = [(at, row) for at, row in enumerate(head.rows) if any(row)]
    rows = [row for _, row in filled]
    for count, (at, row) in enumerate(filled[: MOST_TITLE_ROWS + 1]):
        if _is_header(row, rows[count + 1 :], hints):
            return at + 1
        if sum(map(bool, row)) > 2 and head.is_delimited:
            break
    words = [count for count, row in enumerate(rows) if not is_numbers(row)]
    if words and words[-1] < min(len(words), MOST_TITLE_ROWS) and len(rows) > 3 * len(words):
        return filled[words[-1]][0] + 1
    if len(rows) == 1 and _ID_NAMES.intersection(map(name_key, rows[0])):
        return filled[0][0] + 1
    if len(rows) < 2 or hints.keep_blank:
        return 0
    uses = Counter(chain.from_iterable(rows))
    del uses[""]
    for count, (at, row) in enumerate(filled[: min(MOST_TITLE_ROWS, len(rows) - 1)]):
        cells = list(filter(None, row))
        if is_numbers(row) or any(uses[cell] > 1 for cell in cells):
            break
        # One empty row, where there are none between the baskets, sets a title off.
        after = [later for later, _ in filled[count + 1 : count + 3]]
        is_lone = len(cells) == 1 or _TITLE.search(" ".join(cells))
        if is_lone and len(after) == 2 and at + 1 < after[0] == after[1] - 1:
            logging.getLogger("ppfm").warning("The title %r was left out.", " ".join(cells))
            return at + 1
        if not is_lone:
            break
    if _may_head(rows, uses, head):
        first = filled[0][0] + 1
        raise InputError(
            f"row {first}, {' '.join(filter(None, rows[0]))[:60]!r}, may be a title or a header. "
            f"Say how many rows stand above the baskets: {option('header_rows', first)}, or 0."
        )
    return 0


def is_numbers(row: Sequence[str]) -> bool:
    return "".join(row).replace(".", "").replace("NA", "").isdigit()


def _is_header(row: Sequence[str], below: Sample, hints: Hints) -> bool:
    keys = {name_key(cell) for cell in row if cell and not cell.isdigit()}
    if numbers_items(row, below) or keys & hints.names or _heads_list(row, below):
        return True
    if _heads_dates(row, below):
        return True
    if is_range(row) and below:
        is_padded = set(map(len, below)) == {len(row)}
        return is_padded and not all(cell.isdigit() for later in below for cell in later)
    is_named = keys <= _LIST_NAMES if len(keys) == 1 else keys & {*ITEM_NAMES, *BASKET_NAMES}
    if not is_named or not keys <= KNOWN_NAMES | _LIST_NAMES or any(map(str.isdigit, row)):
        return _heads_ids(row, below, hints)
    return not any(later != row and set(later) & (set(row) - {""}) for later in below)


def _heads_list(row: Sequence[str], below: Sample) -> int:
    """In a header such as "Shopper, Items", how many columns stand before the items; or else 0."""
    names = list(takewhile(bool, row))
    if len(names) < 2 or name_key(names[-1]) not in _LIST_NAMES or any(row[len(names) :]):
        return 0
    before = len(names) - 1
    rows = [later for later in below if later != row]
    leading = {cell for later in rows for cell in later[:before]}
    items = {cell for later in rows for cell in later[before:] if cell}
    is_apart = leading.isdisjoint(items) and (leading | items).isdisjoint(names)
    return before if items and is_apart else 0


def _heads_dates(row: Sequence[str], below: Sample) -> bool:
    """Whether a full row has a word where all the others have a date."""
    if len(row) < 2 or not all(row) or len(below) < 3 or len(below[0]) != len(row):
        return False
    dated = (at for at, cell in enumerate(below[0]) if is_date(cell) and not has_digit(row[at]))
    return any(all(is_date("".join(later[at : at + 1])) for later in below) for at in dated)


def _heads_ids(row: Sequence[str], below: Sample, hints: Hints) -> bool:
    """Whether a row is the only one whose id, in the column that was given, has no digit."""
    if not str(hints.basket).isdecimal() or not (at := int(str(hints.basket))) or not below:
        return False
    ids = ["".join(each[at - 1 : at]) for each in (row, *below)]
    return not has_digit(ids[0]) and all(map(has_digit, ids[1:]))


def _may_head(rows: Sample, uses: Counter[str], head: Head) -> bool:
    """Whether the first row is too unlike the others to be taken for a basket unasked."""
    cells = list(filter(None, rows[0]))
    if is_numbers(cells):
        return False
    if len(set(map(len, rows))) == 1 and len(cells) == len(rows[0]) > 2:
        # A matrix whose cells repeat their column's name looks like this.
        is_echo = all(c in ("", name) for row in rows for name, c in zip(cells, row, strict=True))
        has_gaps = any(list(map(bool, row)) != sorted(map(bool, row), reverse=True) for row in rows)
        if is_echo and has_gaps:
            return True
    if any(uses[cell] == 1 and name_key(cell) in _HEADINGS for cell in cells):
        return True
    if any(uses[cell] > 1 for cell in cells):
        return False
    text = " ".join(cells)
    if len(cells) == 1 and head.text.count(text.encode()) > 1:
        return False
    if (_TITLE.search(text) and len(cells) < 3) or (not head.is_delimited and _TITLE.search(text)):
        return True
    titles = takewhile(lambda row: sum(map(bool, row)) == 1 == uses[max(row)], rows[:-2])
    others = list(uses.keys() - {*cells, *map(max, titles)})
    if len(cells) == 1 and len(rows) > 2 and text[:2].istitle():
        has_capitals = any(cell[0].isupper() and cell not in PADDINGS for cell in others)
        if not has_capitals or text.count(" ") > max(cell.count(" ") for cell in others) + 1:
            return True
    # The chance that an item is new, after Good and Turing.
    new = (1 + sum(uses[cell] == 1 for cell in others)) / uses.total()
    is_widest = len(cells) >= max(sum(map(bool, row)) for row in rows)
    if len(cells) > 1:
        return is_widest and len(rows) >= ENOUGH_ROWS and new ** len(cells) < 0.003
    return new < 0.02 and (" " in text or text[0].isupper())


def other_columns(names: Sequence[str], rows: Sample) -> list[int]:
    """The columns that a header names for something else than items."""
    if numbers_items(names, rows):
        stem = Counter(filter(None, map(_stem, names))).most_common(1)[0][0]
        numbered = [at for at, name in enumerate(names) if _stem(name) == stem]
        is_spare = [not name or name_key(name).startswith("unnamed") for name in names]
        return [
            at
            for at in range(len(names))
            if at not in numbered and not (is_spare[at] and at > numbered[0])
        ]
    last = max((at for at, name in enumerate(names) if name), default=0)
    keys = {name_key(name) for name in names if name}
    is_known = is_range(names) or keys <= KNOWN_NAMES | _LIST_NAMES
    is_full = len(keys) > 2 and all(len(row) == len(names) == last + 1 for row in rows)
    if not is_known and (before := _heads_list(names, rows)):
        return list(range(before))
    if len(keys) > 1 and (is_known or is_full):
        is_list = name_key(names[last]) in _LIST_NAMES
        return [at for at, name in enumerate(names[: last + 1 - is_list]) if names_no_item(name)]
    return []
