"""MASK's measure of privacy (Rizvi and Haritsa, 2002)."""

import numpy as np
from numpy.typing import ArrayLike

from ppfm.errors import InputError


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
    chance = np.zeros_like(share)
    for own, other in [(stays, 1 - other_stays), (1 - stays, other_stays)]:
        shown = share * own + (1 - share) * other
        chance += np.divide(share * own**2, shown, out=np.zeros_like(share), where=shown > 0)
    return chance
