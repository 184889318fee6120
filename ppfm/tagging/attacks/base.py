"""The shape that every attack has: profiles in, scores out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from tqdm import tqdm

from ppfm.errors import InputError
from ppfm.tagging.folksonomy import Folksonomy
from ppfm.tagging.protocol import Trial

Scorer = Callable[[slice], np.ndarray]

_PAIRS_AT_ONCE = 1 << 19


class Candidates(NamedTuple):
    """For some known users, a row each: positions among the released users, and their scores."""

    rows: slice
    columns: np.ndarray
    scores: np.ndarray


class Attack(ABC):
    """Scores pairs of a known and a released user from 0 to 1. Their distance is 1 − score."""

    @abstractmethod
    def fit(self, *trials: Trial) -> Self:
        """Learn from trials, whose answers are known."""

    @abstractmethod
    def scorer(self, known: Folksonomy, released: Folksonomy) -> Scorer:
        """A function from a slice of `known.users` to their scores with all `released.users`."""

    def candidates(
        self, known: Folksonomy, released: Folksonomy, least: int
    ) -> Iterator[Candidates]:
        """Block by block, `least` or more accounts for each known user. Any left out score 0."""
        scorer, accounts = self.scorer(known, released), len(released.users)
        every_block = list(blocks(len(known.users), accounts))
        for block in tqdm(every_block, "Linking", leave=False, disable=None, delay=2):
            scores = scorer(block)
            yield Candidates(block, np.broadcast_to(np.arange(accounts), scores.shape), scores)

    def scores(self, known: Folksonomy, released: Folksonomy) -> pd.DataFrame:
        """Every score at once: a row a known user, and a column a released one."""
        users, candidates = known.users, released.users
        scorer = self.scorer(known, released)
        rows = [scorer(block) for block in blocks(len(users), len(candidates))]
        return pd.DataFrame(np.concatenate(rows), users, candidates.rename("candidate"))


def blocks(known: int, released: int) -> Iterator[slice]:
    """Slices of the known users, so that no users × users matrix need be held whole."""
    size = max(1, _PAIRS_AT_ONCE // released)
    return (slice(start, min(start + size, known)) for start in range(0, known, size))


def require_trials(trials: tuple[Trial, ...]) -> None:
    if not trials or not all(isinstance(trial, Trial) for trial in trials):
        raise InputError("fit takes one or more trials. Make one with ppfm.tagging.splits.split.")


def rivals(scores: np.ndarray, answers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, how many wrong candidates score above the right one, and how many tie."""
    right = scores[np.arange(len(scores)), answers, None]
    return (scores > right).sum(axis=1), (scores == right).sum(axis=1) - 1


def reciprocal_rank(scores: np.ndarray, answers: np.ndarray) -> float:
    """The sum over rows of 1 / rank, a tie counting as its middle: what tuning maximises."""
    above, tied = rivals(scores, answers)
    return float((1 / (1 + above + tied / 2)).sum())


def identify(
    scores: np.ndarray, top: int, within: float | None, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, rank and column of each suspect, best first and with ties broken at random.

    Suspects are a row's `top` best or, given `within`, `top` at random of those nearer than that.
    """
    rows, columns = np.nonzero(_eligible(scores, top, within))
    luck, score = random.random(len(rows)), scores[rows, columns]
    order = np.lexsort([luck, -score, rows] if within is None else [luck, rows])
    kept = order[_ranks(rows[order]) <= top]
    kept = kept[np.lexsort([luck[kept], -score[kept], rows[kept]])]
    return rows[kept], _ranks(rows[kept]), columns[kept]


def _eligible(scores: np.ndarray, top: int, within: float | None) -> np.ndarray:
    if within is not None:
        return 1 - scores < within
    place = min(top, scores.shape[1])
    return scores >= np.partition(scores, -place, axis=1)[:, [-place]]


def _ranks(sorted_rows: np.ndarray) -> np.ndarray:
    return np.arange(len(sorted_rows)) - np.searchsorted(sorted_rows, sorted_rows) + 1


def top_k_hits(scores: np.ndarray, answers: np.ndarray, top: int | np.ndarray) -> np.ndarray:
    """Each target's chance that Top-K names them, for one K or (along a first axis) for several.

    >>> top_k_hits(np.array([[0.9, 0.5, 0.5]]), np.array([1]), np.array([1, 2, 3])).ravel()
    array([0. , 0.5, 1. ])
    """
    above, tied = rivals(scores, answers)
    return np.clip((np.asarray(top)[..., None] - above) / (tied + 1), 0, 1)


def within_hits(scores: np.ndarray, answers: np.ndarray, top: int, within: float) -> np.ndarray:
    """Each target's chance that d-identification names them."""
    near = _eligible(scores, top, within)
    return near[np.arange(len(answers)), answers] * top / np.maximum(near.sum(axis=1), top)
