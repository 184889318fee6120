"""What an attacker sees of a folksonomy or its release, and what they know beforehand."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import InputError
from ppfm.tagging.arrays import count_matrix, indicator_matrix, one_hot, ranks_within, set_codes
from ppfm.tagging.attacks.profiles import nearest_centres
from ppfm.tagging.folksonomy import PLACE, Folksonomy
from ppfm.tagging.protections.base import Release
from ppfm.tagging.protocol import cut

COLUMNS = {"tags": ["tag"], "resources": ["resource"], "times": ["time"], "places": PLACE}


class Published:
    """The `source` as it is, or a `release` of it, with each post traced to its author.

    Posts are told apart by their true authors, even where two people in one account tagged one
    resource. That can only flatter the attacker.
    """

    def __init__(self, source: Folksonomy, release: Release | None = None) -> None:
        self.source, self.release = source, release
        codes = source.codes
        self.tags = release.tags if release else source
        origin = release.origin if release else source.to_pandas()
        self.post = origin.groupby(["user", "resource"], sort=False).ngroup().to_numpy()  # of a row
        first = ~pd.Index(self.post).duplicated()
        self.author = codes.users.get_indexer(origin["user"][first])  # of each post
        self.resource = codes.resources.get_indexer(origin["resource"][first])
        self.account = self.tags.codes.user[first]
        before = release.kept.loc["assignments", "before"] if release else len(source)
        if (self.author < 0).any() or before != len(source):
            raise InputError("The release was made from other tags. Give those instead.")
        in_source = pd.MultiIndex.from_arrays([codes.post_user, codes.post_resource])
        pairs = pd.MultiIndex.from_arrays([self.author, self.resource])
        self.original = in_source.get_indexer(pairs)  # or -1 for an invented post
        shown_as = codes.resources.get_indexer(self.tags.to_pandas()["resource"][first])
        uses_tokens = release is not None and release.protection.uses_tokens
        self.has_token = uses_tokens & (shown_as != self.resource)

        accounts = release.accounts.reindex(codes.users) if release else codes.users
        self.home = self.tags.users.get_indexer(accounts)  # of each user, or -1
        self.sizes = np.bincount(self.account)  # of each account, in posts
        self.shares = count_matrix(self.author, self.account, (len(self.home), len(self.sizes)))
        self.shares.data /= self.sizes[self.shares.indices]  # of each account, by user

    @cached_property
    def clues(self) -> dict[str, tuple[sparse.csr_array, sparse.csr_array]]:
        """For each kind that is published, posts × clues: for these posts, and for the source's."""
        count = len(self.author)
        frame = pd.concat([self.tags.to_pandas(), self.source.to_pandas()], join="inner")
        found = {}
        for kind, matrix in _clues(frame, np.r_[self.post, count + self.source.codes.post]):
            if len(shown := np.unique(matrix[:count].indices)):
                found[kind] = matrix[:count, shown], matrix[count:, shown]
        return found

    def classes(self, kinds: list[str]) -> np.ndarray:
        """A number for each post, the same for posts that agree exactly in these kinds of clue.

        Tokens all look alike here. Any other new name, and any random edit, is taken to be known.
        """
        resources = np.where(self.has_token[self.post], -1, self.tags.codes.resource)
        frame = self.tags.to_pandas().assign(resource=resources)
        columns = [column for kind in kinds for column in COLUMNS.get(kind, [])]
        value = frame.groupby(columns, sort=False, dropna=False).ngroup().to_numpy()
        return set_codes(one_hot(self.post).T.tocsr() @ one_hot(value))


def _clues(frame: pd.DataFrame, post: np.ndarray) -> Iterator[tuple[str, sparse.csr_array]]:
    """Each kind of clue that the rows hold, as posts × clues.

    Times and places count at several grains, so that an exact time still meets its month.
    """
    yield "tags", (one_hot(post).T.tocsr() @ one_hot(frame["tag"])).sign()
    posts = frame[~pd.Index(post).duplicated()]
    names = posts["resource"].astype(str)
    yield "resources", one_hot(names)
    # A site is the host of a URL, or the first folder of a path.
    sites = names.str.replace(r"^((?:\w+://)?[^/]*).*", r"\1", regex=True)
    yield "sites", one_hot(sites.where(names.str.contains("/", regex=False)))
    if "time" in posts:
        times = posts["time"].to_numpy()
        yield "times", one_hot(*(times.astype(f"datetime64[{unit}]") for unit in ("M", "D", "h")))
    if "latitude" in posts:
        north, east = posts[PLACE].to_numpy(float).T
        centres = np.where(np.isnan(north), np.nan, nearest_centres(north, east))
        cells = np.round(100 * north) * 100_000 + np.round(100 * east)  # about a kilometre wide
        yield "places", one_hot(centres, cells)


class Knowledge(NamedTuple):
    """What an attacker knows of each target, in the source's codes."""

    posts: np.ndarray  # as they were before any protection
    hidden: np.ndarray  # for each post, whether it is taken out of what is published
    friends: tuple[np.ndarray, ...] = ()  # the pairs that are known, and those published
    posts_known: np.ndarray | int = 0  # on a curve, the point at which each of `posts` is known


def other_posts(
    source: Folksonomy, how: str, targets: pd.Index, random: np.random.Generator
) -> Knowledge:
    """Posts that are not in the release: those that the split `how` holds back, in random order."""
    parts = cut(source, how, source.users.isin(targets), random)
    posts = random.permutation(np.unique(source.codes.post[parts.known]))
    hidden = np.bincount(source.codes.post, parts.released) == 0
    return Knowledge(posts, hidden, (parts.known_friends, parts.released_friends))


def one_post(published: Published, targets: pd.Index, random: np.random.Generator) -> Knowledge:
    """One post of each target, drawn from those that are published. The others are to be found."""
    codes = published.source.codes
    able = np.flatnonzero(codes.users.isin(targets)[published.author] & (published.original >= 0))
    drawn = able[ranks_within(published.author[able], random.random(len(able))) == 0]
    posts = published.original[drawn]
    return Knowledge(posts, np.isin(np.arange(len(codes.post_row)), posts))


class Search:
    """Knowledge set against what is published, from which the hidden posts are gone.

    A user with nothing left to find is no target: counting them as safe would dilute the risk.
    With `everybody` they stay, as a control group must.
    """

    def __init__(self, knowledge: Knowledge, published: Published, everybody: bool = False) -> None:
        self.knowledge, self.published = knowledge, published
        codes = published.source.codes
        self.shown = np.flatnonzero(~np.append(knowledge.hidden, False)[published.original])
        self.accounts = pd.unique(published.account[self.shown])  # that have a post left
        authors = codes.post_user[knowledge.posts]
        kept = np.isin(authors, published.author[self.shown]) | everybody
        # On a curve, a user is a target once for each of its points.
        queries = (knowledge.posts_known * len(codes.users) + authors)[kept]
        queries, query = np.unique(queries, return_inverse=True)
        self.posts_known, self.targets = np.divmod(queries, len(codes.users))
        shape = len(queries), len(codes.post_row)
        self.knows = indicator_matrix(query, knowledge.posts[kept], shape)  # targets × posts

    def profiles(self, kinds: list[str]) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Counts of clues: for each target's known posts together, and for each post shown."""
        ours, theirs = zip(*(self.published.clues[kind] for kind in kinds), strict=True)
        return self.knows @ sparse.hstack(theirs, "csr"), sparse.hstack(ours, "csr")[self.shown]

    def by_account(self, posts: sparse.csr_array) -> sparse.csr_array:
        """The rows of the posts shown, summed for each of `accounts`."""
        return one_hot(self.published.account[self.shown]).T.tocsr() @ posts

    @cached_property
    def sides(self) -> tuple[Folksonomy, Folksonomy]:
        """For an attack: the targets, labelled -1, -2 and so on, and `accounts`, both in order."""
        published, source = self.published, self.published.source
        target, rows = (self.knows @ one_hot(source.codes.post).T).nonzero()
        known = source.to_pandas().iloc[rows].assign(user=-1 - target.astype(int))
        released = published.tags.to_pandas().assign(user=published.account[published.post])
        released = released[np.isin(published.post, self.shown)]
        if not self.knowledge.friends or published.tags.friends is None:
            return Folksonomy(known), Folksonomy(released)
        # Renaming must not pass for protection, so the attacker recognises all other accounts.
        labels = published.home.copy()
        labels[self.targets] = -1 - np.arange(len(self.targets))
        is_published = published.home >= 0
        told, shown = (pairs[is_published[pairs].all(axis=1)] for pairs in self.knowledge.friends)
        return Folksonomy(known, labels[told]), Folksonomy(released, published.home[shown])
