"""From scores to suspects: Top-K (Definition 5) and d-identification (Definition 6)."""

import numpy as np

from ppfm.tagging.attacks.base import rivals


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
