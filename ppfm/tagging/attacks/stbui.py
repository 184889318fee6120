"""STBUI, the paper's attack: social-tag-based user identification (section 2)."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize

from ppfm.errors import InputError, one_of, whole_number
from ppfm.kernels import in_threads, kernel
from ppfm.tagging.arrays import divide_rows, sparse_arrays, with_values
from ppfm.tagging.attacks.base import Attack, Scorer, reciprocal_rank, require_trials
from ppfm.tagging.attacks.profiles import SPANS, Counts, Profiles, friend_graph
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.lexicon.meanings import Lexicon
from ppfm.tagging.lexicon.wordnet import SENSES
from ppfm.tagging.protocol import Trial

TIMES = tuple(f"time/{span}" for span in SPANS)
PLACES = tuple(f"place/{span}" for span in SPANS)
FEATURES = ("emotion", "classes", "trees", *TIMES, *PLACES, "community")
TREES = ("tag tree", "resource tree")
CORE_DEPTHS, CORE_RADII = (1, 2, 3), (2, 3, 4)
_MOST_IN_TRAINING = 300, 3000  # targets and accounts, all of whose distances are held at once
_RIDGE = 1e-3  # where every answer is found, the weights would otherwise grow without end
_LAST_RESORT = 1e-9  # a feature of weight 0 still serves a user who has no other
_ROUNDING_NOISE = 1e-12

Distances = dict[str, np.ndarray]  # feature → known users × released users


class STBUI(Attack):
    """The attacker has some of a person's posts, and wants their account in a release.

    Each of `features` gives a distance, and `fit` learns how to weigh them. Classes are `steps`
    above their tags, and emotion words are taken in their "noun" or their "feeling" `senses`.
    """

    def __init__(
        self,
        *,
        features: Iterable[str] = FEATURES,
        steps: int = 1,
        senses: str = "noun",
        lexicon: Lexicon | None = None,
    ) -> None:
        chosen = [features] if isinstance(features, str) else features
        self.features = list(dict.fromkeys(one_of(name, "feature", FEATURES) for name in chosen))
        self.steps = whole_number(steps, "steps", least=0)
        self.senses = one_of(senses, "senses", SENSES)
        self.lexicon = lexicon
        self.weights = pd.Series(dtype=float, name="weight")  # of the features that the data has
        self.tag_tree_share = 0.5  # formula (b)'s λ
        self.core_depth, self.core_radius = 1, 2  # a community's k, and its reach in friendships

    @property
    def absent(self) -> list[str]:
        """The features that the training data lacks. They have no weight, not even 0."""
        return [name for name in self.features if name not in self.weights]

    def fit(self, *trials: Trial) -> Self:
        """Learn λ from the trees alone, k from the communities alone, and then the weights."""
        require_trials(trials)
        trials = tuple(at_most(trial, *_MOST_IN_TRAINING) for trial in trials)
        answers = [trial.answers for trial in trials]
        measured = [self._measure(t.known, t.released, self.features)(slice(None)) for t in trials]
        graphs = [Communities(t.known, t.released) for t in trials]

        def learn(names: Collection[str]) -> np.ndarray:
            stacks = []
            for trial, distances in zip(trials, measured, strict=True):
                blank = np.full((len(trial.answers), len(trial.released.users)), np.nan)
                stacks.append(np.stack([distances.get(name, blank) for name in names]))
            return learn_weights(stacks, answers)

        def merit(core: tuple[int, int]) -> float:
            return sum(
                reciprocal_rank(as_scores(_by_community(graph.members(*core), distances)), right)
                for graph, distances, right in zip(graphs, measured, answers, strict=True)
                if graph.informative and "community" in self.features
            )

        if all(any(tree in distances for distances in measured) for tree in TREES):
            self.tag_tree_share = float(learn(TREES)[0])
        self.core_depth, self.core_radius = max(product(CORE_DEPTHS, CORE_RADII), key=merit)
        for distances, graph in zip(measured, graphs, strict=True):
            self._combine(distances, graph, slice(None))
        present = _present(self.features, *measured)
        self.weights = pd.Series(learn(present), present, name="weight")
        return self

    def scorer(self, known: Folksonomy, released: Folksonomy) -> Scorer:
        distances = self._distances(known, released)
        return lambda rows: as_scores(distances(rows)["STBUI"])

    def scores_by_feature(self, known: Folksonomy, released: Folksonomy) -> dict[str, np.ndarray]:
        """All the scores of each feature alone, of each tree, and under "STBUI" of the ensemble."""
        found = self._distances(known, released)(slice(None))
        return {n: as_scores(found[n]) for n in ("STBUI", *self.features, *TREES) if n in found}

    def _distances(self, known: Folksonomy, released: Folksonomy) -> Callable[[slice], Distances]:
        if self.weights.empty:
            raise InputError("This STBUI has no weights yet. Call fit first, or use ppfm.link.")
        measure = self._measure(known, released, self.weights.index)
        graph = Communities(known, released)

        def distances(rows: slice) -> Distances:
            found = self._combine(measure(rows), graph, rows)
            names = _present(self.weights.index, found)
            return found | {"STBUI": blend([found[name] for name in names], self.weights[names])}

        return distances

    def _measure(
        self, known: Folksonomy, released: Folksonomy, features: Collection[str]
    ) -> Callable[[slice], Distances]:
        """The distances that depend on nothing learned, by the features that both sides have."""
        profiles, first = Profiles(known, released, lexicon=self.lexicon), len(known.users)
        measures: dict[str, JensenShannon | TreeDistance] = {}
        if "emotion" in features or "community" in features:
            measures["emotion"] = JensenShannon(profiles.emotions(self.senses), first)
        if "classes" in features:
            measures["classes"] = JensenShannon(profiles.classes(self.steps), first)
        if "trees" in features:
            measures["tag tree"] = TreeDistance(profiles.tag_tree(), first)
            measures["resource tree"] = TreeDistance(profiles.resource_tree(), first)
        for span, time, place in zip(SPANS, TIMES, PLACES, strict=True):
            if time in features:
                measures[time] = JensenShannon(profiles.times(span), first)
            if place in features:
                measures[place] = JensenShannon(profiles.places(span), first)
        names = [name for name, measure in measures.items() if measure.informative]
        return lambda rows: dict(in_threads(lambda name: (name, measures[name](rows)), names))

    def _combine(self, distances: Distances, graph: "Communities", rows: slice) -> Distances:
        """Add those that do: the two trees as one, and the community."""
        shares = dict(zip(TREES, (self.tag_tree_share, 1 - self.tag_tree_share), strict=True))
        if trees := [tree for tree in TREES if tree in distances]:
            distances["trees"] = blend([distances[t] for t in trees], [shares[t] for t in trees])
        if graph.informative and "community" in self.features:
            members = graph.members(self.core_depth, self.core_radius, rows)
            distances["community"] = _by_community(members, distances)
        return distances


def _by_community(members: np.ndarray, distances: Distances) -> np.ndarray:
    """The members of a known user's community are at their emotion distance, and others at 1."""
    distance = np.where(members, np.nan_to_num(distances.get("emotion", 0.0)), 1)
    return np.where(members.any(axis=1, keepdims=True), distance, np.nan)


class Communities:
    """The k-core communities (Definition 4) of the known users, in both sides' friendships."""

    def __init__(self, known: Folksonomy, released: Folksonomy) -> None:
        self._graph, self._known = friend_graph(known, released), np.arange(len(known.users))
        first = len(known.users)
        self._released = slice(first, first + len(released.users))
        self.informative = bool(self._graph[:first, first:].nnz and self._graph[first:, first:].nnz)

    def members(self, k: int, radius: int = 3, rows: slice = slice(None)) -> np.ndarray:
        """Whether each released user is in each known user's community.

        That is the k-core of the people within `radius` friendships of them or, if they are not in
        it, the deepest core that they are in. Somebody without friends has no community.
        """
        own = self._known[rows], np.arange(len(self._known[rows]))
        inside = np.zeros((self._graph.shape[0], len(own[0])), bool)  # a column a known user
        community, inside[own] = inside.copy(), True
        for _ in range(radius):
            inside |= self._graph @ inside > 0
        for depth in range(1, k + 1):
            while (peeled := inside & (self._graph @ inside < depth)).any():
                inside &= ~peeled
            community = np.where(inside[own], inside, community)
        return community[self._released].T


class _Overlap:
    """A distance from 0 to 1 that follows from the components which two profiles share.

    So the work grows with the overlap, and not with the number of components. An empty released
    profile is at 1 from all. An empty known one says nothing, and its row is NaN.
    """

    def __init__(self, values: sparse.csr_array, known: int) -> None:
        """The first `known` rows of `values` are the known users, and the rest the released."""
        self._known, self._released = values[:known], values[known:].tocsc()
        self._q_log_q = self._released.data * np.log(self._released.data)
        # One component tells nobody apart, as with the hour when the times are only dates.
        used = np.count_nonzero(np.diff(self._released.indptr))
        self.informative = bool(self._known.nnz and used >= min(self._released.shape[0], 2))

    def _sums(self, rows: slice, entropic: bool) -> np.ndarray:
        known, released = self._known[rows], sparse_arrays(self._released)
        sums = np.zeros((known.shape[0], self._released.shape[0]))
        _add_overlaps(sparse_arrays(known), released, self._q_log_q, entropic, sums)
        sums[np.diff(known.indptr) == 0] = np.nan
        return sums


class JensenShannon(_Overlap):
    """Definition 2: the square root of the base-2 Jensen–Shannon divergence."""

    def __init__(self, counts: Counts, known: int) -> None:
        super().__init__(counts.shares(), known)

    def __call__(self, rows: slice) -> np.ndarray:
        divergence = 1 - self._sums(rows, entropic=True) / (2 * np.log(2))
        return np.sqrt(np.where(divergence < _ROUNDING_NOISE, 0, divergence))


class TreeDistance(_Overlap):
    """Formula (a): Σ aᵢ |Wᵢ − W′ᵢ| over its greatest value Σ aᵢ (Wᵢ + W′ᵢ), with aᵢ the depth."""

    def __init__(self, tree: Counts, known: int) -> None:
        depths = np.array([len(path) for path in tree.components])
        shares = divide_rows(tree.matrix, tree.matrix @ (depths == 1))
        weighted = with_values(shares, shares.data * depths[shares.indices])
        super().__init__(weighted, known)
        self._known_totals, self._released_totals = np.split(weighted.sum(axis=1), [known])

    def __call__(self, rows: slice) -> np.ndarray:
        greatest = self._known_totals[rows, None] + self._released_totals
        return np.maximum(1 - 2 * self._sums(rows, entropic=False) / greatest, 0)


@kernel
def _add_overlaps(
    known: tuple, released: tuple, q_log_q: np.ndarray, entropic: bool, sums: np.ndarray
) -> None:
    """Over shared components, add min(p, q), or p ln((p + q) / p) + q ln((p + q) / q)."""
    (starts, components, shares), (their_starts, accounts, their_shares) = known, released
    for row in range(len(sums)):
        for entry in range(starts[row], starts[row + 1]):
            component, p = components[entry], shares[entry]
            p_log_p = p * np.log(p)
            for other in range(their_starts[component], their_starts[component + 1]):
                q = their_shares[other]
                if entropic:
                    sums[row, accounts[other]] += (p + q) * np.log(p + q) - p_log_p - q_log_q[other]
                else:
                    sums[row, accounts[other]] += min(p, q)


def learn_weights(distances: Sequence[np.ndarray], answers: Sequence[np.ndarray]) -> np.ndarray:
    """Non-negative weights that sum to 1, under which the right candidates are nearest (2.5).

    Each trial gives an array of distances (feature × target × candidate) and its targets' right
    candidates. The model is a conditional logit: a candidate's chance is proportional to
    exp(−Σ βᵢ dᵢ), and the weights are the likeliest β ≥ 0, scaled to sum to 1.
    """
    features = len(distances[0])
    gaps = [  # how much farther than the right candidate each is; 0 where a feature says nothing
        np.nan_to_num(each - each[:, np.arange(len(right)), right, None], copy=False)
        for each, right in zip(distances, answers, strict=True)
    ]

    def loss(beta: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = _RIDGE * beta @ beta, 2 * _RIDGE * beta
        for gap in gaps:
            logits = np.tensordot(-beta, gap, 1)
            peak = logits.max(axis=1, keepdims=True)
            odds = np.exp(logits - peak)
            total = odds.sum(axis=1, keepdims=True)
            value += (peak + np.log(total)).sum()
            slope -= np.tensordot(gap, odds / total)
        return value, slope

    start = np.full(features, 10 / features)
    beta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * features).x
    return beta / beta.sum() if beta.any() else np.full(features, 1 / features)


def blend(distances: Sequence[np.ndarray], weights: Iterable[float]) -> np.ndarray:
    """The weighted mean, for each known user over the features that they have; NaN if none.

    >>> blend([np.array([[0.2], [0.2]]), np.array([[0.6], [np.nan]])], [0.5, 0.5]).ravel().round(2)
    array([0.4, 0.2])
    """
    total, weight_used = np.zeros_like(distances[0]), np.zeros((len(distances[0]), 1))
    for distance, weight in zip(distances, weights, strict=True):
        present = ~np.isnan(distance[:, 0])
        total[present] += max(weight, _LAST_RESORT) * distance[present]
        weight_used[present] += max(weight, _LAST_RESORT)
    return np.divide(total, weight_used, out=np.full_like(total, np.nan), where=weight_used > 0)


def as_scores(distances: np.ndarray) -> np.ndarray:
    """1 − distance, in single precision so that candidates who differ only by rounding tie."""
    return np.nan_to_num(1 - distances).astype(np.float32)


def at_most(trial: Trial, targets: int, accounts: int) -> Trial:
    """A trial that is no larger than this: its first targets, their accounts, and others."""
    known = trial.known.users[:targets]
    released = pd.Index(trial.truth.loc[known]).append(trial.released.users).unique()[:accounts]
    own, theirs = (
        Folksonomy(tags.to_pandas()[tags.users.isin(users)[tags.codes.user]], tags.friends)
        for tags, users in ((trial.known, known), (trial.released, released))
    )
    return Trial(own, theirs, trial.truth, trial.origin)


def _present(features: Iterable[str], *measured: Distances) -> list[str]:
    if present := [name for name in features if any(name in each for each in measured)]:
        return present
    raise InputError(f"The data has none of the features [{', '.join(features)}]. Choose others.")
