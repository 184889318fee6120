"""SSIB, the paper's baseline: site-specific IDF and BM25 (Iofciu et al., ICWSM 2011)."""

from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import norm

from ppfm.tagging.arrays import divide_rows, per_entry, with_values
from ppfm.tagging.attacks.base import Attack, Scorer, blocks, reciprocal_rank, require_trials
from ppfm.tagging.attacks.profiles import Profiles
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protocol import Trial


class Parameters(NamedTuple):
    """The defaults are plain BM25."""

    k1: float = 1.2  # how slowly a released count saturates
    b: float = 0.75  # how far a long profile is discounted
    k3: float = 1000.0  # how slowly a known count saturates
    known_idf: float = 0.0  # the power of the known side's own IDF
    cosine: bool = False  # whether a released profile's weights are scaled to length 1
    dice: bool = False  # whether both sides are weighted alike, by k1 and b alone, and compared


GRID: dict[str, tuple[Any, ...]] = {
    "cosine": (False, True),
    "b": (0.25, 0.5, 0.75, 0.9, 1.0),
    "k1": (0.3, 0.6, 1.2, 2.0, 3.75, 8.0, 20.0),
    "k3": (0.0, 1.0, 3.0, 10.0, 1000.0),
    "known_idf": (0.0, 0.5, 1.0),
}


class SSIB(Attack):
    """The attacker has some of a person's tags, and wants their account. Only tag counts are used.

    A score is BM25 as a share of the most that the known profile could score or, if tuning
    prefers it, the Dice coefficient of the two profiles' BM25 weights.
    """

    def __init__(self, parameters: Parameters | None = None) -> None:
        self.parameters = parameters or Parameters()

    def fit(self, *trials: Trial) -> Self:
        """In each form, change one parameter at a time while the right accounts rank higher."""
        require_trials(trials)
        counted = [_tag_counts(trial.known, trial.released) for trial in trials]

        @cache
        def merit(parameters: Parameters) -> float:
            scorers = (_bm25(known, released, parameters) for known, released in counted)
            return sum(
                reciprocal_rank(scorer(block), trial.answers[block])
                for scorer, trial in zip(scorers, trials, strict=True)
                for block in blocks(len(trial.answers), len(trial.released.users))
            )

        def climb(best: Parameters, *names: str) -> Parameters:
            before = None
            while best != before:
                before = best
                for name in names:
                    best = max([best, *(best._replace(**{name: v}) for v in GRID[name])], key=merit)
            return best

        forms = climb(Parameters(), *GRID), climb(Parameters(dice=True), "b", "k1")
        self.parameters = max(forms, key=merit)
        return self

    def scorer(self, known: Folksonomy, released: Folksonomy) -> Scorer:
        return _bm25(*_tag_counts(known, released), self.parameters)


def _tag_counts(known: Folksonomy, released: Folksonomy) -> tuple[csr_array, csr_array]:
    counts = Profiles(known, released).tags.matrix
    return counts[: len(known.users)], counts[len(known.users) :]


def _bm25(known: csr_array, released: csr_array, parameters: Parameters) -> Scorer:
    """From each side's counts, which have a row a user and a column a tag."""
    k1, b, k3, known_idf, cosine, dice = parameters
    idf = _idf(released)
    usual_length = released.data.sum() / released.shape[0]

    def weigh(counts: csr_array, k: float, b: float, by_tag: np.ndarray) -> csr_array:
        damping = per_entry(counts, k * (1 - b + b * counts.sum(axis=1) / usual_length))
        return with_values(counts, counts.data / (counts.data + damping) * by_tag[counts.indices])

    if dice:  # unlike BM25, this counts against a candidate the tags that the known profile lacks
        queries, documents = (weigh(side, k1, b, np.sqrt(idf)) for side in (known, released))
        own, theirs = norm(queries, axis=1) ** 2 / 2, norm(documents, axis=1) ** 2 / 2
    else:
        queries = weigh(known, k3, 0, _idf(known) ** known_idf)
        documents = weigh(released, k1, b, idf)
        own, theirs = queries @ idf, 0
        if cosine:
            own = norm(queries, axis=1)
            documents = divide_rows(documents, norm(documents, axis=1))
    index = documents.T.tocsr()
    return lambda at: ((queries[at] @ index).toarray() / (own[at, None] + theirs)).astype("f4")


def _idf(counts: csr_array) -> np.ndarray:
    users_with_tag = np.bincount(counts.indices, minlength=counts.shape[1])
    return np.log1p((counts.shape[0] - users_with_tag + 0.5) / (users_with_tag + 0.5))
