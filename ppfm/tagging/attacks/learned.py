"""The learned linker: an attack that goes beyond the paper.

Each training trial shows one *scenario*: the known posts are other posts than the released ones,
or later ones, or earlier ones, or partly the same.

Each *view* counts one kind of token for each user, such as their tags or the days of their posts.
A resource's label is only compared for equality, whole or by its site or folder, so ids that were
handed out in sequence say nothing.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ppfm.errors import InputError
from ppfm.kernels import in_threads, kernel
from ppfm.tagging.arrays import (
    divide_rows,
    indicator_matrix,
    pair_codes,
    per_entry,
    sparse_arrays,
    with_values,
)
from ppfm.tagging.attacks.base import Attack, Candidates, Scorer, require_trials
from ppfm.tagging.attacks.profiles import friend_graph, resource_path, stacked, token_matrix
from ppfm.tagging.folksonomy import PLACE, Folksonomy
from ppfm.tagging.protocol import Trial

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

SHORTLIST = 100
_TRAINING_SHORTLIST, _EXAMPLES = 32, 1000  # the examples are for each scenario
# With this many users to learn from, the network and the shortlist's cosine count equally.
_HALF_TRUSTED, _COSINE_WEIGHT = 30, 10.0
_HIDDEN, _BATCH, _EPOCHS, _STEPS = 48, 48, 7, (60, 600)
_RATE, _DECAY, _DROPOUT = 0.01, 0.1, 0.1
_QUERIES_AT_ONCE, _ITERATIONS = 128, 30
_GROUP_OF = {view: number for number, views in enumerate(GROUPS.values()) for view in views}


class LearnedLinker(Attack):
    """The attacker has some of a person's posts, and wants their account in a release.

    A sparse search shortlists accounts, and a small network weighs all the evidence on each. A
    score is the estimated chance that the account is the person's, if they have one. With `joint`,
    the known users are taken to be different people, who compete for the accounts.
    """

    training_splits = ("disjoint", "temporal", "earlier", "overlap")
    training_users, training_targets = 2000, _EXAMPLES
    training_shares = (0.05, 0.7)  # so that it also meets people of whom little is known

    def __init__(self, *, joint: bool = True) -> None:
        self.joint = joint
        self._network: Network | None = None

    @property
    def weights(self) -> pd.Series:
        """The share of the success in training that each group of features accounts for."""
        if self._network is None:
            return pd.Series(dtype=float, name="weight")
        return (
            self._network.importance(self._sample).rename(dict(enumerate(GROUPS))).rename("weight")
        )

    @property
    def absent(self) -> list[str]:
        """The groups that the training data lacks. They have no weight, not even 0."""
        return pd.Index(GROUPS).difference(self.weights.index, sort=False).tolist()

    def fit(self, *trials: Trial) -> Self:
        require_trials(trials)
        examples = in_threads(_examples, trials)
        self._names = sorted({name for each in examples for name in each})
        stacks = [self._stack(each) for each in examples]
        features = np.concatenate([x[:, : min(x.shape[1] for x in stacks)] for x in stacks])
        scenarios = np.repeat(np.arange(len(stacks)), [len(x) for x in stacks])
        groups = np.array([_GROUP_OF[view] for view, _ in self._names])
        with threadpool_limits(1, "blas"):  # the products are too small to share out
            self._network = Network(features, scenarios, groups, np.random.default_rng(0))
        # For `weights`. The last split is left out, since shared posts say nothing of habits.
        self._sample = np.concatenate([features[scenarios == n][:100] for n in range(3)])
        users = max(len(trial.answers) for trial in trials)
        self._trust = users**2 / (users**2 + _HALF_TRUSTED**2)
        return self

    def _stack(self, features: Features) -> np.ndarray:
        blank = np.zeros_like(features["size", "reuse"])
        return np.moveaxis(
            np.array([features.get(n, blank) for n in self._names], np.float32), 0, 2
        )

    def shortlists(self, known: Folksonomy, released: Folksonomy) -> tuple[np.ndarray, np.ndarray]:
        """For each of `known.users`, some positions in `released.users` and their scores."""
        if (network := self._network) is None:
            raise InputError("This linker has no weights yet. Call fit first, or use ppfm.link.")
        evidence, users, accounts = _compare(known, released)
        bar = tqdm(desc="Linking", total=len(users), leave=False, disable=None, delay=2)

        def judge(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            columns, cosine = evidence.shortlist(rows, SHORTLIST)
            features = evidence.features(rows, columns)
            logits = network(self._stack(features), np.array([n in features for n in self._names]))
            plain = _COSINE_WEIGHT * np.sqrt(cosine)[..., None]
            bar.update(len(rows))
            return columns, softmax(self._trust * logits + (1 - self._trust) * plain)

        batches = np.array_split(np.arange(len(users)), -(-len(users) // _QUERIES_AT_ONCE))
        with bar, threadpool_limits(1, "blas"):
            columns, by_scenario = map(
                np.concatenate, zip(*in_threads(judge, batches), strict=True)
            )
        scores = mix_scenarios(by_scenario)
        if self.joint:
            scores = one_account_each(scores, columns)
        return accounts[columns[users.argsort()]], scores[users.argsort()].astype(np.float32)

    def candidates(
        self, known: Folksonomy, released: Folksonomy, least: int
    ) -> Iterator[Candidates]:
        if least > SHORTLIST:
            return super().candidates(known, released, least)
        return iter([(slice(0, len(known.users)), *self.shortlists(known, released))])

    def scorer(self, known: Folksonomy, released: Folksonomy) -> Scorer:
        """An account that is not on a user's shortlist scores 0."""
        (columns, scores), width = self.shortlists(known, released), len(released.users)

        def spread(rows: slice) -> np.ndarray:
            whole = np.zeros((len(columns[rows]), width), np.float32)
            np.put_along_axis(whole, columns[rows], scores[rows], axis=1)
            return whole

        return spread


def in_content_order(tags: Folksonomy) -> tuple[Folksonomy, np.ndarray]:
    """The rows sorted by what they say, and the position in `tags.users` of each new user code.

    So neither the users' labels nor the order of the rows can reach the linker, even in a tie.
    """
    codes, fingerprints = tags.codes, np.zeros(len(tags.users), np.uint64)
    resource, tag = (
        pd.util.hash_array(np.array(list(map(str, labels.tolist())), object), categorize=False)
        for labels in (codes.resources, codes.tags)
    )
    hashes = pd.util.hash_array(3 * resource[codes.resource] + tag[codes.tag])
    np.add.at(fingerprints, codes.user, hashes)
    order = np.lexsort([hashes, fingerprints[codes.user]])
    return Folksonomy(tags.to_pandas().iloc[order], tags.friends), pd.unique(codes.user[order])


def _compare(known: Folksonomy, released: Folksonomy) -> tuple["Evidence", np.ndarray, np.ndarray]:
    """The evidence, and the positions of its users in `known.users` and in `released.users`."""
    (known, users), (released, accounts) = map(in_content_order, (known, released))
    return Evidence(known, released), users, accounts


def _examples(trial: Trial) -> Features:
    """The features of some shortlists, each with the right account first."""
    evidence, users, accounts = _compare(trial.known, trial.released)
    rows = np.arange(len(users))[:_EXAMPLES]  # the order of content is as good as random
    right = accounts.argsort()[trial.answers[users[rows]], None]
    columns = evidence.shortlist(rows, _TRAINING_SHORTLIST)[0]
    wrong = np.take_along_axis(columns, np.argsort(columns == right, kind="stable"), 1)[:, :-1]
    return evidence.features(rows, np.c_[right, wrong])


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


class Network:
    """A neural network with one hidden layer, which picks the right account from a shortlist.

    It has an output for each scenario, and one softmax over all (candidate, scenario) pairs. So it
    learns to tell the scenario, as well as the account.
    """

    def __init__(
        self,
        features: np.ndarray,
        scenarios: np.ndarray,
        groups: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        """Learn by AdamW from `features` (query × candidate × feature), the right candidate first.

        Each query has the number of its scenario, and each feature that of its group. Groups are
        hidden at random, since later data may lack them.
        """
        self._mean = features.mean(axis=(0, 1), dtype=float).astype(np.float32)
        self._scale = (np.ptp(features, (0, 1)) > 1e-4) / np.maximum(features.std((0, 1)), 0.1)
        inputs, self._groups = self._inputs(features), groups
        first = random.normal(0, 0.5 / np.sqrt(inputs.shape[2]), (inputs.shape[2], _HIDDEN))
        second = random.normal(0, 0.1, (_HIDDEN, 2 + scenarios.max()))
        self._layers = [x.astype(np.float32) for x in (first, np.zeros(_HIDDEN), second)]
        moments = [(np.zeros_like(layer), np.zeros_like(layer)) for layer in self._layers]
        steps = int(np.clip(_EPOCHS * len(inputs) / _BATCH, *_STEPS))
        for step in range(1, steps + 1):
            batch = random.integers(len(inputs), size=_BATCH)
            shown = (random.random((_BATCH, 1, groups.max() + 1)) > _DROPOUT).astype(np.float32)
            slopes = self._gradient(
                inputs[batch] * np.tile(shown[..., groups], 2), scenarios[batch]
            )
            rate = _RATE * min(step / 20, 1 - step / steps)
            for layer, slope, (mean, square) in zip(self._layers, slopes, moments, strict=True):
                mean += 0.1 * (slope - mean)
                square += 0.01 * (slope**2 - square)
                layer -= rate * (
                    mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-6) + _DECAY * layer
                )

    def __call__(self, features: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """The logit of each query, candidate and scenario, from the features that are `shown`."""
        return self._forward(self._inputs(features) * np.tile(shown, 2))[1]

    def importance(self, features: np.ndarray) -> pd.Series:
        """Each group's share in the right candidates' chances: its Shapley value, sampled.

        Groups are shown one after another, in four random orders and in their reverses. One whose
        features never vary is left out.
        """
        present, inputs = np.unique(self._groups[self._scale > 0]), self._inputs(features)

        def merit(shown: np.ndarray) -> float:
            logits = self._forward(inputs * np.tile(np.isin(self._groups, shown), 2))[1]
            return float(softmax(logits)[:, 0].sum())

        gains, random = pd.Series(0.0, present), np.random.default_rng(0)
        for order in (random.permutation(present) for _ in range(4)):
            for each in (order, order[::-1]):
                gains.loc[each] += np.diff([merit(each[:n]) for n in range(len(each) + 1)])
        gains = gains.clip(lower=1e-9)
        return gains / gains.sum()

    def _inputs(self, features: np.ndarray) -> np.ndarray:
        """Each feature, and how far it falls short of the shortlist's best."""
        scaled = (features - self._mean) * self._scale
        return np.concatenate([scaled, scaled - scaled.max(axis=1, keepdims=True)], axis=2)

    def _forward(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        first, bias, second = self._layers
        hidden = np.maximum(inputs.reshape(-1, len(first)) @ first + bias, 0)
        common, own = np.split((hidden @ second).reshape(*inputs.shape[:2], -1), [1], axis=2)
        return hidden, common + own  # what all scenarios share, and each one's own part

    def _gradient(self, inputs: np.ndarray, scenarios: np.ndarray) -> list[np.ndarray]:
        """The gradient of the mean log loss, for each layer."""
        hidden, logits = self._forward(inputs)
        errors = softmax(logits)
        errors[np.arange(len(errors)), 0, scenarios] -= 1
        errors = errors.reshape(len(hidden), -1) / len(inputs)
        errors = np.c_[errors.sum(axis=1), errors]
        back = errors @ self._layers[2].T * (hidden > 0)
        return [inputs.reshape(len(hidden), -1).T @ back, back.sum(axis=0), hidden.T @ errors]


def softmax(logits: np.ndarray) -> np.ndarray:
    """Each query's chances, over its candidates and scenarios."""
    # The floor keeps clear of subnormal numbers, which are very slow.
    odds = np.exp(np.maximum(logits - logits.max(axis=(1, 2), keepdims=True), -30))
    return odds / odds.sum(axis=(1, 2), keepdims=True)


def mix_scenarios(chances: np.ndarray) -> np.ndarray:
    """Sum query × candidate × scenario over the scenarios, weighing more those that most show.

    Their shares are found by expectation–maximisation, from one imagined query of each.
    """
    by_scenario, shares = chances.sum(axis=1, dtype=float), np.ones(chances.shape[2])
    for _ in range(_ITERATIONS):
        shares = 1 + shares * (by_scenario / (by_scenario @ shares)[:, None]).sum(axis=0)
    mixed = chances @ shares.astype(np.float32)
    return mixed / mixed.sum(axis=1, keepdims=True)


def one_account_each(chances: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The chances, given that no two known users own one account, by belief propagation.

    They stay as they are if over a fifth of the sure matches clash, as where accounts are pooled.

    >>> one_account_each(np.array([[0.99, 0.01], [0.6, 0.4]]), np.array([[0, 1], [0, 2]])).round(2)
    array([[0.98, 0.02],
           [0.02, 0.98]])
    """
    sure = columns[chances > 0.9]
    if len(chances) > len(np.unique(columns)) or len(np.unique(sure)) < 0.8 * len(sure):
        return chances
    unclaimed = np.ones(chances.shape)
    for _ in range(_ITERATIONS):
        weights = chances * unclaimed
        # A user may also be absent, or off the shortlist, so no claim is beyond doubt.
        claims = chances / (weights.sum(axis=1, keepdims=True) - weights + 1e-3)
        rival_claims = np.bincount(columns.ravel(), claims.ravel())[columns] - claims
        unclaimed = np.sqrt(unclaimed / (1 + rival_claims))
    weights = chances * unclaimed
    return weights / weights.sum(axis=1, keepdims=True)
