"""Turning Python's lists, frames and matrices into a catalogue and rows of codes."""

import itertools
import sys
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ppfm.baskets.rows import Rows
from ppfm.baskets.sources import starts_of
from ppfm.errors import InputError

Encoded = tuple[tuple[Hashable, ...], Rows]


def encode(data: Any) -> Encoded:
    pandas, sparse = sys.modules.get("pandas"), sys.modules.get("scipy.sparse")
    if pandas and isinstance(data, pandas.DataFrame):
        return _from_frame(data)
    if sparse and sparse.issparse(data):
        matrix = sparse.csr_array(data > 0)
        width = matrix.shape[1]
        return tuple(range(width)), Rows.recoded(
            matrix.indptr, matrix.indices, np.arange(width), width
        )
    if isinstance(data, np.ndarray) and data.ndim == 2 and data.dtype.kind in "biuf":
        return from_columns(
            range(data.shape[1]), [_ones(column, "The array") for column in data.T], len(data)
        )
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise InputError(
            f"Baskets cannot be made from a {type(data).__name__}. Give lists of items, a one-hot "
            "frame or a sparse matrix; ppfm.read_baskets opens a file."
        )
    return from_codes(*factorise(data))


def factorise(rows: Iterable[Iterable[Hashable]]) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """The starts of the rows, a number for each of their cells, and the label of each number."""
    numbers: defaultdict[Hashable, int] = defaultdict(itertools.count().__next__)
    raw: list[int] = []
    starts = array("q", [0])
    number_of, extend, append = numbers.__getitem__, raw.extend, starts.append
    for row in rows:
        try:
            if type(row) is not list and isinstance(row, str | bytes | dict):
                raise TypeError(f"it is a {type(row).__name__}")
            extend(map(number_of, row))
        except TypeError as error:
            raise InputError(
                f"Basket {len(starts)} is not a list of items ({error}). "
                "Give each basket as a list of strings or numbers."
            ) from error
        append(len(raw))
    return np.asarray(starts), np.fromiter(raw, np.int32, len(raw)), list(numbers)


def from_codes(starts: np.ndarray, raw: np.ndarray, labels: Sequence[Any]) -> Encoded:
    """Rows of `labels[raw]`. Equal labels merge; None and NaN are padding, and are left out."""
    # Sorted, because the order of first appearance would give the first baskets away.
    items = tuple(sorted({label for label in labels if not _is_padding(label)}, key=_natural_order))
    code_of = {item: code for code, item in enumerate(items)}
    recode = np.array([code_of.get(label, -1) for label in labels], np.int32)
    return items, Rows.recoded(starts, raw, recode, len(items))


def from_pairs(baskets: np.ndarray, raw: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts and cells of `length` rows, from the basket and the code of each purchase."""
    order = np.argsort(baskets, kind="stable")
    return starts_of(np.bincount(baskets, minlength=length)), raw[order].astype(np.int32)


def from_columns(items: Iterable[Hashable], holders: list[np.ndarray], length: int) -> Encoded:
    """Rows from the list of baskets that hold each item."""
    catalogue = distinct(items)
    codes = np.repeat(np.arange(len(holders)), [len(baskets) for baskets in holders])
    baskets = np.concatenate([np.zeros(0, np.int64), *holders])
    return catalogue, Rows(*from_pairs(baskets, codes, length), len(catalogue))


def distinct(items: Iterable[Hashable]) -> tuple[Hashable, ...]:
    seen: dict[Hashable, None] = {}
    for item in items:
        if item in seen:
            raise InputError(f"The item {item!r} has two columns. Merge them or rename one.")
        seen[item] = None
    return tuple(seen)


def _from_frame(frame: Any) -> Encoded:
    holders = []
    for name, column in frame.items():
        values = column.to_numpy(object, na_value=0) if column.hasnans else column.to_numpy()
        holders.append(_ones(values, f"The column {name!r}"))
    return from_columns(frame.columns.tolist(), holders, len(frame))


def _ones(values: np.ndarray, name: str) -> np.ndarray:
    ones = np.flatnonzero(values if values.dtype == bool else values == 1)
    if values.dtype != bool and len(ones) + np.count_nonzero(values == 0) != len(values):
        raise InputError(
            f"{name} is not one-hot: it has values other than 0 and 1. For quantities, pass "
            "`table > 0`. For a purchase a row, pass `table.groupby(basket)[item].agg(list)`. "
            "For a basket a row, pass `table.values.tolist()` or `array.tolist()`."
        )
    return ones


def _is_padding(label: Any) -> bool:
    return (
        label is None
        or (isinstance(label, float | np.floating) and label != label)
        or type(label).__name__ == "NAType"
    )


def _natural_order(label: Any) -> tuple[int, Any, str]:
    if isinstance(label, str):
        return (1, len(label), label) if label.isdigit() else (2, 0, label)
    return (0, label, "") if isinstance(label, Real) else (3, 0, repr(label))
