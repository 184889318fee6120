"""Turning Python's lists, frames and matrices into a catalogue and rows of codes."""

import itertools
import sys
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ppfm.baskets.granules import starts_of
from ppfm.baskets.reading.hints import Hints
from ppfm.baskets.rows import Rows
from ppfm.errors import InputError

Encoded = tuple[tuple[Hashable, ...], Rows]


def encode(data: Any, **options: Any) -> Encoded:
    """`options` are the keywords of `read_baskets` that settle the layout of a frame."""
    items, rows = _encode(data, Hints(**options))
    refuse_responses(items, "The data")
    return items, rows


def has_responses(text: str) -> bool:
    if "ppfm" not in text:
        return False
    from ppfm.baskets import responses

    return responses.is_collection(text)


def refuse_responses(items: Iterable[Hashable], source: object) -> None:
    """Responses that stand far down a file, or among other columns, must not become items."""
    if has_responses("\n".join([item for item in items if isinstance(item, str)])):
        raise InputError(
            f"{source} has distorted responses among other data. Give the responses alone: one "
            "a line in a file, or as a list of strings."
        )


def _encode(data: Any, hints: Hints) -> Encoded:
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(data):
        if data.ndim != 2:
            raise InputError("The sparse array is no matrix. Give it a row for each basket.")
        matrix = sparse.csr_array(data > 0)
        width = matrix.shape[1]
        return tuple(range(width)), Rows.recoded(
            matrix.indptr, matrix.indices, np.arange(width), width
        )
    is_grid = isinstance(data, np.ndarray) and data.ndim == 2
    if is_grid and data.dtype.kind in "biuf" and hints == Hints() and _is_one_hot(data):
        holders = [np.flatnonzero(column) for column in np.asarray(data).T]
        return from_columns(range(data.shape[1]), holders, len(data))
    if is_grid or hasattr(data, "columns"):
        return _from_table(data, hints)
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise InputError(
            f"Baskets cannot be made from a {type(data).__name__}. Give lists of items, a frame "
            "or a sparse matrix; ppfm.read_baskets opens a file."
        )
    if hints not in (Hints(), Hints("ragged")):
        return _from_table(data, hints)
    starts, raw, labels = factorise(data)
    return from_codes(starts, raw, _without_padding(starts, raw, labels, hints))


def _is_one_hot(grid: np.ndarray) -> bool:
    return grid.dtype == bool or bool(np.all((grid == 0) | (grid == 1)))


def _from_table(data: Any, hints: Hints) -> Encoded:
    import pandas as pd

    from ppfm.baskets.reading.frames import encode_frame

    has_names = hasattr(data, "columns")
    if isinstance(data, list | tuple) and {*map(type, data)} <= {list, tuple}:
        data = dict(enumerate(itertools.zip_longest(*data)))  # pandas deprecates padding them
    frame = data.to_pandas() if hasattr(data, "to_pandas") else pd.DataFrame(data)
    try:
        return encode_frame(frame, hints, has_names)
    except InputError as error:
        raise placed(error, "the table") from error


def placed(error: InputError, source: object) -> InputError:
    """A message that starts in lower case lacks its source, which this puts before it."""
    return InputError(f"In {source}, {error}" if str(error)[0].islower() else str(error))


def _without_padding(starts: np.ndarray, raw: np.ndarray, labels: list, hints: Hints) -> list:
    """Lists of one length may be a matrix, or may have been filled up with empty strings."""
    rows, width = len(starts) - 1, starts[-1] // max(len(starts) - 1, 1)
    if rows < 2 or width < 2 or np.any(np.diff(starts) != width):
        return labels
    grid = raw.reshape(rows, width)
    is_binary = len(labels) == 2 and set(labels) in ({0, 1}, {"0", "1"})
    is_flags = all(isinstance(label, bool | np.bool_) for label in labels)
    is_matrix = is_flags or (is_binary and min(rows, width) > 2 and np.any(grid != grid[0]))
    if is_matrix and not hints.layout:
        raise InputError(
            "These lists are equally long and hold only 0 and 1. Give layout='matrix' if they are "
            "one-hot, or layout='ragged' if 0 and 1 are items."
        )
    empty = [at for at, label in enumerate(labels) if isinstance(label, str) and not label]
    gaps = np.isin(grid, empty)
    if empty and not gaps[:, 0].all() and np.all(gaps[:, :-1] <= gaps[:, 1:]):
        labels[empty[0]] = None
    return labels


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
            extend(map(number_of, row.tolist() if type(row) is np.ndarray else row))
        except TypeError as error:
            if not is_padding(row):
                raise InputError(
                    f"Basket {len(starts)} is not a list of items ({error}). Give each basket as "
                    "a list of strings or numbers, or give split=',' for strings that list items."
                ) from error
        append(len(raw))
    return np.asarray(starts), np.fromiter(raw, np.int32, len(raw)), list(numbers)


def from_codes(starts: np.ndarray, raw: np.ndarray, labels: Sequence[Any]) -> Encoded:
    """Rows of `labels[raw]`. Equal labels merge; None and NaN are padding, and are left out."""
    items, recode = catalogue_of([None if is_padding(label) else label for label in labels])
    return items, Rows.recoded(starts, raw, recode, len(items))


def catalogue_of(labels: Sequence[Any], blank: Any = None) -> tuple[tuple, np.ndarray]:
    """The different labels, and the place of each label among them, which is -1 for `blank`."""
    different = dict.fromkeys(labels)
    different.pop(blank, None)
    # Sorted, because the order of first appearance would give the first baskets away.
    if blank == "" and "".join(different).isdigit():
        items = tuple(sorted(sorted(different), key=len))
    else:
        items = tuple(sorted(different, key=_natural_order))
    code_of = dict(zip(items, itertools.count())) | {blank: -1}
    return items, np.fromiter(map(code_of.__getitem__, labels), np.int32, len(labels))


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


def is_padding(label: Any) -> bool:
    return (
        label is None
        or (isinstance(label, float | np.floating) and label != label)
        or type(label).__name__ in ("NAType", "NaTType")
    )


def _natural_order(label: Any) -> tuple[int, Any, str]:
    if isinstance(label, str):
        return (1, len(label), label) if label.isdigit() else (2, 0, label)
    return (0, label, "") if isinstance(label, Real) else (3, 0, repr(label))
