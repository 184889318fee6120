"""Algorithm 2, steps 3 and 4: one member approaches a centre, an assignment at a time."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ppfm.kernels import kernel

_NOTHING = 1e-9  # a count that is only what rounding left of a shared tag
_PROGRESS = 1e-12


class Vocabulary(NamedTuple):
    """The items that one class uses. The first two are the arrays of sparse matrices."""

    by_item: tuple[np.ndarray, np.ndarray, np.ndarray]  # starts, components, shares
    by_component: tuple[np.ndarray, np.ndarray, np.ndarray]  # starts, items, shares
    tags: np.ndarray  # each item's tag
    uses: np.ndarray  # how often the class uses each item
    unshared: bool  # whether no item counts for several components


def vocabulary_of(shares: sparse.csr_array, tags: np.ndarray, uses: np.ndarray) -> Vocabulary:
    by_item, by_component = (
        (matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)
        for matrix in (shares, shares.tocsc())
    )
    return Vocabulary(by_item, by_component, tags, uses, bool((shares.data == 1).all()))


class Member(NamedTuple):
    """What one user has. `approach` changes these in place."""

    held: np.ndarray  # assignments of each item
    removable: np.ndarray  # those that are their own, so that no edit is undone
    room: np.ndarray  # for each tag, the posts that never had it


@kernel
def approach(
    vocabulary: Vocabulary, member: Member, centre: np.ndarray, radius: float, budget: int
) -> list[tuple[int, int, int, float]]:
    """Edit until within `radius`, out of budget or stuck: item, ±1, component and new distance.

    It ends, since every edit uses up one of `member.removable` or `member.room`.
    """
    starts, components, shares = vocabulary.by_item
    counts = np.zeros(len(centre))
    for own in np.flatnonzero(member.held):
        for entry in range(starts[own], starts[own + 1]):
            counts[components[entry]] += member.held[own] * shares[entry]
    total, order = np.rint(counts.sum()), np.argsort(-centre, kind="mergesort")
    overlap, component, sign = _overlap(counts, total, centre), -1, 0
    edits = [(0, 0, 0, 0.0)][:0]  # numba needs the type
    while len(edits) < budget and _distance(overlap) > radius:
        item, after, more = -1, 0.0, _overlap(counts, total + 1, centre)
        if component >= 0:  # step 3 stays with a component for as long as that helps
            item = _item(vocabulary, member, component, sign)
            others = more if sign > 0 else _overlap(counts, total - 1, centre)
            after = _with(vocabulary, item, sign, counts, total, centre, others)
        if after <= overlap + _PROGRESS:
            item, sign, component, after = _choose(
                vocabulary, member, counts, total, centre, order, overlap, more
            )
            if item < 0:
                break
        for entry in range(starts[item], starts[item + 1]):
            counts[components[entry]] += sign * shares[entry]
        member.held[item] += sign
        if sign > 0:
            member.room[vocabulary.tags[item]] -= 1
        else:
            member.removable[item] -= 1
        total, overlap = total + sign, after
        edits.append((item, sign, component, _distance(overlap)))
    return edits


@kernel
def _choose(
    vocabulary: Vocabulary,
    member: Member,
    counts: np.ndarray,
    total: float,
    centre: np.ndarray,
    order: np.ndarray,
    overlap: float,
    more: float,
) -> tuple[int, int, int, float]:
    """Of the edits that help, that of the component with the largest |centre − share| / share.

    `more` is what the overlap would be if only the total grew, and `fewer` if it shrank.
    """
    best, widest, try_empty, fewer = (-1, 0, -1, 0.0), 0.0, True, -1.0
    for component in order:
        empty = counts[component] < _NOTHING
        if empty and not (try_empty and centre[component] > 0):
            continue
        gap = np.inf if empty else centre[component] * total / counts[component] - 1
        if abs(gap) <= widest + _NOTHING:
            continue
        sign = 1 if gap > 0 else -1
        if sign < 0 and fewer < 0:
            fewer = _overlap(counts, total - 1, centre)
        item = _item(vocabulary, member, component, sign)
        after = _with(vocabulary, item, sign, counts, total, centre, more if sign > 0 else fewer)
        if after > overlap + _PROGRESS:
            best, widest = (item, sign, component, after), abs(gap)
            if empty:
                break
        elif empty and item >= 0 and vocabulary.unshared:  # later empty ones would help less
            try_empty = False
    return best


@kernel
def _item(vocabulary: Vocabulary, member: Member, component: int, sign: int) -> int:
    """The member's commonest item to add, or rarest to delete; then the class's. -1 if none."""
    starts, items, shares = vocabulary.by_component
    best, merit = -1, (-np.inf, -np.inf)
    for entry in range(starts[component], starts[component + 1]):
        item, weight = items[entry], sign * shares[entry]
        possible = member.room[vocabulary.tags[item]] if sign > 0 else member.removable[item]
        its_merit = weight * member.held[item], weight * vocabulary.uses[item]
        if possible > 0 and its_merit > merit:
            best, merit = item, its_merit
    return best


@kernel
def _with(
    vocabulary: Vocabulary,
    item: int,
    sign: int,
    counts: np.ndarray,
    total: float,
    centre: np.ndarray,
    overlap: float,
) -> float:
    """The overlap after an edit, given what it would be if only the total changed."""
    if item < 0 or total + sign < 1:
        return 0.0
    starts, components, shares = vocabulary.by_item
    for entry in range(starts[item], starts[item + 1]):
        count, target = counts[components[entry]], centre[components[entry]]
        overlap += _shared(count + sign * shares[entry], total + sign, target)
        overlap -= _shared(count, total + sign, target)
    return overlap


@kernel
def _overlap(counts: np.ndarray, total: float, centre: np.ndarray) -> float:
    overlap = 0.0
    for component in range(len(counts)):
        overlap += _shared(counts[component], total, centre[component])
    return overlap


@kernel
def _shared(count: float, total: float, q: float) -> float:
    """One component's part of 1 − the Jensen–Shannon divergence."""
    if count < _NOTHING or total < 1 or q == 0:
        return 0.0
    p = count / total
    return (p * np.log2(1 + q / p) + q * np.log2(1 + p / q)) / 2


@kernel
def _distance(overlap: float) -> float:
    return np.sqrt(max(1 - overlap, 0.0))
