"""How much of FolkRank's advice a release keeps."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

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
        self.source = tags
        random = random_source(seed)
        graph = FolkRank(tags)
        active = tags.users[tags.codes.posts_per_user >= whole_number(min_posts, "min_posts")]
        self.users = draw_users(active, whole_number(users, "users"), random)
        self.resources = graph.resources[
            random.integers(len(graph.resources), size=len(self.users))
        ]
        self._before = _advice(graph, self.users, self.resources)

    def kept(self, release: Release) -> pd.DataFrame:
        """For each user asked, the share of each top 5 that `release` gives too: pair, personal.

        A user or a resource that was withheld scores 0. With no user to ask, it has no rows.
        """
        names = release.tags.to_pandas()["resource"].set_axis(release.origin["resource"])
        resources = names[~names.index.duplicated()].astype(object).reindex(self.resources)
        graph = FolkRank(release.tags, reference=self.source)
        after = _advice(graph, release.accounts.reindex(self.users), resources)
        shares = [len(old & new) / len(old) for old, new in zip(self._before, after, strict=True)]
        return pd.DataFrame(np.reshape(shares, (-1, 2)), self.users, ["pair", "personal"])


def _advice(graph: FolkRank, users: ArrayLike, resources: ArrayLike) -> list[set]:
    """The top tags for each user with their resource, and then alone. An unknown name gets none."""
    user = graph.users.get_indexer(users)
    resource = graph.resources.get_indexer(resources)
    askers = np.c_[np.where(resource < 0, -1, user), user].ravel()
    about = np.c_[np.where(user < 0, -1, resource), np.full_like(user, -1)].ravel()
    best = graph.top(askers, about, TOP, ROUGH)[0]
    return [set(graph.tags[row[row >= 0]]) for row in best]
