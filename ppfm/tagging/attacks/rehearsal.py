"""Cutting a release's own users in two, in each way that an attacker's knowledge might arise."""

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.tagging.arrays import indicator_matrix, per_entry
from ppfm.tagging.attacks.traces import Side, Traces

_SHARES = (0.2, 0.7)
_GLIMPSED = 0.15  # the share of users of whom only a few posts are known
_KNOWN_FRIENDSHIPS = 0.35
_MOST_USERS, _MOST_ASSIGNMENTS = 10_000, 500_000

Cut = tuple[Traces, Side, Side, np.ndarray]  # known, released, and each known user's account


def sample(traces: Traces, random: np.random.Generator) -> Side:
    """The release or, if it is large, some of its users."""
    whole = traces.sides[-1]
    sizes = np.bincount(whole.owners, np.diff(traces.tokens["tags"].indptr)[whole.posts])
    order = random.permutation(whole.users)[:_MOST_USERS]
    # A cap on what one user counts for keeps a few giants from filling the sample.
    counted = np.minimum(sizes[order], _MOST_ASSIGNMENTS // 500)
    chosen = np.sort(order[counted.cumsum() <= _MOST_ASSIGNMENTS])
    kept = np.isin(whole.owners, chosen)
    friends = None if whole.friends is None else whole.friends[chosen][:, chosen]
    return Side(
        whole.posts[kept], np.searchsorted(chosen, whole.owners[kept]), len(chosen), friends
    )


def ways(traces: Traces, crowd: Side, split: str | None) -> list[str]:
    """The cuts to make. Known posts may be other posts, later or earlier ones, or released too."""
    if len(crowd.posts) == crowd.users:
        return ["overlap"]
    if split is not None:
        return [split] * (1 if split == "temporal" else 3)  # a random cut is worth repeating
    others = ["disjoint"] * 2 if traces.seconds is None else ["temporal", "earlier"]
    return ["disjoint", *others, "overlap"]


def cut(traces: Traces, whole: Side, way: str, random: np.random.Generator) -> Cut:
    """Everybody who can be is cut in two."""
    if way == "overlap":
        traces, known, released = _overlapping(traces, whole, random)
    else:
        keys = np.zeros(len(whole.posts))
        if way != "disjoint" and traces.seconds is not None:
            keys = traces.seconds[whole.posts] * (-1 if way == "temporal" else 1)
        held = _held_back(whole.owners, keys, 1, random)
        known, released = ((whole.posts[part], whole.owners[part]) for part in (held, ~held))
    owners, answers = pd.factorize(known[1])

    own = theirs = None
    if whole.friends is not None:
        one, other = sparse.triu(whole.friends).nonzero()
        one, other = np.where(random.random(len(one)) < 0.5, [one, other], [other, one])
        told = random.uniform(size=one.shape) < _KNOWN_FRIENDSHIPS
        own = indicator_matrix(one[told], other[told], whole.friends.shape)[answers]
        theirs = indicator_matrix(one[~told], other[~told], whole.friends.shape)
        theirs = theirs + theirs.T
    sides = Side(known[0], owners, len(answers), own), Side(*released, whole.users, theirs)
    return traces, *sides, answers


def _held_back(
    owners: np.ndarray, keys: np.ndarray, spared: int, random: np.random.Generator
) -> np.ndarray:
    """A random share of each owner's things, lowest keys first, and never the last `spared`."""
    sizes = np.bincount(owners)
    wanted = np.rint(random.uniform(*_SHARES, len(sizes)) * sizes)
    few = np.minimum(wanted, random.geometric(0.3, len(sizes)))
    wanted = np.where(random.random(len(sizes)) < _GLIMPSED, few, wanted)
    ranks = np.empty(len(owners), int)
    ranks[np.lexsort([random.random(len(keys)), keys, owners])] = np.arange(len(owners))
    ranks -= (sizes.cumsum() - sizes)[owners]
    return ranks < np.minimum(np.maximum(wanted, 1), sizes - spared)[owners]


def _overlapping(
    traces: Traces, whole: Side, random: np.random.Generator
) -> tuple[Traces, tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Both sides draw on the same posts. Each gives its posts, and their owners.

    For a user, both take whole posts, or both take single tags, or they share the tags out.
    """
    tagged = traces.tokens["tags"][whole.posts]
    posts = per_entry(tagged, np.arange(len(whole.posts)))
    owners = whole.owners[posts]
    manner = random.choice(3, whole.users, p=[0.35, 0.5, 0.15])[owners]

    def drawn(spared: int) -> np.ndarray:
        by_post = _held_back(whole.owners, np.zeros(len(whole.posts)), spared, random)[posts]
        by_tag = _held_back(owners, np.zeros(len(owners)), spared, random)
        return np.where(manner == 0, by_post, by_tag)

    known = drawn(0)
    shared_out = (manner == 2) & (np.bincount(owners, ~known) > 0)[owners]
    released = np.where(shared_out, ~known, ~drawn(1))
    rows, kept = pd.factorize(np.r_[posts[known], posts[released] + len(whole.posts)])
    tags = np.r_[tagged.indices[known], tagged.indices[released]]
    is_released, sources = np.divmod(kept, len(whole.posts))
    both = traces.only(
        whole.posts[sources], indicator_matrix(rows, tags, (len(kept), tagged.shape[1]))
    )
    first, second = (np.flatnonzero(is_released == side) for side in (0, 1))
    return both, (first, whole.owners[sources[first]]), (second, whole.owners[sources[second]])
