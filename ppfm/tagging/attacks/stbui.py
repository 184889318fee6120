"""STBUI: social-tag-based user identification (section 2)."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.optimize import minimize
from scipy.sparse.csgraph import connected_components

from ppfm.errors import InputError, one_of, whole_number
from ppfm.kernels import in_threads, kernel
from ppfm.tagging.arrays import divide_rows, with_values
from ppfm.tagging.attacks.base import Attack, Scorer, reciprocal_rank, require_trials
from ppfm.tagging.attacks.profiles import SPANS, Counts, Profiles
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.lexicon.meanings import Lexicon
from ppfm.tagging.lexicon.wordnet import SENSES
from ppfm.tagging.protocol import Trial, draw_users

TIMES = tuple(f"time/{span}" for span in SPANS)
PLACES = tuple(f"place/{span}" for span in SPANS)
FEATURES = ("emotion", "classes", "trees", *TIMES, *PLACES, "community")
TREES = ("tag tree", "resource tree")
CORE_DEPTHS = (1, 2, 3, 5, 8)
_MOST_IN_TRAINING = 300, 3000  # targets and accounts, all of whose distances are held at once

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
        self.core_depth = 2  # the k of the k-cores

    @property
    def absent(self) -> list[str]:
        """The features that the training data lacks. They have no weight, not even 0."""
        return [name for name in self.features if name not in self.weights]

    def fit(self, *trials: Trial) -> Self:
        """Learn λ from the trees alone, k from the communities alone, and then the weights."""
        require_trials(trials)
        trials = tuple(at_most(trial, *_MOST_IN_TRAINING) for trial in trials)
        answers = [trial.answers for trial in trials]
        comparisons = [Comparison(t.known, t.released, self, self.features) for t in trials]
        measured = [comparison.measure(slice(None)) for comparison in comparisons]

        def learn(names: Collection[str]) -> np.ndarray:
            return learn_weights([_stack(d, names) for d in measured], answers)

        if all(any(tree in distances for distances in measured) for tree in TREES):
            self.tag_tree_share = float(learn(TREES)[0])

        def merit(k: int) -> float:
            return sum(
                reciprocal_rank(as_scores(comparison.community(k, distances)), right)
                for comparison, distances, right in zip(comparisons, measured, answers, strict=True)
                if comparison.communities
            )

        self.core_depth = max(CORE_DEPTHS, key=merit)
        for comparison, distances in zip(comparisons, measured, strict=True):
            comparison.combine(distances)
        present = [name for name in self.features if any(name in d for d in measured)]
        _require_some(present, self.features)
        self.weights = pd.Series(learn(present), present, name="weight")
        return self

    def scorer(self, known: Folksonomy, released: Folksonomy) -> Scorer:
        comparison = Comparison(known, released, self, self._learned())
        return lambda rows: self._ensemble(comparison.combine(comparison.measure(rows), rows))

    def scores_by_feature(self, known: Folksonomy, released: Folksonomy) -> dict[str, np.ndarray]:
        """Every score of `scorer_by_feature` at once."""
        return self.scorer_by_feature(known, released)(slice(None))

    def scorer_by_feature(
        self, known: Folksonomy, released: Folksonomy
    ) -> Callable[[slice], dict[str, np.ndarray]]:
        """The scores of each feature alone, of each tree, and under "STBUI" of the ensemble."""
        comparison = Comparison(known, released, self, self._learned())

        def score(rows: slice) -> dict[str, np.ndarray]:
            distances = comparison.combine(comparison.measure(rows), rows)
            alone = {
                n: as_scores(distances[n]) for n in (*self.weights.index, *TREES) if n in distances
            }
            return {"STBUI": self._ensemble(distances)} | alone

        return score

    def _learned(self) -> list[str]:
        if self.weights.empty:
            raise InputError("This STBUI has no weights yet. Call fit first, or use ppfm.link.")
        return list(self.weights.index)

    def _ensemble(self, distances: Distances) -> np.ndarray:
        names = [name for name in self.weights.index if name in distances]
        _require_some(names, self.weights.index)
        return as_scores(blend([distances[name] for name in names], self.weights[names]))


class Comparison:
    """Known users against released ones, by those of `features` that both sides have."""

    def __init__(
        self, known: Folksonomy, released: Folksonomy, attack: STBUI, features: Collection[str]
    ) -> None:
        self._attack = attack
        profiles, first = Profiles(known, released, lexicon=attack.lexicon), len(known.users)
        counts = {}
        if "emotion" in features or "community" in features:
            counts["emotion"] = profiles.emotions(attack.senses)
        if "classes" in features:
            counts["classes"] = profiles.classes(attack.steps)
        for span, time, place in zip(SPANS, TIMES, PLACES, strict=True):
            if time in features:
                counts[time] = profiles.times(span)
            if place in features:
                counts[place] = profiles.places(span)
        measures: dict[str, JensenShannon | TreeDistance] = {}
        if "trees" in features:
            measures["tag tree"] = TreeDistance(profiles.tag_tree(), first)
            measures["resource tree"] = TreeDistance(profiles.resource_tree(), first)
        measures |= {name: JensenShannon(counted, first) for name, counted in counts.items()}
        self._measures = {name: each for name, each in measures.items() if each.informative}

        self.communities = None
        if "community" in features and known.friends is not None and released.friends is not None:
            communities = Communities(known, released)
            self.communities = communities if communities.informative else None

    def measure(self, rows: slice) -> Distances:
        """The distances that depend on nothing learned."""
        distances = in_threads(lambda measure: measure(rows), self._measures.values())
        return dict(zip(self._measures, distances, strict=True))

    def combine(self, distances: Distances, rows: slice = slice(None)) -> Distances:
        """Add those that do: the two trees as one, and the community."""
        share = self._attack.tag_tree_share
        trees = {t: s for t, s in zip(TREES, (share, 1 - share), strict=True) if t in distances}
        if trees:
            distances["trees"] = blend([distances[tree] for tree in trees], trees.values())
        if self.communities:
            distances["community"] = self.community(self._attack.core_depth, distances, rows)
        return distances

    def community(self, k: int, distances: Distances, rows: slice = slice(None)) -> np.ndarray:
        """The members of a known user's community are at their emotion distance, others at 1."""
        assert self.communities
        members = self.communities.members(k, rows)
        distance = np.where(members, np.nan_to_num(distances.get("emotion", 0.0)), 1)
        distance[~members.any(axis=1)] = np.nan
        return distance


def _stack(distances: Distances, names: Collection[str]) -> np.ndarray:
    silent = np.full_like(next(iter(distances.values())), np.nan)
    return np.stack([distances.get(name, silent) for name in names])


def _require_some(present: Collection[str], wanted: Iterable[str]) -> None:
    if not present:
        raise InputError(
            f"The data has none of the features [{', '.join(wanted)}]. Choose other features."
        )


class Communities:
    """One graph of both sides' friendships, joined at the anchors.

    An anchor is a known user's friend who is not a known user, and who has the same label on both
    sides. A known user's own label is never matched with a released one.
    """

    def __init__(self, known: Folksonomy, released: Folksonomy) -> None:
        known_users, released_users = known.users.tolist(), released.users.tolist()
        self._known = slice(len(known_users))
        self._released = slice(len(known_users), len(known_users) + len(released_users))
        own = {user: node for node, user in enumerate(known_users)}
        public = {user: node for node, user in enumerate(released_users, len(own))}

        def nodes(friends: pd.DataFrame | None, first: dict) -> np.ndarray:
            ends = [] if friends is None else friends.to_numpy(object).ravel()
            found = [
                first[end] if end in first else public.setdefault(end, len(own) + len(public))
                for end in ends
            ]
            return np.array(found, int).reshape(-1, 2)

        edges = np.concatenate([nodes(known.friends, own), nodes(released.friends, {})])
        self._graph = undirected(edges, len(own) + len(public))
        self._cores = core_numbers(self._graph)
        self._components: dict[int, np.ndarray] = {}
        self.informative = bool(np.isin(*self._sides(1)).any())

    def members(self, k: int, rows: slice = slice(None)) -> np.ndarray:
        """Whether each released user is in each known user's community.

        That is their connected part of the k-core or, if they are not in it, of the deepest core
        that they are in. Somebody without friends has no community.
        """
        depths = np.minimum(self._cores[self._known][rows], k)
        members = np.zeros((len(depths), self._released.stop - self._released.start), bool)
        for depth in np.unique(depths[depths > 0]):
            known, released = self._sides(depth)
            members[depths == depth] = known[rows][depths == depth, None] == released
        return members

    def _sides(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        if k not in self._components:
            inside = sparse.diags_array((self._cores >= k).astype(float))
            core = inside @ self._graph @ inside
            core.eliminate_zeros()
            self._components[k] = connected_components(core, directed=False)[1]
        return self._components[k][self._known], self._components[k][self._released]


def undirected(edges: np.ndarray, nodes: int) -> sparse.csr_array:
    """A symmetric matrix of ones, without loops."""
    edges = edges[edges[:, 0] != edges[:, 1]]
    ends = np.concatenate([edges, edges[:, ::-1]]).T
    return sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(nodes, nodes)).sign()


def core_numbers(graph: sparse.csr_array) -> np.ndarray:
    """For each node, the largest k whose k-core holds it."""
    degrees = np.diff(graph.indptr).astype(int)
    cores = np.full(len(degrees), -1)
    while (left := np.flatnonzero(cores < 0)).size:
        k = degrees[left].min()
        peeled = left[degrees[left] <= k]
        while peeled.size:
            cores[peeled] = k
            neighbours, lost = np.unique(graph[peeled].indices, return_counts=True)
            degrees[neighbours] -= lost
            peeled = neighbours[(degrees[neighbours] <= k) & (cores[neighbours] < 0)]
    return cores


_RIDGE = 1e-3  # where every answer is found, the weights would otherwise grow without end
_LAST_RESORT = 1e-9  # a feature of weight 0 still serves a user who has no other


def learn_weights(distances: Sequence[np.ndarray], answers: Sequence[np.ndarray]) -> np.ndarray:
    """Non-negative weights that sum to 1, under which the right candidates are nearest.

    Each trial gives an array of distances (feature × target × candidate) and its targets' right
    candidates. The model is a conditional logit: a candidate's chance is proportional to
    exp(−Σ βᵢ dᵢ), and the weights are the likeliest β ≥ 0, scaled to sum to 1.
    """
    gaps = [_gaps(*case) for case in zip(distances, answers, strict=True)]
    features = len(gaps[0])

    def loss(beta: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = _RIDGE * beta @ beta, 2 * _RIDGE * beta
        for gap in gaps:
            flat = gap.reshape(features, -1)
            logits = (-beta @ flat).reshape(gap.shape[1:])
            peak = logits.max(axis=1, keepdims=True)
            chances = np.exp(logits - peak)
            total = chances.sum(axis=1, keepdims=True)
            value += (peak + np.log(total)).sum()
            slope -= flat @ (chances / total).ravel()
        return value, slope

    start = np.full(features, 10 / features)
    beta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, None)] * features).x
    return beta / beta.sum() if beta.any() else np.full(features, 1 / features)


def _gaps(distances: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """How much farther than the right candidate each is; 0 where a feature has nothing to say."""
    right = distances[:, np.arange(len(answers)), answers, None]
    return np.nan_to_num(distances - right, copy=False)


def blend(distances: Sequence[np.ndarray], weights: Iterable[float]) -> np.ndarray:
    """The weighted mean, for each known user over the features that they have; NaN if none.

    >>> blend([np.array([[0.2], [0.2]]), np.array([[0.6], [np.nan]])], [0.5, 0.5]).round(2)
    array([[0.4],
           [0.2]])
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


_ROUNDING_NOISE = 1e-12


class _Overlap:
    def __init__(self, values: sparse.csr_array, known: int, entropic: bool) -> None:
        """The first `known` rows of `values` are the known users, and the rest the released."""
        self._known, released = values[:known], values[known:].tocsc()
        self._released, self._accounts = _arrays(released), released.shape[0]
        self._q_log_q = released.data * np.log(released.data) if entropic else np.empty(0)
        self._entropic, self._silent = entropic, np.diff(self._known.indptr) == 0
        self.informative = bool(self._known.nnz and _varies(values[known:]))

    def _sums(self, rows: slice) -> np.ndarray:
        known = self._known[rows]
        sums = np.zeros((known.shape[0], self._accounts))
        _add_overlaps(*_arrays(known), *self._released, self._q_log_q, self._entropic, sums)
        sums[self._silent[rows]] = np.nan
        return sums


class JensenShannon(_Overlap):
    """Definition 2: the square root of the base-2 Jensen–Shannon divergence."""

    def __init__(self, counts: Counts, known: int) -> None:
        super().__init__(counts.shares(), known, entropic=True)

    def __call__(self, rows: slice) -> np.ndarray:
        divergence = 1 - self._sums(rows) / (2 * np.log(2))
        return np.sqrt(_denoised(divergence))


class TreeDistance(_Overlap):
    """Formula (a): Σ aᵢ |Wᵢ − W′ᵢ| over its greatest value Σ aᵢ (Wᵢ + W′ᵢ), with aᵢ the depth."""

    def __init__(self, tree: Counts, known: int) -> None:
        depths = np.array([len(path) for path in tree.components])
        shares = divide_rows(tree.matrix, tree.matrix @ (depths == 1))
        weighted = with_values(shares, shares.data * depths[shares.indices])
        super().__init__(weighted, known, entropic=False)
        self._known_totals, self._released_totals = np.split(weighted.sum(axis=1), [known])

    def __call__(self, rows: slice) -> np.ndarray:
        greatest = self._known_totals[rows, None] + self._released_totals
        return _denoised(1 - 2 * self._sums(rows) / greatest)


def _arrays(side: sparse.csr_array | sparse.csc_array) -> tuple[np.ndarray, ...]:
    return side.indptr.astype(np.int64), side.indices.astype(np.int32), side.data


def _denoised(distances: np.ndarray) -> np.ndarray:
    distances[distances < _ROUNDING_NOISE] = 0
    return distances


def _varies(released: sparse.csr_array) -> bool:
    """False if all fall in one component, as every hour does when the times are only dates."""
    return bool(released.nnz) and (released.shape[0] == 1 or np.ptp(released.indices) > 0)


@kernel
def _add_overlaps(
    known_starts: np.ndarray,
    known_components: np.ndarray,
    known_values: np.ndarray,
    released_starts: np.ndarray,
    released_users: np.ndarray,
    released_values: np.ndarray,
    q_log_q: np.ndarray,
    entropic: bool,
    sums: np.ndarray,
) -> None:
    """Over shared components, add min(p, q), or p ln((p + q) / p) + q ln((p + q) / q)."""
    for row in range(len(sums)):
        for entry in range(known_starts[row], known_starts[row + 1]):
            component, p = known_components[entry], known_values[entry]
            p_log_p = p * np.log(p)
            for other in range(released_starts[component], released_starts[component + 1]):
                q = released_values[other]
                if entropic:
                    overlap = (p + q) * np.log(p + q) - p_log_p - q_log_q[other]
                else:
                    overlap = min(p, q)
                sums[row, released_users[other]] += overlap


def at_most(trial: Trial, targets: int, accounts: int) -> Trial:
    """A trial that is no larger than this: some of its targets, their accounts, and others."""
    if len(trial.answers) <= targets and len(trial.released.users) <= accounts:
        return trial
    random = np.random.default_rng(0)
    known = draw_users(trial.known.users, targets, random)
    theirs = pd.Index(trial.truth.loc[known])
    released = theirs.append(draw_users(trial.released.users, accounts, random)).unique()[:accounts]

    def side(tags: Folksonomy, users: pd.Index) -> Folksonomy:
        frame = tags.to_pandas()
        return Folksonomy(frame[frame["user"].isin(users)], tags.friends)

    return replace(trial, known=side(trial.known, known), released=side(trial.released, released))
