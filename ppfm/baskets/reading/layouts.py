"""Telling, from a table's first rows, how its baskets are laid out."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

from ppfm.baskets.reading import columns, ragged, titles
from ppfm.baskets.reading.heads import ENOUGH_ROWS, MOST_TITLE_ROWS, Head, Plan, without
from ppfm.baskets.reading.hints import (
    BASKET_NAMES,
    ITEM_NAMES,
    KNOWN_NAMES,
    PADDINGS,
    Hints,
    has_digit,
    is_word,
    names_no_item,
    option,
    quantity,
)
from ppfm.dialects import Sample, find_header, name_key
from ppfm.errors import InputError


def plan(head: Head, hints: Hints) -> Plan:
    """How to read the table. Where that is not plain, the error names the options to give."""
    rows = head.rows[hints.header_rows or 0 :]
    if not (rows if hints.keep_blank else any(map(any, rows))):
        raise InputError("there are no baskets: it is empty below any header. Check it.")
    has_list = hints.split and hints.basket is None
    layout = hints.layout or (
        guess(head, hints) if hints.item is None else "ragged" if has_list else "long"
    )
    if layout == "long":
        return columns.plan_long(head, hints)
    return columns.plan_matrix(head, hints) if layout == "matrix" else ragged.plan(head, hints)


def guess(head: Head, hints: Hints) -> str:
    rows = [row for row in head.rows[max((hints.header_rows or 0) - 1, 0) :] if any(row)]
    if not rows:
        return "ragged"
    if hints.header_rows is None:
        rows = rows[find_header(rows, KNOWN_NAMES | hints.names, 2 * MOST_TITLE_ROWS) :]
    names, body = rows[0], rows[1:]
    keys = set(map(name_key, names))
    has_items = bool(keys & set(ITEM_NAMES))
    is_numbered = titles.numbers_items(names, body) or (head.is_frame and titles.is_range(names))
    has_ids = bool(hints.basket or keys & set(BASKET_NAMES))
    if has_items and not is_numbered and (has_ids or len(keys & KNOWN_NAMES) > 1):
        if max(map(_width, rows)) > _width(names):
            return "ragged"
        if not has_ids:
            raise _unclear(head, "has a column of items, but none that plainly names the basket")
        if not _is_flags(body, hints) or _repeats_first(body):
            return "long"
    others = {at for at, name in enumerate(names) if at and name and names_no_item(name)}
    amounts = without(rows, others)  # of items, if it is a matrix
    if _is_matrix(amounts, hints):
        return "matrix"
    if hints.split and len(names) == 1:
        return "ragged"
    if is_numbered and not (head.is_frame and len(body) >= ENOUGH_ROWS and _has_columns(body)):
        return "ragged"
    if _is_named_numbers(amounts[0], amounts[1:], head.is_delimited):
        if _is_sparse(amounts[1:]):
            return "matrix"
        raise _unclear(head, "has names above numbers, which may be quantities or ids")
    if head.is_frame:
        raise _unclear(head, "is not one-hot, and its columns' names do not say what they hold")
    if _has_holes(rows) and _are_numbers({cell for row in body for cell in row[1:]}):
        raise _unclear(head, "has numbers with gaps between them, which may be quantities or ids")
    fills = {row[-1] for row in rows if row[-1] == hints.missing or row[-2:-1] == row[-1:]}
    if fills := fills & {*PADDINGS, hints.missing}:
        rows = [["" if cell in fills else cell for cell in row] for row in rows]
    if hints.basket is None and _is_table(rows, head.is_delimited):
        raise _unclear(head, "may be a table, since its rows are all alike")
    if hints.basket is not None and _is_table(rows, True) and _repeats_first(rows):
        raise _unclear(head, "may have a purchase in each row")
    return "ragged"


def _unclear(head: Head, why: str) -> InputError:
    return InputError(
        f"it {why}. If a row is a purchase, name the basket's and the item's column, or number "
        "them from 1 (--basket and --item; basket= and item= in Python). If a row is a basket, "
        f"give {option('layout', 'ragged' if head.is_delimited else 'fimi')}, or the layout "
        "'matrix' if its cells are quantities."
    )


def _width(row: Sequence[str]) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


def _is_matrix(rows: Sample, hints: Hints) -> bool:
    """The first row may name the items."""
    if len(rows) > ENOUGH_ROWS and len(rows[0]) > 2:
        return _is_flags(rows[1:], hints)
    is_named, is_even = any(map(is_word, rows[0])), len(set(map(len, rows))) == 1
    cells = {cell.lower() for row in rows[is_named:] for cell in row}
    is_binary = cells == {"0", "1"} and len(rows) > 2 and (is_named or len(rows[0]) > 1)
    if is_even and (is_binary or cells in ({"true", "false"}, {"yes", "no"})):
        return True
    return (is_named or is_even) and (_is_flags(rows[1:], hints) or _is_flags(rows, hints))


def _is_flags(rows: Sample, hints: Hints) -> bool:
    """Baskets seldom repeat an item, while a matrix's rows repeat 0 and 1 all the time."""
    if not rows:
        return False
    if max(Counter(map(len, rows)).values()) < 0.7 * len(rows):
        return False
    uses = Counter(cell for row in rows for cell in row[1:])  # the first column may name baskets
    for blank in ("", hints.missing, *PADDINGS):
        uses.pop(blank or "", None)
    flags = {cell for cell in uses if quantity(cell) in (0, 1)}
    noes = sum(uses[cell] for cell in flags if not quantity(cell)) / max(uses.total(), 1)
    both = sum(uses[cell] for cell in flags) / max(uses.total(), 1)
    if noes < 0.2 and both < 0.4:
        return False
    marked = ([cell for cell in row if cell in flags] for row in rows)
    repeating = sum(len(set(row)) < len(row) for row in marked) / len(rows)
    if both > 0.99 or noes > 0.5:
        return repeating > 0
    return repeating >= 0.5


def _is_named_numbers(names: Sequence[str], body: Sample, is_delimited: bool) -> bool:
    """Whether a row of words heads columns of numbers, the first of which may be of ids."""
    named = [name for name in names[1:] if name]
    if not named or not body or not all(is_word(name) or len(name) == 1 for name in named):
        return False
    if any(map(str.isdigit, named)) or {len(row) - len(names) for row in body} - {0, 1}:
        return False
    if not is_delimited and len(set(map(len, body))) > 1:
        return False
    cells = {cell for row in body for cell in row[1:]}
    return not cells & set(named) and _are_numbers(cells)


def _are_numbers(cells: set[str]) -> bool:
    return not any(map(is_word, cells)) and any(map(has_digit, cells))


def _is_sparse(rows: Sample) -> bool:
    """Whether noughts or gaps stand all over the columns, as in a matrix of quantities."""
    cells = [cell for row in rows for cell in row[1:]]
    noughts = sum(quantity(cell) == 0 for cell in cells if cell and cell not in PADDINGS)
    has_flags = all(quantity(cell) in (0, 1) for row in rows for cell in row)
    return noughts >= 0.2 * len(cells) or has_flags or _has_holes(rows)


def _has_holes(rows: Sample) -> bool:
    """Padding follows a basket's items, and does not stand between or before them."""
    if len(set(map(len, rows))) > 1:
        return False
    gaps = (
        [not cell or cell in PADDINGS for cell in row]
        for row in rows
        if not all(row) or "NA" in row
    )
    holed = [row for row in gaps if row != sorted(row)]
    is_margin = len(holed) == len(rows) and all(row[0] for row in holed)
    return 4 * len(holed) >= len(rows) and not is_margin


def _repeats_first(rows: Sample) -> bool:
    return len({row[0] for row in rows}) < len(rows)


def _is_table(rows: Sample, is_delimited: bool) -> bool:
    is_long_enough = len(rows) >= ENOUGH_ROWS
    is_headed = len(rows) > 3 and _repeats_first(rows) and set(rows[0]).isdisjoint(chain(*rows[1:]))
    if ((is_delimited and is_long_enough) or (is_headed and is_word(rows[0][0]))) and _has_columns(
        rows
    ):
        return True
    size, alike = Counter(sum(map(bool, row)) for row in rows).most_common(1)[0]
    if size < 2 or alike < 0.9 * len(rows):
        return False
    firsts = [row[0] for row in rows]
    runs = 1 + sum(above != below for above, below in pairwise(firsts))
    numbers_baskets = all(map(str.isdigit, firsts[1:])) and 1 < runs == len(set(firsts)) < len(rows)
    if is_delimited:
        has_names = not all(cell.isdigit() for row in rows[1:] for cell in row if cell)
        is_pairs = size == 2 and len(rows) > 3 and _has_columns(rows)
        return is_long_enough or (numbers_baskets and (has_names or is_pairs))
    is_narrow = size == 2 or (size == 3 and numbers_baskets)
    return is_long_enough and (is_narrow or (not _is_sorted(rows) and _has_columns(rows)))


def _is_sorted(rows: Sample) -> bool:
    """FIMI's dense sets have columns too, but list each basket's items in order."""
    keys = ([(len(cell), cell) for cell in row] for row in rows[:ENOUGH_ROWS])
    return all(sorted(row) in (row, row[::-1]) for row in keys)


def _has_columns(rows: Sample) -> bool:
    """An item of a basket turns up in any column, while a table's columns share few values."""
    if len(set(map(len, rows))) > 1 or len(rows[0]) < 2 or not all(all(row[:2]) for row in rows):
        return False
    values = [set(column) - {""} for column in zip(*rows, strict=True)]
    return len(set().union(*values)) >= 0.95 * sum(map(len, values))
