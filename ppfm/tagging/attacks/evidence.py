"""The evidence that a known user and a released one are the same person."""

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.tagging.arrays import divide_rows, indicator_matrix, per_entry, with_values
from ppfm.tagging.attacks.products import PairSums, pruned_product, strongest
from ppfm.tagging.attacks.traces import DAY, Side, Traces

GROUPS = {
    "choice of tags": ("tags", "words", "letters", "adjacent tags", "tag rarity"),
    "tags used together": ("tag pairs", "tag sets"),
    "writing habits": ("style", "tags a post"),
    "resources": ("resources", "assignments", "folders", "company", "subjects", "resource rarity"),
    "dates": ("hours", "days", "months", "period"),
    "daily rhythm": ("time of day", "weekday"),
    "places": ("spots", "regions", "has a place"),
    "friends": ("friends",),
    "amount of activity": ("size",),
}
# What each view's cosine counts for in the shortlist.
_SHORTLISTING = {"tags": 1, "words": 0.5, "letters": 1, "tag pairs": 0.5, "assignments": 1}
_SHORTLISTING |= {"resources": 0.3, "folders": 0.2, "hours": 0.3, "days": 0.3, "months": 0.1}
_SHORTLISTING |= {"spots": 0.2, "friends": 0.3, "company": 0.2, "subjects": 0.2}
_NEIGHBOURS = 40

Features = dict[tuple[str, str], np.ndarray]  # (view, measure) → known users × their candidates
_Sides = tuple[sparse.csr_array, sparse.csr_array]


class Evidence:
    """Known users against released ones, by every view that both sides have."""

    def __init__(self, traces: Traces, known: Side, released: Side) -> None:
        sides = known, released
        authors = [_authorship(side, traces) for side in sides]
        counts = {name: _each(authors, tokens) for name, tokens in traces.tokens.items()}
        used = [with_values(tags, np.sqrt(tags.data)) for tags in counts["tags"]]
        counts |= {name: _each(used, parts) for name, parts in traces.spellings.items()}
        counts["tag rarity"] = _by_rarity(*counts["tags"])
        counts["resource rarity"] = _by_rarity(*counts["resources"])
        counts["company"] = _company(*counts["resources"])
        counts["subjects"] = _subjects(traces, released, *counts["resources"], counts["tags"][1])
        if known.friends is not None and released.friends is not None:
            counts["friends"] = _circles(known.friends, released.friends)
        self._periods = None
        if traces.seconds is not None:
            self._periods = [_period(traces.seconds, side) for side in sides]
            early, late = (
                [_authorship(s, traces, _nearness(traces.seconds, s, end)) for s in sides]
                for end in (True, False)
            )
            counts["after"] = _each([early[0], late[1]], traces.tokens["tags"])
            counts["before"] = _each([late[0], early[1]], traces.tokens["tags"])

        self._sizes = [
            np.log(np.c_[by.sum(axis=1), tags.sum(axis=1), np.diff(tags.indptr)], dtype=np.float32)
            for by, tags in zip(authors, counts["tags"], strict=True)
        ]
        self._views, queries, index = {}, [], []
        for name in list(counts):
            own, theirs = counts.pop(name)
            if own.nnz and theirs.nnz:
                self._views[name] = view = _View(own, theirs)
                if name in _SHORTLISTING:
                    own, theirs = view.sums.matrices(0)
                    queries.append(own * np.float32(_SHORTLISTING[name]))
                    index.append(theirs.T.tocsr())
        self._queries = sparse.hstack(queries, format="csr")
        self._index = sparse.vstack(index, format="csr")

    def shortlist(self, rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """For each of the known users `rows`, the released users most like them, and how like."""
        return strongest(self._queries[rows], self._index, most)

    def features(self, rows: np.ndarray, columns: np.ndarray) -> Features:
        found: Features = {}
        for name, view in self._views.items():
            found |= {(name, measure): x for measure, x in view(rows, columns).items()}
        own, theirs = self._sizes[0][rows, None], self._sizes[1][columns]
        for kind, name in enumerate(("posts", "assignments", "tags")):
            found["size", f"known {name}"] = np.broadcast_to(own[..., kind], columns.shape)
            found["size", f"released {name}"] = theirs[..., kind]
            found["size", f"unlike {name}"] = abs(own - theirs)[..., kind]
        for name, kind in (("tags a post", 0), ("repetition", 2)):
            apart = (own - theirs)[..., 1] - (own - theirs)[..., kind]
            found["tags a post", name] = np.sqrt(abs(apart))
        if self._periods:
            own, theirs = self._periods[0][:, rows, None], self._periods[1][:, columns]
            found |= {("period", name): x for name, x in _timing(own, theirs).items()}
            later = own[0] + own[1] >= theirs[0] + theirs[1]
            for measure in [measure for view, measure in found if view == "after"]:
                after, before = found.pop(("after", measure)), found.pop(("before", measure))
                found["adjacent tags", measure] = np.where(later, after, before)
        return found


class _View:
    """Four measures of how alike two users' counts of some tokens are.

    Two are log likelihood ratios: how much better one user's counts foretell the other's tokens
    than the crowd's do. They are smoothed as Witten and Bell did, so that a new token counts little
    against somebody who seldom repeats one.
    """

    def __init__(self, known: sparse.csr_array, released: sparse.csr_array) -> None:
        users = _users_with(released)
        crowd, idf = (users + 0.5) / (users.sum() + 0.5), _idf(users, released.shape[0])
        rarity = 1 / np.sqrt(np.maximum(users, 1))
        # Tokens that only one side has count in its users' totals, and are then left behind.
        shared = np.flatnonzero(users * _users_with(known))
        self._novelty, self._present, matrices = [], [], []
        values: list[np.ndarray] = []
        for side in (known, released):
            kinds = np.maximum(np.diff(side.indptr), 1).astype(np.float32)
            self._novelty.append(-np.log1p(_totals(side, side.data) / kinds))
            self._present.append(np.diff(side.indptr) > 0)
            length = np.sqrt(_totals(side, _weights(side.data, idf[side.indices]) ** 2))
            mass = _totals(side, np.sqrt(side.data))
            part = side[:, shared]
            counts, tokens = part.data, shared[part.indices]
            unit = _weights(counts, idf[tokens]) / per_entry(part, length)
            share = np.sqrt(counts) / per_entry(part, mass)
            lift = np.log1p(counts / (per_entry(part, kinds) * crowd[tokens]))
            pair = (lift, share) if values else (share, lift)
            values.append(np.stack([unit, *pair, rarity[tokens]], axis=1))
            matrices.append(part)
        self.sums = PairSums(matrices[0], values[0], matrices[1], values[1])

    def __call__(self, rows: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
        cosine, forward, backward, rare = np.moveaxis(self.sums(rows, columns), 2, 0)
        both = self._present[0][rows, None] & self._present[1][columns]
        return {
            "cosine": np.sqrt(cosine),
            "foretold": both * (forward + self._novelty[1][columns]),
            "foretells": both * (backward + self._novelty[0][rows, None]),
            "rare": np.log1p(3 * np.sqrt(rare)),
        }


def _authorship(side: Side, traces: Traces, weights: np.ndarray | None = None) -> sparse.csr_array:
    weights = np.ones(len(side.posts)) if weights is None else weights
    at = side.owners.astype(np.int32), side.posts.astype(np.int32)
    shape = side.users, traces.tokens["tags"].shape[0]
    return sparse.csr_array((weights.astype(np.float32), at), shape)


def _each(sides: list[sparse.csr_array], tokens: sparse.csr_array) -> _Sides:
    return sides[0] @ tokens, sides[1] @ tokens


def _users_with(counts: sparse.csr_array) -> np.ndarray:
    return np.bincount(counts.indices, minlength=counts.shape[1]).astype(np.float32)


def _idf(users_with: np.ndarray, users: int) -> np.ndarray:
    return np.log1p(users / (users_with + 1))


def _weights(counts: np.ndarray, idf: np.ndarray) -> np.ndarray:
    return np.sqrt(np.log1p(counts)) * idf


def _totals(matrix: sparse.csr_array, values: np.ndarray) -> np.ndarray:
    """Each row's sum, if the entries held `values`."""
    return sparse.csr_array((values, matrix.indices, matrix.indptr), matrix.shape).sum(axis=1)


def _by_rarity(known: sparse.csr_array, released: sparse.csr_array) -> _Sides:
    """A user's tokens by how many other released users have them, in powers of two."""
    users = _users_with(released)

    def counted(side: sparse.csr_array, others: np.ndarray) -> sparse.csr_array:
        bands = np.log2(np.maximum(others, 0) + 1).astype(int)
        return side.sign() @ indicator_matrix(np.arange(len(bands)), bands, (len(bands), 32))

    return counted(known, users), counted(released, users - 1)


def _company(known: sparse.csr_array, released: sparse.csr_array) -> _Sides:
    """The released users who share a user's resources, the rare ones above all."""
    by_resource = released.T.tocsr()
    by_resource = divide_rows(by_resource, by_resource.sum(axis=1))
    own, theirs = (pruned_product(side, by_resource, _NEIGHBOURS) for side in (known, released))
    theirs.data[theirs.indices == per_entry(theirs, np.arange(theirs.shape[0]))] = 0
    theirs.eliminate_zeros()
    return own, theirs


def _subjects(
    traces: Traces,
    side: Side,
    known: sparse.csr_array,
    released: sparse.csr_array,
    tags: sparse.csr_array,
) -> _Sides:
    """The tags that the release gives to a user's resources."""
    resources, tagged = (traces.tokens[view][side.posts] for view in ("resources", "tags"))
    about = resources.T.tocsr() @ tagged
    about.data = _weights(about.data, _idf(_users_with(tags), side.users)[about.indices])
    about = divide_rows(about, np.sqrt(_totals(about, about.data**2)))
    return pruned_product(known, about, _NEIGHBOURS), pruned_product(released, about, _NEIGHBOURS)


def _circles(known: sparse.csr_array, released: sparse.csr_array) -> _Sides:
    """A user's friends and their friends, since the two sides may list different friendships."""
    step = divide_rows(released, np.sqrt(released.sum(axis=1)))
    step = (step + sparse.eye_array(step.shape[0])).tocsr()
    return pruned_product(known, step, 2 * _NEIGHBOURS), pruned_product(
        released, step, 2 * _NEIGHBOURS
    )


def _period(seconds: np.ndarray, side: Side) -> np.ndarray:
    """Each user's first and last time, and how many different times they have."""
    times = pd.Series(seconds[side.posts]).groupby(side.owners)
    return np.stack([times.min(), times.max(), times.nunique()])


def _nearness(seconds: np.ndarray, side: Side, to_start: bool) -> np.ndarray:
    """A weight for each post, which falls with its distance from one end of its user's history."""
    ranks = pd.Series(seconds[side.posts]).groupby(side.owners).rank("min", ascending=to_start)
    return ranks.fillna(len(ranks)).to_numpy() ** -1.5


def _timing(own: np.ndarray, theirs: np.ndarray) -> dict[str, np.ndarray]:
    """How two periods of activity lie: one after the other, or one over the other."""
    after, before = own[0] - theirs[1], theirs[0] - own[1]
    gap = np.maximum(after, before)
    apart, shared = np.maximum(gap, 0), np.maximum(-gap, 0)
    spans = own[1] - own[0], theirs[1] - theirs[0]
    pause = (spans[0] + spans[1] + DAY) / np.maximum(own[2] + theirs[2] - 2, 1)
    found = {
        "after": after >= 0,
        "before": before >= 0,
        "touching": gap == 0,
        "minutes apart": np.log1p(apart / 60),
        "months apart": np.log1p(apart / (30 * DAY)),
        "pauses apart": np.log1p(apart / pause),
        "days shared": np.log1p(shared / DAY),
        "share shared": shared / (np.maximum(*spans) + 1),
        "starts apart": np.log1p(abs(own[0] - theirs[0]) / DAY),
        "ends apart": np.log1p(abs(own[1] - theirs[1]) / DAY),
        "known span": np.broadcast_to(np.log1p(spans[0] / DAY), gap.shape),
        "released span": np.log1p(spans[1] / DAY),
        "unlike spans": abs(np.log1p(spans[0] / DAY) - np.log1p(spans[1] / DAY)),
    }
    return {name: np.nan_to_num(x.astype(np.float32)) for name, x in found.items()}
