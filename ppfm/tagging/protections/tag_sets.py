"""Common tag sets: cut each post down to a subset that many people's posts are cut down to.

Finding the best such cut is a facility location problem with lower bounds. The miner lists the
candidate sets, Lagrangian relaxation prices the posts, and a search with exchanges fills the sets.
"""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.baskets.mining import mine
from ppfm.errors import InputError
from ppfm.kernels import kernel
from ppfm.tagging.arrays import (
    count_matrix,
    divide_rows,
    indicator_matrix,
    pair_codes,
    per_entry,
    ranks_within,
    with_values,
)
from ppfm.tagging.folkrank import DAMPING
from ppfm.tagging.folksonomy import Codes
from ppfm.tagging.protections.base import TOP

CHOICES = 10  # the tags of a post that compete for the TOP places in its set
WORTH = np.array([1, 1, 0.95, 0.9, 0.75, 0.3, 0.15, 0.05, 0.02])  # of a tag, by its rank
POST_WORTH = 1.0  # of keeping a post at all
PRICE_STEPS = np.geomspace(0.4, 0.04, 20)  # how far a post's price moves in each round of bids


class _Options(NamedTuple):
    """Each pair of a post and a set that it could be cut down to. A set's pairs lie together."""

    post: np.ndarray
    tag_set: np.ndarray
    member: np.ndarray  # a number for the set and the post's author together
    worth: np.ndarray
    columns: np.ndarray  # bit j is set if the post keeps its item j


class _Filling(NamedTuple):
    """The state of the search, in which every set in use meets the conditions."""

    option: np.ndarray  # of each post, or -1
    supplied: np.ndarray  # the posts of each member
    posts: np.ndarray  # of each set
    people: np.ndarray
    cap: np.ndarray  # no member of the set supplies more posts than this


def tag_ranks(codes: Codes) -> tuple[np.ndarray, np.ndarray]:
    """For each row, about where FolkRank puts its tag for its user, and for its resource.

    Running it for each would take hours on a large site, so this sums its walk's first steps.
    """
    step, tags = DAMPING / 2, len(codes.tags)  # the walk goes on to one of two kinds of node
    by_user = divide_rows(count_matrix(codes.user, codes.tag, (len(codes.users), tags)))
    shape = len(codes.resources), tags
    by_resource = divide_rows(count_matrix(codes.resource, codes.tag, shape))
    # FolkRank subtracts what a tag scores for anybody. Ties go to the tag with more people.
    popularity = np.bincount(codes.tag) / len(codes.tag)
    prior = np.log(np.bincount(by_user.indices)) / 3000 - DAMPING * popularity
    authors = by_user[codes.user, codes.tag] / np.bincount(codes.post_resource)[codes.resource]
    by_authors = sparse.csr_array((authors, (codes.resource, codes.tag)), shape)
    described = by_resource.data + step * by_authors.data + step**2 * _through_tags(by_resource)

    def ranks(matrix: sparse.csr_array, scores: np.ndarray, owner: np.ndarray) -> np.ndarray:
        place = ranks_within(matrix.tocoo().row, -scores - prior[matrix.indices])
        return with_values(matrix, place)[owner, codes.tag]

    personal = (1 + step) * by_user.data
    return ranks(by_user, personal, codes.user), ranks(by_resource, described, codes.resource)


def _through_tags(shares: sparse.csr_array, most: int = 16) -> np.ndarray:
    """For each tag of each resource, how well it goes with up to `most` of the tags there."""
    sizes = np.diff(shares.indptr)
    short = shares[
        np.flatnonzero(sizes <= 4 * most)
    ]  # a long list costs its square, and says little
    goes_with = (divide_rows(short.T.tocsr()) @ short).sorted_indices()
    size, start = per_entry(shares, sizes), per_entry(shares, shares.indptr[:-1])
    total = np.zeros(shares.nnz)
    for shift in range(min(most, sizes.max())):
        at = np.flatnonzero(size > shift)
        other = start[at] + (at - start[at] + shift) % size[at]
        total[at] += shares.data[other] * goes_with[shares.indices[other], shares.indices[at]]
    return total * np.maximum(size / most, 1)


def common_sets(
    codes: Codes, ranks: np.ndarray, details: list[pd.DataFrame], k: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The rows to keep, preferring low `ranks`, and the columns of `details` that they may show.

    Each of `details`, such as the month, has a row a post and counts as one more item of its set.
    """
    habits = indicator_matrix(codes.user, codes.tag, (len(codes.users), len(codes.tags)))
    people = np.bincount(habits.indices)
    common = np.flatnonzero(people[codes.tag] >= k)
    if not len(common):
        raise InputError(
            f"Cannot pool with k = {k}: no tag is used by {k} people. "
            "Lower k, or give more users' tags."
        )
    column = ranks_within(codes.post[common], ranks[common])
    common, column = common[column < CHOICES], column[column < CHOICES]
    table = np.full((len(codes.post_row), CHOICES), -1)  # the rows that compete in each post
    table[codes.post[common], column] = common
    items = np.where(table < 0, -1, codes.tag[table])
    # Posts that give a resource the same tag share its worth, but not all of them will keep it.
    label = pair_codes(codes.resource, codes.tag)
    worth = (WORTH[np.minimum(ranks, len(WORTH) - 1)] / np.bincount(label)[label] ** 0.7)[table]
    for detail in details:
        item = detail.groupby(list(detail)).ngroup().fillna(-1).to_numpy(int)
        items = np.c_[items, np.where(item < 0, -1, item + items.max() + 1)]
        worth = np.c_[worth, np.ones(len(item))]

    kept = _fill(items, worth, codes.post_user, k)
    rows = table[kept[:, :CHOICES]]
    if not len(rows):
        raise InputError(f"Cannot pool with k = {k}: no tag set is common enough. Lower k.")
    return rows, {
        str(name): values.where(kept[:, at]).to_numpy()[codes.post[rows]]
        for at, detail in enumerate(details, CHOICES)
        for name, values in detail.items()
    }


def _fill(items: np.ndarray, worth: np.ndarray, authors: np.ndarray, k: int) -> np.ndarray:
    """Which of its `items` each post keeps, so as to keep much of their `worth`.

    Both have a row a post: CHOICES tags padded with -1, then any other items, such as a month.
    Each set kept has a tag, and k or more authors, none of whom supplies over 2/k of its posts.
    """
    options = _options(items, worth, authors, k)
    starts = np.flatnonzero(np.diff(options.tag_set, prepend=-1, append=-1))
    supplied = np.zeros(len(options.member), np.int32)
    filling = _Filling(np.full(len(items), -1), supplied, *np.zeros((3, len(starts)), np.int64))
    rarest_first = np.argsort(np.diff(starts), kind="stable")
    prices = np.zeros(len(items))
    np.maximum.at(prices, options.post, 0.8 * options.worth)
    for step in PRICE_STEPS:  # a post gets dearer if several sets bid for it, and cheaper if none
        bids = _sweep(options, starts, rarest_first, filling, prices, k, False)
        prices = np.maximum(prices + step * np.minimum(bids - 1, 2), 0)
    # A post holds out for less and less, so that the sets that gain most fill first.
    asked = [prices + margin for margin in (0.2, 0.1, 0.05, 0, -0.05, -0.1, -0.2, -0.5)]
    asked += [np.full_like(prices, price) for price in (0, -POST_WORTH, -POST_WORTH)]
    for round_prices in asked:
        _sweep(options, starts, rarest_first, filling, round_prices, k, True)
    kept = np.append(options.columns, 0)[filling.option]
    return (kept[:, None] >> np.arange(items.shape[1]) & 1).astype(bool)


def _options(items: np.ndarray, worth: np.ndarray, authors: np.ndarray, k: int) -> _Options:
    """The sets that k people have in a post. A set is known by the sum of its items' hashes."""
    width, count = items.shape[1], items.max(initial=0) + 1
    hashes = pd.util.hash_array(np.arange(1, count + 1))
    # The miner counts posts and not people, so it is spared a person's repeats.
    whole = np.where(items < 0, 0, hashes[items]).sum(axis=1)
    distinct = items[~pd.DataFrame({"author": authors, "items": whole}).duplicated()]
    baskets = indicator_matrix(
        np.arange(distinct.size) // width, distinct.ravel(), (len(distinct), count)
    )
    found = mine(
        baskets, min_count=min(k, len(distinct)), max_size=TOP + width - CHOICES
    ).supports()
    candidates = pd.Index(np.array([hashes[list(itemset)].sum() for itemset in found], np.uint64))

    parts, having = [], [np.flatnonzero(column >= 0) for column in items.T]
    tag_columns = [c for size in range(TOP) for c in combinations(range(CHOICES), size + 1)]
    others = [c for size in range(width) for c in combinations(range(CHOICES, width), size)]
    for tags, more in product(tag_columns, others):
        posts, chosen = having[tags[-1]], np.array(tags + more)
        posts = posts[(items[posts[:, None], chosen[len(tags) :]] >= 0).all(axis=1)]
        sets = candidates.get_indexer(pd.Index(hashes[items[posts[:, None], chosen]].sum(axis=1)))
        posts, sets = posts[sets >= 0].astype(np.int32), sets[sets >= 0].astype(np.int32)
        bits = np.full(len(posts), (1 << chosen).sum(), np.int16)
        parts.append((posts, sets, worth[posts[:, None], chosen].sum(axis=1, dtype="f4"), bits))
    post, tag_set, total, columns = map(np.concatenate, zip(*parts, strict=True))
    people = np.diff(indicator_matrix(tag_set, authors[post], (len(candidates), len(items))).indptr)
    kept = np.flatnonzero(people[tag_set] >= k)
    kept = kept[np.argsort(tag_set[kept], kind="stable")]
    post, tag_set = post[kept], np.unique(tag_set[kept], return_inverse=True)[1]
    return _Options(post, tag_set, pair_codes(tag_set, authors[post]), total[kept], columns[kept])


@kernel
def _sweep(
    options: _Options,
    starts: np.ndarray,
    sets: np.ndarray,
    filling: _Filling,
    prices: np.ndarray,
    k: int,
    keep: bool,
) -> np.ndarray:
    """Let each set take the posts that gain most by it. A post in no set counts as its price.

    Returns how many sets took each post. Unless `keep`, each set gives its posts back at once.
    """
    bids = np.zeros(len(prices), np.int64)
    for tag_set in sets:
        own = np.arange(starts[tag_set], starts[tag_set + 1])
        now = filling.option[options.post[own]]
        gains = options.worth[own] - np.where(
            now < 0, prices[options.post[own]], options.worth[now]
        )
        if gains.max() <= 0:
            continue
        order = np.argsort(-gains)
        order = order[now[order] != own[order]]
        offers, gains, best = own[order], gains[order], options.post[:0]
        # A higher cap admits more of one author's posts, but needs more of other people's.
        cap = max(2, 2 * filling.posts[tag_set] // k)
        best_gain, best_cap, is_capped = 0.0, 0, True
        while is_capped and cap * k <= 4 * len(own):
            gain, is_capped, taken = _recruit(options, filling, offers, gains, cap, k, False)
            if gain > best_gain:
                best_gain, best_cap, best = gain, cap, taken
            cap += 1 + cap // 4
        bids[best] += 1
        if best_cap and keep:
            _recruit(options, filling, offers, gains, best_cap, k, True)
    return bids


@kernel
def _recruit(
    options: _Options,
    filling: _Filling,
    offers: np.ndarray,
    gains: np.ndarray,
    cap: int,
    k: int,
    keep: bool,
) -> tuple[float, bool, np.ndarray]:
    """Take one set's `offers`, the best first, while they gain or the set still needs them.

    Returns the gain, which is 0 if the set stays short, whether a higher cap might gain more, and
    the posts taken. Unless `keep`, the moves are then undone.
    """
    tag_set = options.tag_set[offers[0]]
    most, total, is_capped = filling.cap[tag_set], 0.0, False
    moves = []
    for offer, gain in zip(offers, gains):  # noqa: B905 (numba has no strict)
        if gain <= 0 and (total <= 0 or _holds(filling, tag_set, most, k)):
            break
        # At a loss, take only what the set lacks: new people, or posts to outweigh its top author.
        has_enough = most * k <= 2 * (filling.posts[tag_set] + max(0, k - filling.people[tag_set]))
        limit = cap if gain > 0 else 1 if has_enough else most
        if filling.supplied[options.member[offer]] >= limit:
            is_capped |= gain > 0
            continue
        post = options.post[offer]
        old = filling.option[post]
        _move(options, filling, post, offer)
        left = options.tag_set[old]
        if old >= 0 and not _holds(filling, left, filling.cap[left], k):
            _move(options, filling, post, old)
            continue
        moves.append((post, old))
        most, total = max(most, filling.supplied[options.member[offer]]), total + gain
    holds = _holds(filling, tag_set, most, k)
    if keep:
        filling.cap[tag_set] = most
    else:
        for post, old in moves:
            _move(options, filling, post, old)
    return total * holds, is_capped and holds, np.array([post for post, _ in moves])


@kernel
def _holds(filling: _Filling, tag_set: int, most: int, k: int) -> bool:
    return filling.people[tag_set] >= k and most * k <= 2 * filling.posts[tag_set]


@kernel
def _move(options: _Options, filling: _Filling, post: int, new: int) -> None:
    for option, step in ((filling.option[post], -1), (np.int64(new), 1)):
        if option >= 0:
            member, tag_set = options.member[option], options.tag_set[option]
            filling.people[tag_set] -= filling.supplied[member] > 0
            filling.supplied[member] += step
            filling.people[tag_set] += filling.supplied[member] > 0
            filling.posts[tag_set] += step
    filling.option[post] = new
