"""Measures of privacy: MASK's (Rizvi and Haritsa, 2002), and an attack on whole baskets."""

import numpy as np
from numpy.typing import ArrayLike

from ppfm.baskets.distortion import Distortion, randomise
from ppfm.baskets.releasing import take
from ppfm.baskets.rows import Rows
from ppfm.errors import InputError
from ppfm.kernels import kernel

_COMMON_ITEMS = 500


def mask_privacy(supports: ArrayLike, *, p: float, q: float, weight: float = 0.9) -> float:
    """The percentage of entries that a miner fails to reconstruct, given the items' true supports.

    `weight` is the paper's a: how much a purchase matters, against an absence. Each item counts
    by its share of the purchases, or of the absences. The mean support would overstate privacy.

    >>> int(mask_privacy(0.01, p=0.9, q=0.9))
    83
    """
    shares = np.atleast_1d(np.asarray(supports, float))
    chances = np.append(shares, [p, q, weight])
    if not (np.all((chances >= 0) & (chances <= 1)) and 0 < shares.sum() < len(shares)):
        raise InputError(
            "Give supports, p, q and weight between 0 and 1, with some item bought by some."
        )
    ones = np.average(_reconstruction(shares, p, q), weights=shares)
    zeros = np.average(_reconstruction(1 - shares, q, p), weights=1 - shares)
    return float(100 * (1 - weight * ones - (1 - weight) * zeros))


def _reconstruction(share: np.ndarray, stays: float, other_stays: float) -> np.ndarray:
    """The chance of guessing back a value that a `share` of the entries have."""
    own, other = np.array([[stays], [1 - stays]]), np.array([[1 - other_stays], [other_stays]])
    shown = share * own + (1 - share) * other  # a row for shown as itself, and one for flipped
    return (share * own**2 / np.maximum(shown, 1e-300)).sum(axis=0)


def found_again(
    plain: Rows, targets: np.ndarray, noise: Distortion, random: np.random.Generator
) -> np.ndarray:
    """For each of the baskets `targets`, whether someone who knows it all picks out its row.

    The attacker takes the row that is likeliest to come from that basket, against coming from some
    other shopper. Tied rows share the hit.
    """
    known = take(plain, targets)
    counts = plain.counts()
    # Any other item is too rare to tell rows apart.
    codes = np.union1d(known.codes, np.argsort(-counts, kind="stable")[:_COMMON_ITEMS])
    granules = np.hstack([plain.granules(block, codes) for block in plain.blocks])
    randomise(granules, noise, int(random.integers(2**63)))
    gains = np.full(len(codes), _log_odds(noise.p) - _log_odds(1 - noise.q))
    as_empty = _log_chances(granules, np.full(len(codes), 1 - noise.q))
    scores = as_empty - _log_chances_as_anyone(granules, plain, counts[codes], noise)
    scores[plain.length :] = -np.inf
    hits = np.zeros(len(targets))
    for at, basket in enumerate(np.split(np.searchsorted(codes, known.codes), known.starts[1:-1])):
        own = scores.copy()
        _add_weights(granules, basket, gains, own)
        if own[targets[at]] >= (best := own.max() - 1e-9):
            hits[at] = 1 / np.count_nonzero(own >= best)
    return hits


def _log_chances_as_anyone(
    granules: np.ndarray, plain: Rows, counts: np.ndarray, noise: Distortion
) -> np.ndarray:
    """Of each row, from a shopper who buys items at their overall rates times an appetite."""
    sizes = np.diff(plain.starts)
    kinds = np.frexp(sizes)[1]  # sizes within a factor of two are one kind of shopper
    total = np.full(64 * granules.shape[1], -np.inf)
    for kind in np.unique(kinds):
        rates = np.minimum(counts * sizes[kinds == kind].mean() / max(sizes.sum(), 1), 0.99)
        shown = 1 - noise.q + (noise.p + noise.q - 1) * rates
        total = np.logaddexp(total, np.log(np.mean(kinds == kind)) + _log_chances(granules, shown))
    return total


def _log_chances(granules: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """Of each row, if each item shows independently with its chance."""
    logs = np.full(64 * granules.shape[1], np.log1p(-shown).sum())
    _add_weights(granules, np.arange(len(granules)), _log_odds(shown), logs)
    return logs


def _log_odds(chance: ArrayLike) -> np.ndarray:
    inside = np.clip(chance, 1e-12, 1 - 1e-12)
    return np.log(inside / (1 - inside))


@kernel
def _add_weights(
    granules: np.ndarray, rows: np.ndarray, weights: np.ndarray, scores: np.ndarray
) -> None:
    for row in rows:
        weight = weights[row]
        for index in range(granules.shape[1]):
            word, part = granules[row, index], scores[64 * index : 64 * index + 64]
            for bit in range(64):
                part[bit] += weight if (word >> np.uint64(bit)) & np.uint64(1) else 0.0
