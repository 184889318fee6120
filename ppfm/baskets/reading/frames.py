"""Baskets in a pandas frame, or in a Parquet file that is read as one."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ppfm.baskets.reading import layouts, parsing
from ppfm.baskets.reading.cells import BLANK, Cells
from ppfm.baskets.reading.columns import transposed
from ppfm.baskets.reading.encoding import Encoded, factorise, from_codes, from_columns
from ppfm.baskets.reading.heads import SAMPLE_ROWS, Head, Plan
from ppfm.baskets.reading.hints import ITEM_NAMES, TOTALS, Hints, places, quantity
from ppfm.baskets.reading.purchases import purchases_in_rows
from ppfm.dialects import name_key
from ppfm.errors import InputError

_LISTS = list | tuple | set | frozenset | np.ndarray


def encode_frame(frame: pd.DataFrame, hints: Hints, has_names: bool = True) -> Encoded:
    """Without `has_names`, the columns' numbers are pandas's and not the user's."""
    if frame.empty:
        return from_columns(frame.columns.tolist(), [], len(frame))
    given = [hints.basket, *hints.within, hints.item]
    if any(name in given and name not in frame for name in frame.index.names if name):
        frame = frame.reset_index()
    if hints == Hints() and _is_item_pivot(frame):
        raise transposed()
    if hints == Hints(hints.layout) and hints.layout in (None, "matrix") and _is_one_hot(frame):
        wanted = [True] * frame.shape[1]
        return _from_matrix(frame, Plan("matrix", 1, wanted))
    if has_names:
        hints = _by_number(hints, frame.columns.tolist())
    if (lists := _list_column(frame, hints)) is not None:
        return _from_lists(frame, lists, hints)
    if re.fullmatch(TOTALS, str(frame.index[-1])) and frame.index[-1] == frame.columns[-1]:
        frame = frame.iloc[:-1, :-1]  # the margins of a pivot table
    rows = [list(map(_text, row)) for row in frame.head(SAMPLE_ROWS).to_numpy(object).tolist()]
    head = Head([list(map(str, frame.columns)), *rows], is_frame=True)
    plan = layouts.plan(head, replace(hints, header_rows=1))
    if plan.layout == "matrix":
        return _from_matrix(frame, plan)
    wanted = [plan.wanted[min(at, len(plan.wanted) - 1)] for at in range(frame.shape[1])]
    cells, labels = _cells(frame, wanted, plan.missing)
    if plan.layout == "long":
        cells, labels = purchases_in_rows([cells], labels, plan, hints)
    else:
        cells = parsing.baskets_in_rows(cells, keep_blank=True)
    if hints.split:
        cells, labels = parsing.split_lists(cells, labels, hints.split)
    return from_codes(cells.starts, cells.raw, [None if each == "" else each for each in labels])


def _by_number(hints: Hints, names: list[Any]) -> Hints:
    """In a frame, a number can be a column's name as well as its place from 1."""
    are_names = hints.item is not None and 0 in (hints.basket, hints.item)

    def number(column: Any) -> Any:
        if column is None or column not in names:
            return column
        place = names.index(column) + 1
        if column != place and column in range(len(names) + 1) and not are_names:
            raise InputError(
                f"{column} may be a column's name, or its place from 1. For a place, write it as "
                f"the string '{column}'. For the column named {column}, write '{place}'."
            )
        return place

    basket, ignore = map(number, [hints.basket, *hints.within]), map(number, hints.ignored)
    return replace(hints, basket=list(basket), item=number(hints.item), ignore=list(ignore))


def _is_item_pivot(frame: pd.DataFrame) -> bool:
    return frame.columns.name is not None and name_key(str(frame.index.name)) in ITEM_NAMES


def _is_one_hot(frame: pd.DataFrame) -> bool:
    return all(kind == np.dtype(bool) for kind in frame.dtypes) or all(
        column.dtype.kind in "biuf" and (column.isin([0, 1]) | column.isna()).all()
        for _, column in frame.items()
    )


def _text(value: Any) -> str:
    return "" if pd.isna(value) is True else str(_whole(value))


def _whole(value: Any) -> Any:
    """pandas turns whole numbers into floats wherever one is missing."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _list_column(frame: pd.DataFrame, hints: Hints) -> int | None:
    names = list(map(str, frame.columns))
    found = [
        at
        for at in places([hints.item], names, len(names)) or range(len(names))
        if (column := frame.iloc[:, at]).dtype.kind == "O"
        and any(isinstance(cell, _LISTS) for cell in column.head(SAMPLE_ROWS).tolist())
    ]
    if len(found) > 1:
        raise InputError(
            f"the columns {[names[at] for at in found]} all hold lists. Name that of the items "
            "(--item; item= in Python)."
        )
    return found[0] if found else None


def _from_lists(frame: pd.DataFrame, at: int, hints: Hints) -> Encoded:
    """A column of lists. Rows that share an id in the column `basket` are one basket."""
    lists = [row.tolist() if isinstance(row, np.ndarray) else row for row in frame.iloc[:, at]]
    if ids := places([hints.basket, *hints.within], list(map(str, frame.columns)), frame.shape[1]):
        keys = {f"key {column}": frame.iloc[:, column].array for column in ids}
        purchases = pd.DataFrame(keys | {"item": lists}).explode("item")
        return encode_frame(purchases, Hints("long", list(keys), keep_blank=True))
    return from_codes(*factorise(lists))


def _cells(frame: pd.DataFrame, wanted: list[bool], missing: str) -> tuple[Cells, list[Any]]:
    labels: list[Any] = []
    grid = np.full(frame.shape, BLANK, np.int32)
    for at in np.flatnonzero(wanted).tolist():
        numbers, values = _factorised(frame, at)
        values = list(map(_whole, values))
        is_blank = [str(value).strip() in ("", missing) for value in values]
        grid[:, at] = np.where(np.array([*is_blank, True])[numbers], BLANK, numbers + len(labels))
        labels += ["" if blank else value for value, blank in zip(values, is_blank, strict=True)]
    return Cells(np.arange(len(frame) + 1) * frame.shape[1], grid.ravel()), labels


def _factorised(frame: pd.DataFrame, at: int) -> tuple[np.ndarray, list[Any]]:
    try:
        numbers, values = pd.factorize(frame.iloc[:, at])
    except TypeError as error:
        raise InputError(
            f"the column {frame.columns[at]!r} has a cell that is no label ({error}). Mend it."
        ) from error
    return numbers, values.tolist()


def _from_matrix(frame: pd.DataFrame, plan: Plan) -> Encoded:
    columns = np.flatnonzero(plan.wanted).tolist()
    holders = []
    for at in columns:
        column = frame.iloc[:, at]
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            holders.append(np.flatnonzero(column.to_numpy() > 0))
            continue
        numbers, values = _factorised(frame, at)
        texts = [str(value).strip() for value in values]
        amounts = np.array([*(0 if text == plan.missing else quantity(text) for text in texts), 0])
        if len(bad := np.flatnonzero(np.isnan(amounts))):
            raise InputError(
                f"the column {frame.columns[at]!r} has {values[bad[0]]!r}. "
                + parsing.not_a_quantity(at)
            )
        holders.append(np.flatnonzero((amounts > 0)[numbers]))
    return from_columns(frame.columns[columns].tolist(), holders, len(frame))
