"""The identity error that `mine` will make, at any distortion and any number of baskets.

The unbiased estimate of an itemset is near normal, with a known variance. So the share of itemsets
that it puts on the wrong side of the threshold, the *blur*, has a formula. The default estimator's
error has none. Trial runs on a sample measure it at the blurs that matter, with noise made weaker
or stronger to stand for more or fewer baskets, and a curve through them is the rest.
"""

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.special import ndtr

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.distortion import FLOOR, Distortion
from ppfm.baskets.mining import mine
from ppfm.baskets.planner.samples import commonest
from ppfm.baskets.releasing import distort
from ppfm.errors import InputError

_NEAR = 0.8  # itemsets from this share of the threshold up make the blur
_MOST_ITEMSETS = 4000
_FEWEST_ITEMS = 2000  # in a trial; rarer ones would take most of its time, and add few mistakes
_MISTAKES_A_BLUR, _MOST_TRIALS = 500, 8
_SAME_BLUR = 1.2  # blurs within this factor share their trials
MOST_BASKETS = 10**12


class Forecast:
    """For data like `plain`, whose items must be their codes. `true` counts its itemsets."""

    def __init__(
        self, plain: Baskets, min_support: float, max_size: int | None, random: np.random.Generator
    ) -> None:
        self.plain, self.min_support, self.max_size = plain, min_support, max_size
        self.random = random
        near = mine(plain, _NEAR * min_support, max_size=max_size).supports()
        self.true = {itemset for itemset, support in near.items() if support >= min_support}
        itemsets = sorted(map(sorted, near))
        chosen = [itemsets[at] for at in random.permutation(len(near))[:_MOST_ITEMSETS]]
        self.weight = len(near) / max(len(chosen) * len(self.true), 1)
        self.holding, self.lacking = _tallies(plain, chosen)
        self.supports = np.array([near[frozenset(itemset)] for itemset in chosen])
        # Halfway between two counts, or an itemset right at the threshold would never be settled.
        edge = (math.ceil(min_support * len(plain) - 1e-9) - 0.5) / len(plain)
        self.gaps = np.abs(self.supports - edge)
        self.trimmed = commonest(
            plain, max(_FEWEST_ITEMS, 2 * sum(len(each) == 1 for each in near))
        )
        self.curves: dict[float, dict[float, float]] = {}

    def deviations(self, noise: Distortion) -> np.ndarray:
        """Each itemset's standard error, times the square root of the number of baskets."""
        held, lacked = np.add(noise.variances, [1, 0])  # the mean squares
        squares = self.holding * held ** np.arange(self.holding.shape[1]) * lacked**self.lacking
        return np.sqrt(np.maximum(squares.sum(axis=1) - self.supports, 1e-30))

    def blur(self, noise: Distortion, baskets: float) -> float:
        return self.weight * ndtr(-self.gaps * math.sqrt(baskets) / self.deviations(noise)).sum()

    def error(self, noise: Distortion, baskets: float) -> float:
        """NaN where `mine` would refuse the threshold."""
        if not self._is_usable(noise, baskets):
            return math.nan
        self._measure(noise, self.blur(noise, baskets))
        return self._on_curve(noise, self.blur(noise, baskets))

    def baskets_for(self, noise: Distortion, max_error: float) -> float:
        """The fewest baskets at which the error is at most `max_error`; NaN past a trillion."""

        def is_enough(count: float) -> bool:
            error = self._on_curve(noise, self.blur(noise, count))
            return self._is_usable(noise, count) and error <= max_error

        fewest = FLOOR / self.min_support  # a release is not mined below its floor
        for _ in range(3):  # each guess is measured, which mends the next
            self._measure(noise, self.blur(noise, _least(is_enough, fewest, MOST_BASKETS)))
        return _least(is_enough, fewest, MOST_BASKETS) if is_enough(MOST_BASKETS) else math.nan

    def _is_usable(self, noise: Distortion, baskets: float) -> bool:
        return noise.standard_error(baskets) <= self.min_support

    def _curve(self, noise: Distortion) -> dict[float, float]:
        """The error at each blur, for settings that share out their noise as this one does."""
        return self.curves.setdefault(round(math.atan2(*noise.variances), 6), {})

    def _on_curve(self, noise: Distortion, blur: float) -> float:
        blurs, errors = np.array([(0, 0), *sorted(self._curve(noise).items())]).T
        errors = np.maximum.accumulate(errors)
        if blur > blurs[-1]:  # beyond the trials, in proportion
            return blur * (errors[-1] / blurs[-1] if blurs[-1] else 1)
        return float(np.interp(blur, blurs, errors))

    def _measure(self, noise: Distortion, blur: float) -> None:
        """Add a point to the curve: at this blur, or the highest that the sample allows."""

        def is_enough(times: float) -> bool:
            like, count = as_if_more(noise, times), len(self.plain)
            return self._is_usable(like, count) and self.blur(like, count) <= blur

        total = sum(noise.variances)
        like = as_if_more(noise, _least(is_enough, total / 1e6, total * 1e4))
        curve, reached = self._curve(noise), self.blur(like, len(self.plain))
        # Itemsets that share items go wrong together, so dense data needs more trials.
        mistakes = reached * min(len(self.true), 3 * len(frozenset().union(*self.true)))
        if mistakes < 0.05 or any(1 / _SAME_BLUR < reached / other < _SAME_BLUR for other in curve):
            return
        trials = min(math.ceil(_MISTAKES_A_BLUR / mistakes), _MOST_TRIALS)
        with suppress(InputError):  # so much noise that the candidates pass their limit
            curve[reached] = float(np.mean([self._trial(like) for _ in range(trials)]))

    def _trial(self, noise: Distortion) -> float:
        seed = int(self.random.integers(2**63))
        noisy = distort(self.trimmed, p=noise.p, q=noise.q, items=self.trimmed.items, seed=seed)
        found = mine(noisy, self.min_support, max_size=self.max_size).supports()
        return len(self.true ^ found.keys()) / len(self.true)


def as_if_more(noise: Distortion, times: float) -> Distortion:
    """The setting that estimates items as well as `noise` does from `times` as many baskets.

    >>> like = as_if_more(paper := Distortion(p=0.5, q=0.97), 4)
    >>> math.isclose(like.standard_error(1), paper.standard_error(4))
    True
    """
    held, lacked = np.divide(noise.variances, times)
    # A bit's estimate takes two values, which lie 1 / (p + q − 1) apart and add up to `both`.
    both = held - lacked + 1
    apart = math.sqrt(both**2 + 4 * lacked)
    q = min((both / apart + 1) / 2, 1)
    return Distortion(p=min(1 - q + 1 / apart, 1), q=q)


def _least(is_enough: Callable[[float], bool], low: float, high: float) -> float:
    """Bisect on a logarithmic scale."""
    if is_enough(low):
        return low
    while high > 1.005 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_enough(middle) else (middle, high)
    return high


def _tallies(plain: Baskets, itemsets: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """The share of baskets that hold j of each itemset's items, and how many those baskets lack."""
    sizes = np.array(list(map(len, itemsets)), int)
    at_least = np.zeros((len(itemsets), sizes.max(initial=0) + 2))
    at_least[:, 0] = len(plain)
    codes = np.array(sorted({code for itemset in itemsets for code in itemset}), int)
    for block in plain.source.blocks:
        granules = dict(zip(codes.tolist(), plain.source.granules(block, codes), strict=True))
        for row, itemset in zip(at_least, itemsets, strict=True):
            having = np.zeros((len(itemset), len(granules[itemset[0]])), np.uint64)
            for code in itemset:  # row j of `having`: the baskets with over j of the items so far
                having[1:] |= having[:-1] & granules[code]
                having[0] |= granules[code]
            row[1 : len(itemset) + 1] += np.bitwise_count(having).sum(axis=1)
    holding = -np.diff(at_least) / len(plain)
    return holding, np.maximum(sizes[:, None] - np.arange(holding.shape[1]), 0)
