"""Sorting users into safe and unsafe classes (section 3.1). A profile is a row of counts."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from ppfm.tagging.arrays import divide_rows
from ppfm.tagging.attacks.profiles import Counts
from ppfm.tagging.attacks.stbui import JensenShannon

MOST_CLUSTERS = 100

_DIGITS = 9  # so that a diameter equal to d is not above it by a rounding error
_ROWS_AT_ONCE = 32
_SPLITTING_STEPS = 8


class Clustering(NamedTuple):
    clusters: list[np.ndarray]  # the rows in each
    mean_diameter: float
    degrees: pd.Series  # the privacy degree of each number of clusters tried


def distances(some: sparse.csr_array, others: sparse.csr_array) -> np.ndarray:
    """Definition 2, for each pair. An empty profile is at 1 from all."""
    return _measure(some, others)(slice(None))


def _measure(some: sparse.csr_array, others: sparse.csr_array) -> Callable[[slice], np.ndarray]:
    both = Counts(sparse.vstack([some, others], format="csr"), pd.Index([]), [])
    measure = JensenShannon(both, some.shape[0])
    return lambda rows: np.nan_to_num(measure(rows), nan=1).round(_DIGITS)


def shares(profiles: sparse.csr_array) -> sparse.csr_array:
    return divide_rows(profiles, profiles.sum(axis=1))


def centre(profiles: sparse.csr_array) -> sparse.csr_array:
    """The mean of the distributions, as one row."""
    return shares(sparse.csr_array(np.ones((1, profiles.shape[0]))) @ shares(profiles))


def diameter(profiles: sparse.csr_array) -> float:
    """The greatest distance between two members. Outliers go first, so few pairs are measured."""
    if profiles.shape[0] < 2:
        return 0.0
    if profiles.shape[0] <= 2 * _ROWS_AT_ONCE:
        return float(distances(profiles, profiles).max())
    radii = distances(centre(profiles), profiles)[0]
    order = np.argsort(-radii)
    measure, widest = _measure(profiles[order], profiles), 0.0
    for start in range(0, len(order), _ROWS_AT_ONCE):
        if widest >= min(1, 2 * radii[order[start]]):
            break
        widest = max(widest, measure(slice(start, start + _ROWS_AT_ONCE)).max())
    return float(widest)


def privacy_degree(sizes: np.ndarray, diameters: np.ndarray) -> float:
    """Definition 8, averaged over users. The lower it is, the better they are hidden.

    >>> privacy_degree(np.array([3, 1]), np.array([0.5, 0.0]))
    0.1875
    """
    return float(np.average(diameters / np.log2(1 + sizes), weights=sizes))


def cluster(profiles: sparse.csr_array, members: int, random: np.random.Generator) -> Clustering:
    """k-means, with the first k whose privacy degree is below both neighbours', else the best."""
    points = _points(profiles)
    most = min(profiles.shape[0] // members, MOST_CLUSTERS)
    tried: dict[int, tuple[list[np.ndarray], float]] = {}
    degrees: dict[int, float] = {}
    for k in range(1, most + 1):
        clusters = _k_means(points, k, random)
        diameters = np.array([diameter(profiles[rows]) for rows in clusters])
        tried[k] = clusters, round(float(diameters.mean()), _DIGITS)
        degrees[k] = privacy_degree(np.array([len(rows) for rows in clusters]), diameters)
        best = min(range(2, k + 1), key=degrees.__getitem__, default=1)
        if k > 2 and degrees[k - 2] > degrees[k - 1] < degrees[k]:
            best = k - 1
            break
        if len(clusters) < k:  # there are no more distinct profiles
            break
    return Clustering(*tried[best], pd.Series(degrees, name="privacy degree").rename_axis("k"))


def _points(profiles: sparse.csr_array) -> sparse.csr_array:
    """Square roots of shares: their Euclidean distance is within a fifth of a multiple of JS."""
    points = shares(profiles).sqrt()
    used, columns = np.unique(points.indices, return_inverse=True)
    arrays = points.data, columns.astype(np.int32), points.indptr.astype(np.int32)
    return sparse.csr_array(arrays, shape=(points.shape[0], max(len(used), 1)))


def _k_means(points: sparse.csr_array, k: int, random: np.random.Generator) -> list[np.ndarray]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # fewer distinct profiles than k
        labels = KMeans(k, n_init=1, random_state=random.integers(2**32)).fit_predict(points)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def bisect(
    profiles: sparse.csr_array,
    rows: np.ndarray,
    members: int,
    d: float,
    random: np.random.Generator,
) -> list[np.ndarray]:
    """Algorithm 1: halve the class `rows` while it is too wide and both halves could be safe."""
    if len(rows) < 2 * members or diameter(profiles[rows]) <= d:
        return [rows]
    parts = halves(profiles[rows], random)
    return [found for part in parts for found in bisect(profiles, rows[part], members, d, random)]


def halves(profiles: sparse.csr_array, random: np.random.Generator) -> list[np.ndarray]:
    """Equal halves with distant centres: a cut across the widest direction, refined by 2-means."""
    points = _points(profiles)
    across, side = points.T, random.standard_normal(points.shape[0])
    for step in range(2 * _SPLITTING_STEPS):
        side = points @ (across @ (side - side.mean()))
        side /= abs(side).max() or 1
        if step >= _SPLITTING_STEPS:
            side = 1.0 * (side.argsort(kind="stable").argsort() < len(side) // 2)
    return [np.flatnonzero(side == half) for half in (0, 1)]


def merge_small(
    profiles: sparse.csr_array, classes: list[np.ndarray], members: int
) -> list[np.ndarray]:
    """Algorithm 2, step 1: each class that is too small joins the one with the nearest centre."""
    classes = sorted(classes, key=len)
    if len(classes[0]) >= members:
        return classes
    merging = [(rows, centre(profiles[rows])) for rows in classes]
    while len(merging[0][0]) < members:
        small, its_centre = merging.pop(0)
        centres = sparse.vstack([other for _, other in merging], format="csr")
        rows = np.concatenate([merging.pop(distances(its_centre, centres).argmin())[0], small])
        merging = sorted([*merging, (rows, centre(profiles[rows]))], key=lambda pair: len(pair[0]))
    return [rows for rows, _ in merging]
