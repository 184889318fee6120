"""Learning the weights of distances (section 2.5)."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import minimize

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
