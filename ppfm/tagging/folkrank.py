"""FolkRank, the tag recommender by which a release's usefulness is judged (section 4.2)."""

import math
from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import InputError, whole_number
from ppfm.kernels import in_threads, kernel
from ppfm.tagging.folksonomy import LABELS, Folksonomy

DAMPING = 0.7
CONVERGED = 1e-8
ROUGH = 1e-4  # enough to compare lists of tags, and several times faster

# The graph is a sum of triangles, so these bound the spectrum once the resources are eliminated.
_LOWEST, _HIGHEST = 1 - DAMPING / 2 - DAMPING**2 / 2, 1 + DAMPING / 2
_SINGLE_PRECISION = 1e-5
_BYTES_A_NODE = 256  # how many queries share one pass over the graph

Queries: TypeAlias = Iterable[tuple[Hashable, Hashable | None]] | pd.DataFrame


def folkrank(
    tags: Folksonomy, queries: Queries, top: int = 5, reference: Folksonomy | None = None
) -> pd.DataFrame:
    """The `top` tags for each (user, resource or None): user, resource, rank, tag and score.

    To compare a release with its source, give the source as `reference`. Its numbers of users and
    resources then weigh the query, and a resource that the release withheld may still be asked for.

    >>> frame = pd.DataFrame({"user": [1, 1, 2], "resource": [*"abb"], "tag": [*"xyz"]})
    >>> folkrank(Folksonomy(frame), [(2, None), (1, "a")], top=1)["tag"].tolist()
    ['z', 'x']
    """
    graph, asked = FolkRank(tags, reference), _as_frame(queries)
    positions = []
    for column, labels in (("user", graph.users), ("resource", graph.resources)):
        positions.append(labels.get_indexer(asked[column]))
        unknown = positions[-1] < 0
        if column == "resource":
            unknown &= asked[column].notna().to_numpy()
        if reference is not None and unknown.any():
            unknown &= ~asked[column].isin(reference.to_pandas()[column].unique()).to_numpy()
        if unknown.any():
            row = int(unknown.argmax())
            raise InputError(
                f"Query {row + 1}: the data has no {column} {asked[column].iloc[row]!r}. Labels "
                "read from a file are strings, and a release's users are in release.accounts."
            )
    best, scores = graph.top(positions[0], positions[1], top)
    rows, ranks = np.nonzero(best >= 0)
    answers = asked.iloc[rows].reset_index(drop=True)
    return answers.assign(
        rank=ranks + 1, tag=graph.tags[best[rows, ranks]], score=scores[best >= 0]
    )


def _as_frame(queries: Any) -> pd.DataFrame:
    columns = ["user", "resource"]
    try:
        if isinstance(queries, pd.DataFrame):
            return queries[columns]
        pairs = list(queries)
        if not any(isinstance(pair, str) for pair in pairs):
            asked = pd.DataFrame([tuple(pair) for pair in pairs], columns=columns, dtype=object)
            hash(tuple(asked.to_numpy().ravel()))
            return asked
    except (KeyError, TypeError, ValueError):
        pass
    raise InputError(
        "queries must be a list of (user, resource or None) pairs, such as [('ann', None)], or a "
        "frame with the columns user and resource."
    )


class FolkRank:
    """The graph of a folksonomy, built once and then asked by position.

    Positions are those of `users`, `resources` and `tags`, and -1 means none. Tags are in the order
    of their text, which also breaks ties, so no answer depends on the order of the rows.
    """

    def __init__(self, tags: Folksonomy, reference: Folksonomy | None = None) -> None:
        if not isinstance(tags, Folksonomy) or not isinstance(reference, Folksonomy | None):
            raise InputError("FolkRank needs a Folksonomy. Use ppfm.read_tags or ppfm.Folksonomy.")
        frame = tags.to_pandas()
        (user, self.users), (resource, self.resources), (tag, names) = (
            pd.factorize(frame[label]) for label in LABELS
        )
        by_text = names.map(str).argsort()
        self.tags = names[by_text]
        self._boosts = len(self.users), len(self.resources)
        if reference is not None:
            self._boosts = reference.counts()["users"], reference.counts()["resources"]

        first_user, first_resource = len(names), len(names) + len(self.users)
        corners = np.stack([by_text.argsort()[tag], first_user + user, first_resource + resource])
        self._nodes = first_resource + len(self.resources)
        merged = _merge_twins(corners, self._nodes)
        self._tag, self._user, self._resource = np.split(merged, [first_user, first_resource])
        self._twins = np.bincount(merged)

        edges, kept = (
            _adjacency(merged[corners], len(self._twins)),
            len(np.unique(merged[:first_resource])),
        )
        degrees = edges.sum(axis=1)
        self._degrees = degrees[:kept, None]
        self._direct = DAMPING * edges[:kept, :kept]
        self._through = DAMPING * edges[kept:, :kept]
        self._through_degrees = degrees[kept:]
        # A resource's preference is handed straight to its neighbours.
        handed = sparse.diags_array(1 / degrees[kept:]) @ self._through
        self._entry = sparse.vstack([sparse.eye_array(kept), handed], format="csr")
        uniform = (self._twins / self._nodes) @ self._entry
        self._baseline = self._spread(uniform[:, None], CONVERGED / 100)

    def scores(
        self, users: np.ndarray, resources: np.ndarray, tolerance: float = CONVERGED
    ) -> np.ndarray:
        """Every tag's score, a row a query: its weight less its weight with no preference."""
        boosts = np.column_stack([users >= 0, resources >= 0]) * self._boosts
        shares = boosts / (self._nodes + boosts.sum(axis=1, keepdims=True))
        nodes = np.column_stack([self._user[users], self._resource[resources]])
        preference = sparse.csr_array(
            (shares.ravel(), nodes.ravel(), 2 * np.arange(len(users) + 1)),
            shape=(len(users), len(self._twins)),
        )
        weights = self._spread((preference @ self._entry).T.toarray(order="C"), tolerance)
        weights -= self._baseline * shares.sum(axis=1)
        return np.take(weights.T, self._tag, axis=1)

    def top(
        self, users: np.ndarray, resources: np.ndarray, top: int = 5, tolerance: float = CONVERGED
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each query's best tags and their scores. A query for nothing gets -1 and NaN."""
        top = min(whole_number(top, "top"), len(self.tags))
        best, scores = np.full((len(users), top), -1), np.full((len(users), top), np.nan)
        asked = np.flatnonzero((users >= 0) | (resources >= 0))
        size = _BYTES_A_NODE // _precision(tolerance).itemsize

        def answer(rows: np.ndarray) -> None:
            scored = self.scores(users[rows], resources[rows], tolerance)
            best[rows] = _greatest(scored, top)
            scores[rows] = np.take_along_axis(scored, best[rows], axis=1)

        in_threads(answer, (asked[start : start + size] for start in range(0, len(asked), size)))
        return best, scores

    def _spread(self, preference: np.ndarray, tolerance: float) -> np.ndarray:
        """The tags' w, where w = 0.7 A D⁻¹ w + 0.3 p, by Chebyshev's iteration on w / degree."""
        precision, root = _precision(tolerance), math.sqrt(_HIGHEST / _LOWEST)
        steps = math.ceil(math.log(tolerance / 2) / math.log((root - 1) / (root + 1)))
        graph = [
            array
            for edges in (self._direct, self._through)
            for array in (edges.indptr, edges.indices, edges.data.astype(precision))
        ]
        inverse, onward = (
            (1 / degrees).astype(precision) for degrees in (self._degrees, self._through_degrees)
        )
        source = ((1 - DAMPING) * preference).astype(precision)
        middle, radius = (_HIGHEST + _LOWEST) / 2, (_HIGHEST - _LOWEST) / 2
        level = source * inverse / middle
        change, inflow, ratio = level.copy(), np.empty_like(level), radius / middle
        for _ in range(steps - 1):
            inflow[:] = source
            _flow(*graph, onward, level, inflow)
            before, ratio = ratio, 1 / (2 * middle / radius - ratio)
            factors = np.array([ratio * before, 2 * ratio / radius], precision)
            _advance(level, change, inflow, inverse, factors)
        tags = self._tag.max(initial=-1) + 1
        return level[:tags] * (self._degrees[:tags] / self._twins[:tags, None]).astype(precision)


def _precision(tolerance: float) -> np.dtype:
    return np.dtype(np.float32 if tolerance >= _SINGLE_PRECISION else np.float64)


def _adjacency(corners: np.ndarray, nodes: int) -> sparse.csr_array:
    ends = corners.astype(np.int32).ravel(), np.roll(corners, 1, axis=0).astype(np.int32).ravel()
    edges = sparse.csr_array((np.ones(corners.size), ends), shape=(nodes, nodes))
    return edges + edges.T


def _merge_twins(corners: np.ndarray, nodes: int) -> np.ndarray:
    """Number the nodes so that those with the same edges, such as a batch of photos, are one."""
    marks = np.random.default_rng(0).integers(2**64, size=nodes, dtype=np.uint64)
    fingerprints, around = np.zeros(nodes, np.uint64), marks[corners].sum(axis=0)
    for corner in corners:
        np.add.at(fingerprints, corner, around - marks[corner])
    return pd.factorize(fingerprints)[0]


def _greatest(scores: np.ndarray, top: int) -> np.ndarray:
    rounded = scores.astype(np.float32)  # so that tags which differ only by rounding tie
    rows, columns = np.nonzero(rounded >= np.partition(rounded, -top, axis=1)[:, [-top]])
    order = np.lexsort((-rounded[rows, columns], rows))
    return columns[order][np.searchsorted(rows, np.arange(len(scores)))[:, None] + np.arange(top)]


@kernel
def _flow(
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    resource_starts: np.ndarray,
    resource_neighbours: np.ndarray,
    resource_weights: np.ndarray,
    onward: np.ndarray,
    level: np.ndarray,
    inflow: np.ndarray,
) -> None:
    """Add what reaches each user and tag, directly or through a resource, which is never stored."""
    width = level.shape[1]
    for node in range(len(level)):
        for edge in range(starts[node], starts[node + 1]):
            other, weight = np.uint64(neighbours[edge]), weights[edge]
            for query in range(width):
                inflow[node, query] += weight * level[other, query]
    passing = np.empty(width, level.dtype)
    for resource in range(len(onward)):
        passing[:] = 0
        for edge in range(resource_starts[resource], resource_starts[resource + 1]):
            other, weight = np.uint64(resource_neighbours[edge]), resource_weights[edge]
            for query in range(width):
                passing[query] += weight * level[other, query]
        for edge in range(resource_starts[resource], resource_starts[resource + 1]):
            other = np.uint64(resource_neighbours[edge])
            weight = resource_weights[edge] * onward[resource]
            for query in range(width):
                inflow[other, query] += weight * passing[query]


@kernel
def _advance(
    level: np.ndarray,
    change: np.ndarray,
    inflow: np.ndarray,
    inverse: np.ndarray,
    factors: np.ndarray,
) -> None:
    momentum, stride = factors[0], factors[1]
    for node in range(len(level)):
        scale = inverse[node, 0]
        for query in range(level.shape[1]):
            residual = inflow[node, query] * scale - level[node, query]
            change[node, query] = momentum * change[node, query] + stride * residual
            level[node, query] += change[node, query]
