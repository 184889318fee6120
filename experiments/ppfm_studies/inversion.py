"""Each paper's route to a reconstruction, compiled so that only arithmetic is timed."""

import time
import timeit
from functools import reduce

import numpy as np

from ppfm.kernels import kernel

_STEPS_A_TIMING = 10**7


def weights(route: str, k: int, p: float, q: float) -> np.ndarray:
    """What a basket that shows i of k items adds to the estimate, by MASK's or EMASK's matrix."""
    flips = np.array([[q, 1 - p], [1 - q, p]])  # a column for an absence, and one for a purchase
    if route == "MASK":  # between patterns of bits
        return np.linalg.inv(reduce(np.kron, [flips] * k))[-1, 2 ** np.arange(k + 1) - 1]
    columns = [reduce(np.convolve, flips.T.repeat([k - ones, ones], 0)) for ones in range(k + 1)]
    return np.linalg.inv(np.column_stack(columns))[-1]  # between numbers of ones


@kernel
def invert(matrix: np.ndarray, repeats: int) -> np.ndarray:
    """Gaussian elimination, which section 4.5 names. No pivot may be zero."""
    work, size = matrix.copy(), len(matrix)
    top = np.empty(size)  # a view of the pivot's row would make these loops 3 to 6 times slower
    for _ in range(repeats):  # each repeat inverts the last result
        for pivot in range(size):
            scale = 1 / work[pivot, pivot]
            work[pivot, pivot] = 1
            for column in range(size):
                top[column] = work[pivot, column] = work[pivot, column] * scale
            for row in range(size):
                if row != pivot:
                    factor = work[row, pivot]
                    for column in range(size):
                        work[row, column] -= factor * top[column]
                    work[row, pivot] = -factor * scale
    return work


@kernel
def sum_over_subsets(counts: np.ndarray, repeats: int, p: float = 0.5, q: float = 0.97) -> float:
    """BEMASK's estimate. Entry b of `counts` is for the subset of the items at b's set bits."""
    work, scale = np.empty(len(counts) // 2), 1 / (p + q - 1)
    for _ in range(repeats):
        half = len(work)  # the first step stands apart, because swapping arrays would be timed too
        for at in range(half):
            work[at] = (counts[half + at] + (q - 1) * counts[at]) * scale
        while half := half // 2:
            for at in range(half):
                work[at] = (work[half + at] + (q - 1) * work[at]) * scale
    return work[0]


def seconds(route: str, k: int, repeats: int) -> float:
    """The least processor time for one k-itemset. Any numbers will do, as all take as long."""
    rows = k + 1 if route == "EMASK" else 2**k
    if route == "BEMASK":
        work, data, steps = sum_over_subsets, np.ones(rows), rows
    else:
        work, data, steps = invert, np.eye(rows) + 1 / rows, rows**3
    work(data, 0)  # compiles it
    number = 1 + _STEPS_A_TIMING // steps
    timer = timeit.Timer(lambda: work(data, number), timer=time.process_time)
    return min(timer.repeat(repeats, number=1)) / number
