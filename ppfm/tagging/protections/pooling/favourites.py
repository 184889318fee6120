"""The tags that FolkRank would put first for each user and resource, without running it.

Running it once for each would take hours on a large site. Its walk mostly ends within three steps,
so those are summed here, along each node's strongest edges only.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from ppfm.kernels import kernel
from ppfm.tagging.protections.pooling.coded import Coded, counts
from ppfm.tagging.utility import TOP

_ONWARD = 0.7 / 2  # the walk goes on with a chance of 0.7, to one of two kinds of node
_EDGES = 128
_BLOCK = 30_000  # edges, each of which may lead on to _EDGES more


class Favourites:
    def __init__(self, rows: Coded) -> None:
        by_user = counts(rows.user, rows.tag, (rows.users, rows.tags))
        by_resource = counts(rows.resource, rows.tag, (rows.resources, rows.tags))
        posts = counts(rows.user, rows.resource, (rows.users, rows.resources))
        self._user_tags, self._resource_tags = _steps(by_user), _steps(by_resource)
        self._user_resources, self._resource_users = _shares(posts), _steps(posts.T)
        away = sparse.hstack([_shares(by_resource.T), _shares(by_user.T)], format="csr")
        back = sparse.vstack([self._resource_tags, self._user_tags], format="csr")
        self._tag_tags = sparse.vstack(
            [_strongest(away[block] @ back) for block in _blocks(away.indptr)], format="csr"
        )
        self._popularity = by_user.sum(axis=0) / len(rows)

    def of_users(self) -> np.ndarray:
        """A row of TOP tags for each user, the best first, padded with -1."""
        return self._best(self._user_tags, self._user_resources, self._resource_tags)

    def of_resources(self) -> np.ndarray:
        return self._best(self._resource_tags, self._resource_users, self._user_tags)

    def _best(
        self, own: sparse.csr_array, neighbours: sparse.csr_array, theirs: sparse.csr_array
    ) -> np.ndarray:
        best = []
        for block in _blocks(own.indptr + neighbours.indptr):
            scores = own[block] + _ONWARD * (neighbours[block] @ theirs)
            scores += 2 * _ONWARD**2 * (own[block] @ self._tag_tags)
            # FolkRank subtracts what a tag would score for anybody.
            values = scores.data - self._popularity[scores.indices]
            positions = _largest(scores.indptr, values, TOP)
            best.append(np.append(scores.indices, -1)[positions])
        return np.concatenate(best)


def _blocks(starts: np.ndarray) -> list[slice]:
    cuts = np.searchsorted(starts, np.arange(0, starts[-1], _BLOCK))
    return [slice(*ends) for ends in pairwise(np.unique(np.r_[cuts, len(starts) - 1]))]


def _shares(matrix: sparse.sparray) -> sparse.csr_array:
    return sparse.csr_array(sparse.diags_array(1 / np.maximum(matrix.sum(axis=1), 1)) @ matrix)


def _steps(matrix: sparse.sparray) -> sparse.csr_array:
    return _strongest(_shares(matrix))


def _strongest(matrix: sparse.csr_array) -> sparse.csr_array:
    long = np.diff(matrix.indptr) > _EDGES
    keep = ~np.repeat(long, np.diff(matrix.indptr))
    crowded = np.flatnonzero(~keep)
    starts = np.r_[0, np.cumsum(np.diff(matrix.indptr)[long])].astype(matrix.indptr.dtype)
    keep[crowded[_largest(starts, matrix.data[crowded], _EDGES)]] = True
    matrix.data[~keep] = 0
    matrix.eliminate_zeros()
    return matrix.copy()  # or it would hold on to the room of those left out


@kernel
def _largest(starts: np.ndarray, values: np.ndarray, most: int) -> np.ndarray:
    """For each run of `values`, the positions of the `most` largest, in order, padded with -1."""
    best = np.full((len(starts) - 1, most), -1, np.int64)
    for run in range(len(best)):
        for at in range(starts[run], starts[run + 1]):
            place = min(at - starts[run], most)
            while place > 0 and values[best[run, place - 1]] < values[at]:
                if place < most:
                    best[run, place] = best[run, place - 1]
                place -= 1
            if place < most:
                best[run, place] = at
    return best
