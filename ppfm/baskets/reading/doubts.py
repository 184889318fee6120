"""Signs, in the grouped purchases of a whole table, that the wrong columns were read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppfm.baskets.reading.cells import Cells
from ppfm.baskets.reading.heads import ENOUGH_ROWS, Plan
from ppfm.baskets.reading.hints import PADDINGS, has_digit, option
from ppfm.baskets.reading.roles import day_of
from ppfm.errors import InputError


def refuse_trivial(baskets: Cells, rows: int, plan: Plan) -> None:
    sizes = np.diff(baskets.starts)
    if len(sizes) == rows > 1:
        raise InputError(
            f"no basket has two rows, so column {plan.keys[0] + 1} cannot group purchases. Name "
            "the basket's column. If a cell lists several items, give what parts them, such as "
            f"{option('split', ',')}. If each basket has just one item, give the layout 'long'."
        )
    if len(sizes) >= ENOUGH_ROWS and 2 < sizes.min() == len(_used(baskets.raw)) == sizes.max():
        raise InputError(
            "every basket has a row for every item. If a column says how many were bought, name "
            f"it Quantity. If all were bought, give {option('layout', 'long')}."
        )


def _used(numbers: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.bincount(numbers))


def refuse_missing_ids(ids: np.ndarray, labels: Sequence[Any]) -> None:
    """Rows whose id is a database's NULL would make one giant basket."""
    found = {labels[number] for number in ids.tolist()}.intersection(PADDINGS)
    numbered = sum(has_digit(str(labels[number])) for number in ids[:ENOUGH_ROWS])
    if found and 2 * numbered > len(ids[:ENOUGH_ROWS]):
        raise InputError(
            f"some rows have the basket {min(found)!r}, which may stand for none. Fill them in or "
            f"delete them. If it is an id, give {option('missing', '')}."
        )


def refuse_row_numbers(baskets: Cells, labels: Sequence[Any], name: str) -> None:
    """Many exports head "Item" a row's id, or its place in the order: 1, 2, 3 or 10, 20, 30."""
    used, sizes = _used(baskets.raw), np.diff(baskets.starts)
    if len(sizes) < ENOUGH_ROWS or not all(str(labels[n]).isdecimal() for n in used):
        return
    values = np.zeros(len(labels))
    values[used] = [float(labels[n]) for n in used]
    step = values[values > 0].min(initial=np.inf)
    highest = np.maximum.reduceat(values[baskets.raw], baskets.starts[:-1][sizes > 0])
    is_counted = highest <= step * sizes[sizes > 0]
    starts_at_one = step in (1, 10, 100, 1000, 10000) and not np.any(values % step)
    if len(used) == len(baskets.raw) or (starts_at_one and is_counted.mean() > 0.8):
        raise InputError(
            f"the column {name!r} seems to number the rows, or each basket's lines. Name the "
            "column of the items (--item; item= in Python)."
        )


def refuse_restarts(
    firsts: np.ndarray, occasions: np.ndarray, baskets: int, labels: Sequence[Any], plan: Plan
) -> None:
    """Receipts are often numbered afresh each day. `firsts` has the first row of each row's id."""
    keys, ticking = [plan.names[plan.keys[0]]], []
    for at, own in zip(plan.occasions, occasions, strict=True):
        first = own[firsts]
        rows = np.flatnonzero((own != first) & (own >= 0) & (first >= 0))
        numbers, places = np.unique(np.stack([own[rows], first[rows]]), return_inverse=True)
        days = np.unique([day_of(labels[n]) for n in numbers.tolist()], return_inverse=True)[1]
        differs = np.not_equal(*days[places].reshape(2, -1))
        if 10 * len(np.unique(firsts[rows[differs]])) > baskets:
            keys.append(plan.names[at])
            if not differs.all():  # its times also differ within a day
                ticking.append(plan.names[at])
    if len(keys) > 1:
        typed = " ".join(f"--basket {name!r}" for name in keys)
        cut = f"cut {ticking[0]!r} to the day, and " if ticking else ""
        raise InputError(
            f"the same {keys[0]!r} often stands beside more than one {keys[1]!r}. If its numbers "
            f"start afresh, {cut}give {typed} (basket={keys} in Python). If not, give "
            f"{option('basket', keys[0])}."
        )
