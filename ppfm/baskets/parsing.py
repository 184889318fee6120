"""Cells into a catalogue and rows, with a parser for each layout."""

from collections.abc import Sequence

import numpy as np

from ppfm.baskets import layouts
from ppfm.baskets.cells import Cells
from ppfm.baskets.encoding import Encoded, distinct, from_pairs
from ppfm.baskets.layouts import Sample, quantity
from ppfm.baskets.rows import Rows
from ppfm.errors import InputError
from ppfm.tables import name_key

Column = str | int | None


def basket_a_row(cells: Cells, sample: Sample, basket: Column, keep_blank: bool) -> Encoded:
    """Items across each row, perhaps under a title or "Item 1, Item 2..." or after a basket id."""
    if header := layouts.ragged_header(sample):
        top, others = header
        cells = cells.below(top + 1).blank(others)
    elif basket is not None:
        ids = _column(basket, [], max(map(len, sample)))
        cells = cells.below(int(_heads_ids(sample, ids))).blank([ids])
    elif not keep_blank and _has_title(cells, sample):
        cells = cells.below(1)
    elif _has_ids(cells):
        raise InputError(
            "its first column looks like basket ids, since each value is used once. To leave it "
            "out, give 1 as the basket's column (--basket 1; basket=1 in Python)."
        )
    if broken := next((label for label in cells.labels if "\n" in label), None):
        raise InputError(f"the item {broken[:40]!r}… spans lines. Close its quotation mark.")
    items, rows = cells.encode()
    starts = rows.starts if keep_blank else rows.starts[np.diff(rows.starts, prepend=-1) > 0]
    return items, Rows(starts, rows.codes, rows.width)


def _heads_ids(rows: Sample, column: int) -> bool:
    """Whether the first row is a header: the one whose id has no digit."""
    has_digit = [any(map(str.isdigit, row[column])) for row in rows if any(row[column:][:1])]
    return len(has_digit) > 1 and not has_digit[0] and all(has_digit[1:])


def _has_title(cells: Cells, sample: Sample) -> bool:
    """A lone cell above an empty row, whose text no other cell has, and with no gaps below."""
    gaps = [not any(row) for row in sample]
    if len(gaps) < 4 or not gaps[1] or gaps[3] or sum(map(bool, sample[0])) != 1:
        return False
    title = max(sample[0])
    numbers = [number for number, label in enumerate(cells.labels) if label == title]
    return not title.isdigit() and np.isin(cells.raw, numbers).sum() == 1


def _has_ids(cells: Cells) -> bool:
    firsts = cells.raw[cells.starts[:-1][np.diff(cells.starts) > 0]]
    if not 20 <= len(firsts) <= len(cells.labels) < (len(firsts) + len(cells.raw)) / 2:
        return False
    uses = np.bincount(cells.raw)[firsts]
    return bool(np.all(uses == 1))


def purchase_a_row(cells: Cells, sample: Sample, basket: Column, item: Column) -> Encoded:
    top = layouts.first_full_row(sample)
    header = [name_key(name) for name in sample[top]]
    named = [
        name_key(each) for each in (basket, item) if each is not None and not str(each).isdigit()
    ]
    has_header = bool(set(header) & {*layouts.BASKET_NAMES, *layouts.ITEM_NAMES, *named})
    places = []
    for role, given, usual in [
        ("basket", basket, layouts.BASKET_NAMES),
        ("item", item, layouts.ITEM_NAMES),
    ]:
        chosen = next((name for name in usual if name in header), None) if given is None else given
        if chosen is None:
            raise InputError(
                f"name or number the {role}'s column. The first row is {list(sample[top])}."
            )
        places.append(_column(chosen, sample[top], len(header)))
    if places[0] == places[1]:
        raise InputError("the basket and the item are the same column. Name two.")
    has_header = has_header or _heads_ids(sample[top:], places[0])
    ids, items = (cells.below(top).column(at) for at in places)
    is_data = (ids != ids[0]) | (items != items[0]) if has_header else np.ones(len(ids), bool)
    if len(orphans := np.flatnonzero((ids < 0) & (items >= 0))):
        raise InputError(
            f"row {top + orphans[0] + 1} has an item but no basket. Fill in its basket."
        )
    is_data &= items >= 0
    baskets, numbers = np.unique(ids[is_data], return_inverse=True)
    if len(baskets) == is_data.sum() > 1:
        raise InputError(
            f"no basket has two rows, so column {places[0] + 1} cannot group purchases. Name the "
            "basket's column, or give each item a cell of its own and use the layout 'ragged'."
        )
    return Cells(*from_pairs(numbers, items[is_data], len(baskets)), cells.labels).encode()


def item_a_column(cells: Cells, sample: Sample, basket: Column, keep_blank: bool) -> Encoded:
    """Flags or quantities. Without a header, the items are the columns' numbers from 1."""
    top = next(at for at, row in enumerate(sample) if any(row))
    if np.isnan(list(map(quantity, sample[top]))).any():
        top = layouts.first_full_row(sample)
    has_header = _heads_matrix(sample[top], sample[top + 1 :])
    names = list(sample[top]) if has_header else [str(at + 1) for at in range(len(sample[top]))]
    first = top + 1 if has_header else 0 if keep_blank and not any(map(any, sample[:top])) else top
    cells = cells.below(first)
    widths = np.diff(cells.starts)
    rows = np.flatnonzero(widths) if keep_blank else cells.filled_rows()
    if len(odd := rows[widths[rows] != len(names)]):
        raise InputError(f"row {first + odd[0] + 1} is not {len(names)} cells wide. Mend it.")
    grid = cells.raw[cells.starts[rows, None] + np.arange(len(names))]
    named_ids = has_header and name_key(names[0]) in ("", *layouts.BASKET_NAMES)
    are_ids = named_ids or 2 < len(rows) == len(np.unique(grid[:, 0]))
    skipped = _column(basket, names, len(names)) if basket is not None else 0 if are_ids else None
    columns = [at for at in range(len(names)) if at != skipped]
    grid, values = grid[:, columns], np.array(list(map(quantity, cells.labels)))
    if len(bad := np.argwhere(np.isnan(values)[grid])):
        row, at = bad[0]
        raise InputError(
            f"row {first + rows[row] + 1} has {cells.labels[grid[row, at]]!r} under "
            f"{names[columns[at]]!r}. A matrix holds quantities, or true and false."
        )
    baskets, codes = np.nonzero((values > 0)[grid])
    items = distinct(names[at] for at in columns)
    return items, Rows(*from_pairs(baskets, codes, len(rows)), len(items))


def _heads_matrix(first: Sequence[str], below: Sample) -> bool:
    """Whether a row names the items: in words, or by numbers that quantities would not be."""
    values = np.array(list(map(quantity, first[1:])))
    if np.isnan(values).any():
        return True
    if len(set(first)) < len(first) or not np.any(values > 1):
        return False
    most = np.nanmax([0, *(quantity(cell) for row in below for cell in row[1:])])
    return bool(values.max() > most) or not any(len(set(row)) == len(first) for row in below)


def _column(given: str | int, header: Sequence[str], width: int) -> int:
    keys = [name_key(name) for name in header]
    if str(given).isdecimal() and 1 <= int(given) <= width:
        return int(given) - 1
    if name_key(given) in keys:
        return keys.index(name_key(given))
    found = f"one of {list(header)}, or " if header else ""
    raise InputError(f"it has no column {given!r}. Give {found}a number from 1 to {width}.")
