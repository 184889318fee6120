"""Cells into rows of labels' numbers, where a row is a basket."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from ppfm.baskets.granules import starts_of
from ppfm.baskets.reading.cells import BLANK, SKIPPED, Cells
from ppfm.baskets.reading.encoding import factorise
from ppfm.baskets.reading.heads import Plan
from ppfm.baskets.reading.hints import option, quantity
from ppfm.baskets.reading.spelling import tidy_all
from ppfm.dialects import split_list
from ppfm.errors import InputError


def baskets_in_rows(cells: Cells, keep_blank: bool) -> Cells:
    """A row is a basket. It may be empty if it has an id, or if `keep_blank`."""
    has_gaps = len(cells.raw) > 0 and cells.raw.min() < 0
    is_kept = cells.filled() if has_gaps else np.diff(cells.starts) > 0
    starts, raw, _ = cells.only(cells.raw >= 0) if has_gaps else cells
    return Cells(starts if keep_blank else starts[np.append(True, is_kept)], raw)


def items_in_columns(
    parts: Iterable[Cells], labels: list[str], plan: Plan, keep_blank: bool
) -> Iterator[Cells]:
    """Rows of flags or quantities, as the numbers of their item columns. `labels` may grow."""
    code_of = (np.cumsum(plan.wanted) - 1).astype(np.int32)
    least, width = int(np.flatnonzero(plan.wanted).max(initial=0)) + 1, len(plan.names)
    values = np.zeros(2)  # ends with those of SKIPPED and BLANK
    for cells in parts:
        if new := labels[len(values) - 2 :]:
            values = np.concatenate([values[:-2], list(map(quantity, new)), values[-2:]])
        widths, is_filled = np.diff(cells.starts), cells.filled()
        spare = cells.column(width) == SKIPPED if widths.max(initial=0) > width else False
        if len(odd := np.flatnonzero(is_filled & ((widths < least) | spare))):
            raise InputError(f"row {cells.first + odd[0]} is not {width} cells wide. Mend it.")
        found = np.flatnonzero(~(values <= 0)[cells.raw])
        starts = np.searchsorted(found, cells.starts)
        rows = np.repeat(np.arange(len(widths)), np.diff(starts))
        columns = found - cells.starts[rows]
        if len(bad := np.flatnonzero(np.isnan(values[cells.raw[found]]))):
            at = bad[0]
            raise InputError(
                f"row {cells.first + rows[at]} has {labels[cells.raw[found[at]]]!r} under "
                f"{plan.names[columns[at]]!r}. {not_a_quantity(int(columns[at]))}"
            )
        is_kept = widths > 1 if keep_blank and width > 1 else is_filled
        yield Cells(starts[np.append(True, is_kept)], code_of[columns])


def not_a_quantity(column: int) -> str:
    return (
        "A matrix holds quantities, or true and false. Mend the cell, or leave its column out "
        f"with {option('ignore', column + 1)}."
    )


def split_lists(cells: Cells, labels: list[Any], mark: str) -> tuple[Cells, list[Any]]:
    """The same baskets, where each label is a list of items."""
    lists = (
        tidy_all(split_list(each, mark)) if isinstance(each, str) else [each] for each in labels
    )
    list_starts, members, items = factorise(lists)
    sizes = np.diff(list_starts)[cells.raw]
    ends = starts_of(sizes)
    places = np.arange(ends[-1]) + np.repeat(list_starts[cells.raw] - ends[:-1], sizes)
    return Cells(ends[cells.starts], members[places]), items


def joined(parts: Iterable[Cells]) -> Cells:
    parts = [Cells(np.zeros(1, np.int64), np.full(0, BLANK, np.int32)), *parts]
    starts = starts_of(np.concatenate([np.diff(cells.starts) for cells in parts]))
    return Cells(starts, np.concatenate([cells.raw for cells in parts]))
