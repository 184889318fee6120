"""Measures of privacy: MASK's (Rizvi and Haritsa, 2002), and an attack on whole baskets."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from ppfm.baskets.distortion import Distortion, randomise
from ppfm.baskets.releasing import take
from ppfm.baskets.rows import Rows
from ppfm.errors import InputError

_COMMON_ITEMS = 1000  # the others are too rare to tell shoppers apart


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
    known, counts = take(plain, targets), plain.counts()
    common = np.argsort(-counts, kind="stable")[:_COMMON_ITEMS]
    codes = np.union1d(known.codes, common)
    granules = np.hstack([plain.granules(block, codes) for block in plain.blocks])
    randomise(granules, noise, int(random.integers(2**63)))
    as_anyone = _as_anyone(granules[np.searchsorted(codes, common)], plain, counts[common], noise)
    gain = _log_odds(noise.p) - _log_odds(1 - noise.q)  # for each of its items that a row shows
    hits = np.zeros(len(targets))
    for at, basket in enumerate(np.split(np.searchsorted(codes, known.codes), known.starts[1:-1])):
        scores = -as_anyone
        for some in np.array_split(basket, len(basket) // 255 + 1):  # a byte holds their sum
            scores += gain * _bits(granules[some]).sum(axis=0, dtype=np.uint8)[: plain.length]
        is_best = scores >= scores.max() - 1e-3
        hits[at] = is_best[targets[at]] / np.count_nonzero(is_best)
    return hits


def _as_anyone(
    granules: np.ndarray, plain: Rows, counts: np.ndarray, noise: Distortion
) -> np.ndarray:
    """The log of how much likelier each row is to come from some shopper than from an empty basket.

    Each kind of shopper buys the items independently, at their overall rates times an appetite.
    """
    sizes = np.diff(plain.starts)
    _, kinds, members = np.unique(np.frexp(sizes)[1], return_inverse=True, return_counts=True)
    appetites = np.bincount(kinds, sizes) / members / max(sizes.sum(), 1)
    shown = 1 - noise.q + (noise.p + noise.q - 1) * np.minimum(np.outer(appetites, counts), 0.99)
    weights = _log_odds(shown) - _log_odds(1 - noise.q)
    logs = np.hstack([weights @ _bits(part) for part in np.array_split(granules, 128, axis=1)])
    if_blank = np.log(members) + np.log1p(-shown).sum(axis=1)
    return np.logaddexp.reduce(logs[:, : plain.length] + if_blank[:, None]).astype(np.float32)


def _bits(granules: np.ndarray) -> np.ndarray:
    return np.unpackbits(granules.view(np.uint8), axis=1, bitorder="little")


def _log_odds(chance: ArrayLike) -> np.ndarray:
    return logit(np.clip(chance, 1e-12, 1 - 1e-12)).astype(np.float32)
