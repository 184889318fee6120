"""The shrinkage estimator: each count drawn toward what its subsets and its peers predict."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ppfm.baskets.candidates import refuse_past
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.lattice import Found
from ppfm.baskets.reconstruction import Estimates, Estimator, closed_form_weights, unbiased
from ppfm.baskets.shrinkage import evidence, prior
from ppfm.kernels import kernel

_REPRIEVE = 1  # an itemset stays in the running this many standard errors below the threshold
_PULL = 0.7  # below 1, since the highest of many supersets owes something to luck
_START = prior.starting_weights(4.0), prior.starting_weights(0.15)  # for items; for the rest
# The coefficients of the features where a level has too few candidates to tell, by itemset size.
_USUAL = {2: np.array([0.0, 1.0]), 3: np.array([0.0, 0.5, 0.0, 0.0])}


def shrinkage(
    distortion: Distortion, baskets: int, floor: Callable[[], int], limit: int
) -> Estimator:
    """Posterior means and variances. A candidate that is surely below `floor()` is given 0.

    The others take about 400 bytes each, so a level may have only `limit` of them.
    """
    p, q = distortion.p, distortion.q
    first_estimate = unbiased(distortion)

    def estimate(observed: np.ndarray, subsets: np.ndarray, below: Estimates) -> Estimates:
        size, least = subsets.shape[1], float(floor())
        raw = first_estimate(observed, subsets, below)
        sample = min(max(len(subsets) // 16, 200), 3000)  # so fitting costs as counting does
        rows, weights, first = evidence.choose_rows(
            raw.counts, raw.variances, least, least * distortion.own_variance(size), sample
        )
        refuse_past(limit, len(rows) - first, f"likely itemsets of size {size} to estimate")
        prefixes = below.tallies, below.counts, below.variances
        seen = evidence.observe(
            rows, subsets, raw.tallies, *prefixes, closed_form_weights(size - 1, distortion), p, q
        )
        noise, passed_on = seen[1, first:].copy(), np.zeros(len(rows) - first)
        if size == 1:
            # The prior's bumps lie closest together where an item rises out of the noise.
            rising = 4 * max(distortion.standard_error(baskets), 1 / baskets)
            odds = np.full(len(rows), rising)
        else:
            features, shared = evidence.ask_siblings(rows, subsets, below.lore)
            # Noise that the siblings share looks like the truth, and so is not shrunk.
            seen[1] = np.maximum(seen[1] - shared[0], seen[1] / 5)
            passed_on = shared[1, first:]
            if size == 2:
                features[2] = evidence.ask_companions(
                    rows, weights, subsets, raw.tallies, below.tallies, below.counts, p + q - 1
                )
            odds = prior.predict(seen, features, weights, _USUAL[min(size, 3)])
        moments = prior.posterior(seen, odds, _START[size > 1], weights, first)

        (counts, variances), lore = np.zeros((2, len(subsets))), np.empty((len(subsets), 5))
        below_lore = lore if below.lore is None else below.lore
        known = moments, noise, passed_on, below.counts, below_lore, baskets
        evidence.conclude(rows[first:], subsets, *known, counts, variances, lore)
        # An item in the running costs a pair with every other, and its pairs tell little of it.
        slack = _REPRIEVE * np.sqrt(variances) if size > 1 else None
        return Estimates(counts, variances, raw.tallies, lore, slack)

    return estimate


def reconcile(levels: list[Found]) -> None:
    """Adjust the counts in place, so that none exceeds a subset's.

    An itemset that comes out above a subset is evidence that the subset's estimate is too low. So
    subsets first rise toward it, by their share of the two variances. Then itemsets are capped.
    Estimates that disagreed are the less sure for it, so each move adds to the variance.
    """
    before = [level.counts.copy() for level in levels]
    for below, level in reversed(list(pairwise(levels))):
        _raise_subsets(level.subsets, level.counts, level.variances, below.counts, below.variances)
    for below, level in pairwise(levels):
        _cap(level.subsets, level.counts, below.counts)
    for (_, _, counts, variances), earlier in zip(levels, before, strict=True):
        assert variances is not None
        variances += (counts - earlier) ** 2


@kernel
def _raise_subsets(
    subsets: np.ndarray,
    counts: np.ndarray,
    variances: np.ndarray,
    below_counts: np.ndarray,
    below_variances: np.ndarray,
) -> None:
    before = below_counts.copy()
    for row in range(len(subsets)):
        for subset in subsets[row]:
            share = below_variances[subset] / (below_variances[subset] + variances[row] + 1e-12)
            pooled = before[subset] + _PULL * share * (counts[row] - before[subset])
            below_counts[subset] = max(below_counts[subset], pooled)


@kernel
def _cap(subsets: np.ndarray, counts: np.ndarray, below_counts: np.ndarray) -> None:
    for row in range(len(subsets)):
        for subset in subsets[row]:
            counts[row] = min(counts[row], below_counts[subset])
