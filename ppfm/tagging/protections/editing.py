"""Algorithm 2: users move towards their class's centre, by assignments added and deleted."""

from random import Random
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import sparse

from ppfm.kernels import kernel
from ppfm.tagging.arrays import count_matrix, pair_codes, ranks_within, sparse_arrays
from ppfm.tagging.folksonomy import LABELS, Folksonomy
from ppfm.tagging.protections.safe_classes import Feature, centre, distances

MOST_ROUNDS = 10  # of recomputing a centre; the paper's loop has no bound

_NOTHING = 1e-11  # a count that is only what rounding left of a shared tag
_PROGRESS = 1e-12
_STEP = np.dtype([("item", int), ("sign", int), ("component", int), ("distance", float)])


class ClassItems(NamedTuple):
    """The items that one class uses. The first two are their shares, as `sparse_arrays`."""

    by_item: tuple[np.ndarray, ...]
    by_component: tuple[np.ndarray, ...]
    tags: np.ndarray  # each item's tag
    uses: np.ndarray  # how often the class uses each item


class Member(NamedTuple):
    """What one user has. `edit_towards` changes these in place."""

    counts: np.ndarray  # in each component
    held: np.ndarray  # assignments of each item
    removable: np.ndarray  # those that are their own, so that no edit is undone
    room: np.ndarray  # for each tag, the posts that never had it


class Editor:
    """Levels one feature of `rows`, whose column `edit` is "", "add" or "delete".

    Deleted rows stay in the table, so that no later edit brings them back.
    """

    def __init__(self, rows: pd.DataFrame, feature: Feature, allowed: np.ndarray) -> None:
        """`allowed` is the most edits that each user may have in all, earlier ones included."""
        self._rows, self._feature = rows, feature
        self._codes = Folksonomy(rows[LABELS]).codes
        users, tags = self._codes.user, self._codes.tag
        self._own, there = (rows["edit"] == "").to_numpy(), (rows["edit"] != "delete").to_numpy()
        self._budgets = allowed - np.bincount(users[~self._own], minlength=len(allowed))
        shape = len(allowed), len(feature.examples)
        self._held = count_matrix(users[there], feature.items[there], shape)
        self._removable = count_matrix(users[self._own], feature.items[self._own], shape)
        distinct = ~pd.Index(pair_codes(self._codes.post, tags)).duplicated()
        self._taken = count_matrix(users[distinct], tags[distinct], shape)
        self.profiles = self._held @ feature.shares  # before this editor's edits
        self._steps, self._movers = [np.empty(0, _STEP)], list[int]()  # and who made each step

    def level(self, movers: np.ndarray, anchors: np.ndarray, d: float) -> np.ndarray:
        """Edit `movers` until their class is at most `d` wide; say which of them then fit.

        `anchors` are members who were safe already. They stay as they are, and fix the centre.
        """
        # Only the items, components and tags that the class uses matter. They are renumbered.
        theirs = self._held[np.concatenate([movers, anchors])]
        items, entries = np.unique(theirs.indices, return_inverse=True)
        columns = np.unique(self._feature.shares[items].indices)
        shares = self._feature.shares[items][:, columns]
        tag_of, tags = pd.factorize(self._codes.tag[self._feature.examples[items]])
        uses = np.bincount(entries, theirs.data)
        usable = ClassItems(sparse_arrays(shares), sparse_arrays(shares.tocsc()), tag_of, uses)
        held, removable = (m[movers][:, items].toarray() for m in (self._held, self._removable))
        room = self._codes.posts_per_user[movers, None] - self._taken[movers][:, tags].toarray()
        fixed = self.profiles[anchors][:, columns]
        radius = d / 2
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
            counts = profiles.toarray()
            made_before = len(self._movers)
            for row in np.flatnonzero(~fits) if len(anchors) else range(len(movers)):
                member = Member(counts[row], held[row], removable[row], room[row])
                if made := edit_towards(usable, member, target, radius, self._budgets[movers[row]]):
                    steps = np.array(made, _STEP)
                    steps["item"] = items[steps["item"]]
                    steps["component"] = columns[steps["component"]]
                    self._steps.append(steps)
                    self._movers += [movers[row]] * len(steps)
                    self._budgets[movers[row]] -= len(steps)
            if len(anchors):  # anchors may lie beyond d/2, so d/2 may not be near enough
                radius *= 0.75
            elif len(self._movers) == made_before:
                break
        return fits

    def finish(self, random: Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows with the edits made, and the edits in the order in which they were made."""
        steps, users = np.concatenate(self._steps), np.array(self._movers, int)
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
        codes, choose = self._codes, Random(random.bytes(16)).choice  # quick for single draws
        width = len(codes.tags)  # a tag on a post is numbered post * width + tag
        posts_of = pd.Series(range(len(codes.post_user))).groupby(codes.post_user).agg(list)
        taken, chosen = set((codes.post * width + codes.tag).tolist()), []
        for posts, tag in zip(posts_of[users], tags.tolist(), strict=True):
            while (post := choose(posts)) * width + tag in taken:
                pass
            taken.add(post * width + tag)
            chosen.append(post)
        return codes.post_row[chosen]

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
    counts = member.counts
    edits = [(0, 0, 0, 0.0)][:0]  # numba needs the type
    unshared = (shares == 1).all()  # no item counts for several components
    logs = np.log(centre)
    distance, gaps = _distance(counts, centre, logs), _gaps(counts, centre)
    while len(edits) < budget and distance > radius and gaps.any():
        component = np.abs(gaps).argmax()
        sign = 1 if gaps[component] > 0 else -1
        gaps[component] = 0  # so that it is skipped, unless an edit renews the gaps
        while len(edits) < budget and distance > radius:  # stay with it for as long as that helps
            item = _best_item(items, member, component, sign)
            if item < 0:
                break
            tried = counts.copy()
            for entry in range(starts[item], starts[item + 1]):
                tried[components[entry]] += sign * shares[entry]
            after = _distance(tried, centre, logs)
            if after**2 > distance**2 - _PROGRESS:
                if unshared and counts[component] == 0:
                    gaps[counts == 0] = 0  # the other empty components would help even less
                break
            counts[:], distance, gaps = tried, after, _gaps(tried, centre)
            member.held[item] += sign
            member.room[items.tags[item]] -= max(sign, 0)
            member.removable[item] += min(sign, 0)
            edits.append((item, sign, component, distance))
    return edits


@kernel
def _gaps(counts: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """(centre − share) / share. For an empty component it is vast, in proportion to the centre."""
    return centre * max(counts.sum(), 1) / np.maximum(counts, _NOTHING) - (counts > _NOTHING)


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
def _distance(counts: np.ndarray, centre: np.ndarray, centre_logs: np.ndarray) -> float:
    """Definition 2, from the components that both have."""
    overlap, total = 0.0, counts.sum()
    log_total = np.log(total)
    for at in range(len(counts)):
        if counts[at] > _NOTHING and centre[at] > 0:
            p, q, log_p = counts[at] / total, centre[at], np.log(counts[at]) - log_total
            overlap += (p + q) * np.log(p + q) - p * log_p - q * centre_logs[at]
    return np.sqrt(max(1 - overlap / np.log(4), 0.0))
