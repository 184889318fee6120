"""The few entries of a sparse product that linking needs, without the rest of it."""

import numpy as np
from scipy import sparse

from ppfm.kernels import kernel

_VISITS = 20_000  # for each row; the commonest tokens cost the most and say the least


def strongest(
    left: sparse.csr_array, right: sparse.csr_array, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's `most` largest entries in `left @ right`, best first.

    No entry may be negative. A row that would take too long leaves out its commonest tokens.

    >>> strongest(sparse.csr_array([[1.0, 2.0]]), sparse.csr_array([[1.0, 0, 4], [0, 1, 0]]), 2)
    (array([[2, 1]], dtype=int32), array([[4., 2.]], dtype=float32))
    """
    shape = left.shape[0], min(most, right.shape[1])
    columns, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    _strongest(*_arrays(left), *_arrays(right), right.shape[1], _VISITS, columns, values)
    return columns, values


def pruned_product(left: sparse.csr_array, right: sparse.csr_array, most: int) -> sparse.csr_array:
    """`left @ right`, with only the `most` largest entries of each row."""
    columns, values = strongest(left, right, most)
    kept = values > 0
    starts = np.append(0, kept.sum(axis=1).cumsum())
    return sparse.csr_array((values[kept], columns[kept], starts), (len(kept), right.shape[1]))


class PairSums:
    """Dot products of chosen rows of two matrices, whose entries each hold several values."""

    def __init__(
        self,
        left: sparse.csr_array,
        left_values: np.ndarray,
        right: sparse.csr_array,
        right_values: np.ndarray,
    ) -> None:
        self._width = left.shape[1]
        self._left, self._right = (
            (*_arrays(matrix)[:2], np.ascontiguousarray(values, np.float32))
            for matrix, values in ((left, left_values), (right, right_values))
        )

    def matrices(self, kind: int) -> list[sparse.csr_array]:
        """The left and the right matrix of one kind of value."""
        return [
            sparse.csr_array(
                (values[:, kind], tokens, starts.astype(np.int32)), (len(starts) - 1, self._width)
            )
            for starts, tokens, values in (self._left, self._right)
        ]

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """For each left row in `rows`, and each right row in its line of `columns`, the sums."""
        sums = np.zeros((*columns.shape, self._left[2].shape[1]), np.float32)
        slots = np.zeros(self._width, np.int32)
        _pair_sums(*self._left, *self._right, rows.astype(np.int64), columns, slots, sums)
        return sums


def _arrays(matrix: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Always of the same types, so that each kernel is compiled once."""
    return (
        np.asarray(matrix.indptr, np.int64),
        np.asarray(matrix.indices, np.int32),
        np.asarray(matrix.data, np.float32),
    )


@kernel
def _strongest(
    starts: np.ndarray,
    tokens: np.ndarray,
    weights: np.ndarray,
    right_starts: np.ndarray,
    right_columns: np.ndarray,
    right_weights: np.ndarray,
    width: int,
    visits: int,
    columns: np.ndarray,
    values: np.ndarray,
) -> None:
    most = columns.shape[1]
    sums, touched = np.zeros(width, np.float32), np.zeros(width + 1, np.int32)
    seen = np.zeros(width, np.uint8)
    for row in range(len(columns)):
        cost = np.zeros(64, np.int64)  # by the power of two that a token's length reaches
        for token in tokens[starts[row] : starts[row + 1]]:
            length = right_starts[token + 1] - right_starts[token]
            cost[int(np.log2(length + 1))] += length
        power, spent = 0, 0
        while power < 40 and (spent == 0 or spent + cost[power] <= visits):
            spent += cost[power]
            power += 1

        for column in range(most):  # so that a row with few entries is filled with zeros
            touched[column], seen[column] = column, 1
        count = most
        for entry in range(starts[row], starts[row + 1]):
            first, last = right_starts[tokens[entry]], right_starts[tokens[entry] + 1]
            if last - first + 1 < 1 << power:
                for other in range(first, last):
                    column = right_columns[other]
                    sums[column] += weights[entry] * right_weights[other]
                    touched[count] = column
                    count += 1 - seen[column]
                    seen[column] = 1

        for met in range(count):
            column = touched[met]
            value, place = sums[column], min(met, most - 1)
            sums[column], seen[column] = 0, 0
            if met < most or value > values[row, place]:
                while place and value > values[row, place - 1]:
                    values[row, place] = values[row, place - 1]
                    columns[row, place] = columns[row, place - 1]
                    place -= 1
                values[row, place], columns[row, place] = value, column


@kernel
def _pair_sums(
    starts: np.ndarray,
    tokens: np.ndarray,
    values: np.ndarray,
    right_starts: np.ndarray,
    right_tokens: np.ndarray,
    right_values: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    slots: np.ndarray,
    sums: np.ndarray,
) -> None:
    for line in range(len(rows)):
        first, last = starts[rows[line]], starts[rows[line] + 1]
        if first == last:
            continue
        for entry in range(first, last):
            slots[tokens[entry]] = entry - first + 1
        for place in range(columns.shape[1]):
            column = columns[line, place]
            for other in range(right_starts[column], right_starts[column + 1]):
                slot = slots[right_tokens[other]]
                if slot:
                    for kind in range(sums.shape[2]):
                        product = values[first + slot - 1, kind] * right_values[other, kind]
                        sums[line, place, kind] += product
        for entry in range(first, last):
            slots[tokens[entry]] = 0
