"""The only part of `publish` that looks at the baskets. docs/publishing.md proves it private.

Budgets are in ρ, of zero-concentrated differential privacy, under which the costs of queries add.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from statistics import NormalDist
from typing import Any

import numpy as np
from opendp import combinators, domains, measurements, metrics, mod

from ppfm.baskets.counters.customers import People

UNIT = 2**12  # a whole person's weight, so that a clipped weight is a whole number too
MOST_ITEMS = 2**10  # a person with more takes no part in selecting items
SMALLEST_DELTA = 1e-12  # OpenDP's δ for a selection is never below MOST_ITEMS × 2⁻⁵³
_SPARE = 1 + 1e-9  # so that rounding never takes a cost above what was set aside for it


@dataclass(frozen=True)
class Guarantee:
    """(ε, δ)-differential privacy for adding or removing one `unit`, unless it is not `private`."""

    epsilon: float
    delta: float
    unit: str  # "customer" or "basket"
    private: bool = True

    def __str__(self) -> str:
        if not self.private:
            return "NOT PRIVATE: the noise came from a seed, so it can be removed. Do not publish."
        who = "customer, with all their baskets," if self.unit == "customer" else "basket"
        return (
            f"This release is differentially private for each {self.unit}, with epsilon = "
            f"{self.epsilon} and delta = {self.delta}: adding or removing any one {who} "
            f"multiplies the probability of any outcome by at most e^{self.epsilon}, and adds at "
            f"most {self.delta} to it. Repeated releases from the same data add up, in both "
            "epsilon and delta."
        )


@lru_cache
def rho_for(epsilon: float, delta: float) -> float:
    """The largest ρ that OpenDP converts to `epsilon` at `delta` / 2. Selection has the rest."""

    def suffices(scale: float) -> bool:
        profile = combinators.make_zCDP_to_approxDP(_gaussian(scale)).map(1)
        return bool(profile.epsilon(delta / 2) <= epsilon)

    scale = mod.binary_search(suffices, bounds=(0.01, 1e5))
    return float(_gaussian(scale).map(1))


class Budget:
    """Adds noise to whole numbers, and refuses a query that would cost more than is left."""

    def __init__(self, epsilon: float, random: np.random.Generator | None) -> None:
        self.epsilon = float(epsilon)
        self.rho, self.delta = rho_for(self.epsilon, SMALLEST_DELTA), 0.0  # until it is settled
        self.rho_spent = self.delta_spent = Fraction(0)
        self._random = random  # for seeded runs, which are not private

    def settle(self, delta: float) -> None:
        """Raise the budget to all that the guarantee (ε, `delta`) allows."""
        self.rho, self.delta = rho_for(self.epsilon, float(delta)), float(delta) / 2

    @property
    def left(self) -> float:
        return float(Fraction(self.rho) - self.rho_spent) / _SPARE

    def add_noise(self, values: np.ndarray, sensitivity: int, rho: float) -> np.ndarray:
        """For values that one person moves by at most `sensitivity` in Euclidean length."""
        scale = noise_scale(sensitivity, rho)
        measurement = _gaussian(scale)
        self._charge(measurement.map(sensitivity), 0)
        if self._random is not None:
            return values + np.rint(self._random.normal(0, scale, len(values)))
        return np.array(measurement(values.astype(np.int64)), float)

    def select(
        self, values: np.ndarray, sensitivity: int, most: int, rho: float, delta: float
    ) -> dict[int, int]:
        """The noisy values that reach a threshold, by place. One person moves at most `most`."""
        # OpenDP releases a value that equals the threshold, but its δ counts only those above it.
        # A sensitivity that is one higher covers the difference.
        distance = most, sensitivity + 1, sensitivity + 1
        scale = noise_scale(sensitivity + 1, rho)
        threshold = sensitivity + 1 + math.ceil(scale * threshold_in_scales(most, delta))
        while (measurement := _threshold(scale, threshold)).map(distance)[1] > delta:
            threshold += math.ceil(scale / 100)
        self._charge(*measurement.map(distance))
        places = np.flatnonzero(values)  # what nobody holds must have no chance at all
        if self._random is None:
            return dict(
                measurement(dict(zip(places.tolist(), values[places].tolist(), strict=True)))
            )
        noisy = values[places] + np.rint(self._random.normal(0, scale, len(places)))
        return dict(zip(places[noisy >= threshold], noisy[noisy >= threshold], strict=True))

    def _charge(self, rho: float, delta: float) -> None:
        self.rho_spent += Fraction(rho)
        self.delta_spent += Fraction(delta)
        if self.rho_spent > self.rho or self.delta_spent > self.delta:
            raise RuntimeError("The privacy budget would be overspent. This is a fault in ppfm.")


class Curator:
    """Holds the people's baskets, and answers questions about them only through the budget."""

    def __init__(self, people: People, budget: Budget) -> None:
        self._people, self.budget = people, budget
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def keep_items(self, codes: np.ndarray) -> None:
        """From now on each of these items is known by its place in `codes`."""
        self._people = self._people.recoded(codes, np.arange(len(codes)), len(codes))
        self._last = None

    def count_people(self, rho: float) -> int:
        return int(self.budget.add_noise(np.array([len(self._people)]), 1, rho)[0])

    def survey(self, itemsets: np.ndarray, rho: float) -> np.ndarray:
        """A noisy histogram of how many of the itemsets people hold."""
        return self._histogram(self._held(itemsets), len(itemsets), rho)

    def count(self, itemsets: np.ndarray, bound: int, rho: float) -> np.ndarray:
        """Noisy counts of the itemsets' holders, in which each person weighs as `clipped` says."""
        totals = self._people.tally(itemsets, clipped(self._held(itemsets), bound))[0]
        return self.budget.add_noise(totals, bound, rho) / UNIT

    def survey_items(self, known: np.ndarray, rho: float) -> np.ndarray:
        """A noisy histogram of how many items people hold, besides the `known` ones."""
        return self._histogram(self._held(self._besides(known)), MOST_ITEMS, rho)

    def select_items(
        self, known: np.ndarray, most: int, rho: float, delta: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Further items that so many people hold that they may be named, with noisy counts."""
        items = self._besides(known)
        held = self._held(items)
        totals = self._people.tally(items, clipped(held, UNIT) * (held <= most))[0]
        passed = self.budget.select(totals, UNIT, most, rho, delta)
        places = sorted(passed)
        return items[places, 0], np.array([passed[place] for place in places]) / UNIT

    def _held(self, itemsets: np.ndarray) -> np.ndarray:
        """How many of the itemsets each person holds. A count reuses its survey's answer."""
        if self._last is None or not np.array_equal(self._last[0], itemsets):
            self._last = itemsets.copy(), self._people.tally(itemsets)[1]
        return self._last[1]

    def _besides(self, known: np.ndarray) -> np.ndarray:
        return np.setdiff1d(np.arange(self._people.baskets.shape[1]), known)[:, None]

    def _histogram(self, held: np.ndarray, most: int, rho: float) -> np.ndarray:
        edges = bin_edges(most)
        bins = np.searchsorted(edges, np.minimum(held, most))
        return self.budget.add_noise(np.bincount(bins, minlength=len(edges))[1:], 1, rho)


def clipped(held: np.ndarray, bound: int) -> np.ndarray:
    """The largest whole weights, up to `UNIT`, with weight × √held ≤ bound. Holding nothing is 0.

    >>> clipped(np.array([0, 1, 4, 16]), 2 * UNIT) / UNIT
    array([0. , 1. , 1. , 0.5])
    """
    sizes = range(1, int(held.max(initial=0)) + 1)
    return np.array([0, *(min(math.isqrt(bound**2 // size), UNIT) for size in sizes)])[held]


def bin_edges(most: int) -> np.ndarray:
    """A bin runs from just above one edge up to the next.

    >>> bin_edges(6).tolist()
    [0, 1, 2, 4, 6]
    """
    return np.array([0, *(2**power for power in range((most - 1).bit_length())), most])


def noise_scale(sensitivity: float, rho: float) -> float:
    return sensitivity / math.sqrt(2 * rho) * _SPARE


def threshold_in_scales(most: int, delta: float) -> float:
    """How far up the noise must reach, for any of `most` items to pass with the chance `delta`."""
    return -NormalDist().inv_cdf(delta / most)


def _gaussian(scale: float) -> Any:
    mod.enable_features("contrib")
    vectors = domains.vector_domain(domains.atom_domain(T="i64"))
    return measurements.make_gaussian(vectors, metrics.l2_distance(T="i64"), scale)


def _threshold(scale: float, threshold: int) -> Any:
    mod.enable_features("contrib")
    maps = domains.map_domain(domains.atom_domain(T="i32"), domains.atom_domain(T="i64"))
    metric = metrics.l02inf_distance(metrics.absolute_distance(T="i64"))
    return measurements.make_gaussian_threshold(maps, metric, scale, threshold)
