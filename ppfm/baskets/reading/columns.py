"""Which row and columns matter in a table with a purchase a row, and in a matrix."""

import re
from collections import Counter
from collections.abc import Sequence

from ppfm.baskets.reading import roles
from ppfm.baskets.reading.heads import ENOUGH_ROWS, MOST_TITLE_ROWS, Head, Plan, without
from ppfm.baskets.reading.hints import (
    BASKET_NAMES,
    ITEM_NAMES,
    KNOWN_NAMES,
    TOTALS,
    Hints,
    counts_up,
    has_digit,
    is_date,
    is_word,
    names_no_item,
    option,
    places,
    quantity,
)
from ppfm.dialects import Sample, find_header, name_key
from ppfm.errors import InputError


def plan_long(head: Head, hints: Hints) -> Plan:
    rows, top = head.rows, hints.header_rows
    at = max(top - 1, 0) if top is not None else _header_row(rows, KNOWN_NAMES | hints.names)
    names = _names(rows, at)
    width, below = max(map(len, rows)), rows[at + 1 :]
    pair = [roles.column_of(role, names, below, width, hints) for role in ("basket", "item")]
    if pair[0] == pair[1]:
        raise InputError("the basket and the item are the same column. Name two.")
    keys = [name_key(name) for name in names]
    if top is None:
        is_named = len(KNOWN_NAMES.intersection(keys)) > 1 or bool(hints.names)
        is_named = is_named or any("".join(keys[n : n + 1]) in KNOWN_NAMES for n in pair)
        top = at + 1 if is_named else _above_purchases(rows, at, *pair)
    taken = [*pair, *places(hints.no_items, names, width)]
    free = {n: key for n, key in enumerate(keys) if n not in taken}
    amount = roles.amount(free, rows[top:])
    occasions = roles.occasions(free, below) if hints.basket is None else ()
    basket = (pair[0], *places(hints.within, names, width))
    used = {at for at in (*basket, pair[1], amount, *occasions) if at is not None}
    wanted = [column in used for column in range(max(used) + 2)]
    missing = hints.missing or ""
    return Plan("long", top, wanted, tuple(names), basket, pair[1], amount, occasions, missing)


def _header_row(rows: Sample, known: set[str]) -> int:
    filled = [at for at, row in enumerate(rows) if any(row)] or [0]
    found = find_header([rows[at] for at in filled], known, 4 * MOST_TITLE_ROWS)
    above = filled[max(found - 1, 0)]
    return above if len(rows[above]) > 1 and _lacks_corner(rows, above) else filled[found]


def _lacks_corner(rows: Sample, at: int) -> bool:
    """R writes no cell above its row names, so that the header is one short."""
    below = [row for row in rows[at + 1 :] if any(row)]
    is_short = all(len(row) == len(rows[at]) + 1 and row[-1] for row in below)
    return is_short and counts_up([row[0] for row in below])


def _names(rows: Sample, at: int) -> list[str]:
    return [""] * _lacks_corner(rows, at) + list(rows[at])


def _above_purchases(rows: Sample, full: int, basket: int, item: int) -> int:
    """The rows of title and header, where the first full row has no name that is known."""
    width = max(basket, item) + 1
    usable = [at for at, row in enumerate(rows) if len(row) >= width and row[basket] and row[item]]
    below = [rows[at] for at in usable if at > full]
    if not below:
        return usable[0] if usable else 0
    columns = zip(rows[full], *below, strict=False)
    if any(name and not has_digit(name) and all(map(has_digit, rest)) for name, *rest in columns):
        return full + 1
    first = rows[usable[0]]
    ids, items = (Counter(rows[at][column] for at in usable) for column in (basket, item))
    is_new = ids[first[basket]] == items[first[item]] == 1 and not has_digit(first[basket])
    if is_new and len(usable) > 2:
        raise InputError(
            f"row {usable[0] + 1} may be a header or a purchase. Say how many rows stand above "
            f"the purchases: {option('header_rows', usable[0] + 1)}, or 0."
        )
    return usable[0]


def plan_matrix(head: Head, hints: Hints) -> Plan:
    """Without a header, the items are the columns' numbers from 1."""
    rows, top = head.rows, hints.header_rows
    first = next((at for at, row in enumerate(rows) if any(row)), 0)
    if top is None:
        at = _header_row(rows, set()) if any(map(is_word, rows[first])) else first
        has_header = bool(hints.names) or _heads_matrix(rows[at], rows[at + 1 :])
        top = at + 1 if has_header else 0 if hints.keep_blank and at == first else at
    else:
        has_header = top > 0
    body = [row for row in rows[top:] if any(row)]
    width = max(map(len, body[:1]), default=0)
    names = _names(rows, top - 1) if has_header else [str(at + 1) for at in range(width)]
    skipped = set(places(hints.no_items, names, len(names)))
    if has_header:
        body = [row for row in body if row != rows[top - 1] and not re.fullmatch(TOTALS, row[0])]
    columns = [[row[at] for row in body if at < len(row)] for at in range(len(names))]
    while not has_header and len(names) > 1 and not any(columns[len(names) - 1]):
        names.pop()  # each line ends in a separator
    if hints.layout is None:
        _refuse_padded_numbers(without(body, skipped))
        if _has_item_rows(names, columns[0]):
            raise transposed()
    for at, name in enumerate(names):
        if at not in skipped and not _holds_item(at, name, columns[at], hints, has_header):
            skipped.add(at)
    if not any(wanted := [at not in skipped for at in range(len(names))]):
        raise InputError("no column is left that holds an item's quantities. Check the layout.")
    return Plan("matrix", top, [*wanted, False], tuple(names), missing=hints.missing or "")


def _heads_matrix(first: Sequence[str], below: Sample) -> bool:
    """Whether a row names the items: in words, or by numbers that quantities would not be."""
    cells = [cell for cell in first[1:] or first if cell]
    uses = {cell for row in below for cell in row[len(first) > 1 :]}
    is_new = [not has_digit(cell) and cell not in uses for cell in cells]
    if any(is_word(cell) and not is_date(cell) for cell in cells):
        return True
    if len(set(cells)) < len(cells) or not cells:
        return False
    values = list(map(quantity, cells))
    if max(values) <= 1:
        return all(is_new) and any(map(has_digit, uses))  # columns named x and y
    most = max([0, *(quantity(cell) for cell in uses if not is_word(cell))])
    return max(values) > most or not any(len(set(row)) == len(first) for row in below)


def _holds_item(at: int, name: str, cells: list[str], hints: Hints, has_header: bool) -> bool:
    """Ids, dates and totals are in every row, as hardly any item is."""
    is_settled = hints.keeps_doubtful or str(hints.basket) == "0"
    if not name:
        return False
    values = set(map(quantity, set(cells)))
    if values <= {0, 1}:
        return True
    is_distinct = len(set(cells)) == len(cells)
    if has_header and names_no_item(name) and (0 not in values or is_distinct):
        return False
    if all(map(is_date, cells)) or (at == 0 and len(cells) > 1 and all(map(is_word, cells))):
        return False
    if at == 0 and is_distinct and len(cells) >= (5 if counts_up(cells) else ENOUGH_ROWS):
        return is_settled
    is_full = len(cells) >= ENOUGH_ROWS and 0 not in values
    if not is_settled and (is_full or (at == 0 and len(cells) > 2 and counts_up(cells))):
        raise InputError(
            f"the column {name!r} may hold ids or amounts, and not an item's quantities. Leave "
            f"each such column out with {option('ignore', at + 1)}, or give 0 to keep them all."
        )
    return True


def _has_item_rows(names: Sequence[str], firsts: Sequence[str]) -> bool:
    """A pivot table can be laid either way round."""
    if set(map(quantity, firsts)) <= {0, 1} or name_key(names[0]) in BASKET_NAMES:
        return False
    stems = {re.sub(r"\d+$", "", name_key(name)) for name in names[1:] if not names_no_item(name)}
    heads_baskets = len(stems) == 1 and stems <= {*BASKET_NAMES, "t"} and all(map(is_word, firsts))
    return heads_baskets or name_key(names[0]) in ITEM_NAMES


def transposed() -> InputError:
    return InputError(
        "it seems to have an item in each row and a basket in each column. Transpose it, or give "
        f"{option('layout', 'matrix')} if each row is a basket."
    )


def _refuse_padded_numbers(rows: Sample) -> None:
    noughts = [[quantity(cell) == 0 for cell in row] for row in rows if row]
    is_padded = all(row == sorted(row) and not row[0] for row in noughts)
    if len(noughts) < 3 or not is_padded:
        return
    if any(quantity(row[0]) > 1 or any(map(is_word, row[1:])) for row in rows if row):
        fill = next((row[-1] for row in rows if row and quantity(row[-1]) == 0), "0")
        raise InputError(
            "its noughts all follow the other cells, which may be items and not quantities. If "
            f"they are items, give {option('missing', fill)}. Otherwise give the layout 'matrix'."
        )
