"""Users' profiles in one feature, and their sorting into safe and unsafe classes (section 3.1)."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.sparse import csr_array, vstack

from ppfm.tagging.arrays import count_matrix, divide_rows, pair_codes
from ppfm.tagging.attacks.profiles import Profiles
from ppfm.tagging.attacks.stbui import PLACES, TIMES, jensen_shannon
from ppfm.tagging.folksonomy import PLACE, Folksonomy

TAG_FEATURES = ("classes", "emotion")  # those of STBUI's distributions that tags alone decide
FEATURES = (*TAG_FEATURES, "tags", *TIMES, *PLACES)
MOST_CLUSTERS = 100

_DIGITS = 9  # so that a diameter equal to d is not above it by a rounding error
_ROWS_AT_ONCE = 64
_SPLITTING_STEPS = 8


class Feature(NamedTuple):
    """Assignments that count alike are one *item*: a tag, or a tag at some time or place."""

    columns: list[str]  # those that decide an assignment's item
    items: np.ndarray  # row for row
    examples: np.ndarray  # a row of each item
    shares: csr_array  # items × components; a row sums to 1, or is empty
    components: Sequence[Any]


def feature_of(rows: pd.DataFrame, name: str) -> Feature:
    """Count `rows` exactly as STBUI would, by showing it each row as a user of its own."""
    kind, _, span = name.partition("/")
    items = pd.factorize(rows["tag"])[0]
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
    columns = ["tag", "time"] if kind == "time" else ["tag", "time", *PLACE]
    return Feature(columns, items, examples, counts.matrix[examples], counts.components)


def profiles_of(rows: pd.DataFrame, name: str, users: pd.Index) -> csr_array:
    """For each of `users`, their counts in the components of the feature `name`."""
    feature, owners = feature_of(rows, name), users.get_indexer(rows["user"])
    return count_matrix(owners, feature.items, (len(users), len(feature.examples))) @ feature.shares


def distances(some: csr_array, others: csr_array) -> np.ndarray:
    """Definition 2, for each pair. An empty profile is at 1 from all."""
    return np.nan_to_num(jensen_shannon(some, others)(slice(None)), nan=1).round(_DIGITS)


def centre(profiles: csr_array) -> csr_array:
    """The mean of the distributions, as one row."""
    return divide_rows(csr_array(np.ones((1, profiles.shape[0]))) @ divide_rows(profiles))


def diameter(profiles: csr_array) -> float:
    """The greatest distance between two members. Outliers go first, so few pairs are measured."""
    if profiles.shape[0] < 2:
        return 0.0
    radii, widest = distances(centre(profiles), profiles)[0], 0.0
    for rows in np.array_split(np.argsort(-radii), 1 + len(radii) // _ROWS_AT_ONCE):
        if widest >= min(1, 2 * radii[rows[0]]):
            break
        widest = max(widest, float(distances(profiles[rows], profiles).max()))
    return widest


def diameters(profiles: csr_array, labels: np.ndarray | pd.Series) -> np.ndarray:
    """The diameter of the rows with each label, in the labels' order."""
    return np.array([diameter(profiles[np.flatnonzero(labels == n)]) for n in np.unique(labels)])


def cluster(profiles: csr_array, members: int, random: Generator) -> tuple[Any, float, pd.Series]:
    """k-means, with the first k whose privacy degree is below both neighbours', else the best.

    Returns each row's cluster, the mean diameter, and the degree of each k that was tried.
    """
    from sklearn.cluster import KMeans  # slow to import

    points, tried, degrees = _points(profiles), {}, dict[int, float]()
    for k in range(1, min(profiles.shape[0] // members, MOST_CLUSTERS) + 1):
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # too few points
            labels = KMeans(k, n_init=1, random_state=random.integers(2**32)).fit_predict(points)
        widths, sizes = diameters(profiles, labels), np.unique(labels, return_counts=True)[1]
        tried[k] = labels, round(float(widths.mean()), _DIGITS)
        degrees[k] = np.average(widths / np.log2(1 + sizes), weights=sizes)  # Definition 8
        best = min(range(2, k + 1), key=degrees.__getitem__, default=1)
        if k > 2 and degrees[k - 2] > degrees[k - 1] < degrees[k]:
            best = k - 1
            break
        if len(sizes) < k:  # there are no more distinct profiles
            break
    return *tried[best], pd.Series(degrees, name="privacy degree").rename_axis("k")


def _points(profiles: csr_array) -> csr_array:
    """Square roots of shares: their Euclidean distance is within a fifth of a multiple of JS."""
    return divide_rows(profiles).sqrt()


def bisect(profiles: csr_array, rows: np.ndarray, members: int, d: float, rng: Generator) -> list:
    """Algorithm 1: halve the class `rows` while it is too wide and both halves could be safe."""
    if len(rows) < 2 * members or diameter(profiles[rows]) <= d:
        return [rows]
    parts = halves(profiles[rows], rng)
    return [found for part in parts for found in bisect(profiles, rows[part], members, d, rng)]


def halves(profiles: csr_array, random: Generator) -> list[np.ndarray]:
    """Equal halves with distant centres: a cut across the widest direction, refined by 2-means."""
    points = _points(profiles)
    across, side = points.T, random.standard_normal(points.shape[0])
    for step in range(2 * _SPLITTING_STEPS):
        side = points @ (across @ (side - side.mean()))
        side /= abs(side).max() or 1
        if step >= _SPLITTING_STEPS:
            side = 1.0 * (side.argsort(kind="stable").argsort() < len(side) // 2)
    return [np.flatnonzero(side == half) for half in (0, 1)]


def merge_small(profiles: csr_array, classes: list[np.ndarray], members: int) -> list[np.ndarray]:
    """Algorithm 2, step 1: each class that is too small joins the one with the nearest centre."""
    merging = [(rows, centre(profiles[rows])) for rows in sorted(classes, key=len)]
    while len(merging[0][0]) < members:
        small, its_centre = merging.pop(0)
        centres = vstack([other for _, other in merging], format="csr")
        rows = np.concatenate([merging.pop(distances(its_centre, centres).argmin())[0], small])
        merging = sorted([*merging, (rows, centre(profiles[rows]))], key=lambda pair: len(pair[0]))
    return [rows for rows, _ in merging]
