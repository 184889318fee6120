"""Empirical Bayes: fit a prior to many noisy counts, and find the posterior of each.

A count is its *prefix's* count times a *confidence*. The prior is on the confidence's log odds: a
regression on what is known already, plus a departure drawn from a mixture of fixed components,
whose weights are fitted by expectation maximisation (EM).
"""

from functools import partial
from typing import Any

import numpy as np

from ppfm.kernels import kernel

float_kernel = partial(kernel, fastmath=True)  # sums may be reordered, and so vectorised

OBSERVATION = np.dtype(
    [
        ("confidence", float),
        ("variance", float),
        ("variance_growth", float),  # how fast that variance grows with the true confidence
        ("prefix", float),  # the prefix's estimated count
        ("prefix_variance", float),  # relative to that count
        ("prefix_slope", float),  # how much of an error in that count the confidence follows
    ]
)

# A component's odds are the predicted odds times its factor, plus its fixed odds. The last three
# are: the prediction is exact; any confidence at all, so that clear evidence overrules any
# prediction; and a confidence of 1, for items that are always bought together.
_DEPARTURES = np.array([-3, -1.8, -1, -0.5, -0.2, 0, 0.2, 0.5, 0.9, 1.4, 2, 2.8, 3.8, 5, 6.5])
_STEPS = np.gradient(_DEPARTURES)
_FACTORS = np.append(np.exp(_DEPARTURES), [1, 0, 0])
_FIXED_ODDS = np.append(np.zeros(len(_DEPARTURES)), [0, 1, 1e9])
_WIDTHS = np.append(0.6 * _STEPS, [0, 1.2, 0])  # standard deviations, in log odds
_COMPONENTS = len(_FACTORS)
_BANDS = np.array([0.25, 0.7, 1.6, 4])  # of prediction over noise; each band has its own weights
_PSEUDOCOUNT = 3.0  # how many observations the starting values are worth
_EM_ROUNDS = 24


def _starting_weights(scale: float) -> np.ndarray:
    """The components' weights before any evidence: departures follow a Cauchy law."""
    weights = np.append(_STEPS / (1 + (_DEPARTURES / scale) ** 2), [0.2, 0.02 * scale, 0.08])
    return weights / weights.sum()


NEAR_PREDICTION, DIFFUSE = _starting_weights(0.15), _starting_weights(4)


def shrink_counts(
    observed: np.ndarray,
    variances: np.ndarray | float,
    ceilings: np.ndarray | float,
    predicted: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Posterior means and variances of counts that were observed with independent normal noise.

    Each true count lies between 0 and about its ceiling, such as its rarest subset's count. The
    prior is fitted to how the counts depart from `predicted`, or else to the counts themselves.
    """
    if not len(observed):
        return np.zeros(0), np.zeros(0)
    seen, weights = np.zeros(len(observed), OBSERVATION), np.ones(len(observed))
    seen["prefix"] = ceilings = np.maximum(ceilings, 1.0)
    seen["confidence"] = observed / ceilings
    # A ceiling is taken to be about as noisy as the count below it.
    seen["variance"] = seen["prefix_variance"] = (variances + 1e-6) / ceilings**2
    if predicted is None:
        odds, start = typical_odds(seen["confidence"], np.sqrt(seen["variance"])), DIFFUSE
    else:
        offsets, intercept = log_odds(predicted / ceilings), np.ones((1, len(observed)))
        odds, start = predict_odds(seen, weights, offsets, intercept), NEAR_PREDICTION
    means, variances, _, _ = posterior(seen, weights, odds, start)
    return np.clip(means, 0, ceilings), variances


def log_odds(shares: np.ndarray) -> np.ndarray:
    inside = np.minimum(np.maximum(shares, 1e-9), 0.999)
    return np.log(inside / (1 - inside))


def typical_odds(shares: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Where to centre a prior with no prediction: the median, or where counts clear the noise."""
    median = min(np.sort(shares)[len(shares) // 2], 0.5) if len(shares) else 0
    return np.maximum(median / (1 - median), 4 * errors)


@float_kernel
def predict_odds(
    seen: np.ndarray, weights: np.ndarray, guess: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """The odds of each confidence: a `guess` at its log odds, mended by a robust ridge regression.

    `features` has a row for each feature. The fit takes three Gauss-Newton steps.
    """
    logs, terms, coefficients = guess.copy(), len(features), np.zeros(len(features))
    for _ in range(3):
        gradient, curvature = -_PSEUDOCOUNT * coefficients, _PSEUDOCOUNT * np.eye(terms)
        for at in np.flatnonzero(weights):
            one, expected = seen[at], 1 / (1 + np.exp(-min(max(logs[at], -20.0), 8.0)))
            slope, miss = expected * (1 - expected), one.confidence - expected
            spread = one.variance + (expected - one.prefix_slope) ** 2 * one.prefix_variance
            weight = weights[at] * slope / (spread + (0.3 * slope) ** 2 + miss**2 / 8)
            for i in range(terms):
                gradient[i] += weight * features[i, at] * miss
                for j in range(terms):
                    curvature[i, j] += weight * features[i, at] * features[j, at] * slope
        for i, other in np.ndindex(terms, terms):  # Gauss-Jordan, since LAPACK is slow to import
            factor = curvature[other, i] / curvature[i, i] * (other != i)
            gradient[other] -= factor * gradient[i]
            curvature[other] -= factor * curvature[i]
        for i in range(terms):
            step = min(max(gradient[i] / curvature[i, i], -1.0), 1.0)
            coefficients[i] += step
            logs += step * features[i]
    return np.exp(np.minimum(np.maximum(logs, -20.0), 8.0))


@float_kernel
def posterior(
    seen: np.ndarray, weights: np.ndarray, odds: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The mean and variance of each count, and then of each confidence.

    The mixture is fitted from `start`, with each observation counted by its weight, which may be 0.
    """
    bands, likelihoods = np.zeros(len(seen), np.int64), np.empty(_COMPONENTS)
    for at, one in enumerate(seen):
        guess = odds[at] / (1 + odds[at])
        noise = one.variance - one.variance_growth * (one.confidence - guess)
        for edge in _BANDS:
            bands[at] += guess**2 > edge**2 * noise
    counts, variances, confidences, confidence_variances = np.empty((4, len(seen)))
    for band in range(len(_BANDS) + 1):
        rows = np.flatnonzero(bands == band)
        prior = _fit_mixture(seen, weights, odds, rows[weights[rows] > 0], start)
        for row in rows:
            count, variance, prefix, doubt = _update(seen[row], odds[row], prior, likelihoods)
            counts[row], variances[row] = count * seen[row].prefix, variance * seen[row].prefix ** 2
            confidences[row] = confidence = max(count, 0.0) / prefix
            confidence_variances[row] = max(variance - confidence**2 * doubt, 0.0) / prefix**2
    return counts, variances, confidences, confidence_variances


@float_kernel
def _update(one: Any, odds: float, prior: np.ndarray, likelihoods: np.ndarray) -> tuple:
    """A Kalman update of one observation under each component, whose `likelihoods` are filled in.

    Returns the count's mean and variance, then its prefix's, in units of the prefix's count.
    """
    total = counts = prefixes = count_squares = prefix_squares = 0.0
    observed, variance, growth = one.confidence, one.variance, one.variance_growth
    doubt, slope, per_basket = one.prefix_variance, one.prefix_slope, 1 / one.prefix
    for at in range(_COMPONENTS):
        confidence = 1 - 1 / (1 + odds * _FACTORS[at] + _FIXED_ODDS[at])
        binomial = confidence * (1 - confidence)
        spread = (binomial * _WIDTHS[at]) ** 2 * (1 + doubt) + binomial * per_basket
        miss, exposure = observed - confidence, confidence - slope
        # Counts are skewed as a Poisson's are: move the noise toward that of the supposed count.
        noise = max(variance - growth * miss / 4, variance / 2)
        precision = 1 / (exposure**2 * doubt + spread + noise)
        with_prefix = exposure * doubt  # the observation's covariances
        with_count = confidence * with_prefix + spread
        count = confidence + with_count * precision * miss
        prefix = 1 + with_prefix * precision * miss
        # Student's t on 64 degrees of freedom is all but normal, and needs no exponential.
        tail = (1 / (1 + miss**2 * precision / 64)) ** 32
        likelihoods[at] = likelihood = np.sqrt(noise * precision) * tail + 1e-25
        chance, unknown = prior[at] * likelihood, confidence**2 * doubt + spread
        total += chance
        counts += chance * count
        prefixes += chance * prefix
        count_squares += chance * (count**2 + unknown - with_count**2 * precision)
        prefix_squares += chance * (prefix**2 + doubt - with_prefix**2 * precision)
    count, prefix = counts / total, max(prefixes / total, 0.1)
    variance, doubt = count_squares / total - count**2, prefix_squares / total - prefix**2
    return count, max(variance, 0.0), prefix, max(doubt, 0.0)


@float_kernel
def _fit_mixture(
    seen: np.ndarray, weights: np.ndarray, odds: np.ndarray, rows: np.ndarray, start: np.ndarray
) -> np.ndarray:
    """The components' weights, fitted to these `rows`. Only their ratios matter."""
    likelihoods, column = np.empty((_COMPONENTS, len(rows)), np.float32), np.empty(_COMPONENTS)
    for at, row in enumerate(rows):
        _update(seen[row], odds[row], start, column)
        for component in range(_COMPONENTS):
            likelihoods[component, at] = column[component]
    prior, shares = start.astype(np.float32), np.empty(len(rows), np.float32)
    for _ in range(_EM_ROUNDS):
        shares[:] = 0
        for component, weight in enumerate(prior):
            for at in range(len(rows)):
                shares[at] += weight * likelihoods[component, at]
        for at, row in enumerate(rows):
            shares[at] = weights[row] / shares[at]
        for component in range(_COMPONENTS):
            support = np.float32(0)
            for at in range(len(rows)):
                support += shares[at] * likelihoods[component, at]
            prior[component] = prior[component] * support + _PSEUDOCOUNT * start[component]
    return prior.astype(np.float64)
