"""Small operations on integer codes and sparse matrices, which the whole tagging half shares."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import csc_array, csr_array, hstack
from scipy.special import betaincinv


def pair_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number for each distinct pair of codes, from 0 in order of first appearance."""
    return pd.factorize(first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second)[0]


def ranks_within(groups: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Each entry's rank in its group, from 0: by the first key, then the next, then by position.

    >>> ranks_within(np.array([0, 1, 0, 0]), np.array([9.0, 1.0, 2.0, 5.0])).tolist()
    [2, 0, 0, 1]
    """
    order = np.lexsort([*reversed(keys), groups])
    sizes = np.bincount(groups)
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - (sizes.cumsum() - sizes)[groups[order]]
    return ranks


def count_matrix(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], dtype: DTypeLike = float
) -> csr_array:
    """How often each (row, column) is listed. A row or a column of -1 is left out."""
    kept = (rows >= 0) & (columns >= 0)
    places = rows[kept].astype(np.int32), columns[kept].astype(np.int32)
    return csr_array((np.ones(len(places[0]), dtype), places), shape)


def indicator_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    """A single-precision 1 wherever `count_matrix` is not 0."""
    return count_matrix(rows, columns, shape, np.float32).sign()


def one_hot(*arrays: np.ndarray | pd.Series) -> csr_array:
    """A column for each distinct value of each array. A missing value has none."""
    coded = map(pd.factorize, arrays)
    rows = np.arange(len(arrays[0]))
    parts = [indicator_matrix(rows, codes, (len(rows), len(values))) for codes, values in coded]
    return hstack(parts, format="csr")


def set_codes(matrix: csr_array) -> np.ndarray:
    """A number for each row, the same for rows with the same columns. No row may be empty."""
    hashes = pd.util.hash_array(matrix.indices + 1)
    return pd.factorize(np.add.reduceat(hashes, matrix.indptr[:-1]))[0]


def with_values(matrix: csr_array, values: np.ndarray) -> csr_array:
    """A matrix with the same entries, which hold `values`."""
    # A copy, because scipy sorts a matrix's indices in place.
    return csr_array((values, matrix.indices.copy(), matrix.indptr), matrix.shape)


def per_entry(matrix: csr_array, by_row: np.ndarray) -> np.ndarray:
    """Each row's value, repeated for each of that row's entries."""
    return np.repeat(by_row, np.diff(matrix.indptr))


def divide_rows(matrix: csr_array, divisors: np.ndarray | None = None) -> csr_array:
    """Each row over its divisor, which by default is its sum. An empty row stays empty."""
    divisors = matrix.sum(axis=1) if divisors is None else divisors
    return with_values(matrix, matrix.data / per_entry(matrix, divisors))


def sparse_arrays(matrix: csr_array | csc_array) -> tuple[np.ndarray, ...]:
    """The starts, indices and values, in types that let a kernel be compiled only once."""
    return np.asarray(matrix.indptr, np.int64), np.asarray(matrix.indices, np.int32), matrix.data


def rate_interval(rate: ArrayLike, trials: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Clopper and Pearson's 95% interval, for the mean of `trials` values from 0 to 1.

    Hits and misses vary the most that such values can, so for shares it errs on the wide side.
    Unlike a bootstrap, it does not shrink to nothing when every trial gives the same answer.

    >>> np.round(rate_interval(0.0, 10), 3)
    array([0.   , 0.308])
    """
    hits = np.clip(rate, 0, 1) * np.asarray(trials)
    misses = trials - hits
    low = np.where(hits > 0, betaincinv(hits, misses + 1, 0.025), 0)
    return low, np.where(misses > 0, betaincinv(hits + 1, misses, 0.975), 1)
