"""Users' profiles in one feature, and their sorting into safe and unsafe classes (section 3.1)."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.tagging.arrays import count_matrix, divide_rows, pair_codes
from ppfm.tagging.attacks.profiles import Counts, Profiles
from ppfm.tagging.attacks.stbui import PLACES, TIMES, JensenShannon
from ppfm.tagging.folksonomy import PLACE, Folksonomy

TAG_FEATURES = ("classes", "emotion")  # those of STBUI's distributions that tags alone decide
FEATURES = (*TAG_FEATURES, "tags", *TIMES, *PLACES)
MOST_CLUSTERS = 100

_DIGITS = 9  # so that a diameter equal to d is not above it by a rounding error
_ROWS_AT_ONCE = 32
_SPLITTING_STEPS = 8


class Feature(NamedTuple):
    """Assignments that count alike are one *item*: a tag, or a tag at some time or place."""

    columns: list[str]  # those that decide an assignment's item
    items: np.ndarray  # row for row
    examples: np.ndarray  # a row of each item
    shares: sparse.csr_array  # items × components; a row sums to 1, or is empty
    components: Sequence[Any]


def feature_of(rows: pd.DataFrame, name: str) -> Feature:
    """Count `rows` exactly as STBUI would, by showing it each row as a user of its own."""
    items, (kind, _, span) = pd.factorize(rows["tag"])[0], name.partition("/")
    examples = np.unique(items, return_index=True)[1]
    counted = rows if span else rows.iloc[examples]
    profiles = Profiles(Folksonomy(counted.assign(user=np.arange(len(counted)))))
    if not span:
        by_meaning = profiles.classes if kind == "classes" else profiles.emotions
        counts = profiles.tags if kind == "tags" else by_meaning()
        return Feature(["tag"], items, examples, counts.matrix, counts.components)
    counts = profiles.times(span) if kind == "time" else profiles.places(span)
    component = counts.matrix @ np.arange(1, len(counts.components) + 1)  # 0 for none
    items = pair_codes(items, component.astype(int))
    examples = np.unique(items, return_index=True)[1]
    columns = ["tag", "time"] + PLACE * (kind == "place")
    return Feature(columns, items, examples, counts.matrix[examples], counts.components)


def profiles_of(name: str, *sides: tuple[pd.DataFrame, pd.Index]) -> list[sparse.csr_array]:
    """For each side's rows and users, a row of counts a user, in common columns."""
    feature = feature_of(pd.concat([rows for rows, _ in sides]), name)
    items = np.split(feature.items, np.cumsum([len(rows) for rows, _ in sides])[:-1])
    width = len(feature.examples)
    return [
        count_matrix(users.get_indexer(rows["user"]), its, (len(users), width)) @ feature.shares
        for (rows, users), its in zip(sides, items, strict=True)
    ]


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


def centre(profiles: sparse.csr_array) -> sparse.csr_array:
    """The mean of the distributions, as one row."""
    return divide_rows(sparse.csr_array(np.ones((1, profiles.shape[0]))) @ divide_rows(profiles))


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
    points = divide_rows(profiles).sqrt()
    used, columns = np.unique(points.indices, return_inverse=True)
    arrays = points.data, columns.astype(np.int32), points.indptr.astype(np.int32)
    return sparse.csr_array(arrays, shape=(points.shape[0], max(len(used), 1)))


def _k_means(points: sparse.csr_array, k: int, random: np.random.Generator) -> list[np.ndarray]:
    from sklearn.cluster import KMeans  # slow to import

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # under k distinct points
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
