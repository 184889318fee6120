"""The learned linker's features: the evidence that a known user and an account are one person.

Each *view* counts one kind of token for each user, such as their tags or the days of their posts.
A resource's label is only compared for equality, whole or by its site or folder, so ids that were
handed out in sequence say nothing.
"""

import re
import unicodedata
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import sparse

from ppfm.kernels import kernel
from ppfm.tagging.arrays import (
    divide_rows,
    indicator_matrix,
    pair_codes,
    per_entry,
    sparse_arrays,
    with_values,
)
from ppfm.tagging.attacks.profiles import friend_graph, resource_path, stacked, token_matrix
from ppfm.tagging.folksonomy import PLACE, Folksonomy

GROUPS = {
    "choice of tags": ("tags", "letters"),
    "tags used together": ("tag sets",),
    "writing habits": ("style", "tags a post"),
    "resources": ("resources", "folders", "co-taggers"),
    "dates": ("hours", "days", "months", "period"),
    "places": ("spots", "regions"),
    "friends": ("friends",),
    "amount of activity": ("size",),
}
# What each view's cosine counts for in the shortlist.
_SHORTLIST_WEIGHTS = {"tags": 1.5, "letters": 1, "tag sets": 0.2, "resources": 0.5, "folders": 0.2}
_SHORTLIST_WEIGHTS |= {"co-taggers": 0.3, "hours": 0.3, "days": 0.3, "months": 0.1}
_SHORTLIST_WEIGHTS |= {"spots": 0.2, "friends": 0.3}
_NEIGHBOURS = 40  # the co-taggers that are kept for each user
_MOST_VISITS = 20_000  # for each row of a product; the commonest tokens cost most and say least
_LONGEST = 60  # characters of a tag that its spelling is taken from
_TAGS_KEPT = 1 << 16  # spellings, since each training trial meets the same tags again
_MARK = re.compile(r"[\W_]")
HOUR, DAY = 3600, 86_400

Features = dict[tuple[str, str], np.ndarray]  # (view, measure) → known users × their candidates


class Evidence:
    """Known users against released ones, by every view that both sides have."""

    def __init__(self, known: Folksonomy, released: Folksonomy) -> None:
        frame, first = stacked(known, released), len(known.users)
        (tag, tags), (resource, resources) = map(pd.factorize, (frame["tag"], frame["resource"]))
        post = pair_codes(frame["user"].to_numpy(), resource)
        posts = frame.drop(columns="tag").assign(resource=resource).groupby(post).min()
        tagged = indicator_matrix(post, tag, (len(posts), len(tags)))
        seconds = _seconds(posts, len(known.codes.post_user))
        north, east = posts.reindex(columns=PLACE).to_numpy(float).T
        hashes = pd.util.hash_array(tagged.indices + 1)  # their sum identifies a set of tags
        of_posts = {
            "tags": tagged,
            "tag sets": _one_hot(np.add.reduceat(hashes, tagged.indptr[:-1])),
            "tags a post": _one_hot(np.rint(3 * np.log2(np.diff(tagged.indptr)))),
            "resources": _one_hot(posts["resource"]),
            "folders": _folders(resources)[posts["resource"].to_numpy()],
            "hours": _one_hot(seconds // 600, seconds // (2 * HOUR)),
            "days": _one_hot(seconds // DAY, seconds // (5 * DAY)),
            "months": _one_hot(seconds // (30 * DAY), seconds // (120 * DAY)),
            "spots": _one_hot(*(north // d * 1e7 + east // d for d in (0.0005, 0.02))),  # degrees
            "regions": _one_hot(*(north // d * 1e7 + east // d for d in (0.5, 3, 15))),
        }
        wrote = _one_hot(posts["user"]).T.tocsr()
        counts = {view: wrote @ tokens for view, tokens in of_posts.items()}
        for view, spelling in (("letters", _letter_runs), ("style", _style)):
            tokens = token_matrix(spelling(str(tag)[:_LONGEST]) for tag in tags.tolist())[0]
            counts[view] = counts["tags"].sqrt() @ tokens
        counts["co-taggers"] = _co_taggers(counts["resources"], first)
        graph, everybody = friend_graph(known, released), wrote.shape[0]
        counts["friends"] = _friends_of_friends(graph[:everybody, first:everybody], first)
        self._views = {
            view: _View(each[:first], each[first:])
            for view, each in counts.items()
            if 0 < each.indptr[first] < each.nnz
        }
        weighted = [
            (v, _SHORTLIST_WEIGHTS[n]) for n, v in self._views.items() if n in _SHORTLIST_WEIGHTS
        ]
        self._queries = sparse.hstack([v.units[0] * weight for v, weight in weighted], format="csr")
        self._index = sparse.vstack([v.units[1].T.tocsr() for v, _ in weighted], format="csr")

        uses = counts["tags"]
        sizes = np.log([wrote.sum(axis=1), uses.sum(axis=1), np.diff(uses.indptr)])
        times = pd.Series(seconds).groupby(posts["user"]).agg(["min", "max", "nunique"])
        self._sizes, self._periods = (np.hsplit(x, [first]) for x in (sizes, times.to_numpy().T))

    def shortlist(self, rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """For each of the known users `rows`, the released users most like them, and how like."""
        return largest_products(self._queries[rows], self._index, most)

    def features(self, rows: np.ndarray, columns: np.ndarray) -> Features:
        """The features of each of the known users `rows` with their candidates, `columns`."""
        by_view = {name: view.measures(rows, columns) for name, view in self._views.items()}
        by_view["size"] = _size_measures(self._sizes[0][:, rows, None], self._sizes[1][:, columns])
        if "days" in self._views:
            own, theirs = self._periods[0][:, rows, None], self._periods[1][:, columns]
            by_view["period"] = _period_measures(own, theirs)
        return {
            (view, measure): np.broadcast_to(values, columns.shape)
            for view, measures in by_view.items()
            for measure, values in measures.items()
        }


class _View:
    """Four measures of how alike two users' counts of some tokens are.

    Two are log likelihood ratios: how much better one user's counts predict the other's tokens
    than the crowd's do. They are smoothed as Witten and Bell did, so that a new token counts little
    against somebody who seldom repeats one.
    """

    def __init__(self, known: sparse.csr_array, released: sparse.csr_array) -> None:
        own, users = (np.bincount(m.indices, minlength=m.shape[1]) for m in (known, released))
        crowd, idf = (users + 0.5) / (users.sum() + 0.5), np.log1p(released.shape[0] / (users + 1))
        shared = np.flatnonzero(own * users)  # other tokens count only in their users' totals
        self.units, self._entries, self._novelty = [], [], []
        for side in (known, released):
            distinct, part = np.maximum(np.diff(side.indptr), 1), side[:, shared]
            counts, token = part.data, shared[part.indices]
            squares = with_values(side, np.log1p(side.data) * idf[side.indices] ** 2).sum(axis=1)
            unit = np.sqrt(np.log1p(counts) / per_entry(part, squares)) * idf[token]
            share = np.sqrt(counts) / per_entry(part, side.sqrt().sum(axis=1))
            lift = np.log1p(counts / (per_entry(part, distinct) * crowd[token]))
            pair = (share, lift) if side is known else (lift, share)
            values = np.stack([unit, *pair, users[token] ** -0.5], axis=1, dtype=np.float32)
            self.units.append(with_values(part, values[:, 0]))
            self._entries.append((*sparse_arrays(part)[:2], values))
            self._novelty.append(-np.log1p(side.sum(axis=1) / distinct))  # 0 if they have no token

    def measures(self, rows: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
        sums = np.zeros((*columns.shape, 4), np.float32)
        _add_dot_products(*self._entries, self.units[0].shape[1], rows, columns, sums)
        cosine, forward, backward, rare = np.moveaxis(sums, 2, 0)
        own, theirs = self._novelty[0][rows, None], self._novelty[1][columns]
        both = own * theirs > 0
        return {
            "cosine": np.sqrt(cosine),
            "known given released": both * (forward + theirs),
            "released given known": both * (backward + own),
            "rare tokens shared": np.log1p(3 * np.sqrt(rare)),
        }


def _size_measures(own: np.ndarray, theirs: np.ndarray) -> dict[str, np.ndarray]:
    """From the logarithms of each side's numbers of posts, assignments and distinct tags."""
    posts, assignments, tags = differences = own - theirs
    found = {
        "tags a post": abs(assignments - posts) ** 0.5,
        "reuse": abs(assignments - tags) ** 0.5,
    }
    for whose, sizes in (("known", own), ("released", theirs), ("difference in", abs(differences))):
        found |= dict(zip((f"{whose} {n}" for n in ("posts", "rows", "tags")), sizes, strict=True))
    return found


def _period_measures(own: np.ndarray, theirs: np.ndarray) -> dict[str, np.ndarray]:
    """How two periods of activity lie: one after the other, or one over the other."""
    (start, end, times), (their_start, their_end, their_times) = own, theirs
    span, their_span = end - start, their_end - their_start
    gap = np.maximum(start - their_end, their_start - end)
    usual_pause = (span + their_span + DAY) / np.maximum(times + their_times - 2, 1)
    found = {
        "after": start >= their_end,
        "before": their_start >= end,
        "minutes apart": np.log1p(np.maximum(gap, 0) / 60),
        "pauses apart": np.log1p(np.maximum(gap, 0) / usual_pause),
        "overlap": np.maximum(-gap, 0) / (np.maximum(span, their_span) + 1),
        "starts apart": np.log1p(abs(start - their_start) / DAY),
        "ends apart": np.log1p(abs(end - their_end) / DAY),
        "difference in spans": abs(np.log1p(span / DAY) - np.log1p(their_span / DAY)),
    }
    return {name: np.nan_to_num(values) for name, values in found.items()}


def _one_hot(*arrays: np.ndarray | pd.Series) -> sparse.csr_array:
    """A column for each distinct value of each array. A missing value has none."""
    coded, rows = map(pd.factorize, arrays), np.arange(len(arrays[0]))
    parts = [indicator_matrix(rows, codes, (len(rows), len(values))) for codes, values in coded]
    return sparse.hstack(parts, format="csr")


@lru_cache(_TAGS_KEPT)
def _letter_runs(tag: str) -> list[str]:
    """A tag's runs of four letters, whatever their case and the marks between them."""
    text = f" {_MARK.sub('', unicodedata.normalize('NFKC', tag).casefold())} "
    return [text[at : at + 4] for at in range(len(text) - 3)]


@lru_cache(_TAGS_KEPT)
def _style(tag: str) -> list[str]:
    """Habits of writing that outlast a change of subject."""
    case = "lower" if tag.islower() else "upper" if tag.isupper() else f"mixed {tag.istitle()}"
    marks = _MARK.findall(tag)
    habits = [case, f"{min(len(marks), 4)} marks", f"length {(len(tag) ** 2).bit_length()}", *marks]
    if not tag.isascii():  # the script
        habits += [unicodedata.name(c, "?").split()[0] for c in tag if not c.isascii()]
    if any(map(str.isdigit, tag)):
        habits.append("number" if tag.isdigit() else "digits")
    return [*habits, *(f"ends in {end}" for end in ("s", "ing") if tag.endswith(end))]


def _folders(resources: pd.Index) -> sparse.csr_array:
    """What each resource lies in: its site, and its first folders."""
    names = pd.Series(resources.astype(str))
    inside = names.where(names.str.contains("[/.]")).str.replace(
        r"([^/])/[^/]*$", r"\1", regex=True
    )
    rows, folders = pd.factorize(inside)
    paths = [*map(resource_path, folders), ()]  # the last serves the resources that lie in none
    return token_matrix([p[: n + 1] for n in range(min(len(p), 4))] for p in paths)[0][rows]


def _seconds(posts: pd.DataFrame, first_released: int) -> np.ndarray:
    """Each post's time, or NaN. If one side's were cut to the month or the like, all are."""
    if "time" not in posts:
        return np.full(len(posts), np.nan)
    times = posts["time"].to_numpy()
    distinct = [pd.unique(side[~np.isnat(side)]) for side in np.split(times, [first_released])]
    for unit in ("datetime64[Y]", "datetime64[M]", "datetime64[D]", "datetime64[h]"):
        # Three different times that are all round are no coincidence.
        if any(len(each) >= 3 and (each.astype(unit) == each).all() for each in distinct):
            times = times.astype(unit)
            break
    return (times.astype("datetime64[ms]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _co_taggers(resources: sparse.csr_array, first_released: int) -> sparse.csr_array:
    """The other released users who share a user's resources, the rare ones above all."""
    taggers = divide_rows(resources[first_released:].T.tocsr())
    found = pruned_product(resources, taggers, _NEIGHBOURS)
    found.data[found.indices == per_entry(found, np.arange(found.shape[0]) - first_released)] = 0
    found.eliminate_zeros()
    return found


def _friends_of_friends(friends: sparse.csr_array, first_released: int) -> sparse.csr_array:
    """A user's friends and their friends, since the two sides may list different friendships."""
    public = friends[first_released:]
    step = divide_rows(public, np.sqrt(public.sum(axis=1))) + sparse.eye_array(public.shape[0])
    return pruned_product(friends, step.tocsr(), 2 * _NEIGHBOURS)


def largest_products(
    left: sparse.csr_array, right: sparse.csr_array, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's `most` largest entries in `left @ right`, best first.

    Stored entries must be positive. A row that would take too long leaves out its commonest tokens.
    """
    shape = left.shape[0], min(most, right.shape[1])
    columns, values = np.zeros(shape, int), np.zeros(shape, np.float32)
    factors = (sparse_arrays(m.astype(np.float32, copy=False)) for m in (left, right))
    _fill_largest(*factors, right.shape[1], _MOST_VISITS, columns, values)
    return columns, values


def pruned_product(left: sparse.csr_array, right: sparse.csr_array, most: int) -> sparse.csr_array:
    """`left @ right`, with only the `most` largest entries of each row."""
    columns, values = largest_products(left, right, most)
    starts = np.append(0, (values > 0).sum(axis=1).cumsum())
    return sparse.csr_array(
        (values[values > 0], columns[values > 0], starts), (len(values), right.shape[1])
    )


@kernel
def _fill_largest(
    left: tuple, right: tuple, width: int, visits: int, columns: np.ndarray, values: np.ndarray
) -> None:
    (starts, tokens, weights), (right_starts, right_columns, right_weights) = left, right
    most, sums, met = columns.shape[1], np.zeros(width), np.arange(width + 1)
    for row in range(len(columns)):
        own = tokens[starts[row] : starts[row + 1]]
        lengths = right_starts[own + 1] - right_starts[own]
        count, spent = most, 0  # the first columns are always met, to fill a row of few entries
        for at in np.argsort(lengths):
            if spent and spent + lengths[at] > visits:
                break
            spent += lengths[at]
            for other in range(right_starts[own[at]], right_starts[own[at] + 1]):
                column = met[count] = right_columns[other]
                count += (column >= most) & (sums[column] == 0)
                sums[column] += weights[starts[row] + at] * right_weights[other]
        best = met[np.argpartition(-sums[met[:count]], most - 1)[:most]]
        columns[row] = best[np.argsort(-sums[best])]
        values[row] = sums[columns[row]]
        sums[met[:count]] = 0


@kernel
def _add_dot_products(
    left: tuple, right: tuple, width: int, rows: np.ndarray, columns: np.ndarray, sums: np.ndarray
) -> None:
    """Multiply the left `rows` with their right rows, `columns`. An entry has several values."""
    (starts, tokens, values), (right_starts, right_tokens, right_values) = left, right
    entry_of = np.full(width, -1, np.int32)  # of each token, in the present left row
    for line, row in enumerate(rows):
        for entry in range(starts[row], starts[row + 1]):
            entry_of[tokens[entry]] = entry
        for place, column in enumerate(columns[line]):
            for other in range(right_starts[column], right_starts[column + 1]):
                own = entry_of[right_tokens[other]]
                if own >= 0:
                    for kind in range(sums.shape[2]):
                        sums[line, place, kind] += values[own, kind] * right_values[other, kind]
        for entry in range(starts[row], starts[row + 1]):
            entry_of[tokens[entry]] = -1
