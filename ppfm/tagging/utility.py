"""How much of FolkRank's advice a release keeps."""

import numpy as np
import pandas as pd

from ppfm.errors import Seed, random_source, whole_number
from ppfm.tagging.folkrank import ROUGH, FolkRank
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protections.base import MIN_POSTS, TOP, Release
from ppfm.tagging.protocol import draw_users


class Utility:
    """FolkRank's top 5 tags in `tags`, for up to `users` of those with `min_posts` posts.

    *Personal utility* asks for the user alone. *Pair utility* asks for the user and a resource
    drawn at random from the whole source. The same questions go to every release.
    """

    def __init__(
        self, tags: Folksonomy, seed: Seed = None, users: int = 500, min_posts: int = MIN_POSTS
    ) -> None:
        random, graph = random_source(seed), FolkRank(tags)
        active = tags.users[tags.codes.posts_per_user >= whole_number(min_posts, "min_posts")]
        self.source = tags
        self.users = draw_users(active, whole_number(users, "users"), random)
        resources = random.integers(len(graph.resources), size=len(self.users))
        self.resources, self._tags = graph.resources[resources], graph.tags
        self._before = _advice(graph, graph.users.get_indexer(self.users), resources)

    def kept(self, release: Release) -> pd.DataFrame:
        """For each user asked, the share of each top 5 that `release` gives too: pair, personal.

        A user or a resource that was withheld scores 0. With no user to ask, it has no rows.
        """
        graph = FolkRank(release.tags, reference=self.source)
        names = release.tags.to_pandas()["resource"].set_axis(release.origin["resource"])
        resources = _follow(self.resources, names[~names.index.duplicated()], graph.resources)
        users = _follow(self.users, release.accounts, graph.users)
        in_source = np.append(self._tags.get_indexer(graph.tags), -1)
        shares = {}
        for kind, after in _advice(graph, users, resources).items():
            shares[kind] = overlap(self._before[kind], in_source[after])
        return pd.DataFrame(shares, self.users)


def overlap(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Row by row, the share of the numbers in `before` that are in `after`. -1 is padding.

    >>> overlap(np.array([[4, 7, -1]]), np.array([[7, -1, -1]])).tolist()
    [0.5]
    """
    same = (before[:, :, None] == after[:, None, :]).any(axis=2) & (before >= 0)
    return same.sum(axis=1) / np.maximum((before >= 0).sum(axis=1), 1)


def _follow(asked: pd.Index, renamed: pd.Series, nodes: pd.Index) -> np.ndarray:
    """The positions in `nodes` of `asked` under their new names, or -1."""
    return np.append(nodes.get_indexer(renamed), -1)[renamed.index.get_indexer(asked)]


def _advice(graph: FolkRank, users: np.ndarray, resources: np.ndarray) -> dict[str, np.ndarray]:
    advice = {kind: np.full((len(users), TOP), -1) for kind in ("pair", "personal")}
    pairs = np.flatnonzero((users >= 0) & (resources >= 0))
    if len(pairs):
        best = graph.top(users[pairs], resources[pairs], top=TOP, tolerance=ROUGH)[0]
        advice["pair"][pairs, : best.shape[1]] = best
    accounts, which = np.unique(users, return_inverse=True)
    if len(accounts):
        best = graph.top(accounts, np.full(len(accounts), -1), top=TOP, tolerance=ROUGH)[0]
        advice["personal"][:, : best.shape[1]] = best[which]
    return advice
