"""FolkRank, the tag recommender by which a release's usefulness is judged (section 4.2)."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import InputError, whole_number
from ppfm.kernels import in_threads, kernel
from ppfm.tagging.arrays import count_matrix
from ppfm.tagging.folksonomy import Folksonomy, require_tags

DAMPING = 0.7
CONVERGED = 1e-8
ROUGH = 1e-4  # enough to compare lists of tags, and several times faster

# The graph is a sum of triangles, so with resources eliminated its spectrum is in this interval.
_MIDDLE, _RADIUS = 1 - DAMPING**2 / 4, DAMPING / 2 + DAMPING**2 / 4
_QUERIES_AT_ONCE = 64  # that share one pass over the graph


def folkrank(
    tags: Folksonomy, queries: Iterable, top: int = 5, reference: Folksonomy | None = None
) -> pd.DataFrame:
    """The `top` tags for each (user, resource or None): user, resource, rank, tag and score.

    To compare a release with its source, give the source as `reference`. Its numbers of users and
    resources then weigh the query, and a resource that the release withheld may still be asked for.

    >>> frame = pd.DataFrame({"user": [1, 1, 2], "resource": [*"abb"], "tag": [*"xyz"]})
    >>> folkrank(Folksonomy(frame), [(2, None), (1, "a")], top=1)["tag"].tolist()
    ['z', 'x']
    """
    graph, asked = FolkRank(tags, reference), _as_frame(queries)
    source = tags if reference is None else reference
    users = graph.users.get_indexer(asked["user"])
    resources = graph.resources.get_indexer(asked["resource"])
    missing = {"user": users < 0, "resource": (resources < 0) & asked["resource"].notna()}
    for column, labels in (("user", source.users), ("resource", source.codes.resources)):
        if len(unknown := np.flatnonzero(missing[column] & ~asked[column].isin(labels))):
            row = unknown[0]
            raise InputError(
                f"Query {row + 1}: the data has no {column} {asked[column].iloc[row]!r}. Labels "
                "read from a file are strings, and a release's users are in release.accounts."
            )
    best, scores = graph.top(users, resources, top)
    rows, ranks = np.nonzero(best >= 0)
    answers = {"rank": ranks + 1, "tag": graph.tags[best[rows, ranks]], "score": scores[best >= 0]}
    return asked.iloc[rows].reset_index(drop=True).assign(**answers)


def _as_frame(queries: Any) -> pd.DataFrame:
    columns = ["user", "resource"]
    with suppress(KeyError, TypeError, ValueError):
        if isinstance(queries, pd.DataFrame):
            return queries[columns]
        pairs = list(queries)
        if not any(isinstance(pair, str) for pair in pairs):
            asked = pd.DataFrame([tuple(pair) for pair in pairs], columns=columns, dtype=object)
            hash(tuple(asked.to_numpy().ravel()))  # a list is no label
            return asked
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
        source = tags if reference is None else reference
        require_tags(tags, "tags")
        require_tags(source, "reference")
        self._boosts = len(source.users), len(source.codes.resources)
        codes = tags.codes
        by_text = codes.tags.map(str).argsort()
        self.users, self.resources, self.tags = codes.users, codes.resources, codes.tags[by_text]

        # The nodes are the tags, the users and then the resources. An assignment is a triangle.
        *starts, self._nodes = np.cumsum([0, len(self.tags), len(self.users), len(self.resources)])
        corners = np.stack([by_text.argsort()[codes.tag], codes.user, codes.resource])
        corners += np.c_[starts]
        merged = _merge_twins(corners, self._nodes)
        self._tag, self._user, self._resource = np.split(merged, starts[1:])
        self._twins = np.bincount(merged)
        corners = merged[corners]
        edges = count_matrix(corners, np.roll(corners, 1, axis=0), (len(self._twins),) * 2)
        edges = edges + edges.T

        # No two resources are joined, so they can be eliminated: what reaches one is passed on.
        degrees, kept = edges.sum(axis=1), merged[: starts[2]].max() + 1
        scale = sparse.diags_array(degrees[kept:] ** -0.5)
        through = DAMPING * scale @ edges[kept:, :kept]
        self._degrees, self._edges = degrees[:kept], (DAMPING * edges[:kept, :kept], through)
        self._entry = sparse.vstack([sparse.eye_array(kept), scale @ through], format="csr")
        uniform = (self._twins / self._nodes) @ self._entry
        self._baseline = self._spread(uniform[:, None], CONVERGED / 100)

    def scores(
        self, users: np.ndarray, resources: np.ndarray, tolerance: float = CONVERGED
    ) -> np.ndarray:
        """Every tag's score, a row a query: its weight less its weight with no preference."""
        boosts = np.column_stack([users >= 0, resources >= 0]) * self._boosts
        shares = boosts / (self._nodes + boosts.sum(axis=1, keepdims=True))
        preference = shares[:, :1] * self._entry[self._user[users]]
        preference += shares[:, 1:] * self._entry[self._resource[resources]]
        weights = self._spread(preference.T.toarray(order="C"), tolerance)
        weights -= self._baseline * shares.sum(axis=1)
        return np.take(weights.T, self._tag, axis=1)

    def top(
        self, users: np.ndarray, resources: np.ndarray, top: int = 5, tolerance: float = CONVERGED
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each query's best tags and their scores. A query for nothing gets -1 and NaN."""
        top = min(whole_number(top, "top"), len(self.tags))
        best, scores = np.full((len(users), top), -1), np.full((len(users), top), np.nan)
        asked = np.flatnonzero((users >= 0) | (resources >= 0))

        def answer(rows: np.ndarray) -> None:
            scored = self.scores(users[rows], resources[rows], tolerance)
            best[rows] = _greatest(scored, top)
            scores[rows] = np.take_along_axis(scored, best[rows], axis=1)

        in_threads(answer, np.split(asked, range(_QUERIES_AT_ONCE, len(asked), _QUERIES_AT_ONCE)))
        return best, scores

    def _spread(self, preference: np.ndarray, tolerance: float) -> np.ndarray:
        """The tags' w, where w = 0.7 A D⁻¹ w + 0.3 p, by Chebyshev's iteration on w / degree."""
        precision = np.float32 if tolerance >= 1e-5 else np.float64
        steps = math.ceil(math.log(2 / tolerance) / math.acosh(_MIDDLE / _RADIUS))
        edges = tuple((m.indptr, m.indices, m.data.astype(precision)) for m in self._edges)
        inverse = (1 / self._degrees).astype(precision)
        source = ((1 - DAMPING) * preference).astype(precision)
        level = source * inverse[:, None] / _MIDDLE
        change, ratio = level.copy(), _RADIUS / _MIDDLE
        for _ in range(steps - 1):
            before, ratio = ratio, 1 / (2 * _MIDDLE / _RADIUS - ratio)
            factors = precision(ratio * before), precision(2 * ratio / _RADIUS)
            _step((*edges, inverse, *factors), source.copy(), level, change)
        tags = self._tag.max(initial=-1) + 1
        return level[:tags] * (self._degrees[:tags] / self._twins[:tags]).astype(precision)[:, None]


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
def _step(system: tuple, inflow: np.ndarray, level: np.ndarray, change: np.ndarray) -> None:
    """Add (direct + throughᵀ through) level to `inflow`, and move `level` to inflow / degree."""
    direct, through, inverse, momentum, stride = system
    starts, nodes, weights = through
    passing = np.empty(level.shape[1], level.dtype)
    for resource in range(len(starts) - 1):
        passing[:] = 0
        _add_neighbours(through, resource, level, passing)
        for edge in range(starts[resource], starts[resource + 1]):
            node, weight = np.uint64(nodes[edge]), weights[edge]
            for query in range(len(passing)):
                inflow[node, query] += weight * passing[query]
    for row in range(len(level)):
        _add_neighbours(direct, row, level, inflow[row])
        for query in range(len(passing)):
            residual = inflow[row, query] * inverse[row] - level[row, query]
            change[row, query] = momentum * change[row, query] + stride * residual
    level += change


@kernel
def _add_neighbours(edges: tuple, row: int, level: np.ndarray, sums: np.ndarray) -> None:
    starts, nodes, weights = edges
    for edge in range(starts[row], starts[row + 1]):
        node, weight = np.uint64(nodes[edge]), weights[edge]
        for query in range(len(sums)):
            sums[query] += weight * level[node, query]
