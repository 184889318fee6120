"""The learned linker's features: the evidence that a known user and an account are one person.

Each *view* counts one kind of token for each user, such as their tags or the days of their posts.
A resource's label is only compared for equality, whole or by its site or folder, so ids that were
handed out in sequence say nothing.
"""

import re
import unicodedata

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
from ppfm.tagging.attacks.profiles import resource_path, stacked, token_matrix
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
_MARK = re.compile(r"[\W_]")
HOUR, DAY = 3600, 86_400

Features = dict[tuple[str, str], np.ndarray]  # (view, measure) → known users × their candidates
Friends = tuple[sparse.csr_array, sparse.csr_array]  # known to released; released to released


class Tokens:
    """The rows of some folksonomies as codes, and the tokens of each tag and each post by view."""

    def __init__(self, *sides: Folksonomy) -> None:
        frame = stacked(*sides)
        self.user, (self.tag, tags) = frame["user"].to_numpy(), pd.factorize(frame["tag"])
        resource, resources = pd.factorize(frame["resource"])
        self.post = pair_codes(self.user, resource)
        posts = frame.drop(columns="tag").assign(resource=resource).groupby(self.post).min()
        self.owner, resource = posts["user"].to_numpy(), posts["resource"].to_numpy()

        texts = [str(tag)[:_LONGEST] for tag in tags.tolist()]
        self.of_tags = {
            "letters": _letter_runs(texts),
            "style": token_matrix(map(_style, texts))[0],
        }
        self.of_posts = {"resources": _one_hot(resource), "folders": _folders(resources)[resource]}
        self.seconds = seconds = _seconds(posts, sides)
        for view, periods in (
            ("hours", (600, 2 * HOUR)),
            ("days", (DAY, 5 * DAY)),
            ("months", (30 * DAY, 120 * DAY)),
        ):
            self.of_posts[view] = _one_hot(*(seconds // period for period in periods))
        north, east = posts.reindex(columns=PLACE).to_numpy(float).T
        for view, degrees in (("spots", (0.0005, 0.02)), ("regions", (0.5, 3, 15))):
            self.of_posts[view] = _one_hot(
                *(north // side * 1e7 + east // side for side in degrees)
            )


class Evidence:
    """The users of the rows `known` against those of the rows `released`, by every view in both.

    Users are numbered on each side in order of appearance. `known` and `released` hold their codes.
    """

    def __init__(
        self, tokens: Tokens, known: np.ndarray, released: np.ndarray, friends: Friends
    ) -> None:
        self.known, self.released = (pd.unique(tokens.user[rows]) for rows in (known, released))
        first, rows = len(self.known), np.r_[known, released]
        # A post that is on both sides counts as two, each with the tags that its side shows.
        side = np.arange(len(rows)) >= len(known)
        user, post = pair_codes(side, tokens.user[rows]), pair_codes(side, tokens.post[rows])
        starts = ~pd.Index(post).duplicated()
        owner, original = user[starts], tokens.post[rows[starts]]
        wrote = _one_hot(owner).T.tocsr()
        tagged = indicator_matrix(post, tokens.tag[rows], (len(owner), tokens.tag.max() + 1))

        tags = wrote @ tagged
        counts = {view: wrote @ each[original] for view, each in tokens.of_posts.items()}
        counts |= {view: tags.sqrt() @ each for view, each in tokens.of_tags.items()}
        hashes = pd.util.hash_array(tagged.indices + 1)  # their sum identifies a set of tags
        counts["tag sets"] = wrote @ _one_hot(np.add.reduceat(hashes, tagged.indptr[:-1]))
        counts["tags a post"] = wrote @ _one_hot(np.rint(3 * np.log2(np.diff(tagged.indptr))))
        counts |= {"tags": tags, "co-taggers": _co_taggers(counts["resources"], first)}
        own, theirs = friends[0][self.known], friends[1][self.released]
        counts["friends"] = _circles(own[:, self.released], theirs[:, self.released])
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

        sizes = np.log([wrote.sum(axis=1), tags.sum(axis=1), np.diff(tags.indptr)])
        times = pd.Series(tokens.seconds[original]).groupby(owner).agg(["min", "max", "nunique"])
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


def _one_hot(*arrays: np.ndarray) -> sparse.csr_array:
    """A column for each distinct value of each array. A missing value has none."""
    coded, rows = map(pd.factorize, arrays), np.arange(len(arrays[0]))
    parts = [indicator_matrix(rows, codes, (len(rows), len(values))) for codes, values in coded]
    return sparse.hstack(parts, format="csr")


def _letter_runs(tags: list[str]) -> sparse.csr_array:
    """Each tag's runs of four letters, whatever their case and the marks between them."""
    texts = [f" {_MARK.sub('', unicodedata.normalize('NFKC', tag).casefold())} " for tag in tags]
    return token_matrix([text[at : at + 4] for at in range(len(text) - 3)] for text in texts)[0]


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


def _seconds(posts: pd.DataFrame, sides: tuple[Folksonomy, ...]) -> np.ndarray:
    """Each post's time, or NaN. If one side's were cut to the month or the like, all are."""
    if "time" not in posts:
        return np.full(len(posts), np.nan)
    times = posts["time"].to_numpy()
    by_side = np.split(times, np.cumsum([len(side.codes.post_user) for side in sides]))
    distinct = [pd.unique(each[~np.isnat(each)]) for each in by_side]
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


def _circles(known: sparse.csr_array, released: sparse.csr_array) -> sparse.csr_array:
    """A user's friends and their friends, since the two sides may list different friendships."""
    step = divide_rows(released, np.sqrt(released.sum(axis=1))) + sparse.eye_array(
        released.shape[0]
    )
    friends = sparse.vstack([known, released], format="csr")
    return pruned_product(friends, step.tocsr(), 2 * _NEIGHBOURS)


def largest_products(
    left: sparse.csr_array, right: sparse.csr_array, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's `most` largest entries in `left @ right`, best first.

    No entry may be negative. A row that would take too long leaves out its commonest tokens.
    """
    shape = left.shape[0], min(most, right.shape[1])
    columns, values = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    factors = (sparse_arrays(m.astype(np.float32, copy=False)) for m in (left, right))
    _fill_largest(*factors, right.shape[1], _MOST_VISITS, columns, values)
    return columns, values


def pruned_product(left: sparse.csr_array, right: sparse.csr_array, most: int) -> sparse.csr_array:
    """`left @ right`, with only the `most` largest entries of each row."""
    columns, values = largest_products(left, right, most)
    kept = values > 0
    starts = np.append(0, kept.sum(axis=1).cumsum())
    return sparse.csr_array((values[kept], columns[kept], starts), (len(kept), right.shape[1]))


@kernel
def _fill_largest(
    left: tuple, right: tuple, width: int, visits: int, columns: np.ndarray, values: np.ndarray
) -> None:
    (starts, tokens, weights), (right_starts, right_columns, right_weights) = left, right
    most, sums = columns.shape[1], np.zeros(width, np.float32)
    touched, is_touched = np.zeros(width + 1, np.int32), np.zeros(width, np.uint8)
    for row in range(len(columns)):
        cost = np.zeros(64, np.int64)  # by the power of two that a token's length reaches
        for token in tokens[starts[row] : starts[row + 1]]:
            length = right_starts[token + 1] - right_starts[token]
            cost[int(np.log2(length + 1))] += length
        power, spent = 0, 0
        while power < 40 and (spent == 0 or spent + cost[power] <= visits):
            power, spent = power + 1, spent + cost[power]

        count = most
        for column in range(most):  # so that a row with few entries is filled with zeros
            touched[column], is_touched[column] = column, 1
        for entry in range(starts[row], starts[row + 1]):
            first, last = right_starts[tokens[entry]], right_starts[tokens[entry] + 1]
            if last - first + 1 < 1 << power:
                for other in range(first, last):
                    column = touched[count] = right_columns[other]
                    sums[column] += weights[entry] * right_weights[other]
                    count += 1 - is_touched[column]
                    is_touched[column] = 1

        for met, column in enumerate(touched[:count]):  # an insertion sort of the best
            value, place = sums[column], min(met, most - 1)
            sums[column], is_touched[column] = 0, 0
            if met < most or value > values[row, place]:
                while place and value > values[row, place - 1]:
                    values[row, place] = values[row, place - 1]
                    columns[row, place] = columns[row, place - 1]
                    place -= 1
                values[row, place], columns[row, place] = value, column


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
