"""Python's lists, matrices and frames as rows of numbered labels."""

from __future__ import annotations

import re
import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from ppfm.baskets.reading.layouts import ITEM_NAMES, Options, Plan, quantity
from ppfm.baskets.reading.spool import catalogue_of, factorise, is_padding
from ppfm.baskets.reading.tokenizer import BLANK, Cells
from ppfm.baskets.rows import Rows
from ppfm.errors import InputError
from ppfm.tables import Table, frame_table, to_pandas, whole, words

if TYPE_CHECKING:
    import pandas as pd

LISTS = list | tuple | set | frozenset | np.ndarray


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") or (hasattr(data, "schema") and hasattr(data, "read_all"))


def plain_rows(data: Any, options: Options) -> tuple[tuple[Hashable, ...], Rows] | None:
    """The catalogue and rows of lists or of a one-hot matrix, or None if the data is a table."""
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(data):
        if data.ndim != 2:
            raise InputError("The sparse array is no matrix. Give it a row for each basket.")
        matrix, codes = sparse.csr_array(data > 0), np.arange(data.shape[1])
        return tuple(codes.tolist()), Rows.recoded(matrix.indptr, matrix.indices, codes, len(codes))
    is_plain = replace(options, layout=None, distortion=None) in (Options(), Options(customer=0))
    if isinstance(data, np.ndarray) and data.ndim == 2:
        if is_plain and options.layout in (None, "matrix") and _is_one_hot(data):
            cells = _by_rows(list(map(np.flatnonzero, np.asarray(data).T)), len(data))
            return tuple(range(data.shape[1])), Rows(cells.starts, cells.raw, data.shape[1])
        return None
    if is_frame(data):
        return None
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise InputError(
            f"Baskets cannot be made from a {type(data).__name__}. Give lists of items, a frame "
            "or a sparse matrix; ppfm.read_baskets opens a file."
        )
    if not is_plain or options.layout not in (None, "ragged"):
        return None
    starts, raw, labels = factorise(data.to_pylist() if hasattr(data, "to_pylist") else data)
    if len(starts) > 2 and starts[1] > 1 and np.all(np.diff(starts) == starts[1]):
        _judge_even_lists(raw.reshape(len(starts) - 1, -1), labels, options)
    items, recode = catalogue_of([None if is_padding(label) else label for label in labels])
    return items, Rows.recoded(starts, raw, recode, len(items))


def _is_one_hot(values: Any) -> bool:
    if not isinstance(values.dtype, np.dtype) or values.dtype.kind not in "iuf":
        return values.dtype.kind == "b"
    return bool(np.all((values == 0) | (values == 1)))


def _judge_even_lists(grid: np.ndarray, labels: list, options: Options) -> None:
    """Lists of one length may be a matrix, or may have been filled up with empty strings."""
    is_binary = (
        set(labels) in ({0, 1}, {"0", "1"}) and min(grid.shape) > 2 and np.any(grid != grid[0])
    )
    if not options.layout and (
        is_binary or all(isinstance(each, bool | np.bool_) for each in labels)
    ):
        raise InputError(
            "These lists are equally long and hold only 0 and 1. Give layout='matrix' if they are "
            "one-hot, or layout='ragged' if 0 and 1 are items."
        )
    for at in (at for at, label in enumerate(labels) if isinstance(label, str) and not label):
        gaps = grid == at
        if not gaps[:, 0].all() and np.all(gaps[:, :-1] <= gaps[:, 1:]):
            labels[at] = None


def table_of(data: Any, source: str, options: Options, calls: tuple[str, str]) -> Table:
    """A frame, an array or lists as a table, with the columns in `options` given by place."""
    import pandas as pd

    if not is_frame(data):
        if isinstance(data, list | tuple) and {*map(type, data)} <= {list, tuple}:
            data = dict(enumerate(zip_longest(*data)))  # pandas deprecates padding them
        return frame_table(pd.DataFrame(data), source, options, calls)
    frame = to_pandas(data)
    if frame.size and (frame.index[-1], frame.columns[-1]) == ("All", "All"):
        frame = frame.iloc[:-1, :-1]  # the margins of a pivot table
    if any(name in options.columns and name not in frame for name in frame.index.names if name):
        frame = frame.reset_index()
    names = frame.columns.tolist()
    are_names = options.item is not None and 0 in (*options.basket, options.item)

    def place(column: Any) -> Any:
        if not isinstance(column, int) or column not in names:
            return column
        at = names.index(column) + 1
        if column != at and 0 < column <= len(names) and not are_names:
            raise InputError(
                f"{column} may be a column's name, or its place from 1. For a place, write it as "
                f"the string '{column}'. For the column named {column}, write '{at}'."
            )
        return str(at) if column or are_names else column

    placed: dict[str, Any] = {
        role: list(map(place, given))
        if isinstance(given := getattr(options, role), tuple)
        else place(given)
        for role in ("basket", "ignore", "item", "customer", "label")
    }
    return frame_table(frame, source, replace(options, **placed), calls)


def evident_plan(table: Table) -> Plan | None:
    """The plan that a frame's types give away: a one-hot matrix, or a column of lists."""
    frame, options = table.frame, table.options
    if (
        not options.layout
        and frame.columns.name
        and re.fullmatch("|".join(ITEM_NAMES), words(frame.index.name))
    ):
        way = "each row is a basket after all", {"layout": "matrix"}
        raise table.refusal("each row seems to be an item. Transpose the table", way)
    columns = [column for _, column in frame.items()]
    is_free = not options.columns and options.layout in (None, "matrix")
    if is_free and all(
        _is_one_hot(each.dropna() if each.dtype.kind == "f" else each) for each in columns
    ):
        return Plan("matrix", item=list(range(len(columns))))
    lists = [
        at
        for at in table.places(options.item) or range(len(columns))
        if columns[at].dtype.kind == "O"
        and any(isinstance(cell, LISTS) for cell in columns[at].head(100))
    ]
    if len(lists) > 1:
        ways = ((f"{table.name(at)!r} lists the items", {"item": table.name(at)}) for at in lists)
        raise table.refusal("several columns hold lists", *ways)
    if not lists:
        return None
    basket = table.places(*options.basket)
    return Plan("long" if basket else "ragged", item=lists, basket=basket, has_lists=True)


def cells_of(table: Table, plan: Plan, wanted: Sequence[bool]) -> tuple[Cells, list[Any]]:
    """The wanted columns of a frame. A cell that holds a list is a label of its own."""
    frame, labels = table.frame, []
    grid = np.full(frame.shape, BLANK, np.int32)
    for at in np.flatnonzero(wanted[: frame.shape[1]]).tolist():
        if plan.has_lists and at in plan.item:
            grid[:, at] = np.arange(len(frame)) + len(labels)
            labels += frame.iloc[:, at].tolist()
            continue
        numbers, values = _factorised(table, at)
        is_blank = np.array([*(str(each).strip() in ("", plan.missing) for each in values), True])
        grid[:, at] = np.where(is_blank[numbers], BLANK, numbers + len(labels))
        labels += values
    return Cells(np.arange(len(frame) + 1) * frame.shape[1], grid.ravel()), labels


def matrix_of(table: Table, plan: Plan) -> Cells:
    """For each row of a frame of flags or quantities, which of the item columns it holds."""
    holders = []
    for at in plan.item:
        column: pd.Series = table.frame.iloc[:, at]
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            holders.append(np.flatnonzero(column.to_numpy() > 0))
            continue
        numbers, values = _factorised(table, at)
        texts = [str(value).strip() for value in values]
        amounts = np.array([*(0 if text == plan.missing else quantity(text) for text in texts), 0])
        if np.isnan(amounts).any():
            raise plan.no_quantity(table, at, texts[np.isnan(amounts).argmax()])
        holders.append(np.flatnonzero((amounts > 0)[numbers]))
    return _by_rows(holders, len(table.frame))


def _factorised(table: Table, at: int) -> tuple[np.ndarray, list[Any]]:
    try:
        numbers, values = table.frame.iloc[:, at].factorize()
    except TypeError as error:
        raise table.refusal(f"column {table.name(at)!r} has a cell that is no label") from error
    return numbers, list(map(whole, values.tolist()))


def _by_rows(holders: list[np.ndarray], length: int) -> Cells:
    """Rows from the list of the rows that hold each item."""
    codes = np.repeat(np.arange(len(holders)), [len(rows) for rows in holders])
    return Cells.grouped(np.concatenate([np.zeros(0, np.int64), *holders]), codes, length)
