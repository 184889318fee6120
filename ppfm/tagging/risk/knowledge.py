"""What an attacker knows of each target, and what is left for them to find."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import InputError
from ppfm.tagging import protocol
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.risk.clues import incidence
from ppfm.tagging.risk.versions import Source, Version


@dataclass(frozen=True)
class Knowledge:
    """Users and posts are the source's numbers."""

    posts: np.ndarray  # that the attacker knows, as they were before any protection
    hidden: np.ndarray  # for each post, whether it is taken out of what is published
    friends: np.ndarray | None = None  # pairs that the attacker knows
    published_friends: np.ndarray | None = None
    # For each of `posts`, the query that it is part of. By default each user is one query.
    queries: np.ndarray | None = None

    def by_counts(self, counts: list[int], users: np.ndarray, source: Source) -> "Knowledge":
        """Query `i * len(users) + j` has just `counts[i]` posts of `users[j]`, and no friends."""
        posts = self.posts[np.isin(source.owner[self.posts], users)]
        places = np.searchsorted(users, source.owner[posts])
        turn, chosen = np.nonzero(ranks(places) < np.array(counts)[:, None])
        return Knowledge(posts[chosen], self.hidden, queries=turn * len(users) + places[chosen])


def ranks(groups: np.ndarray) -> np.ndarray:
    """For each entry, how many earlier ones are in its group."""
    return pd.Series(groups).groupby(groups).cumcount().to_numpy()


def other_posts(
    source: Source, how: str, targets: np.ndarray, random: np.random.Generator
) -> Knowledge:
    """Posts that are not in the release: those that the split `how` holds back, in random order."""
    if not len(targets):
        raise InputError(f"Nobody has the two posts (dated, if temporal) that {how!r} needs.")
    trial = protocol.split(source.outline, how, targets.tolist(), random)
    hidden = np.ones(len(source.owner), bool)
    hidden[trial.released.to_pandas()["resource"]] = False
    friends = [
        None if pairs is None else trial.origin.loc[pairs.to_numpy().ravel()].to_numpy()
        for pairs in (trial.known.friends, trial.released.friends)
    ]
    known, published = (None if ends is None else ends.reshape(-1, 2) for ends in friends)
    return Knowledge(trial.known.to_pandas()["resource"].to_numpy(), hidden, known, published)


def one_post(version: Version, targets: np.ndarray, random: np.random.Generator) -> Knowledge:
    """One post of each target, drawn from those that are published. The others are to be found."""
    able = random.permutation(
        np.flatnonzero(np.isin(version.owner, targets) & (version.original >= 0))
    )
    posts = version.original[able[np.unique(version.owner[able], return_index=True)[1]]]
    hidden = np.zeros(len(version.source.owner), bool)
    hidden[posts] = True
    return Knowledge(posts, hidden)


class Search:
    """Knowledge set against a version, from which the hidden posts are gone.

    A user with nothing left to find is no target: counting them as safe would dilute the risk.
    """

    def __init__(self, knowledge: Knowledge, version: Version) -> None:
        self.knowledge, self.version, source = knowledge, version, version.source
        self.shown = ~np.append(knowledge.hidden, False)[version.original]  # of version's posts
        self.owner = version.owner[self.shown]
        owners = source.owner[knowledge.posts]
        kept = np.isin(owners, self.owner)
        queries = owners if knowledge.queries is None else knowledge.queries
        self.posts = knowledge.posts[kept]
        self.queries, first, self._rows = np.unique(
            queries[kept], return_index=True, return_inverse=True
        )
        self.targets = owners[kept][first]  # of each query

    @property
    def one_each(self) -> bool:
        """Whether no two queries have the same answer."""
        return not self.version.pooled and self.knowledge.queries is None

    def profiles(self, kinds: list[str]) -> list[sparse.csr_array]:
        """For each kind, in how many of each target's known posts each clue is."""
        source = self.version.source
        whose = incidence(self._rows, self.posts, (len(self.targets), len(source.owner)))
        return [whose @ self.version.clues.original[kind] for kind in kinds]

    @cached_property
    def known(self) -> Folksonomy:
        """For an attack. Its users are `targets`, in order, under the labels -1, -2 and so on."""
        source = self.version.source
        rows = np.flatnonzero(np.isin(source.post, self.posts))
        asked = pd.DataFrame({"post": self.posts, "query": self._rows})
        asked = asked.merge(pd.DataFrame({"post": source.post[rows], "row": rows}))
        asked = asked.sort_values(["query", "row"])
        frame = source.frame.iloc[asked["row"]].assign(user=-1 - asked["query"].to_numpy())
        # Renaming must not pass for protection, so the attacker recognises all other accounts.
        labels = self.version.account.copy()
        labels[self.targets] = -1 - np.arange(len(self.targets))
        return Folksonomy(frame, self._friends(self.knowledge.friends, labels))

    @cached_property
    def released(self) -> Folksonomy:
        """For an attack. Its users are the version's account numbers."""
        version = self.version
        rows = self.shown[version.post]
        frame = version.frame[rows].assign(user=version.account[version.owner[version.post[rows]]])
        return Folksonomy(frame, self._friends(self.knowledge.published_friends, version.account))

    def _friends(self, pairs: np.ndarray | None, labels: np.ndarray) -> pd.DataFrame | None:
        if pairs is None or self.version.tags.friends is None:
            return None
        pairs = pairs[(self.version.account[pairs] >= 0).all(axis=1)]
        return pd.DataFrame(labels[pairs], columns=["user", "friend"])
