"""In a table with a basket a row, the cells that are no items: ids, dates and padding."""

import re
from collections import Counter
from itertools import chain

from ppfm.baskets.reading.heads import ENOUGH_ROWS, Head, Plan
from ppfm.baskets.reading.hints import (
    PADDINGS,
    Hints,
    counts_up,
    has_digit,
    is_date,
    option,
    places,
)
from ppfm.baskets.reading.titles import is_numbers, numbers_items, other_columns, rows_above
from ppfm.dialects import Sample, split_list
from ppfm.errors import InputError


def plan(head: Head, hints: Hints) -> Plan:
    top = rows_above(head, hints) if hints.header_rows is None else hints.header_rows
    names = list(next(filter(any, reversed(head.rows[:top])), []))
    rows = [row for row in head.rows[top:] if any(row)]
    width = max(map(len, [names, *rows]))
    if hints.item is not None:
        if not hints.split:
            raise InputError("the layout 'ragged' has no item column. Leave one of them out.")
        kept = places([hints.item], names, width)
        return Plan("ragged", top, [at in kept for at in range(width + 1)])
    skipped = {*places(hints.no_items, names, width), *other_columns(names, rows)}
    items = rows
    if skipped:
        items = [["" if at in skipped else cell for at, cell in enumerate(row)] for row in rows]
    missing = _padding(items, head) if hints.missing is None else hints.missing
    if mark := hints.split:
        items = [[item for cell in row for item in split_list(cell, mark)] for row in items]
    if not hints.keeps_doubtful:
        _refuse_dates(items)
        _refuse_amounts(items)
        _refuse_addresses(items)
        if str(hints.basket) != "0" and not numbers_items(names, rows):
            _refuse_ids(items, min(set(range(width + 1)) - skipped))
    if hints.split is None and hints.separator is None and hints.layout != "fimi":
        _refuse_lists(items)
    wanted = [at not in skipped for at in range(max(skipped, default=-1) + 2)]
    return Plan("ragged", top, wanted, missing=missing)


def _padding(rows: Sample, head: Head) -> str:
    """The word, such as R's NA, that fills short rows up to the width of the longest."""
    if len(rows) < 2 or len(set(map(len, rows))) > 1 or head.is_frame:
        return ""
    lasts = {row[-1] for row in rows}
    for word in [word for word in PADDINGS if word in lasts]:
        marks = [[cell == word for cell in row if cell] for row in rows]
        is_trailing = all(row == sorted(row) for row in marks)
        repeats = any(sum(row) > 1 for row in marks)
        if repeats and (is_trailing or f'"{word}"'.encode() in head.text):
            return word
        if repeats or (is_trailing and "" not in lasts):
            raise InputError(
                f"the word {word!r} may be an item, or may fill empty cells. If it fills them, "
                f"give {option('missing', word)}. If it is an item, give {option('missing', '')}."
            )
    return ""


def _refuse_dates(rows: Sample) -> None:
    dates = {cell for cell in set(chain.from_iterable(rows)) if len(cell) > 3 and is_date(cell)}
    dated = [[at for at, cell in enumerate(row) if cell in dates] for row in rows] if dates else []
    if dated and sum(map(bool, dated)) > 0.8 * len(rows):
        at = Counter(chain.from_iterable(dated)).most_common(1)[0][0]
        example = next(row[at] for row, found in zip(rows, dated, strict=True) if at in found)
        raise InputError(
            f"column {at + 1} holds dates or times, such as {example!r}. If a row is a purchase, "
            "give --basket and --item (basket= and item= in Python). If it is a basket, leave "
            f"each such column out with {option('ignore', at + 1)}, or give 0 to keep them all."
        )


def _refuse_amounts(rows: Sample) -> None:
    if len(rows) < ENOUGH_ROWS or "." not in "".join(chain.from_iterable(rows[:ENOUGH_ROWS])):
        return
    filled = [list(filter(None, row)) or [""] for row in rows]
    lasts = [row[-1] for row in filled if len(row) > 1 and re.fullmatch(r"\d+\.\d+", row[-1])]
    if len(lasts) > 0.8 * len(rows) and not any(is_numbers(row[-2:-1]) for row in filled):
        raise InputError(
            f"its rows end in amounts, such as {lasts[0]!r}. Remove them, or give "
            f"{option('ignore', 0)} if they are items."
        )


def _refuse_addresses(rows: Sample) -> None:
    """A regular customer's address would be frequent enough to be published."""
    if not any("@" in "".join(row) for row in rows[:ENOUGH_ROWS]):
        return
    counts = [sum(bool(re.fullmatch(r"\S+@\S+\.\w+", cell)) for cell in row) for row in rows]
    if 2 * counts.count(1) > len(rows):
        raise InputError(
            "most rows have one e-mail address. Remove them, or leave their column out with "
            f"--ignore. If they are items, give {option('ignore', 0)}."
        )


def _refuse_ids(rows: Sample, at: int) -> None:
    """`at` is the first column that has not been left out."""
    rows = [row[at:] or [""] for row in rows] if at else rows
    firsts = [row[0] for row in rows]
    if len(firsts) < 2 or not all(firsts):
        return
    is_distinct = len(set(firsts)) == len(firsts)
    if not is_distinct and is_numbers(list(chain.from_iterable(rows[:ENOUGH_ROWS]))):
        return
    rest = [cell for row in rows for cell in row[1:] if cell]
    others = set(rest)
    is_apart = others.isdisjoint(firsts)
    are_codes = all(has_digit(cell) and cell.count(" ") < 2 for cell in firsts)
    is_unlike = are_codes and sum(map(has_digit, others)) < 0.2 * len(others)
    is_rising = firsts == sorted(firsts, key=lambda cell: (len(cell), cell))
    recurs = is_apart and len(rest) >= 2 * len(others)
    are_people = len(set(firsts)) >= 5 and len(rows) >= ENOUGH_ROWS and not is_numbers(firsts)
    if others and (
        (is_apart and is_unlike and (len(set(firsts)) > 2 or counts_up(firsts)))
        or (counts_up(firsts) and len(firsts) >= (3 if is_apart else ENOUGH_ROWS))
        or (recurs and is_distinct and len(firsts) >= 5 and (is_rising or not is_numbers(firsts)))
        or (recurs and are_people)
    ):
        mend = f"{option('ignore', at + 1)} as well" if at else option("basket", 1)
        raise InputError(
            f"column {at + 1} looks like basket ids or people's names. If a row is a purchase, "
            f"give --basket and --item. If it is a basket, leave the column out with {mend}, or "
            "give 0 if it holds items."
        )


def _refuse_lists(rows: Sample) -> None:
    if any(len(row) - row.count("") > 1 for row in rows):
        return
    cells = [max(row) for row in rows]
    for mark, pattern in [
        (",", ",|^[\\[{].*[]}]$"),
        (";", ";"),
        ("|", r"\|"),
        (" ", r"^\d+( \d+)+$"),
    ]:
        lists = [cell for cell in cells if re.search(pattern, cell)]
        if 2 * len(lists) >= len(rows) > 0:
            raise InputError(
                f"it has a whole list in one cell, such as {lists[0][:40]!r}. Give "
                f"{option('split', mark)}, or {option('split', '')} if that is one item's name."
            )
