"""STBUI, the paper's attack: social-tag-based user identification (section 2)."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import product
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ppfm.errors import InputError, one_of, whole_number
from ppfm.kernels import in_threads, kernel
from ppfm.tagging.arrays import divide_rows, sparse_arrays, with_values
from ppfm.tagging.attacks.base import Attack, Scorer, fit_logit, reciprocal_rank, require_trials
from ppfm.tagging.attacks.profiles import SPANS, Path, Profiles, friend_graph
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
_DIGITS = 12  # of a divergence; any more would be rounding noise

Distances = dict[str, np.ndarray]  # feature → known users × released users
Measure = Callable[[slice], np.ndarray]  # from some known users to their distances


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
        measured = [self._measure(t.known, t.released)(slice(None)) for t in trials]
        graphs = [Communities(t.known, t.released) for t in trials]

        def merit(core: tuple[int, int]) -> float:
            return sum(
                reciprocal_rank(as_scores(_by_community(graph.members(*core), distances)), right)
                for graph, distances, right in zip(graphs, measured, answers, strict=True)
                if graph.informative and "community" in self.features
            )

        if all(any(tree in distances for distances in measured) for tree in TREES):
            self.tag_tree_share = learn_weights(TREES, measured, answers)["tag tree"]
        self.core_depth, self.core_radius = max(product(CORE_DEPTHS, CORE_RADII), key=merit)
        for distances, graph in zip(measured, graphs, strict=True):
            self._combine(distances, graph, slice(None))
        self.weights = learn_weights(_present(self.features, *measured), measured, answers)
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
        measure = self._measure(known, released)
        graph = Communities(known, released)

        def distances(rows: slice) -> Distances:
            found = self._combine(measure(rows), graph, rows)
            return found | {"STBUI": blend(found, self.weights.to_dict())}

        return distances

    def _measure(self, known: Folksonomy, released: Folksonomy) -> Callable[[slice], Distances]:
        """The distances that depend on nothing learned, by the features that both sides have."""
        profiles = Profiles(known, released, lexicon=self.lexicon)
        counted = {}
        if "emotion" in self.features or "community" in self.features:
            counted["emotion"] = profiles.emotions(self.senses)
        if "classes" in self.features:
            counted["classes"] = profiles.classes(self.steps)
        if "trees" in self.features:
            counted |= {"tag tree": profiles.tag_tree(), "resource tree": profiles.resource_tree()}
        for names, count in ((TIMES, profiles.times), (PLACES, profiles.places)):
            counted |= {n: count(n.split("/")[1]) for n in names if n in self.features}
        measures = {}
        for name, counts in counted.items():
            own, theirs = counts.matrix[: len(known.users)], counts.matrix[len(known.users) :]
            # One component tells nobody apart, as with the hour when the times are only dates.
            if not own.nnz or np.count_nonzero(theirs.sum(axis=0)) < min(theirs.shape[0], 2):
                continue
            if name in TREES:
                measures[name] = tree_distance(own, theirs, counts.components)
            else:
                measures[name] = jensen_shannon(own, theirs)
        return lambda rows: dict(in_threads(lambda name: (name, measures[name](rows)), measures))

    def _combine(self, distances: Distances, graph: "Communities", rows: slice) -> Distances:
        """Add those that do: the two trees as one, and the community."""
        shares = {"tag tree": self.tag_tree_share, "resource tree": 1 - self.tag_tree_share}
        if distances.keys() & shares:
            distances["trees"] = blend(distances, shares)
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
        self._graph = friend_graph(known, released)
        self._known = np.arange(len(known.users))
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
        community = inside.copy()
        inside[own] = True
        for _ in range(radius):
            inside |= self._graph @ inside > 0
        for depth in range(1, k + 1):
            while (peeled := inside & (self._graph @ inside < depth)).any():
                inside &= ~peeled
            community = np.where(inside[own], inside, community)
        return community[self._released].T


def jensen_shannon(known: csr_array, released: csr_array) -> Measure:
    """Definition 2: the square root of the base-2 Jensen–Shannon divergence of rows of counts."""
    overlap = _overlap(divide_rows(known), divide_rows(released), entropic=True)
    return lambda rows: np.sqrt(np.maximum(1 - overlap(rows) / np.log(4), 0).round(_DIGITS))


def tree_distance(known: csr_array, released: csr_array, nodes: Sequence[Path]) -> Measure:
    """Formula (a): Σ aᵢ |Wᵢ − W′ᵢ| over its greatest value Σ aᵢ (Wᵢ + W′ᵢ), with aᵢ the depth."""
    depths = np.array([len(path) for path in nodes])
    shares = (divide_rows(side, side @ (depths == 1)) for side in (known, released))
    known, released = (with_values(side, side.data * depths[side.indices]) for side in shares)
    overlap = _overlap(known, released, entropic=False)
    own, theirs = known.sum(axis=1), released.sum(axis=1)
    return lambda rows: np.maximum(1 - 2 * overlap(rows) / (own[rows, None] + theirs), 0)


def _overlap(known: csr_array, released: csr_array, entropic: bool) -> Measure:
    """A sum over the components that two profiles share, so that the others cost no time.

    An empty known profile says nothing, and its row is NaN.
    """
    by_component = released.tocsc()
    theirs = *sparse_arrays(by_component), by_component.data * np.log(by_component.data)

    def overlap(rows: slice) -> np.ndarray:
        own = known[rows]
        sums = np.zeros((own.shape[0], released.shape[0]))
        _add_overlaps(sparse_arrays(own), theirs, entropic, sums)
        sums[np.diff(own.indptr) == 0] = np.nan
        return sums

    return overlap


@kernel
def _add_overlaps(known: tuple, released: tuple, entropic: bool, sums: np.ndarray) -> None:
    """Over shared components, add min(p, q), or p ln((p + q) / p) + q ln((p + q) / q)."""
    (starts, components, shares) = known
    (their_starts, accounts, their_shares, q_log_q) = released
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


def learn_weights(names: Sequence[str], trials: list[Distances], answers: list) -> pd.Series:
    """Non-negative weights that sum to 1, under which the right candidates are nearest (2.5).

    A candidate's chance is taken to be proportional to exp(−Σ βᵢ dᵢ), and the weights are the
    likeliest β ≥ 0, scaled to sum to 1. A missing distance says nothing.
    """
    cases = []
    for distances, right in zip(trials, answers, strict=True):
        if any(name in distances for name in names):
            each = np.broadcast_arrays(*(distances.get(name, 0) for name in names))
            cases.append((-np.fmax(np.array(each, np.float32), 0), right, 0))
    beta = fit_logit(cases, np.zeros((1, len(names))), _RIDGE, bounds=[(0, None)] * len(names))[0]
    return pd.Series(beta / beta.sum() if beta.any() else 1 / len(names), names, name="weight")


def blend(distances: Distances, weights: dict[str, float]) -> np.ndarray:
    """The weighted mean, for each known user over the features that they have; NaN if none.

    >>> blend({"a": np.c_[[0.25, 0.25]], "b": np.c_[[0.75, np.nan]]}, {"a": 1, "b": 1}).ravel()
    array([0.5 , 0.25])
    """
    names = _present(weights, distances)
    used = [max(weights[n], _LAST_RESORT) * ~np.isnan(distances[n][:, :1]) for n in names]
    total = sum(weight * np.fmax(distances[n], 0) for n, weight in zip(names, used, strict=True))
    return total / np.where(sum(used), sum(used), np.nan)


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


def _present(features: Collection[str], *measured: Distances) -> list[str]:
    if present := [name for name in features if any(name in each for each in measured)]:
        return present
    raise InputError(f"The data has none of the features [{', '.join(features)}]. Choose others.")
