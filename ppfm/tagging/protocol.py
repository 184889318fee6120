"""The experiment of section 4.1: cutting users in two, so that an attack can be tested."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppfm.errors import InputError, Seed, one_of, random_source, whole_number
from ppfm.tagging.arrays import ranks_within
from ppfm.tagging.folksonomy import Folksonomy

SPLITS = ("overlap", "disjoint", "temporal")
MIN_POSTS = {"overlap": 1, "disjoint": 10, "temporal": 10}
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


class Draw(NamedTuple):
    training: Trial
    test: Trial


class Cut(NamedTuple):
    """Which rows of a folksonomy each side has, and which friendships, as pairs of user codes."""

    known: np.ndarray
    released: np.ndarray
    known_friends: np.ndarray
    released_friends: np.ndarray


def draw(
    tags: Folksonomy,
    how: str = "overlap",
    *,
    users: int = 3000,
    targets: int = 100,
    training_targets: int = 300,
    min_posts: int | None = None,
    seed: Seed = None,
) -> Draw:
    """Take up to `users` users, and test on `targets` of them.

    The training trial is split in the same way, from the others: it holds no assignment and no
    friendship of a test target. `min_posts` (by default MIN_POSTS[how]) applies to the whole crowd,
    or the targets would stand out by their size.
    """
    users = whole_number(users, "users")
    targets = whole_number(targets, "targets")
    training_targets = whole_number(training_targets, "training_targets")
    random = random_source(seed)
    least = MIN_POSTS.get(how, 1) if min_posts is None else min_posts
    crowd = draw_users(splittable(tags, how, least), users, random)
    if len(crowd) < targets + 2:
        raise InputError(
            f"{targets} targets need {targets + 2} users, but the {how} split has {len(crowd)} "
            f"with {least} or more posts (dated, if temporal). Lower targets or min_posts."
        )
    tested, others = crowd[:targets], crowd[targets:]
    trained = others[: min(training_targets, len(others) // 2)]
    sample = restrict(tags, crowd)
    return Draw(
        split(restrict(sample, others), how, trained, random), split(sample, how, tested, random)
    )


def draw_users(users: pd.Index, most: int, random: np.random.Generator) -> pd.Index:
    return users[random.permutation(len(users))[:most]]


def splittable(tags: Folksonomy, how: str, min_posts: int = 1) -> pd.Index:
    """The users who have `min_posts` posts, and enough to be split in the way `how`."""
    least = max(whole_number(min_posts, "min_posts"), 1 if how == "overlap" else 2)
    codes = tags.codes
    owners = codes.post_user[pd.unique(codes.post[_usable_rows(tags, how)])]
    return codes.users[np.bincount(owners, minlength=len(codes.users)) >= least]


def restrict(tags: Folksonomy, users: Collection[Hashable]) -> Folksonomy:
    """Only the assignments of `users`, and only the friendships among them."""
    users = pd.Index(users, tupleize_cols=False)
    friends = tags.friends
    if friends is not None:
        friends = friends[friends["user"].isin(users) & friends["friend"].isin(users)]
    return Folksonomy(tags.to_pandas()[tags.users.isin(users)[tags.codes.user]], friends)


def split(
    tags: Folksonomy,
    how: str,
    targets: Collection[Hashable],
    seed: Seed = None,
    known_shares: tuple[float, float] = KNOWN_SHARES,
) -> Trial:
    """`cut` as a trial, with the users renumbered and the rows shuffled.

    Only the users who are not targets, the anchors, have one number on both sides.
    """
    random, users = random_source(seed), tags.users
    is_target = users.isin(list(targets))
    parts = cut(tags, how, is_target, random, known_shares)
    if not 0 < len(np.unique(tags.codes.user[parts.known])) == len(set(targets)):
        raise InputError(
            f"The {how} split needs one or more targets, each of them splittable. "
            f"Choose them from splittable(tags, {how!r})."
        )
    numbers = random.permutation(len(users) + is_target.sum())
    released_ids, known_ids = numbers[: len(users)], numbers[: len(users)].copy()
    known_ids[is_target] = numbers[len(users) :]

    def side(rows: np.ndarray, pairs: np.ndarray, ids: np.ndarray) -> Folksonomy:
        rows = random.permutation(np.flatnonzero(rows))
        friends = None if tags.friends is None else np.unique(np.sort(ids[pairs]), axis=0)
        frame = tags.to_pandas().iloc[rows].assign(user=ids[tags.codes.user[rows]])
        return Folksonomy(frame, friends)

    return Trial(
        side(parts.known, parts.known_friends, known_ids),
        side(parts.released, parts.released_friends, released_ids),
        pd.Series(released_ids[is_target], known_ids[is_target]),
        pd.Series(users.append(users[is_target]), numbers),
    )


def cut(
    tags: Folksonomy,
    how: str,
    is_target: np.ndarray,
    random: np.random.Generator,
    known_shares: tuple[float, float] = KNOWN_SHARES,
) -> Cut:
    """Give the attacker a part of each user marked in `is_target`, and release a part of everybody.

    - "overlap" is the paper's: two independent 70% samples of a target's assignments, with
      everybody else released whole.
    - "disjoint": a random 30–70% of a user's posts are held back, and the rest released.
    - "temporal": the same, but the posts held back are the latest. Undated rows are left out.
    - "earlier", which only training uses: the posts held back are the earliest.

    In all but the first, everybody is cut, or the targets would be the accounts that had shrunk. A
    target's friendships are split at random, in the same shares as their posts.
    """
    codes = tags.codes
    usable = _usable_rows(tags, how)
    if how == "overlap":
        shares = np.full(len(codes.users), OVERLAP_SHARE)
        draws = pd.DataFrame(random.random((2, len(tags))).T)
        lowest = draws.groupby(codes.user).transform("min")  # always kept, so that nobody vanishes
        known, released = np.array((draws < OVERLAP_SHARE) | (draws == lowest)).T
        released |= ~is_target[codes.user]
    else:
        shares = random.uniform(*known_shares, len(codes.users))
        posts = np.unique(codes.post[usable])
        owners = codes.post_user[posts]
        keys = [random.random(len(posts))]
        if how != "disjoint" and len(posts):
            times = tags.to_pandas()["time"].groupby(codes.post).min().to_numpy()[posts]
            keys.insert(0, times if how == "earlier" else times[0] - times)
        sizes = np.bincount(owners, minlength=len(shares))
        wanted = np.minimum(np.maximum(np.rint(shares * sizes), 1), sizes - 1)  # some, never all
        held = ranks_within(owners, *keys) < wanted[owners]
        known = usable & np.isin(codes.post, posts[held])
        released = usable & ~known

    pairs = random.permuted(tags.friendships, axis=1)
    target = np.where(is_target[pairs[:, 0]], pairs[:, 0], pairs[:, 1])
    told, shown = random.random((2, len(pairs))) < shares[target]
    shown = ~is_target[target] | (shown if how == "overlap" else ~told)
    told &= is_target[target]
    return Cut(known & is_target[codes.user], released, pairs[told], pairs[shown])


def _usable_rows(tags: Folksonomy, how: str) -> np.ndarray:
    if how != "earlier" and one_of(how, "split", SPLITS) != "temporal":
        return np.ones(len(tags), bool)
    return tags.to_pandas().reindex(columns=["time"])["time"].notna().to_numpy()
