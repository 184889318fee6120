"""Python's lists, matrices and frames as rows of numbered labels."""

import re
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from ppfm.baskets.reading.layouts import CUSTOMER_NAMES, ITEM_NAMES, Options, Plan
from ppfm.baskets.reading.spool import catalogue_of, factorise, is_padding
from ppfm.baskets.reading.tokenizer import BLANK, Cells
from ppfm.baskets.rows import Rows
from ppfm.errors import InputError
from ppfm.tables import Table, frame_table, to_pandas, whole, words


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") or hasattr(data, "read_all")


def plain_rows(data: Any, options: Options) -> tuple[tuple[Hashable, ...], Rows] | None:
    """The catalogue and rows of lists or of a one-hot matrix, or None if the data is a table."""
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(data):
        if data.ndim != 2:
            raise InputError("The sparse array is no matrix. Give it a row for each basket.")
        matrix, codes = sparse.csr_array(data > 0), np.arange(data.shape[1])
        return tuple(codes.tolist()), Rows.recoded(matrix.indptr, matrix.indices, codes, len(codes))
    if isinstance(data, str | bytes | Mapping) or not (
        isinstance(data, Iterable) or is_frame(data)
    ):
        raise InputError(
            f"Baskets cannot be made from a {type(data).__name__}. Give lists of items, a frame "
            "or a sparse matrix; ppfm.read_baskets opens a file."
        )
    if set(options.given_columns) - {0} or options.split or options.missing:
        return None
    is_pivot = getattr(getattr(data, "columns", None), "name", None) and not options.layout
    if is_pivot and re.fullmatch("|".join(ITEM_NAMES), words(data.index.name)):
        raise InputError("Each row seems to be an item. Transpose it, or give layout='matrix'.")
    if is_frame(data) or getattr(data, "ndim", 1) == 2:
        is_free = options.layout in (None, "matrix") and not _customer_levels(data)
        return _one_hot(data) if is_free else None
    if options.layout not in (None, "ragged"):
        return None
    starts, raw, labels = factorise(data.to_pylist() if hasattr(data, "to_pylist") else data)
    labels = [None if is_padding(label) else label for label in labels]
    if len(starts) > 2 and starts[1] > 1 and np.all(np.diff(starts) == starts[1]):
        grid = raw.reshape(len(starts) - 1, -1)  # perhaps a matrix, or rows filled up with ""
        is_binary = set(labels) in ({0, 1}, {"0", "1"}) and np.any(grid != grid[0])
        if is_binary and (min(grid.shape) > 2 or type(labels[0]) is bool) and not options.layout:
            raise InputError(
                "These lists are equally long and hold only 0 and 1. Give layout='matrix' if they "
                "are one-hot, or layout='ragged' if 0 and 1 are items."
            )
        if "" in labels and np.all(np.diff((grid == labels.index("")).astype(np.int8)) >= 0):
            labels[labels.index("")] = None
    items, recode = catalogue_of(labels)
    return items, Rows.recoded(starts, raw, recode, len(items))


def _customer_levels(data: Any) -> list[str]:
    """The levels of a frame's index that name customers, some of whom have several rows."""
    names = getattr(getattr(data, "index", None), "names", ())
    names = [name for name in names if re.fullmatch("|".join(CUSTOMER_NAMES), words(name))]
    return [
        name
        for name in names
        if name not in data and not data.index.get_level_values(name).is_unique
    ]


def _one_hot(data: Any) -> tuple[tuple[Hashable, ...], Rows] | None:
    """The quick way for an array or frame of only 0 and 1."""
    columns = to_pandas(data).items() if is_frame(data) else enumerate(np.asarray(data).T)
    items, holders, length = [], [np.zeros(0, np.int64)], 0
    for item, column in columns:
        values = np.nan_to_num(np.asarray(column)) if column.dtype.kind in "biuf" else None
        if (
            values is None
            or values.dtype == object
            or (values.dtype != bool and np.any(values * values != values))
        ):
            return None
        items.append(item)
        holders.append(np.flatnonzero(values))
        length = len(values)
    codes = np.repeat(np.arange(len(items)), list(map(len, holders[1:])))
    starts, raw, _ = Cells.grouped(np.concatenate(holders), codes, length)
    return distinct(items), Rows(starts, raw, len(items))


def distinct(items: list[Hashable]) -> tuple[Hashable, ...]:
    for item in (item for item, count in Counter(items).items() if count > 1):
        raise InputError(f"The item {item!r} has two columns. Merge them or rename one.")
    return tuple(items)


def table_of(data: Any, source: str, options: Options) -> Table:
    """A frame, an array or lists as a table."""
    import pandas as pd

    if not is_frame(data):
        if isinstance(data, list | tuple) and {*map(type, data)} <= {list, tuple}:
            data = dict(enumerate(zip_longest(*data)))  # pandas deprecates padding them
        return frame_table(pd.DataFrame(data), source, options)
    frame, given = to_pandas(data), options.given_columns
    if frame.size and (frame.index[-1], frame.columns[-1]) == ("All", "All"):
        frame = frame.iloc[:-1, :-1]  # the margins of a pivot table
    if any(name in given and name not in frame for name in frame.index.names if name):
        frame = frame.reset_index()
    frame = frame.assign(
        **{name: frame.index.get_level_values(name) for name in _customer_levels(frame)}
    )
    if (
        options.item is not None
        and 0 in (*options.basket, options.item)
        and frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    ):
        basket = [int(each) + 1 for each in options.basket]  # only as names can these include 0
        options = replace(options, basket=basket, item=int(options.item) + 1)
    elif any(each in range(1, frame.shape[1] + 1) and each in frame for each in given):
        raise InputError(
            "This frame's columns are named by numbers, so a number could mean two of them. "
            "Give a column's place from 1 as a string, such as '1' for the first."
        )
    return frame_table(frame, source, options)


def list_columns(table: Table) -> list[int]:
    """The column of a frame that holds Python's lists, if there is one."""
    if table.text:
        return []
    table.start_at(1)
    first = table.frame.head(100).to_numpy(object)
    among = table.places(table.options.item) or range(first.shape[1])
    lists = list | tuple | set | frozenset | np.ndarray
    found = [at for at in among if any(isinstance(cell, lists) for cell in first[:, at])]
    if found[1:]:
        ways = {f"the items are in {name!r}": {"item": name} for name in map(table.name, found)}
        raise table.refusal("several columns hold lists", ways)
    return found


def cells_of(table: Table, plan: Plan, columns: set[int]) -> tuple[Cells, list[Any]]:
    """Some columns of a frame. A cell that holds a list is a label of its own."""
    frame, labels = table.frame, list[Any]()
    grid = np.full(frame.shape, BLANK, np.int32)
    for at in sorted(columns):
        column = frame.iloc[:, at]
        try:
            codes, values = (
                (np.arange(len(frame)), column) if [at] == plan.has_lists else column.factorize()
            )
        except TypeError as error:
            raise table.refusal(f"column {table.name(at)!r} has a cell that is no label") from error
        values = list(map(whole, values.tolist()))
        is_blank = [isinstance(each, str) and each.strip() in ("", plan.missing) for each in values]
        grid[:, at] = np.where(np.array([*is_blank, True])[codes], BLANK, codes + len(labels))
        labels += values
    return Cells(np.arange(len(frame) + 1) * frame.shape[1], grid.ravel()), labels
