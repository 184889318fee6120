"""Distances from a few known profiles to every released one.

Both distances follow from the components that two profiles share, so the work goes by an inverted
index and grows with the overlap, not with the number of components. Each lies between 0 and 1. An
empty released profile is at 1 from all; an empty known one says nothing, and its row is NaN.
"""

import numpy as np
from scipy import sparse

from ppfm.kernels import kernel
from ppfm.tagging.attacks.profiles import Counts, divide_rows, with_values

_ROUNDING_NOISE = 1e-12


class _Overlap:
    def __init__(self, values: sparse.csr_array, known: int, entropic: bool) -> None:
        """The first `known` rows of `values` are the known users, and the rest the released."""
        self._known, released = values[:known], values[known:].tocsc()
        self._released, self._accounts = _arrays(released), released.shape[0]
        self._q_log_q = released.data * np.log(released.data) if entropic else np.empty(0)
        self._entropic, self._silent = entropic, np.diff(self._known.indptr) == 0
        self.informative = bool(self._known.nnz and _varies(values[known:]))

    def _sums(self, rows: slice) -> np.ndarray:
        known = self._known[rows]
        sums = np.zeros((known.shape[0], self._accounts))
        _add_overlaps(*_arrays(known), *self._released, self._q_log_q, self._entropic, sums)
        sums[self._silent[rows]] = np.nan
        return sums


class JensenShannon(_Overlap):
    """Definition 2: the square root of the base-2 Jensen–Shannon divergence."""

    def __init__(self, counts: Counts, known: int) -> None:
        super().__init__(counts.shares(), known, entropic=True)

    def __call__(self, rows: slice) -> np.ndarray:
        divergence = 1 - self._sums(rows) / (2 * np.log(2))
        return np.sqrt(_denoised(divergence))


class TreeDistance(_Overlap):
    """Formula (a): Σ aᵢ |Wᵢ − W′ᵢ| over its greatest value Σ aᵢ (Wᵢ + W′ᵢ), with aᵢ the depth."""

    def __init__(self, tree: Counts, known: int) -> None:
        depths = np.array([len(path) for path in tree.components])
        shares = divide_rows(tree.matrix, tree.matrix @ (depths == 1))
        weighted = with_values(shares, shares.data * depths[shares.indices])
        super().__init__(weighted, known, entropic=False)
        self._known_totals, self._released_totals = np.split(weighted.sum(axis=1), [known])

    def __call__(self, rows: slice) -> np.ndarray:
        greatest = self._known_totals[rows, None] + self._released_totals
        return _denoised(1 - 2 * self._sums(rows) / greatest)


def _arrays(side: sparse.csr_array | sparse.csc_array) -> tuple[np.ndarray, ...]:
    return side.indptr.astype(np.int64), side.indices.astype(np.int32), side.data


def _denoised(distances: np.ndarray) -> np.ndarray:
    distances[distances < _ROUNDING_NOISE] = 0
    return distances


def _varies(released: sparse.csr_array) -> bool:
    """False if all fall in one component, as every hour does when the times are only dates."""
    return bool(released.nnz) and (released.shape[0] == 1 or np.ptp(released.indices) > 0)


@kernel
def _add_overlaps(
    known_starts: np.ndarray,
    known_components: np.ndarray,
    known_values: np.ndarray,
    released_starts: np.ndarray,
    released_users: np.ndarray,
    released_values: np.ndarray,
    q_log_q: np.ndarray,
    entropic: bool,
    sums: np.ndarray,
) -> None:
    """Over shared components, add min(p, q), or p ln((p + q) / p) + q ln((p + q) / q)."""
    for row in range(len(sums)):
        for entry in range(known_starts[row], known_starts[row + 1]):
            component, p = known_components[entry], known_values[entry]
            p_log_p = p * np.log(p)
            for other in range(released_starts[component], released_starts[component + 1]):
                q = released_values[other]
                if entropic:
                    overlap = (p + q) * np.log(p + q) - p_log_p - q_log_q[other]
                else:
                    overlap = min(p, q)
                sums[row, released_users[other]] += overlap
