"""The shape that every attack has, how it learns, and how its scores become hits."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ppfm.errors import InputError
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protocol import KNOWN_SHARES, Trial

Scorer = Callable[[slice], np.ndarray]
# Blocks of known users and, in a row for each, positions among the accounts and their scores.
Candidates = Iterator[tuple[slice, np.ndarray, np.ndarray]]

_PAIRS_AT_ONCE = 1 << 19


class Attack(ABC):
    """Scores pairs of a known and a released user from 0 to 1. Their distance is 1 − score."""

    # What `linking.train` makes of a release: a trial for each split, of at most this size.
    training_splits: tuple[str, ...] = ("disjoint", "temporal")
    training_users, training_targets = 1500, 150
    training_shares = KNOWN_SHARES

    @abstractmethod
    def scorer(self, known: Folksonomy, released: Folksonomy) -> Scorer:
        """A function from a slice of `known.users` to their scores with all `released.users`."""

    def fit(self, *trials: Trial) -> Self:
        """Learn from trials, whose answers are known. By default there is nothing to learn."""
        return self

    def candidates(self, known: Folksonomy, released: Folksonomy, least: int) -> Candidates:
        """Block by block, `least` or more accounts for each known user. Any left out score 0."""
        scorer = self.scorer(known, released)
        accounts = len(released.users)
        every_block = list(blocks(len(known.users), accounts))
        for block in tqdm(every_block, "Linking", leave=False, disable=None, delay=2):
            scores = scorer(block)
            yield block, np.broadcast_to(np.arange(accounts), scores.shape), scores

    def scores(self, known: Folksonomy, released: Folksonomy) -> pd.DataFrame:
        """Every score at once: a row a known user, and a column a released one."""
        scorer = self.scorer(known, released)
        rows = [scorer(block) for block in blocks(len(known.users), len(released.users))]
        return pd.DataFrame(np.concatenate(rows), known.users, released.users.rename("candidate"))


def blocks(known: int, released: int) -> Iterator[slice]:
    """Slices of the known users, so that no users × users matrix need be held whole."""
    size = max(1, _PAIRS_AT_ONCE // released)
    return (slice(start, min(start + size, known)) for start in range(0, known, size))


def require_trials(trials: tuple[Trial, ...]) -> None:
    if not trials or not all(isinstance(trial, Trial) for trial in trials):
        raise InputError("fit takes one or more trials. Make them with ppfm.tagging.protocol.draw.")


def fit_logit(cases: Sequence[tuple], prior: np.ndarray, ridge: float, **how: Any) -> np.ndarray:
    """The likeliest weights (scenario × feature) of a conditional logit.

    A case is an array of feature × query × candidate, the right candidates, and the scenario.
    The chance of a scenario and a candidate is proportional to exp(weights · features).
    A ridge penalty pulls the scenarios towards one `prior`, and nine times as hard together.
    """

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(prior.shape)
        pull = ridge * (weights - prior + 9 * (weights - weights.mean(axis=0)))
        value, slope = (pull * (weights - prior)).sum(), 2 * pull
        for features, answers, scenario in cases:
            right = scenario, np.arange(features.shape[1]), answers
            logs = log_softmax(np.tensordot(weights.astype(features.dtype), features, 1), (0, 2))
            errors = np.exp(np.maximum(logs, -30))  # subnormal numbers would be very slow
            errors[right] -= 1
            value -= logs[right].sum(dtype=float)
            slope += np.tensordot(errors, features, ((1, 2), (1, 2)))
        return value, slope.ravel()

    with threadpool_limits(1, "blas"):  # the products are too small to share out
        found = minimize(loss, prior.ravel(), jac=True, method="L-BFGS-B", tol=1e-6, **how)
    return found.x.reshape(prior.shape)


def rivals(scores: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, how many wrong candidates score above the right one, and how many tie."""
    right = scores[np.arange(len(scores)), answers, None]
    return (scores > right).sum(axis=1), (scores == right).sum(axis=1) - 1


def reciprocal_rank(scores: np.ndarray, answers: np.ndarray) -> float:
    """The sum over rows of 1 / rank, a tie counting as its middle: what tuning maximises."""
    above, tied = rivals(scores, answers)
    return float((1 / (1 + above + tied / 2)).sum())


def top_k_hits(scores: np.ndarray, answers: np.ndarray, top: int | np.ndarray) -> np.ndarray:
    """Each target's chance that Top-K names them, for one K or (along a first axis) for several.

    >>> top_k_hits(np.array([[0.9, 0.5, 0.5]]), np.array([1]), np.array([1, 2, 3])).ravel()
    array([0. , 0.5, 1. ])
    """
    above, tied = rivals(scores, answers)
    return np.clip((np.asarray(top)[..., None] - above) / (tied + 1), 0, 1)
