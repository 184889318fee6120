"""Algorithm 2: users move towards their class's centre, by assignments added and deleted."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

from ppfm.kernels import kernel
from ppfm.tagging.arrays import count_matrix, pair_codes, ranks_within
from ppfm.tagging.folksonomy import LABELS, Folksonomy
from ppfm.tagging.protections.safe_classes import Feature, centre, distances

MOST_ROUNDS = 10  # of recomputing a centre; the paper's loop has no bound

_NOTHING = 1e-9  # a count that is only what rounding left of a shared tag
_PROGRESS = 1e-12
_STEP = np.dtype([("item", int), ("sign", int), ("component", int), ("distance", float)])


class ClassItems(NamedTuple):
    """The items that one class uses. The first two are the arrays of sparse matrices."""

    by_item: tuple[np.ndarray, np.ndarray, np.ndarray]  # starts, components, shares
    by_component: tuple[np.ndarray, np.ndarray, np.ndarray]  # starts, items, shares
    tags: np.ndarray  # each item's tag
    uses: np.ndarray  # how often the class uses each item
    unshared: bool  # whether no item counts for several components


def class_items(shares: sparse.csr_array, tags: np.ndarray, uses: np.ndarray) -> ClassItems:
    by_item, by_component = (
        (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)
        for matrix in (shares, shares.tocsc())
    )
    return ClassItems(by_item, by_component, tags, uses, bool((shares.data == 1).all()))


class Member(NamedTuple):
    """What one user has. `edit_towards` changes these in place."""

    held: np.ndarray  # assignments of each item
    removable: np.ndarray  # those that are their own, so that no edit is undone
    room: np.ndarray  # for each tag, the posts that never had it


class _Profile(NamedTuple):
    counts: np.ndarray  # of a member, in each component
    total: float
    centre: np.ndarray
    order: np.ndarray  # the components, from the centre's largest down


class Editor:
    """Levels one feature of `rows`, whose column `edit` is "", "add" or "delete".

    Deleted rows stay in the table, so that no later edit brings them back.
    """

    def __init__(self, rows: pd.DataFrame, feature: Feature, allowed: np.ndarray) -> None:
        """`allowed` is the most edits that each user may have in all, earlier ones included."""
        self._rows, self._feature, self._codes = rows, feature, Folksonomy(rows[LABELS]).codes
        users, tags = self._codes.user, self._codes.tag
        self._own, there = (rows["edit"] == "").to_numpy(), (rows["edit"] != "delete").to_numpy()
        self._budgets = allowed - np.bincount(users[~self._own], minlength=len(allowed))
        shape = len(allowed), len(feature.examples)
        self._held = count_matrix(users[there], feature.items[there], shape)
        self._removable = count_matrix(users[self._own], feature.items[self._own], shape)
        distinct = ~pd.Index(pair_codes(self._codes.post, tags)).duplicated()
        self._taken = count_matrix(users[distinct], tags[distinct], shape)
        self.profiles = self._held @ feature.shares  # before this editor's edits
        self._steps, self._movers = [np.empty(0, _STEP)], [0]

    def level(self, movers: np.ndarray, anchors: np.ndarray, d: float) -> np.ndarray:
        """Edit `movers` until their class is at most `d` wide; say which of them then fit.

        `anchors` are members who were safe already. They stay as they are, and fix the centre.
        """
        # Only the items, components and tags that the class uses matter. They are renumbered.
        theirs = self._held[np.concatenate([movers, anchors])]
        items, entries = np.unique(theirs.indices, return_inverse=True)
        columns = np.unique(self._feature.shares[items].indices)
        shares = self._feature.shares[items][:, columns]
        examples = self._feature.examples[items]
        tags, tag_of = np.unique(self._codes.tag[examples], return_inverse=True)
        usable = class_items(shares, tag_of, np.bincount(entries, theirs.data))
        held, removable = (m[movers][:, items].toarray() for m in (self._held, self._removable))
        room = self._codes.posts_per_user[movers, None] - self._taken[movers][:, tags].toarray()
        fixed, radius = self.profiles[anchors][:, columns], d / 2
        for rounds_left in range(MOST_ROUNDS, -1, -1):
            profiles = sparse.csr_array(held) @ shares
            apart = distances(profiles, sparse.vstack([profiles, fixed], format="csr"))
            np.fill_diagonal(apart, 0)
            # One who is too far from the anchors is no reason to edit or turn away the others.
            near = apart[:, len(movers) :].max(axis=1, initial=0) <= d
            fits = near & (apart[:, np.flatnonzero(near)].max(axis=1, initial=0) <= d)
            if fits.all() or not rounds_left or not len(columns):
                break
            target = centre(fixed if len(anchors) else profiles).toarray()[0]
            edited = False
            for row in np.flatnonzero(~fits) if len(anchors) else range(len(movers)):
                member, user = Member(held[row], removable[row], room[row]), movers[row]
                if budget := self._budgets[user]:
                    steps = np.array(edit_towards(usable, member, target, radius, budget), _STEP)
                    steps["item"] = items[steps["item"]]
                    steps["component"] = columns[steps["component"]]
                    self._steps.append(steps)
                    self._movers.append(user)
                    self._budgets[user] -= len(steps)
                    edited |= bool(len(steps))
            if len(anchors):  # anchors may lie beyond d/2, so d/2 may not be near enough
                radius *= 0.75
            elif not edited:
                break
        return fits

    def finish(self, random: Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows with the edits made, and the edits in the order in which they were made."""
        steps = np.concatenate(self._steps)
        users = np.repeat(self._movers, [len(each) for each in self._steps])
        adding, items = steps["sign"] > 0, steps["item"]
        examples = self._feature.examples[items[adding]]
        posts = self._free_posts(users[adding], self._codes.tag[examples], random)
        copied = {name: self._rows[name].array.take(examples) for name in self._feature.columns}
        added = self._rows.iloc[posts].assign(edit="add", **copied)
        rows = pd.concat([self._rows, added], ignore_index=True)
        positions = np.empty(len(steps), int)
        positions[adding] = len(self._rows) + np.arange(len(added))
        positions[~adding] = self._own_rows(users[~adding], items[~adding], random)
        rows.loc[positions[~adding], "edit"] = "delete"

        components = pd.Index(self._feature.components, tupleize_cols=False)[steps["component"]]
        edits = rows.iloc[positions].assign(component=components, distance=steps["distance"])
        return rows, edits.reset_index(drop=True)

    def _free_posts(self, users: np.ndarray, tags: np.ndarray, random: Generator) -> np.ndarray:
        """For each tag to add, a row of a random post of its user that lacks it."""
        codes, posts = self._codes, len(self._codes.post_row)
        shuffled = random.permutation(posts)
        by_user = shuffled[codes.post_user[shuffled].argsort(kind="stable")]
        # A slot is a tag on a post. A user's slots for one tag are consecutive, and taken in turn.
        taken = set((codes.tag * posts + by_user.argsort()[codes.post]).tolist())
        sizes = codes.posts_per_user[users]
        firsts = (tags * posts + np.cumsum(codes.posts_per_user)[users] - sizes).tolist()
        chosen, next_place = [], dict(zip(firsts, random.integers(sizes).tolist(), strict=True))
        for first, size in zip(firsts, sizes.tolist(), strict=True):
            place = next_place[first]
            while first + place in taken:
                place = (place + 1) % size
            chosen.append(first + place)
            next_place[first] = (place + 1) % size
        return codes.post_row[by_user[np.array(chosen, int) % posts]]

    def _own_rows(self, users: np.ndarray, items: np.ndarray, random: Generator) -> np.ndarray:
        """For each item to delete, a different one of its user's own rows with that item."""
        own = random.permutation(np.flatnonzero(self._own))
        keys = (self._codes.user * len(self._rows) + self._feature.items)[own]
        wanted, order = users * len(self._rows) + items, keys.argsort(kind="stable")
        turns = ranks_within(pair_codes(users, items), random.permutation(len(users)).argsort())
        return own[order[np.searchsorted(keys[order], wanted) + turns]]


@kernel
def edit_towards(
    items: ClassItems, member: Member, centre: np.ndarray, radius: float, budget: int
) -> list[tuple[int, int, int, float]]:
    """Steps 3 and 4: edit until within `radius`, out of budget or stuck. Returns `_STEP`s.

    It ends, since every edit uses up one of `member.removable` or `member.room`.
    """
    starts, components, shares = items.by_item
    counts = np.zeros(len(centre))
    for own in np.flatnonzero(member.held):
        for entry in range(starts[own], starts[own + 1]):
            counts[components[entry]] += member.held[own] * shares[entry]
    now = _Profile(counts, np.rint(counts.sum()), centre, np.argsort(-centre, kind="mergesort"))
    overlap, component, sign = _overlap(now, 0), -1, 0
    edits = [(0, 0, 0, 0.0)][:0]  # numba needs the type
    while len(edits) < budget and np.sqrt(max(1 - overlap, 0.0)) > radius:
        item, after = -1, 0.0
        if component >= 0:  # step 3 stays with a component for as long as that helps
            item = _best_item(items, member, component, sign)
            after = _overlap_after(items, item, sign, now, _overlap(now, sign))
        if after <= overlap + _PROGRESS:
            item, sign, component, after = _best_edit(items, member, now, overlap)
            if item < 0:
                break
        for entry in range(starts[item], starts[item + 1]):
            counts[components[entry]] += sign * shares[entry]
        member.held[item] += sign
        if sign > 0:
            member.room[items.tags[item]] -= 1
        else:
            member.removable[item] -= 1
        now, overlap = _Profile(counts, now.total + sign, centre, now.order), after
        edits.append((item, sign, component, np.sqrt(max(1 - overlap, 0.0))))
    return edits


@kernel
def _best_edit(items: ClassItems, member: Member, now: _Profile, overlap: float) -> tuple:
    """Of the edits that help, that of the component with the largest |centre − share| / share."""
    counts, total, centre, order = now
    best, widest, try_empty, more, fewer = (-1, 0, -1, 0.0), 0.0, True, _overlap(now, 1), -1.0
    for component in order:
        empty = counts[component] < _NOTHING
        if empty and not (try_empty and centre[component] > 0):
            continue
        gap = np.inf if empty else centre[component] * total / counts[component] - 1
        if abs(gap) <= widest + _NOTHING:
            continue
        sign = 1 if gap > 0 else -1
        if sign < 0 and fewer < 0:
            fewer = _overlap(now, -1)
        item = _best_item(items, member, component, sign)
        after = _overlap_after(items, item, sign, now, more if sign > 0 else fewer)
        if after > overlap + _PROGRESS:
            best, widest = (item, sign, component, after), abs(gap)
            if empty:
                break
        elif empty and item >= 0 and items.unshared:  # later empty ones would help less
            try_empty = False
    return best


@kernel
def _best_item(items: ClassItems, member: Member, component: int, sign: int) -> int:
    """The member's commonest item to add, or rarest to delete; then the class's. -1 if none."""
    starts, candidates, shares = items.by_component
    best, merit = -1, (-np.inf, -np.inf)
    for entry in range(starts[component], starts[component + 1]):
        item, weight = candidates[entry], sign * shares[entry]
        possible = member.room[items.tags[item]] if sign > 0 else member.removable[item]
        its_merit = weight * member.held[item], weight * items.uses[item]
        if possible > 0 and its_merit > merit:
            best, merit = item, its_merit
    return best


@kernel
def _overlap_after(items: ClassItems, item: int, sign: int, now: _Profile, overlap: float) -> float:
    """The overlap after an edit, given what it would be if only the total changed."""
    counts, total, centre, _ = now
    if item < 0 or total + sign < 1:
        return 0.0
    starts, components, shares = items.by_item
    for entry in range(starts[item], starts[item + 1]):
        count, target = counts[components[entry]], centre[components[entry]]
        overlap += _overlap_term(count + sign * shares[entry], total + sign, target)
        overlap -= _overlap_term(count, total + sign, target)
    return overlap


@kernel
def _overlap(now: _Profile, change: int) -> float:
    """1 − the Jensen–Shannon divergence from the centre, if the total alone changed by `change`."""
    overlap = 0.0
    for component in range(len(now.counts)):
        overlap += _overlap_term(now.counts[component], now.total + change, now.centre[component])
    return overlap


@kernel
def _overlap_term(count: float, total: float, q: float) -> float:
    if count < _NOTHING or total < 1 or q == 0:
        return 0.0
    p = count / total
    return (p * np.log2(1 + q / p) + q * np.log2(1 + p / q)) / 2
