"""Grouping a table with a purchase a row into baskets."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from ppfm.baskets.reading import doubts
from ppfm.baskets.reading.cells import BLANK, Cells
from ppfm.baskets.reading.encoding import from_pairs
from ppfm.baskets.reading.heads import Plan
from ppfm.baskets.reading.hints import Hints, quantity
from ppfm.baskets.reading.parsing import baskets_in_rows
from ppfm.errors import InputError

MAX_PURCHASES = 100_000_000  # since they are grouped in memory


def purchases_in_rows(
    parts: Iterable[Cells], labels: list[Any], plan: Plan, hints: Hints
) -> tuple[Cells, list[Any]]:
    """The baskets, in the order of their first rows, and the labels with those of ids blanked."""
    columns = _gather(parts, labels, plan, hints.keep_blank)
    items, ids = columns[0], _as_ids(columns[1], labels)
    for key in columns[2 : len(plan.keys) + 1]:
        joined = ids.astype(np.int64) * len(labels) + _as_ids(key, labels)
        ids = np.unique(joined, return_inverse=True)[1]
    firsts = np.full(ids.max(initial=0) + 1, len(ids), np.int32)
    np.minimum.at(firsts, ids, np.arange(len(ids), dtype=np.int32))
    baskets = int(np.count_nonzero(firsts < len(ids)))
    ranks = np.argsort(np.argsort(firsts)).astype(np.int32)
    grouped = baskets_in_rows(Cells(*from_pairs(ranks[ids], items, baskets)), True)
    if hints.layout is None and not hints.split:
        doubts.refuse_trivial(grouped, len(ids), plan)
    if hints.missing is None:
        doubts.refuse_missing_ids(columns[1, firsts[firsts < len(ids)]], labels)
    if hints.item is None and len(plan.names) > 2:
        doubts.refuse_row_numbers(grouped, labels, plan.names[plan.item])
    if plan.occasions:
        doubts.refuse_restarts(firsts[ids], columns[len(plan.keys) + 1 :], baskets, labels, plan)
    is_item = np.zeros(len(labels) + 1, bool)
    is_item[items] = True
    return grouped, [
        label if is_used else "" for label, is_used in zip(labels, is_item.tolist(), strict=False)
    ]


def _gather(parts: Iterable[Cells], labels: list[Any], plan: Plan, keep_blank: bool) -> np.ndarray:
    """The items, then the columns that name their baskets, then their occasions."""
    wanted = [plan.item, *plan.keys, *plan.occasions]
    gathered, count = [np.zeros((len(wanted), 0), np.int32)], 0
    for cells in parts:
        columns = np.stack([cells.column(at) for at in wanted])
        items, has_basket = columns[0], columns[1 : len(plan.keys) + 1].min(axis=0) >= 0
        if len(orphans := np.flatnonzero(~has_basket & (items >= 0))):
            raise InputError(
                f"row {cells.first + orphans[0]} has an item but no basket. Fill in its basket."
            )
        is_kept = has_basket if keep_blank else items >= 0
        if plan.amount is not None:
            amounts = cells.column(plan.amount)
            noughts = [n for n in np.unique(amounts) if n >= 0 and quantity(str(labels[n])) == 0]
            items[np.isin(amounts, noughts)] = BLANK
        gathered.append(columns[:, is_kept])
        if (count := count + gathered[-1].shape[1]) > MAX_PURCHASES:
            raise InputError(
                f"there are over {MAX_PURCHASES:,} purchases, the limit for the long layout. "
                "Write a basket a row, which has no limit."
            )
    return np.concatenate(gathered, axis=1)


def _as_ids(column: np.ndarray, labels: list[Any]) -> np.ndarray:
    """One number for each different label. Joined exports can write the id 7 as 7.0 too."""
    used = np.flatnonzero(np.bincount(column)).tolist()
    ids = (each.removesuffix(".0") if type(each := labels[at]) is str else each for at in used)
    first: dict[Hashable, int] = {}
    merged = np.zeros(len(labels), np.int32)
    merged[used] = list(map(first.setdefault, ids, used))
    return merged[column]
