"""What the learned linker compares: the tokens that two users share, and when they were active.

Each *view* counts one kind of token for each user, such as their tags or the days of their posts.
A resource's label is only compared for equality, whole or by its site or folder, so ids that were
handed out in sequence say nothing.
"""

import re
import unicodedata
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, eye_array, hstack

from ppfm.kernels import kernel
from ppfm.tagging import arrays
from ppfm.tagging.arrays import divide_rows, one_hot, per_entry, sparse_arrays, with_values
from ppfm.tagging.attacks.profiles import friend_graph, stacked, token_matrix
from ppfm.tagging.folksonomy import Folksonomy

# What each view's cosine counts for in plain likeness, by which accounts are shortlisted.
LIKENESS = {"tags": 1.5, "letters": 1, "tag sets": 0.2, "resources": 0.5, "folders": 0.2}
LIKENESS |= {"co-taggers": 0.3, "hours": 0.3, "days": 0.3, "months": 0.1}
LIKENESS |= {"spots": 0.2, "friends": 0.3}
HOUR, DAY = 3600, 86_400
_NEIGHBOURS = 40  # the co-taggers that are kept for each user
_MOST_VISITS = 20_000  # for each row of a product; the commonest tokens cost most and say least
_LONGEST = 60  # characters of a tag that its spelling is taken from
_TAGS_KEPT = 1 << 16  # spellings, since each training trial meets the same tags again
_MARK = re.compile(r"[\W_]")

Features = dict[tuple[str, str], np.ndarray]  # (view, measure) → known users × their candidates


class Evidence:
    """Known users against released ones. A view that either side lacks measures 0 throughout."""

    def __init__(self, known: Folksonomy, released: Folksonomy) -> None:
        frame = stacked(known, released)
        first = len(known.users)
        tag, tags = pd.factorize(frame.pop("tag"))
        frame["resource"], resources = pd.factorize(frame["resource"])
        post = arrays.pair_codes(frame["user"].to_numpy(), frame["resource"].to_numpy())
        posts = frame.groupby(post).min()
        tagged = arrays.indicator_matrix(post, tag, (len(posts), len(tags)))
        seconds = _seconds(posts["time"].to_numpy(), len(known.codes.post_user))
        north, east = posts["latitude"], posts["longitude"]
        of_posts = {
            "tags": tagged,
            "tag sets": one_hot(arrays.set_codes(tagged)),
            "tags a post": one_hot(np.rint(3 * np.log2(np.diff(tagged.indptr)))),
            "resources": one_hot(posts["resource"]),
            "folders": _folders(resources)[posts["resource"].to_numpy()],
            "hours": one_hot(seconds // 600, seconds // (2 * HOUR)),
            "days": one_hot(seconds // DAY, seconds // (5 * DAY)),
            "months": one_hot(seconds // (30 * DAY), seconds // (120 * DAY)),
            "spots": one_hot(*(north // d * 1e7 + east // d for d in (0.0005, 0.02))),  # degrees
            "regions": one_hot(*(north // d * 1e7 + east // d for d in (0.5, 3, 15))),
        }
        wrote = one_hot(posts["user"]).T.tocsr()
        counts = {view: wrote @ tokens for view, tokens in of_posts.items()}
        for view, spelling in (("letters", _letter_runs), ("style", _style)):
            tokens = token_matrix(spelling(str(tag)[:_LONGEST]) for tag in tags.tolist())[0]
            counts[view] = counts["tags"].sqrt() @ tokens
        counts["co-taggers"] = _co_taggers(counts["resources"], first)
        counts["friends"] = _friends_of_friends(known, released)

        self._first = first
        self._views = {view: View(counts[view], first) for view in counts}
        units = [self._views[view].units * weight**0.5 for view, weight in LIKENESS.items()]
        likeness = hstack(units, format="csr")
        self._queries = likeness[:first]
        self._index = likeness[first:].T.tocsr()
        sizes = {"posts": wrote, "assignments": counts["tags"], "tags": counts["tags"].sign()}
        self._sizes = {name: np.log(each.sum(axis=1)) for name, each in sizes.items()}
        periods = pd.Series(seconds).groupby(posts["user"]).agg(["min", "max", "nunique"])
        self._periods = periods.to_numpy().T

    def shortlist(self, rows: np.ndarray, most: int) -> np.ndarray:
        """For each of the known users `rows`, the released users most like them."""
        return largest_products(self._queries[rows], self._index, most)[0]

    def features(self, rows: np.ndarray, columns: np.ndarray) -> Features:
        """The features of each of the known users `rows` with their candidates, `columns`."""
        own, theirs = np.broadcast_arrays(rows[:, None], columns + self._first)
        by_view = {name: view.measures(rows, theirs) for name, view in self._views.items()}
        by_view["period"] = _period_measures(self._periods[:, own], self._periods[:, theirs])
        found = {(view, name): x for view in by_view for name, x in by_view[view].items()}
        for name, size in self._sizes.items():
            found["size", f"known {name}"] = size[own]
            found["size", f"released {name}"] = size[theirs]
            found["size", f"difference in {name}"] = abs(size[own] - size[theirs])
        return found


class View:
    """How alike users' counts of some tokens are. The rows from `first` on are the released users.

    Two measures are log likelihood ratios: how much better one user's counts predict the other's
    tokens than the crowd's do. They are smoothed as Witten and Bell did, so that a new token counts
    little against somebody who seldom repeats one.
    """

    def __init__(self, counts: csr_array, first: int) -> None:
        released = counts[first:]
        distinct = np.maximum(np.diff(counts.indptr), 1)
        holders = np.bincount(released.indices, minlength=counts.shape[1])
        crowd = ((holders + 0.5) / (released.nnz + 0.5)).astype(np.float32)
        idf = np.log1p(released.shape[0] / (holders + 1), dtype=np.float32)
        squares = with_values(counts, np.log1p(counts.data) * idf[counts.indices] ** 2)
        self.units = with_values(counts, np.sqrt(divide_rows(squares).data))  # of length 1
        shares = divide_rows(with_values(counts, np.sqrt(counts.data))).data
        lifts = np.log1p(counts.data / (per_entry(counts, distinct) * crowd[counts.indices]))
        self._entries = *sparse_arrays(self.units), shares, lifts.astype(np.float32)
        self._novelty = -np.log1p(counts.sum(axis=1) / distinct)  # 0 if they have no token

    def measures(self, rows: np.ndarray, others: np.ndarray) -> dict[str, np.ndarray]:
        cosine, forward, backward = _sum_shared(self._entries, self.units.shape[1], rows, others)
        own, theirs = self._novelty[rows, None], self._novelty[others]
        both = own * theirs > 0
        return {
            "cosine": np.sqrt(cosine),
            "known given released": both * (forward + theirs),
            "released given known": both * (backward + own),
        }


@kernel
def _sum_shared(entries: tuple, width: int, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Three sums over the tokens that each of `rows` shares with each in its line of `others`."""
    starts, tokens, units, shares, lifts = entries
    sums = np.zeros((3, *others.shape), np.float32)
    entry_of = np.full(width, -1, np.int32)
    for line, row in enumerate(rows):
        for own in range(starts[row], starts[row + 1]):
            entry_of[tokens[own]] = own
        for place, other in enumerate(others[line]):
            for theirs in range(starts[other], starts[other + 1]):
                own = entry_of[tokens[theirs]]
                if starts[row] <= own < starts[row + 1]:  # not left by another row
                    sums[0, line, place] += units[own] * units[theirs]
                    sums[1, line, place] += shares[own] * lifts[theirs]
                    sums[2, line, place] += lifts[own] * shares[theirs]
    return sums


def _period_measures(own: np.ndarray, theirs: np.ndarray) -> dict[str, np.ndarray]:
    """How two periods of activity lie: one after the other, or one over the other."""
    (start, end, times), (their_start, their_end, their_times) = own, theirs
    span, their_span = end - start, their_end - their_start
    gap = np.maximum(start - their_end, their_start - end)
    usual_pause = (span + their_span + DAY) / np.maximum(times + their_times - 2, 1)
    found = {
        "after": start >= their_end,
        "before": their_start >= end,
        "pauses apart": np.log1p(np.maximum(gap, 0) / usual_pause),
        "overlap": np.maximum(-gap, 0) / (np.maximum(span, their_span) + 1),
        "starts apart": np.log1p(abs(start - their_start) / DAY),
        "ends apart": np.log1p(abs(end - their_end) / DAY),
    }
    return {name: np.nan_to_num(values) for name, values in found.items()}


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


def _folders(resources: pd.Index) -> csr_array:
    """What each resource lies in: its site or first folder, and its last folder."""
    names = resources.astype(str).to_series()
    paths = names.where(names.str.contains("/", regex=False))
    site, folder = r"^((?:\w+://)?[^/]*).*", r"^(.*)/.*"
    return one_hot(*(paths.str.replace(part, r"\1", regex=True) for part in (site, folder)))


def _seconds(times: np.ndarray, first_released: int) -> np.ndarray:
    """Each post's time, or NaN. If one side's were cut to the month or the like, all are."""
    distinct = [pd.unique(side[~np.isnat(side)]) for side in np.split(times, [first_released])]
    for unit in ("datetime64[Y]", "datetime64[M]", "datetime64[D]", "datetime64[h]"):
        # Three different times that are all round are no coincidence.
        if any(len(each) >= 3 and (each.astype(unit) == each).all() for each in distinct):
            times = times.astype(unit).astype(times.dtype)
            break
    return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def _co_taggers(resources: csr_array, first_released: int) -> csr_array:
    """The other released users who share a user's resources, the rare ones above all."""
    taggers = divide_rows(resources[first_released:].T.tocsr())
    accounts, shared = largest_products(resources, taggers, _NEIGHBOURS)
    shared[accounts + first_released == np.arange(len(accounts))[:, None]] = 0
    return spread(accounts, shared, taggers.shape[1])


def _friends_of_friends(known: Folksonomy, released: Folksonomy) -> csr_array:
    """A user's friends and their friends, since the two sides may list different friendships."""
    first, accounts = len(known.users), len(released.users)
    friends = friend_graph(known, released)[: first + accounts, first : first + accounts]
    public = friends[first:]
    step = divide_rows(public, np.sqrt(public.sum(axis=1))) + eye_array(accounts, dtype="f4")
    return spread(*largest_products(friends, step.tocsr(), 2 * _NEIGHBOURS), accounts)


def spread(columns: np.ndarray, values: np.ndarray, width: int) -> csr_array:
    """The matrix in which each row has its `values` in its `columns`."""
    rows, places = np.nonzero(values)
    entries = values[rows, places], (rows, columns[rows, places])
    return csr_array(entries, (len(values), width))


def largest_products(left: csr_array, right: csr_array, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and values of each row's `most` largest entries in `left @ right`, least last.

    Stored entries must be positive. A row that would take too long leaves out its commonest tokens.
    """
    shape = left.shape[0], min(most, right.shape[1])
    columns, values = np.zeros(shape, int), np.zeros(shape, np.float32)
    factors = sparse_arrays(left), sparse_arrays(right)
    _fill_largest(*factors, right.shape[1], _MOST_VISITS, columns, values)
    return columns, values


@kernel
def _fill_largest(
    left: tuple, right: tuple, width: int, visits: int, columns: np.ndarray, values: np.ndarray
) -> None:
    (starts, tokens, weights) = left
    (right_starts, right_columns, right_weights) = right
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
        for place, at in enumerate(np.argpartition(-sums[met[:count]], most - 1)[:most]):
            columns[row, place], values[row, place] = met[at], sums[met[at]]
        sums[met[:count]] = 0
