"""SSIB, the paper's baseline: site-specific IDF and BM25 (Iofciu et al., ICWSM 2011)."""

from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from ppfm.tagging.arrays import divide_rows, per_entry, with_values
from ppfm.tagging.attacks.base import Attack, Scorer, blocks, reciprocal_rank, require_trials
from ppfm.tagging.attacks.profiles import Profiles
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protocol import Trial

_Sides = tuple[sparse.csr_array, sparse.csr_array]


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
        cases = [(_tag_counts(trial.known, trial.released), trial.answers) for trial in trials]

        @cache
        def merit(parameters: Parameters) -> float:
            scorers = [(_bm25(*counts, parameters), counts[1].shape[1]) for counts, _ in cases]
            return sum(
                reciprocal_rank(scorer(block), answers[block])
                for (scorer, accounts), (_, answers) in zip(scorers, cases, strict=True)
                for block in blocks(len(answers), accounts)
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


def _tag_counts(known: Folksonomy, released: Folksonomy) -> _Sides:
    counts, first_released = Profiles(known, released).tags.matrix, len(known.users)
    return counts[:first_released], counts[first_released:].T.tocsr()


def _bm25(known: sparse.csr_array, by_tag: sparse.csr_array, parameters: Parameters) -> Scorer:
    """`known` has a row a user, and `by_tag` has a row a tag and a column a released user."""
    k1, b, k3, known_idf, cosine, dice = parameters
    lengths = by_tag.sum(axis=0)

    def saturate(counts: np.ndarray, length: np.ndarray) -> np.ndarray:
        return counts / (counts + k1 * (1 - b + b * length / lengths.mean()))

    saturated = saturate(by_tag.data, lengths[by_tag.indices])
    idf = _idf(np.diff(by_tag.indptr), len(lengths))
    if dice:
        own, root = saturate(known.data, per_entry(known, known.sum(axis=1))), np.sqrt(idf)
        return _dice(
            with_values(known, own * root[known.indices]),
            with_values(by_tag, saturated * per_entry(by_tag, root)),
        )
    own_idf = _idf(np.bincount(known.indices, minlength=len(idf)), known.shape[0]) ** known_idf
    queries = with_values(known, known.data / (known.data + k3) * own_idf[known.indices])
    weights = saturated * per_entry(by_tag, idf)
    if cosine:
        weights /= np.sqrt(np.bincount(by_tag.indices, weights**2))[by_tag.indices]
    most = np.sqrt(queries.power(2).sum(axis=1)) if cosine else queries @ idf
    queries, documents = divide_rows(queries, most), with_values(by_tag, weights)
    return lambda rows: (queries[rows] @ documents).toarray().astype(np.float32)


def _dice(known: sparse.csr_array, by_tag: sparse.csr_array) -> Scorer:
    """Unlike BM25, this counts against a candidate the tags that the known profile lacks."""
    own, theirs = known.power(2).sum(axis=1)[:, None], by_tag.power(2).sum(axis=0)
    return lambda rows: (2 * (known[rows] @ by_tag).toarray() / (own[rows] + theirs)).astype("f4")


def _idf(users_with_tag: np.ndarray, users: int) -> np.ndarray:
    return np.log1p((users - users_with_tag + 0.5) / (users_with_tag + 0.5))
