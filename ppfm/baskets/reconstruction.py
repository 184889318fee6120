"""Estimating true counts from distorted ones.

An itemset's *tallies* say how many baskets show 0, 1, ..., k of its k items. The unbiased estimate
is a weighted sum of them. MASK and EMASK invert a matrix to reach these same weights.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ppfm.baskets.distortion import Distortion
from ppfm.kernels import kernel


def closed_form_weights(size: int, distortion: Distortion) -> np.ndarray:
    """What a basket that shows i of `size` items adds to the estimate, for each i.

    >>> closed_form_weights(2, Distortion(p=0.75, q=0.75)).tolist()
    [0.25, -0.75, 2.25]
    """
    p, q, shown = distortion.p, distortion.q, np.arange(size + 1)
    return q**shown * (q - 1) ** (size - shown) / (p + q - 1) ** size


class Estimates(NamedTuple):
    """True counts as estimated, a row an itemset."""

    counts: np.ndarray
    variances: np.ndarray | None = None  # None if the counts are exact
    tallies: np.ndarray | None = None
    summaries: Any = None  # an array of whatever else the estimator needs at the next level
    slack: np.ndarray | None = None  # how far below the threshold each is still extended

    @classmethod
    def of_empty_set(cls, baskets: int) -> "Estimates":
        return cls(np.array([float(baskets)]), np.zeros(1), np.array([[baskets]]))

    def take(self, rows: np.ndarray) -> "Estimates":
        parts: list[Any] = [None if part is None else part.take(rows, 0) for part in self]
        return Estimates(*parts)


# Takes a counter's full matches or tallies, each itemset's subsets, and those subsets' estimates.
Estimator = Callable[[np.ndarray, np.ndarray, Estimates], Estimates]


def exact(observed: np.ndarray, subsets: np.ndarray, below: Estimates) -> Estimates:
    """The estimator for plain data."""
    return Estimates(observed if observed.ndim == 1 else observed[:, -1])


def unbiased(distortion: Distortion) -> Estimator:
    """The papers' estimator. Tallies are whole numbers, so every counter gives the same result."""

    def estimate(observed: np.ndarray, subsets: np.ndarray, below: Estimates) -> Estimates:
        tallies = observed if observed.ndim > 1 else _tallies(observed, subsets, below.tallies)
        counts, variances = _weigh(tallies, closed_form_weights(subsets.shape[1], distortion))
        return Estimates(counts, variances, tallies)

    return estimate


@kernel
def _tallies(full_matches: np.ndarray, subsets: np.ndarray, below: np.ndarray) -> np.ndarray:
    # EMASK's set algebra. Over the k subsets, a basket shows i items k − i times if it shows i of
    # the itemset's, and i + 1 times if it shows i + 1. So each tally follows from the one above it.
    size = subsets.shape[1]
    tallies = np.empty((len(subsets), size + 1), np.int64)
    for row in range(len(tallies)):
        tallies[row, size] = full_matches[row]
        for shown in range(size - 1, -1, -1):
            total = -(shown + 1) * tallies[row, shown + 1]
            for j in range(size):
                total += below[subsets[row, j], shown]
            tallies[row, shown] = total // (size - shown)
    return tallies


@kernel
def _weigh(tallies: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unbiased estimate from each row of tallies, and its variance."""
    counts, variances = np.empty(len(tallies)), np.empty(len(tallies))
    for row in range(len(tallies)):
        total = squares = 0.0
        for shown in range(len(weights)):
            total += tallies[row, shown] * weights[shown]
            squares += tallies[row, shown] * weights[shown] ** 2
        counts[row] = np.rint(total * 1e9) / 1e9  # or an estimate of exactly 7 could be 6.999…
        variances[row] = max(squares - total, 0.0)
    return counts, variances
