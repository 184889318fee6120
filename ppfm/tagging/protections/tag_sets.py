"""Common tag sets: cut each post down to a subset that many people's posts are cut down to.

Finding the best such cut is a facility location problem with lower bounds. Candidate sets are mined
level by level, Lagrangian relaxation prices the posts, and a search with exchanges fills the sets.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.errors import InputError
from ppfm.kernels import kernel
from ppfm.tagging.arrays import count_matrix, divide_rows, pair_codes, ranks_within, with_values
from ppfm.tagging.folkrank import DAMPING
from ppfm.tagging.folksonomy import Codes
from ppfm.tagging.protections.base import TOP

CHOICES = 10  # the tags of a post that compete for the TOP places in its set
WORTH = np.array([1, 1, 0.95, 0.9, 0.75, 0.3, 0.15, 0.05, 0.02])  # of a tag, by its rank
POST_WORTH = 1.0  # of keeping a post at all
PRICE_STEPS = np.geomspace(0.4, 0.04, 20)  # how far a post's price moves in each round of bids


class _Search(NamedTuple):
    """An *option* is a post with a set that it could be cut down to. A set's options lie together.

    At every step, each set that holds a post meets the conditions.
    """

    k: int
    post: np.ndarray  # of each option
    tag_set: np.ndarray
    member: np.ndarray  # a number for the set and the post's author together
    worth: np.ndarray
    option: np.ndarray  # that each post has taken, or -1
    supplied: np.ndarray  # the posts of each member
    posts: np.ndarray  # of each set
    people: np.ndarray
    cap: np.ndarray  # no member of the set supplies more posts than this


def tag_ranks(codes: Codes) -> tuple[np.ndarray, np.ndarray]:
    """For each row, about where FolkRank puts its tag for its user, and for its resource.

    Running it for each would take hours on a large site, so this sums its walk's first steps.
    """
    step = DAMPING / 2  # the walk goes on to one of two kinds of node
    tags = len(codes.tags)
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
    short = shares[sizes <= 4 * most]  # a long list costs its square, and says little
    goes_with = (divide_rows(short.T.tocsr()) @ short).sorted_indices()
    size = sizes.repeat(sizes)  # of each entry's row
    start = shares.indptr[:-1].repeat(sizes)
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
    common = np.flatnonzero(_people(codes.tag, codes.user) >= k)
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

    kept = _fill(_options(items, worth, codes.post_user, k), codes.post_user, k)
    rows = table[kept[:, None] & (1 << np.arange(CHOICES)) > 0]
    if not len(rows):
        raise InputError(
            f"Cannot pool with k = {k}: too few people use the same tags. "
            "Lower k, or give more users' tags."
        )
    return rows, {
        str(name): values.where(kept & (1 << at) > 0).to_numpy()[codes.post[rows]]
        for at, detail in enumerate(details, CHOICES)
        for name, values in detail.items()
    }


def _people(groups: np.ndarray, authors: np.ndarray) -> np.ndarray:
    """For each entry, how many different authors its group has."""
    return pd.Series(authors).groupby(groups, sort=False).transform("nunique").to_numpy()


def _options(items: np.ndarray, worth: np.ndarray, authors: np.ndarray, k: int) -> pd.DataFrame:
    """Each post's subsets that k people have, with their worth and a bit for each column in them.

    `items` has a row a post: CHOICES tags padded with -1, then any greater items, such as a month.
    A set grows by a greater item than its last, so it arises only once. It has one to TOP tags.
    """
    post = np.arange(len(items))
    is_tag = np.arange(items.shape[1]) < CHOICES
    tag_set = total = columns = np.zeros(len(items), int)
    last = np.full(len(items), -1)
    levels = []
    for size in range(TOP + len(is_tag) - CHOICES):
        allowed = np.where(is_tag, size < TOP, size > 0)
        parent, column = np.nonzero((items[post] > last[:, None]) & allowed)
        grown = pair_codes(tag_set[parent], items[post[parent], column])
        common = _people(grown, authors[post[parent]]) >= k
        parent, column = parent[common], column[common]
        tag_set = grown[common]
        post = post[parent]
        last = items[post, column]
        total = total[parent] + worth[post, column]
        columns = columns[parent] | 1 << column
        level = {"post": post, "size": size, "set": tag_set, "worth": total, "bits": columns}
        levels.append(pd.DataFrame(level).astype({"size": "i1", "set": "i4", "bits": "i2"}))
    return pd.concat(levels, ignore_index=True)


def _fill(options: pd.DataFrame, authors: np.ndarray, k: int) -> np.ndarray:
    """The bits of the option that each post takes, or 0, so as to keep much worth.

    Each set taken has k or more authors, none of whom supplies over 2/k of its posts.
    """
    tag_set = pair_codes(options["size"].to_numpy(), options["set"].to_numpy())
    order = np.lexsort([tag_set, np.bincount(tag_set)[tag_set]])  # the rarest sets bid first
    post, worth, bits = (options[name].to_numpy()[order] for name in ("post", "worth", "bits"))
    tag_set, sets = pd.factorize(tag_set[order])
    member = pair_codes(tag_set, authors[post])
    taken = np.full(len(authors), -1)
    counts = np.zeros_like(member), *np.zeros((3, len(sets)), int)
    search = _Search(k, post, tag_set, member, worth, taken, *counts)
    prices = np.zeros(len(authors))
    np.maximum.at(prices, post, 0.8 * worth)
    for step in PRICE_STEPS:  # a post gets dearer if several sets bid for it, and cheaper if none
        bids = _sweep(search, prices, False)
        prices = np.maximum(prices + step * np.minimum(bids - 1, 2), 0)
    # A post holds out for less and less, so that the sets that gain most fill first.
    for margin in (0.2, 0.1, 0.05, 0, -0.05, -0.1, -0.2, -0.5):
        _sweep(search, prices + margin, True)
    for price in (0, -POST_WORTH, -POST_WORTH):
        _sweep(search, np.full_like(prices, price), True)
    return np.append(bits, 0)[taken]


@kernel
def _sweep(search: _Search, prices: np.ndarray, keep: bool) -> np.ndarray:
    """Let each set take the posts that gain most by it. A post in no set counts as its price.

    Returns how many sets took each post. Unless `keep`, each set gives its posts back at once.
    """
    bids = np.zeros(len(prices), np.int64)
    starts = np.searchsorted(search.tag_set, np.arange(len(search.cap) + 1))
    for tag_set in range(len(search.cap)):
        own = np.arange(starts[tag_set], starts[tag_set + 1])
        now = search.option[search.post[own]]
        gains = search.worth[own] - np.where(now < 0, prices[search.post[own]], search.worth[now])
        if gains.max() <= 0:
            continue
        order = np.argsort(-gains)
        order = order[now[order] != own[order]]
        offers, gains = own[order], gains[order]
        best = search.post[:0]
        # A higher cap admits more of one author's posts, but needs more of other people's.
        cap = max(2, 2 * search.posts[tag_set] // search.k)
        best_gain, best_cap, is_capped = 0.0, 0, True
        while is_capped and cap * search.k <= 4 * len(own):
            gain, is_capped, taken = _recruit(search, offers, gains, cap, False)
            if gain > best_gain:
                best_gain, best_cap, best = gain, cap, taken
            cap += 1 + cap // 4
        bids[best] += 1
        if best_cap and keep:
            _recruit(search, offers, gains, best_cap, True)
    return bids


@kernel
def _recruit(search: _Search, offers: np.ndarray, gains: np.ndarray, cap: int, keep: bool) -> tuple:
    """Take one set's `offers`, the best first, while they gain or the set still needs them.

    Returns the gain, which is 0 if the set stays short, whether a higher cap might gain more, and
    the posts taken. Unless `keep`, the moves are then undone.
    """
    tag_set = search.tag_set[offers[0]]
    k = search.k
    most, total, is_capped = search.cap[tag_set], 0.0, False
    moves = []
    for offer, gain in zip(offers, gains):  # noqa: B905 (numba has no strict)
        if gain <= 0 and (total <= 0 or _holds(search, tag_set, most)):
            break
        # At a loss, take only what the set lacks: new people, or posts to outweigh its top author.
        has_enough = most * k <= 2 * (search.posts[tag_set] + max(0, k - search.people[tag_set]))
        at_a_loss = 1 if has_enough else most
        if search.supplied[search.member[offer]] >= (cap if gain > 0 else at_a_loss):
            is_capped |= gain > 0
            continue
        post = search.post[offer]
        old = search.option[post]
        _move(search, post, offer)
        left = search.tag_set[old]
        if old >= 0 and not _holds(search, left, search.cap[left]):
            _move(search, post, old)
            continue
        moves.append((post, old))
        most = max(most, search.supplied[search.member[offer]])
        total += gain
    holds = _holds(search, tag_set, most)
    if keep:
        search.cap[tag_set] = most
    else:
        for post, old in moves:
            _move(search, post, old)
    taken = np.array([post for post, _ in moves])
    return (total, is_capped, taken) if holds else (0.0, False, taken)


@kernel
def _holds(search: _Search, tag_set: int, most: int) -> bool:
    return search.people[tag_set] >= search.k and most * search.k <= 2 * search.posts[tag_set]


@kernel
def _move(search: _Search, post: int, new: int) -> None:
    for option, step in ((search.option[post], -1), (np.int64(new), 1)):
        if option >= 0:
            member, tag_set = search.member[option], search.tag_set[option]
            search.people[tag_set] -= search.supplied[member] > 0
            search.supplied[member] += step
            search.people[tag_set] += search.supplied[member] > 0
            search.posts[tag_set] += step
    search.option[post] = new
