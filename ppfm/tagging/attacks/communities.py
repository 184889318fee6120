"""k-core communities in the friendship graph (Definition 4)."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ppfm.tagging.folksonomy import Folksonomy


class Communities:
    """One graph of both sides' friendships, joined at the anchors.

    An anchor is a known user's friend who is not a known user, and who has the same label on both
    sides. A known user's own label is never matched with a released one.
    """

    def __init__(self, known: Folksonomy, released: Folksonomy) -> None:
        known_users, released_users = known.users.tolist(), released.users.tolist()
        self._known = slice(len(known_users))
        self._released = slice(len(known_users), len(known_users) + len(released_users))
        own = {user: node for node, user in enumerate(known_users)}
        public = {user: node for node, user in enumerate(released_users, len(own))}

        def nodes(friends: pd.DataFrame | None, first: dict) -> np.ndarray:
            ends = [] if friends is None else friends.to_numpy(object).ravel()
            found = [
                first[end] if end in first else public.setdefault(end, len(own) + len(public))
                for end in ends
            ]
            return np.array(found, int).reshape(-1, 2)

        edges = np.concatenate([nodes(known.friends, own), nodes(released.friends, {})])
        self._graph = undirected(edges, len(own) + len(public))
        self._cores = core_numbers(self._graph)
        self._components: dict[int, np.ndarray] = {}
        self.informative = bool(np.isin(*self._sides(1)).any())

    def members(self, k: int, rows: slice = slice(None)) -> np.ndarray:
        """Whether each released user is in each known user's community.

        That is their connected part of the k-core or, if they are not in it, of the deepest core
        that they are in. Somebody without friends has no community.
        """
        depths = np.minimum(self._cores[self._known][rows], k)
        members = np.zeros((len(depths), self._released.stop - self._released.start), bool)
        for depth in np.unique(depths[depths > 0]):
            known, released = self._sides(depth)
            members[depths == depth] = known[rows][depths == depth, None] == released
        return members

    def _sides(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        if k not in self._components:
            inside = sparse.diags_array((self._cores >= k).astype(float))
            core = inside @ self._graph @ inside
            core.eliminate_zeros()
            self._components[k] = connected_components(core, directed=False)[1]
        return self._components[k][self._known], self._components[k][self._released]


def undirected(edges: np.ndarray, nodes: int) -> sparse.csr_array:
    """A symmetric matrix of ones, without loops."""
    edges = edges[edges[:, 0] != edges[:, 1]]
    ends = np.concatenate([edges, edges[:, ::-1]]).T
    return sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(nodes, nodes)).sign()


def core_numbers(graph: sparse.csr_array) -> np.ndarray:
    """For each node, the largest k whose k-core holds it."""
    degrees = np.diff(graph.indptr).astype(int)
    cores = np.full(len(degrees), -1)
    while (left := np.flatnonzero(cores < 0)).size:
        k = degrees[left].min()
        peeled = left[degrees[left] <= k]
        while peeled.size:
            cores[peeled] = k
            neighbours, lost = np.unique(graph[peeled].indices, return_counts=True)
            degrees[neighbours] -= lost
            peeled = neighbours[(degrees[neighbours] <= k) & (cores[neighbours] < 0)]
    return cores
