"""STBUI: social-tag-based user identification (section 2)."""

from collections.abc import Callable, Collection, Iterable
from typing import Self

import numpy as np
import pandas as pd

from ppfm.errors import InputError, one_of, whole_number
from ppfm.kernels import in_threads
from ppfm.tagging.attacks.base import Attack, Scorer, reciprocal_rank, require_trials
from ppfm.tagging.attacks.communities import Communities
from ppfm.tagging.attacks.distances import JensenShannon, TreeDistance
from ppfm.tagging.attacks.ensemble import as_scores, blend, learn_weights
from ppfm.tagging.attacks.environment import SPANS
from ppfm.tagging.attacks.profiles import Profiles
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.lexicon.dictionary import SENSES
from ppfm.tagging.lexicon.meanings import Lexicon
from ppfm.tagging.splits import Trial, at_most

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
