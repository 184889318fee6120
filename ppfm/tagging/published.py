"""What an attacker sees of a folksonomy or its release, and what they know beforehand."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import InputError
from ppfm.tagging.arrays import count_matrix, indicator_matrix, pair_codes, ranks_within
from ppfm.tagging.attacks.profiles import nearest_centres
from ppfm.tagging.folksonomy import PLACE, Folksonomy
from ppfm.tagging.protections.base import Release
from ppfm.tagging.protocol import cut

CLUES = ("tags", "resources", "sites", "times", "places")
COLUMNS = {"tags": ["tag"], "resources": ["resource"], "times": ["time"], "places": PLACE}


class Published:
    """The `source` as it is, or a `release` of it, with each post traced to its author.

    Users are the source's codes. Posts are told apart by their true authors, even where two people
    in one account tagged one resource. That can only flatter the attacker.
    """

    def __init__(self, source: Folksonomy, release: Release | None = None) -> None:
        self.source, self.release, codes = source, release, source.codes
        self.tags = source if release is None else release.tags
        user, resource, users = codes.user, codes.resource, len(codes.users)
        self.post, self.home = codes.post, np.arange(users)  # each row's post, each user's account
        self.renamed = np.zeros(len(self.tags), bool)  # the rows whose resource is a token
        if release is not None:
            user = codes.users.get_indexer(release.origin["user"])
            if (user < 0).any() or release.kept.loc["assignments", "before"] != len(source):
                raise InputError("The release was made from other tags. Give those instead.")
            resource = codes.resources.get_indexer(release.origin["resource"])
            self.post = pair_codes(user, pd.factorize(release.origin["resource"])[0])
            self.home = self.tags.users.get_indexer(release.accounts.reindex(codes.users))
            if release.protection.uses_tokens:
                names = codes.resources.get_indexer(self.tags.codes.resources)
                self.renamed = names[self.tags.codes.resource] != resource
        self.row = np.flatnonzero(~pd.Index(self.post).duplicated())  # the first of each post
        self.author, self.resource = user[self.row], resource[self.row]
        self.account = self.tags.codes.user[self.row]
        in_source = pd.MultiIndex.from_arrays([codes.post_user, codes.post_resource])
        self.original = in_source.get_indexer(
            pd.MultiIndex.from_arrays([self.author, self.resource])
        )
        self.posts_per_user = np.bincount(self.author, minlength=users)
        self.account_sizes = np.bincount(self.account)
        self.shares = count_matrix(self.author, self.account, (users, len(self.account_sizes)))
        self.shares.data /= self.account_sizes[self.shares.indices]  # of each account, by user

    @cached_property
    def clues(self) -> dict[str, tuple[sparse.csr_array, sparse.csr_array]]:
        """For each kind that is published, posts × clues: for these posts, and for the source's."""
        found, codes = {}, self.source.codes
        for kind in CLUES:
            ours, theirs = [], []
            for (posts, values), (known_posts, known_values) in zip(
                _readings(self.tags.to_pandas(), self.post, self.row, kind),
                _readings(self.source.to_pandas(), codes.post, codes.post_row, kind),
                strict=False,  # a release may lack the column
            ):
                clue, names = pd.factorize(values)
                ours.append(indicator_matrix(posts, clue, (len(self.row), len(names))))
                clue = pd.Index(names).get_indexer(known_values)
                theirs.append(
                    indicator_matrix(known_posts, clue, (len(codes.post_row), len(names)))
                )
            if any(part.nnz for part in ours):
                found[kind] = sparse.hstack(ours, "csr"), sparse.hstack(theirs, "csr")
        return found

    def classes(self, kinds: list[str]) -> np.ndarray:
        """A number for each post, the same for posts that agree exactly in these kinds of clue.

        Tokens all look alike here. Any other new name, and any random edit, is taken to be known.
        """
        frame, numbers = self.tags.to_pandas(), np.zeros(len(self.row), int)
        for column in (column for kind in kinds for column in COLUMNS.get(kind, [])):
            value = pd.factorize(frame[column])[0] + 1
            value[self.renamed & (column == "resource")] = 0
            has = indicator_matrix(self.post, value, (len(self.row), value.max() + 1))
            sums = np.add.reduceat(pd.util.hash_array(has.indices + 1), has.indptr[:-1])
            numbers = pair_codes(numbers, pd.factorize(sums)[0])
        return numbers


def _readings(
    frame: pd.DataFrame, post: np.ndarray, rows: np.ndarray, kind: str
) -> Iterator[tuple[np.ndarray, pd.Series | np.ndarray]]:
    """Each way to read a kind of clue: posts, and the value that each of them shows.

    Times and places count at several grains, so that an exact time still meets its month.
    """
    posts = post[rows]
    if kind == "tags":
        yield post, frame["tag"]
    elif kind == "resources":
        yield posts, frame["resource"].iloc[rows].astype(str)
    elif kind == "sites":  # the host of a URL, or the first folder of a path
        names = frame["resource"].iloc[rows].astype(str)
        sites = names.str.replace(r"^((?:\w+://)?[^/]*).*", r"\1", regex=True)
        yield posts, sites.where(names.str.contains("/", regex=False))
    elif kind == "times" and "time" in frame:
        times = frame["time"].to_numpy()[rows]
        for unit in ("M", "D", "h"):
            yield posts, times.astype(f"datetime64[{unit}]").astype("datetime64[s]")
    elif kind == "places" and "latitude" in frame:
        north, east = (frame[column].to_numpy(float)[rows] for column in PLACE)
        centres = nearest_centres(north, east)
        yield posts, np.where(centres < 0, np.nan, centres)
        yield posts, np.round(100 * north) * 100_000 + np.round(100 * east)  # about a kilometre


@dataclass(frozen=True)
class Knowledge:
    """What an attacker knows of each target, in the source's codes."""

    posts: np.ndarray  # as they were before any protection
    hidden: np.ndarray  # for each post, whether it is taken out of what is published
    friends: np.ndarray | None = None  # pairs that the attacker knows
    published_friends: np.ndarray | None = None
    queries: np.ndarray | None = None  # that each of `posts` is part of; by default one a user


def other_posts(
    source: Folksonomy, how: str, targets: np.ndarray, random: np.random.Generator
) -> Knowledge:
    """Posts that are not in the release: those that the split `how` holds back, in random order."""
    codes = source.codes
    parts = cut(source, how, np.isin(np.arange(len(codes.users)), targets), random)
    posts = random.permutation(np.unique(codes.post[parts.known]))
    hidden = np.bincount(codes.post, parts.released) == 0
    return Knowledge(posts, hidden, parts.known_friends, parts.released_friends)


def one_post(published: Published, targets: np.ndarray, random: np.random.Generator) -> Knowledge:
    """One post of each target, drawn from those that are published. The others are to be found."""
    able = np.flatnonzero(np.isin(published.author, targets) & (published.original >= 0))
    drawn = able[ranks_within(published.author[able], random.random(len(able))) == 0]
    posts = published.original[drawn]
    return Knowledge(posts, np.isin(np.arange(len(published.source.codes.post_row)), posts))


class Search:
    """Knowledge set against what is published, from which the hidden posts are gone.

    A user with nothing left to find is no target: counting them as safe would dilute the risk.
    With `everybody` they stay, as a control group must.
    """

    def __init__(self, knowledge: Knowledge, published: Published, everybody: bool = False) -> None:
        self.knowledge, self.published, codes = knowledge, published, published.source.codes
        self.shown = np.flatnonzero(~np.append(knowledge.hidden, False)[published.original])
        authors = codes.post_user[knowledge.posts]
        kept = np.isin(authors, published.author[self.shown]) | everybody
        queries = authors if knowledge.queries is None else knowledge.queries
        self.queries, first, query = np.unique(queries[kept], True, True)
        self.targets = authors[kept][first]  # of each query
        shape = len(first), len(codes.post_row)
        self.knows = indicator_matrix(query, knowledge.posts[kept], shape)  # queries × posts
        self.accounts = np.unique(published.account[self.shown])  # that have a post left

    def profiles(self, kinds: list[str]) -> tuple[sparse.csr_array, sparse.csr_array]:
        """Counts of clues: for each query's known posts together, and for each post shown."""
        ours, theirs = zip(*(self.published.clues[kind] for kind in kinds), strict=True)
        return self.knows @ sparse.hstack(theirs, "csr"), sparse.hstack(ours, "csr")[self.shown]

    def by_account(self, posts: sparse.csr_array) -> sparse.csr_array:
        """The rows of the posts shown, summed for each of `accounts`."""
        account = np.searchsorted(self.accounts, self.published.account[self.shown])
        shape = len(self.accounts), len(account)
        return indicator_matrix(account, np.arange(len(account)), shape) @ posts

    @cached_property
    def known(self) -> Folksonomy:
        """For an attack. Its users are the queries, in order, under the labels -1, -2 and so on."""
        source, labels = self.published.source, self.published.home.copy()
        shape = self.knows.shape[1], len(source)
        query, rows = (
            self.knows @ indicator_matrix(source.codes.post, np.arange(len(source)), shape)
        ).nonzero()
        # Renaming must not pass for protection, so the attacker recognises all other accounts.
        labels[self.targets] = -1 - np.arange(len(self.targets))
        frame = source.to_pandas().iloc[rows].assign(user=-1 - query.astype(int))
        return Folksonomy(frame, self._friends(self.knowledge.friends, labels))

    @cached_property
    def released(self) -> Folksonomy:
        """For an attack. Its users are the accounts' codes."""
        published = self.published
        frame = published.tags.to_pandas().assign(user=published.tags.codes.user)
        friends = self._friends(self.knowledge.published_friends, published.home)
        return Folksonomy(frame[np.isin(published.post, self.shown)], friends)

    def _friends(self, pairs: np.ndarray | None, labels: np.ndarray) -> np.ndarray | None:
        if pairs is None or self.published.tags.friends is None:
            return None
        return labels[pairs[(self.published.home[pairs] >= 0).all(axis=1)]]
