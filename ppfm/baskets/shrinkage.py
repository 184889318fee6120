"""The default estimator for distorted baskets: each count is drawn toward what is predicted of it.

A candidate is a *prefix* and a last item. Its *confidence* is the share of the prefix's baskets
that truly hold that item. Its *siblings* are its other subsets, which all end in the same item.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from ppfm.baskets import prior
from ppfm.baskets.candidates import refuse_past
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.lattice import Found
from ppfm.baskets.prior import OBSERVATION, float_kernel
from ppfm.baskets.reconstruction import Estimates, closed_form_weights, unbiased

_NEIGHBOURS = 1024  # the commonest items, through which two items can be seen to be alike
# What the next level needs of an itemset: its confidence, and its last item's support.
_SUMMARY = np.dtype([("log_odds", float), ("variance", float), ("item_log_odds", float)])


@dataclass
class Shrinkage:
    """An estimator of posterior means and variances. A count surely below `floor()` is given as 0.

    The other candidates take about 400 bytes each, so a level may have only `limit` of them.
    """

    distortion: Distortion
    baskets: int
    floor: Callable[[], int]
    limit: int
    _posteriors: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)

    def __call__(self, observed: np.ndarray, subsets: np.ndarray, below: Estimates) -> Estimates:
        noise, size, least = self.distortion, subsets.shape[1], self.floor()
        raw = unbiased(noise)(observed, subsets, below)
        assert raw.variances is not None
        errors = np.sqrt(np.maximum(raw.variances, least * noise.own_variance(size)))
        is_likely = raw.counts + 2.5 * errors >= least
        refuse_past(self.limit, int(is_likely.sum()), f"likely itemsets of size {size} to estimate")
        rows, weights = _sample(is_likely)
        *siblings, prefix = subsets.take(rows, 0).T.astype(np.intp, order="C")
        prefix_weights = closed_form_weights(size - 1, noise)
        seen = _observe(raw.take(rows)[:3], below[:3], prefix, prefix_weights, noise.p, noise.q)
        if size == 1:
            error = max(noise.standard_error(self.baskets), 1 / self.baskets)
            odds = prior.typical_odds(raw.counts / self.baskets, np.full(len(rows), error))
            start, inherited = prior.DIFFUSE, 0.0
        else:
            start, inherited = prior.NEAR_PREDICTION, _mean(below.summaries["variance"], siblings)
            guess = _mean(below.summaries["log_odds"], siblings)
            of_item = below.summaries["item_log_odds"][siblings[0]]
            room = 1 / (1 + np.exp(guess))  # by which the confidence could still rise
            if size == 2:
                features = [self._neighbour_lift(rows, weights, subsets, raw, below)]
                guess += features[0]
            else:
                rarity = _mean(np.log1p(below.counts), siblings) - np.log1p(seen["prefix"])
                features = [(guess - of_item) * room**0.25, rarity]
                guess += features[0] / 2  # a longer prefix usually lifts the item further
            # Confidences near 1 come from the same few baskets, so they are not separate evidence.
            terms = np.array([*features, np.ones(len(rows))])
            odds = prior.predict_odds(seen, weights * room**2, guess, terms)
        means, spreads, confidences, own = prior.posterior(seen, weights, odds, start)

        counts, variances = np.zeros((2, len(subsets)))
        summaries = np.zeros(len(subsets), _SUMMARY)
        counts[rows] = means.clip(1e-3, self.baskets)
        # The siblings err too, and from triples on partly as the prefix does, for they overlap it.
        shared = confidences * np.sqrt(inherited * seen["prefix_variance"]) / 2 if size > 2 else 0
        variances[rows] = spreads + (inherited + shared) * seen["prefix"] ** 2
        self._posteriors.append((counts[rows], variances[rows]))
        summaries["log_odds"][rows] = log_odds = prior.log_odds(confidences)
        summaries["item_log_odds"][rows] = log_odds if size == 1 else of_item
        summaries["variance"][rows] = own + inherited
        # An itemset within a standard error of the threshold is extended: its supersets may save
        # it. An item is not, since it costs a pair with every other and its pairs tell little.
        slack = np.sqrt(variances) if size > 1 else None
        return Estimates(counts, variances, raw.tallies, summaries, slack)

    def _neighbour_lift(
        self, rows: np.ndarray, weights: np.ndarray, pairs: np.ndarray, raw: Any, items: Any
    ) -> np.ndarray:
        """The log lift that ties to third items predict, from the `Estimates` of pairs and items.

        Items that go with the same others tend to go together, and those ties have separate noise.
        """
        rates, counts = items.tallies[:, 1] / self.baskets, items.counts
        ties, likeness = _ties(rows, pairs, raw.tallies, rates, self.baskets)
        slope = max((weights * likeness) @ ties, 0) / (weights @ likeness**2 + 1)
        last, first = pairs.take(rows, 0).T
        spreads = np.sqrt(rates * (1 - rates)) / (self.distortion.p + self.distortion.q - 1)
        excess = slope * likeness * np.sqrt(self.baskets) * spreads[first] * spreads[last]
        share = counts[last] / self.baskets
        return np.log1p(np.maximum(excess / (counts[first] * share * (1 - share) + 1), -0.5))

    def count_exceeded_by(self, top: int) -> float:
        """The count that `top` true counts are expected to exceed, once all are estimated.

        The last of the top estimates is too low for this: estimates vary less than the truth does.
        """
        from scipy.special import ndtr

        means, variances = map(np.concatenate, zip(*self._posteriors, strict=True))
        cuts, errors = range(self.baskets), np.sqrt(variances) + 1e-9
        return bisect_left(cuts, -top, key=lambda cut: -ndtr((means - cut) / errors).sum())


def _mean(values: np.ndarray, siblings: list[np.ndarray]) -> Any:
    return sum(values[each] for each in siblings) / len(siblings)


@float_kernel
def _sample(is_likely: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows to estimate, and how many candidates each stands for when the prior is fitted.

    Every likely candidate is a row. Only a sample has weight, so fitting costs as counting does.
    """
    size, weights = min(max(len(is_likely) // 16, 200), 3000), np.zeros(len(is_likely))
    for stratum, most in [(~is_likely, size), (is_likely, 2 * size)]:
        members = np.flatnonzero(stratum)
        taken = min(len(members), most)
        for at in range(taken):
            weights[members[at * len(members) // taken]] = len(members) / taken
    rows = np.flatnonzero(is_likely | (weights > 0))
    return rows, weights[rows]


@float_kernel
def _observe(
    raw: tuple, below: tuple, prefixes: np.ndarray, weights: np.ndarray, p: float, q: float
) -> np.ndarray:
    """Each candidate's observed confidence, freed of the noise that it shares with its prefix.

    `raw` and `below` are the counts, variances and tallies of the candidates, unbiased, and of the
    level below. `weights` are those of a prefix's unbiased estimate.
    """
    counts, variances, tallies = raw
    prefix_counts, prefix_variances, prefix_tallies = below
    shown, hidden = q / (p + q - 1), (q - 1) / (p + q - 1)
    if_held, if_not = p * shown**2 + (1 - p) * hidden**2, (1 - q) * shown**2 + q * hidden**2
    prefix_square = if_held ** (len(weights) - 1)
    # Half a basket that shows every item, so that a tally of 0 does not pass for certainty.
    least_variance = (weights[-1] * shown) * (weights[-1] * shown - 1) / 2 + 1e-6
    seen = np.empty(len(prefixes), OBSERVATION)
    for at, prefix in enumerate(prefixes):
        with_item = prefix_count = prefix_noise = cross = 0.0
        for i, total in enumerate(prefix_tallies[prefix]):
            with_item += total - tallies[at, i]
            prefix_count += weights[i] * total
            prefix_noise += weights[i] * (weights[i] - 1) * total
            cross += weights[i] ** 2 * (with_item * shown + (total - with_item) * hidden)
        one, base, shared = seen[at], max(prefix_counts[prefix], 1.0), cross - counts[at]
        slope = min(max(shared / (abs(prefix_noise) + least_variance), 0.0), 1.0)
        noise = variances[at] - 2 * slope * shared + slope**2 * prefix_noise
        one.confidence = (counts[at] - slope * (prefix_count - base)) / base
        one.variance = (max(noise, 0.0) + least_variance) / base**2
        growth = prefix_square * (if_held - if_not - 2 * slope) - 1 + 2 * slope
        one.variance_growth, one.prefix_slope = growth / base, slope
        one.prefix, one.prefix_variance = base, prefix_variances[prefix] / base**2
    return seen


@float_kernel
def _ties(
    rows: np.ndarray, pairs: np.ndarray, tallies: np.ndarray, rates: np.ndarray, baskets: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each pair in `rows`: its tie as a z-score, and how alike its items' other ties are."""
    skipped, scores = max(len(rates) - _NEIGHBOURS, 0), np.empty(len(pairs))
    ties, likeness = np.zeros((len(rates), len(rates) - skipped), np.float32), np.empty(len(rows))
    for row, both in enumerate(tallies[:, 2]):
        a, b = pairs[row, 1], pairs[row, 0]
        expected = baskets * rates[a] * rates[b]
        variance = max(both, expected) * (1 - rates[a]) * (1 - rates[b]) + 0.5
        scores[row] = score = (both - expected) / np.sqrt(variance)
        for one, other in ((a, b), (b, a)):
            if other >= skipped:
                ties[one, other - skipped] = score**3 / (score**2 + 4)  # under 2 is mostly noise
    for at, row in enumerate(rows):
        first, second, total = ties[pairs[row, 0]], ties[pairs[row, 1]], np.float32(0)
        for neighbour in range(len(first)):
            total += first[neighbour] * second[neighbour]
        likeness[at] = total
    return scores[rows], likeness


def reconcile(levels: list[Found]) -> None:
    """Adjust the counts in place, so that none exceeds a subset's.

    An itemset that comes out above a subset is evidence that the subset's estimate is too low. So
    a subset first rises to its mean with all such itemsets, each weighted by its precision. Then
    every itemset is capped.
    """
    for below, level in reversed(list(pairwise(levels))):
        assert below.variances is not None and level.variances is not None
        excess = level.counts[:, None] - below.counts[level.subsets]
        rows, columns = np.nonzero(excess > 0)
        subsets, weights = level.subsets[rows, columns], 1 / (level.variances[rows] + 1e-9)
        total = np.bincount(subsets, weights, len(below.counts)) + 1 / (below.variances + 1e-9)
        below.counts[:] += np.bincount(subsets, weights * excess[rows, columns], len(total)) / total
    for below, level in pairwise(levels):
        np.minimum(level.counts, below.counts[level.subsets].min(axis=1), out=level.counts)
