"""Ways to cut users in two, so that an attack can be trained and tested (section 4.1)."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ppfm.errors import InputError, Seed, one_of, random_source, whole_number
from ppfm.tagging.folksonomy import Folksonomy

SPLITS = ("overlap", "disjoint", "temporal")
OVERLAP_SHARE = 0.7
KNOWN_SHARES = (0.3, 0.7)  # with one share for all, a profile's size would give its twin away


@dataclass(frozen=True)
class Trial:
    """What an attacker is given, and the answers that they are not."""

    known: Folksonomy
    released: Folksonomy
    truth: pd.Series  # known user → their released account
    origin: pd.Series  # known user or released account → user of the folksonomy that was split

    @cached_property
    def answers(self) -> np.ndarray:
        """For each of `known.users`, the position of their account in `released.users`."""
        answers = self.released.users.get_indexer(self.truth.reindex(self.known.users))
        if (answers < 0).any():
            raise InputError("A trial's truth must give each known user a released account.")
        return answers


def splittable(tags: Folksonomy, how: str, min_posts: int = 1) -> pd.Index:
    """The users who have `min_posts` posts, and enough to be split in the way `how`."""
    how, min_posts = one_of(how, "split", SPLITS), whole_number(min_posts, "min_posts")
    posts = _usable_rows(tags, how).drop_duplicates(["user", "resource"])
    users, labels = pd.factorize(posts["user"])
    least = max(min_posts, 1 if how == "overlap" else 2)
    return labels[np.bincount(users, minlength=len(labels)) >= least]


def restrict(tags: Folksonomy, users: Collection[Hashable]) -> Folksonomy:
    """Only the assignments of `users`, and only the friendships among them."""
    frame, friends = tags.to_pandas(), tags.friends
    if friends is not None:
        friends = friends[_among(friends["user"], users) & _among(friends["friend"], users)]
    return Folksonomy(frame[_among(frame["user"], users)], friends)


def split(tags: Folksonomy, how: str, targets: Collection[Hashable], seed: Seed = None) -> Trial:
    """Give the attacker a part of each target, and release a part of everybody.

    - "overlap" is the paper's: two independent 70% samples of a target's assignments, with
      everybody else released whole.
    - "disjoint": a random 30–70% of a user's posts are held back, and the rest released.
    - "temporal": the same, but the posts held back are the latest. Undated rows are left out.

    In the last two everybody is cut, or the targets would be the accounts that had shrunk. Users
    are renumbered and rows shuffled. Only the others, the anchors, have one number on both sides.
    """
    random = random_source(seed)
    frame = _usable_rows(tags, one_of(how, "split", SPLITS))
    frame = frame.iloc[random.permutation(len(frame))]
    users, labels = pd.factorize(frame["user"])
    is_target = _among(labels, targets)
    if how == "overlap":
        shares = np.full(len(labels), OVERLAP_SHARE)
        known, released = _sample(users, random), _sample(users, random) | ~is_target[users]
    else:
        shares = random.uniform(*KNOWN_SHARES, len(labels))
        known = _held_back(frame, users, shares, how == "temporal", random)
        released = ~known
    known &= is_target[users]
    if not 0 < len(np.unique(users[known])) == len(set(targets)):
        raise InputError(
            f"The {how} split needs one or more targets, each of them splittable. "
            f"Choose them from splittable(tags, {how!r})."
        )

    numbers = random.permutation(len(labels) + is_target.sum())
    released_ids, known_ids = numbers[: len(labels)], numbers[: len(labels)].copy()
    known_ids[is_target] = numbers[len(labels) :]
    known_friends = released_friends = None
    if tags.friends is not None:
        edges = _edges(tags.friends, labels, random)
        to_known, to_released = _split_edges(edges, is_target, shares, how == "overlap", random)
        known_friends = _renumbered(edges[to_known], known_ids)
        released_friends = _renumbered(edges[to_released], released_ids)

    def side(rows: np.ndarray, ids: np.ndarray, friends: pd.DataFrame | None) -> Folksonomy:
        chosen = random.permutation(np.flatnonzero(rows))
        return Folksonomy(frame.iloc[chosen].assign(user=ids[users[chosen]]), friends)

    return Trial(
        side(known, known_ids, known_friends),
        side(released, released_ids, released_friends),
        pd.Series(released_ids[is_target], known_ids[is_target]),
        pd.Series(labels.append(labels[is_target]), numbers),
    )


def at_most(trial: Trial, targets: int, accounts: int) -> Trial:
    """A trial that is no larger than this: some of its targets, their accounts, and others."""
    if len(trial.answers) <= targets and len(trial.released.users) <= accounts:
        return trial
    random = np.random.default_rng(0)
    known = draw_users(trial.known.users, targets, random)
    theirs = pd.Index(trial.truth.loc[known])
    released = theirs.append(draw_users(trial.released.users, accounts, random)).unique()[:accounts]

    def side(tags: Folksonomy, users: pd.Index) -> Folksonomy:
        frame = tags.to_pandas()
        return Folksonomy(frame[_among(frame["user"], users)], tags.friends)

    return replace(trial, known=side(trial.known, known), released=side(trial.released, released))


def draw_users(users: pd.Index, most: int, random: np.random.Generator) -> pd.Index:
    return users[random.permutation(len(users))[:most]]


def _usable_rows(tags: Folksonomy, how: str) -> pd.DataFrame:
    frame = tags.to_pandas()
    if how != "temporal":
        return frame
    return frame.dropna(subset="time") if "time" in frame else frame.iloc[:0].assign(time=0)


def _among(labels: pd.Series | pd.Index, chosen: Collection[Hashable]) -> np.ndarray:
    rows, distinct = pd.factorize(labels)
    wanted = set(chosen.tolist() if isinstance(chosen, pd.Index) else chosen)
    return np.array([label in wanted for label in distinct.tolist()], bool)[rows]


def _sample(users: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each row with a chance of 70%, and a user's luckiest row in any case."""
    draws = pd.Series(random.random(len(users)))
    return ((draws < OVERLAP_SHARE) | (draws == draws.groupby(users).transform("min"))).to_numpy(
        copy=True
    )


def _held_back(
    frame: pd.DataFrame,
    users: np.ndarray,
    shares: np.ndarray,
    latest: bool,
    random: np.random.Generator,
) -> np.ndarray:
    """The rows of a share of each user's posts: at least one and never all, or none of one."""
    resources = pd.factorize(frame["resource"])[0]
    posts = pd.factorize(users * len(frame) + resources)[0]
    owners = pd.Series(users).groupby(posts).first().to_numpy()
    keys = [random.random(len(owners))]
    if latest:
        keys.append(frame["time"].groupby(posts).min().to_numpy())
    order = np.lexsort([*keys, owners])
    sizes = np.bincount(owners, minlength=len(shares))
    held = np.minimum(np.maximum(np.rint(shares * sizes), 1), sizes - 1)
    from_the_end = np.empty(len(owners), int)
    from_the_end[order] = np.cumsum(sizes)[owners[order]] - np.arange(len(owners))
    return (from_the_end <= held[owners])[posts]


def _edges(friends: pd.DataFrame, labels: pd.Index, random: np.random.Generator) -> np.ndarray:
    """Each friendship between two of `labels` once, though files often list both directions."""
    ends = np.column_stack([labels.get_indexer(friends[end]) for end in ("user", "friend")])
    ends = np.sort(ends[(ends >= 0).all(axis=1) & (ends[:, 0] != ends[:, 1])], axis=1)
    pairs = np.unique(ends[:, 0] * len(labels) + ends[:, 1])
    return np.column_stack(np.divmod(random.permutation(pairs), len(labels)))


def _split_edges(
    edges: np.ndarray,
    is_target: np.ndarray,
    shares: np.ndarray,
    overlapping: bool,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A target's friendships are split at random, in the same shares as their posts."""
    target = np.where(is_target[edges[:, 0]], edges[:, 0], edges[:, 1])
    first, second = random.random((2, len(edges))) < shares[target]
    return is_target[target] & first, ~is_target[target] | (second if overlapping else ~first)


def _renumbered(edges: np.ndarray, ids: np.ndarray) -> pd.DataFrame:
    pairs = pd.DataFrame(np.sort(ids[edges], axis=1), columns=["user", "friend"])
    return pairs.sort_values(["user", "friend"])
