"""Random draws that the generator's parts share."""

import numpy as np
import pandas as pd


def zipf(quantiles: np.ndarray, size: int, skew: float = 1.0, head: float = 1.0) -> np.ndarray:
    """The rank below `size` at each quantile, when rank r has the weight (r + head) ** -skew."""
    cumulative = np.cumsum((np.arange(size) + head) ** -skew)
    return np.searchsorted(cumulative / cumulative[-1], quantiles)


def groups(*keys: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of non-negative integer `keys` from 0, as they appear."""
    codes = np.zeros(len(keys[0]), np.int64)
    for key in keys:
        codes = pd.factorize(codes * (int(key.max(initial=0)) + 1) + key)[0]
    return codes


def firsts(codes: np.ndarray) -> np.ndarray:
    """Where each number from `groups` first appears."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def shared(rng: np.random.Generator, *keys: np.ndarray) -> np.ndarray:
    """Uniform numbers that are equal wherever all `keys` are. A habit is such a repeated draw."""
    codes = groups(*keys)
    return rng.random(codes.max(initial=-1) + 1)[codes]


def propensity(rng: np.random.Generator, mean: float, size: int, alike: float = 3) -> np.ndarray:
    """A probability for each person. The larger `alike`, the closer all are to `mean`."""
    return rng.beta(alike * mean, alike * (1 - mean), size)
