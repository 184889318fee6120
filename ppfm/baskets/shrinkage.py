"""The shrinkage estimator: each count drawn toward what its subsets and its peers predict."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from ppfm.baskets import prior
from ppfm.baskets.candidates import refuse_past
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.lattice import Found
from ppfm.baskets.prior import float_kernel
from ppfm.baskets.reconstruction import Estimates, Estimator, closed_form_weights, unbiased
from ppfm.kernels import kernel

_SLACK = 1  # an itemset stays in the running this many standard errors below the threshold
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
        rows, weights, first = choose_rows(
            raw.counts, raw.variances, least, least * distortion.own_variance(size), sample
        )
        refuse_past(limit, len(rows) - first, f"likely itemsets of size {size} to estimate")
        prefixes = below.tallies, below.counts, below.variances
        seen = observe(
            rows, subsets, raw.tallies, *prefixes, closed_form_weights(size - 1, distortion), p, q
        )
        noise, passed_on = seen[1, first:].copy(), np.zeros(len(rows) - first)
        if size == 1:
            # The prior's components lie closest together where an item rises out of the noise.
            rising = 4 * max(distortion.standard_error(baskets), 1 / baskets)
            odds = np.full(len(rows), rising)
        else:
            features, shared = sibling_features(rows, subsets, below.summaries)
            # Noise that the siblings share looks like the truth, and so is not shrunk.
            seen[1] = np.maximum(seen[1] - shared[0], seen[1] / 5)
            passed_on = shared[1, first:]
            if size == 2:
                features[2] = neighbour_lift(
                    rows, weights, subsets, raw.tallies, below.tallies, below.counts, p + q - 1
                )
            odds = prior.predict(seen, features, weights, _USUAL[min(size, 3)])
        moments = prior.posterior(seen, odds, _START[size > 1], weights, first)

        (counts, variances), summaries = np.zeros((2, len(subsets))), np.empty((len(subsets), 5))
        earlier = summaries if below.summaries is None else below.summaries
        known = moments, noise, passed_on, below.counts, earlier, baskets
        conclude(rows[first:], subsets, *known, counts, variances, summaries)
        # An item in the running costs a pair with every other, and its pairs tell little of it.
        slack = _SLACK * np.sqrt(variances) if size > 1 else None
        return Estimates(counts, variances, raw.tallies, summaries, slack)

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


_COMPANIONS = 1024  # the commonest items, through which two items can be seen to be alike


@float_kernel
def choose_rows(
    counts: np.ndarray, variances: np.ndarray, least: float, spread: float, sample: int
) -> tuple[np.ndarray, np.ndarray, int]:
    """The candidates to work on: a sample to fit the prior to, then the other contenders.

    A contender is within 2.5 standard errors of `least`, where the variance is at least `spread`.
    Returns the rows, how many candidates each of the sample stands for, and the first contender.
    """
    gaps = np.maximum(least - counts, 0.0)
    contends = gaps * gaps <= 2.5**2 * np.maximum(variances, spread)
    contenders, others = np.flatnonzero(contends), np.flatnonzero(~contends)
    few, some = min(len(others), sample), min(len(contenders), 2 * sample)
    rows, weights = np.empty(few + len(contenders), np.int64), np.empty(few + some)
    for at in range(few):
        rows[at], weights[at] = others[at * len(others) // few], len(others) / few
    sampled, rest = 0, few + some
    for at in range(len(contenders)):
        if sampled < some and at == sampled * len(contenders) // some:
            rows[few + sampled], weights[few + sampled] = contenders[at], len(contenders) / some
            sampled += 1
        else:
            rows[rest] = contenders[at]
            rest += 1
    return rows, weights, few


@float_kernel
def observe(
    rows: np.ndarray,
    subsets: np.ndarray,
    tallies: np.ndarray,
    prefix_tallies: np.ndarray,
    prefix_counts: np.ndarray,
    prefix_variances: np.ndarray,
    weights: np.ndarray,
    p: float,
    q: float,
) -> np.ndarray:
    """Each row's observed confidence, freed of the noise that it shares with its prefix.

    The result's rows are those that `prior` names. `weights` are the prefixes' unbiased weights.
    """
    shown, hidden = q / (p + q - 1), (q - 1) / (p + q - 1)
    if_held, if_not = p * shown**2 + (1 - p) * hidden**2, (1 - q) * shown**2 + q * hidden**2
    prefix_square = if_held ** (len(weights) - 1)
    # Half a basket that shows every item, so that a tally of 0 does not pass for certainty.
    least_variance = (weights[-1] * shown) * (weights[-1] * shown - 1) / 2 + 1e-6
    seen = np.empty((6, len(rows)))
    for at, row in enumerate(rows):
        prefix = subsets[row, -1]
        with_item = prefix_count = count = prefix_squares = cross = squares = 0.0
        for i, weight in enumerate(weights):
            with_item += prefix_tallies[prefix, i] - tallies[row, i]
            without = prefix_tallies[prefix, i] - with_item
            first = with_item * shown + without * hidden
            prefix_count += weight * prefix_tallies[prefix, i]
            count += weight * first
            prefix_squares += weight**2 * prefix_tallies[prefix, i]
            cross += weight**2 * first
            squares += weight**2 * (with_item * shown**2 + without * hidden**2)
        base = max(prefix_counts[prefix], 1.0)
        prefix_noise, shared = prefix_squares - prefix_count, cross - count
        slope = min(max(shared / (abs(prefix_noise) + least_variance), 0.0), 1.0)
        noise = squares - count - 2 * slope * shared + slope**2 * prefix_noise
        seen[0, at] = (count - slope * (prefix_count - base)) / base
        seen[1, at] = (max(noise, 0.0) + least_variance) / base**2
        seen[2, at] = (prefix_square * (if_held - if_not - 2 * slope) - 1 + 2 * slope) / base
        seen[3, at] = slope
        seen[4, at] = prefix_variances[prefix] / base**2
        seen[5, at] = base
    return seen


@float_kernel
def sibling_features(
    rows: np.ndarray, subsets: np.ndarray, summaries: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Features that predict the confidence's log odds, and the two variances passed on with them.

    `summaries` has each subset's log odds of its confidence, that confidence's variance as
    observed and as estimated, the log of its count, and the log odds of its last item. Feature 0,
    the siblings' mean, is the first guess.
    """
    siblings = subsets.shape[1] - 1
    features, shared = np.empty((5, len(rows))), np.empty((2, len(rows)))
    for at, row in enumerate(rows):
        mean = observed = estimated = log_count = 0.0
        highest = summaries[subsets[row, 0], 0]
        for j in range(siblings):
            sibling = subsets[row, j]
            highest = max(highest, summaries[sibling, 0])
            mean += summaries[sibling, 0] / siblings
            observed += summaries[sibling, 1] / siblings
            estimated += summaries[sibling, 2] / siblings
            log_count += summaries[sibling, 3] / siblings
        features[0, at], features[1, at] = mean, 1.0
        features[2, at] = mean - summaries[subsets[row, 0], 4]
        features[3, at] = highest - mean
        features[4, at] = (log_count - summaries[subsets[row, -1], 3]) * (siblings > 1)
        shared[0, at], shared[1, at] = observed, estimated
    return features, shared


@float_kernel
def neighbour_lift(
    rows: np.ndarray,
    weights: np.ndarray,
    pairs: np.ndarray,
    tallies: np.ndarray,
    item_tallies: np.ndarray,
    item_counts: np.ndarray,
    kept: float,
) -> np.ndarray:
    """The log lift that each pair's ties to third items predict. `kept` is p + q − 1.

    Items that go with the same others tend to go together, and those ties have noise of their own.
    """
    width, baskets = len(item_tallies), item_tallies[0].sum()
    rates = item_tallies[:, 1] / baskets
    skipped = max(width - _COMPANIONS, 0)
    ties, scores = np.zeros((width, width - skipped), np.float32), np.empty(len(pairs))
    for row in range(len(pairs)):
        a, b = pairs[row, 1], pairs[row, 0]
        both, expected = tallies[row, 2], baskets * rates[a] * rates[b]
        variance = max(both, expected) * (1 - rates[a]) * (1 - rates[b]) + 0.5
        scores[row] = score = (both - expected) / np.sqrt(variance)
        tie = score**3 / (score**2 + 4)  # a score under 2 is mostly noise
        if b >= skipped:
            ties[a, b - skipped] = tie
        if a >= skipped:
            ties[b, a - skipped] = tie
    likeness = np.empty(len(rows))
    along = norm = 0.0
    for at, row in enumerate(rows):
        one, other = ties[pairs[row, 0]], ties[pairs[row, 1]]
        total = np.float32(0)
        for companion in range(len(one)):
            total += one[companion] * other[companion]
        likeness[at] = total
        if at < len(weights):
            along += weights[at] * total * scores[row]
            norm += weights[at] * total * total
    for at, row in enumerate(rows):
        a, b = pairs[row, 1], pairs[row, 0]
        noise = np.sqrt(baskets * rates[a] * rates[b] * (1 - rates[a]) * (1 - rates[b]))
        room = item_counts[a] * item_counts[b] / baskets * (1 - item_counts[b] / baskets) + 1
        excess = likeness[at] * max(along, 0.0) / (norm + 1) * noise / kept**2
        likeness[at] = np.log1p(max(excess / room, -0.5))
    return likeness


@float_kernel
def conclude(
    rows: np.ndarray,
    subsets: np.ndarray,
    moments: np.ndarray,
    noise: np.ndarray,
    passed_on: np.ndarray,
    below_counts: np.ndarray,
    earlier: np.ndarray,
    baskets: int,
    counts: np.ndarray,
    variances: np.ndarray,
    summaries: np.ndarray,
) -> None:
    """Fill in the contenders' `rows` of the last three arrays."""
    for at, row in enumerate(rows):
        counts[row] = min(max(moments[0, at], 1e-3), baskets)
        variances[row] = moments[1, at] + passed_on[at] * below_counts[subsets[row, -1]] ** 2
        confidence = min(max(moments[2, at], 1e-9), 0.999)
        summaries[row, 0] = np.log(confidence / (1 - confidence))
        summaries[row, 1], summaries[row, 2] = noise[at], moments[3, at] + passed_on[at]
        summaries[row, 3] = np.log(counts[row] + 1)
        summaries[row, 4] = (
            earlier[subsets[row, 0], 4] if subsets.shape[1] > 1 else summaries[row, 0]
        )
