"""Fitting a prior to one level's candidates, and the posterior that it gives each of them.

The prior is on the log odds of the confidence: a regression on what the subsets predict, plus a
departure drawn from a mixture of fixed components, whose weights are fitted by EM.

`seen` has a column a candidate. Its rows are the observed confidence; that figure's variance; how
the variance grows with the true confidence; how much of an error in the prefix's count it follows;
the relative variance of that count; and the count.
"""

from functools import partial

import numpy as np

from ppfm.kernels import kernel

float_kernel = partial(kernel, fastmath=True)  # sums may be reordered, and so vectorised

_DEPARTURES = np.array([-3, -1.8, -1, -0.5, -0.2, 0, 0.2, 0.5, 0.9, 1.4, 2, 2.8, 3.8, 5, 6.5])
_STEPS = np.gradient(_DEPARTURES)
# The last component is any confidence at all, so that clear evidence overrules any prediction.
_ODDS, _WIDTHS = np.append(np.exp(_DEPARTURES), 0), np.append(0.6 * _STEPS, 1.2)
_COMPONENTS = len(_ODDS)
_BANDS = np.array([0.25, 0.7, 1.6, 4])  # of the prediction over the noise; each has own weights
_PSEUDOCOUNT = 3.0  # how many candidates' worth of evidence the starting values count for
_ROUNDS = 18


def starting_weights(scale: float) -> np.ndarray:
    """The components' weights before any evidence: a Cauchy law of departures."""
    weights = np.append(_STEPS / (1 + (_DEPARTURES / scale) ** 2), 0.02 * scale)
    return weights / weights.sum()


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
    ceilings = np.maximum(np.broadcast_to(ceilings, len(observed)), 1.0)
    seen = np.zeros((6, len(observed)))
    seen[0], seen[1], seen[5] = observed / ceilings, (variances + 1e-6) / ceilings**2, ceilings
    shares = 4 * np.sqrt(seen[1]) if predicted is None else predicted / ceilings
    shares = np.clip(shares, 1e-9, 0.99)
    odds, weights = shares / (1 - shares), np.ones(len(observed))
    if predicted is not None:
        odds = predict(seen, np.array([np.log(odds), weights]), weights, np.zeros(1))
    start = starting_weights(4.0 if predicted is None else 0.15)
    means, spreads = posterior(seen, odds, start, weights, 0)[:2]
    return np.clip(means, 0, ceilings), spreads


@float_kernel
def predict(
    seen: np.ndarray, features: np.ndarray, weights: np.ndarray, usual: np.ndarray
) -> np.ndarray:
    """The odds of each confidence: feature 0 plus a robust regression on the others.

    It is fitted to the first `len(weights)` candidates, and drawn toward the `usual` coefficients.
    """
    terms, fitted = len(usual), len(weights)
    coefficients, pull, weight = usual.copy(), np.empty(fitted), np.empty(fitted)
    system = np.empty((terms, terms + 1))
    for _ in range(3):
        odds = _odds(features, coefficients, fitted)
        for at in range(fitted):
            guess = odds[at] / (1 + odds[at])
            gradient, miss = guess * (1 - guess), seen[0, at] - guess
            spread = seen[1, at] + (0.3 * gradient) ** 2 + (guess - seen[3, at]) ** 2 * seen[4, at]
            trust = weights[at] * gradient / (spread + miss**2 / 8)
            pull[at], weight[at] = trust * miss, trust * gradient
        for i in range(terms):
            for j in range(i, terms + 1):
                total = 0.0
                if j < terms:
                    for at in range(fitted):
                        total += features[i + 1, at] * features[j + 1, at] * weight[at]
                    system[i, j] = system[j, i] = total + _PSEUDOCOUNT * (i == j)
                else:
                    for at in range(fitted):
                        total += features[i + 1, at] * pull[at]
                    system[i, j] = total + _PSEUDOCOUNT * (usual[i] - coefficients[i])
        for i in range(terms):  # Gauss-Jordan: LAPACK would cost an import of scipy
            for other in range(terms):
                factor = system[other, i] / system[i, i] * (other != i)
                for j in range(terms + 1):
                    system[other, j] -= factor * system[i, j]
        for i in range(terms):
            coefficients[i] += min(max(system[i, terms] / system[i, i], -1.0), 1.0)
    return _odds(features, coefficients, seen.shape[1])


@float_kernel
def _odds(features: np.ndarray, coefficients: np.ndarray, count: int) -> np.ndarray:
    odds = np.empty(count)
    for at in range(count):
        total = features[0, at]
        for i in range(len(coefficients)):
            total += coefficients[i] * features[i + 1, at]
        odds[at] = np.exp(min(max(total, -20.0), 8.0))
    return odds


@float_kernel
def posterior(
    seen: np.ndarray, odds: np.ndarray, start: np.ndarray, weights: np.ndarray, first: int
) -> np.ndarray:
    """For the candidates from `first` on: the count's mean and variance, and the confidence's.

    The components' weights are fitted, from `start`, to the first `len(weights)` candidates.
    """
    fitted, count = len(weights), len(odds)
    likelihoods = np.empty((fitted, _COMPONENTS), np.float32)
    bands = np.zeros(count, np.int64)
    for at in range(count):
        guess = odds[at] / (1 + odds[at])
        for edge in _BANDS:
            bands[at] += guess**2 > edge**2 * (seen[1, at] - seen[2, at] * (seen[0, at] - guess))
    components = np.empty((5, _COMPONENTS))
    for at in range(fitted):
        _try_components(seen, odds, at, components)
        for component in range(_COMPONENTS):
            likelihoods[at, component] = components[0, component]
    priors = _fit_weights(likelihoods, start, weights, bands)

    moments = np.empty((4, count - first))
    for at in range(first, count):
        _try_components(seen, odds, at, components)
        total = mean = square = prefix = prefix_square = 0.0
        for component in range(_COMPONENTS):
            chance = priors[bands[at], component] * components[0, component]
            total += chance
            mean += chance * components[1, component]
            square += chance * (components[1, component] ** 2 + components[2, component])
            prefix += chance * components[3, component]
            prefix_square += chance * (components[3, component] ** 2 + components[4, component])
        mean, prefix = mean / total, max(prefix / total, 0.1)
        variance = max(square / total - mean**2, 0.0)
        confidence = mean / prefix
        inherited = confidence**2 * max(prefix_square / total - prefix**2, 0.0)
        moments[0, at - first] = mean * seen[5, at]
        moments[1, at - first] = variance * seen[5, at] ** 2
        moments[2, at - first] = confidence
        moments[3, at - first] = max(variance - inherited, 0.0) / prefix**2
    return moments


@float_kernel
def _try_components(seen: np.ndarray, odds: np.ndarray, at: int, components: np.ndarray) -> None:
    """Under each component, a Kalman update of the candidate's count and of its prefix's.

    Fills the rows of `components`: the likelihood, then the mean and variance of each count, in
    units of the prefix's count.
    """
    observed, noise, growth = seen[0, at], seen[1, at], seen[2, at]
    slope, doubt, guess = seen[3, at], seen[4, at], odds[at]
    for component in range(_COMPONENTS):
        own = guess * _ODDS[component] + (component == _COMPONENTS - 1)
        confidence = own / (1 + own)
        width = (confidence * (1 - confidence) * _WIDTHS[component]) ** 2 * (1 + doubt)
        miss, lean = observed - confidence, (confidence - slope) * doubt
        # Counts are skewed as a Poisson's are: move the noise toward that of the supposed one.
        skewed = max(noise - growth * miss / 4, noise / 2)
        precision = 1 / ((confidence - slope) * lean + width + skewed)
        tie = confidence * lean + width
        components[0, component] = np.sqrt(skewed * precision)
        components[1, component] = confidence + tie * precision * miss
        components[2, component] = confidence**2 * doubt + width - tie**2 * precision
        components[3, component] = 1 + lean * precision * miss
        components[4, component] = doubt - lean**2 * precision
        # Student's t on 64 degrees of freedom: all but normal, and it needs no exponential.
        components[0, component] *= (1 / (1 + miss**2 * precision / 64)) ** 32
        components[0, component] += 1e-30


@float_kernel
def _fit_weights(
    likelihoods: np.ndarray, start: np.ndarray, weights: np.ndarray, bands: np.ndarray
) -> np.ndarray:
    priors = np.empty((len(_BANDS) + 1, _COMPONENTS), np.float32)
    for band in range(len(priors)):
        for component in range(_COMPONENTS):
            priors[band, component] = start[component]
    for _ in range(_ROUNDS):
        claims = np.zeros_like(priors)
        for at in range(len(weights)):
            band, total = bands[at], np.float32(1e-30)
            for component in range(_COMPONENTS):
                total += priors[band, component] * likelihoods[at, component]
            share = np.float32(weights[at]) / total
            for component in range(_COMPONENTS):
                claims[band, component] += share * likelihoods[at, component]
        for band in range(len(priors)):
            total = np.float32(0)
            for component in range(_COMPONENTS):
                priors[band, component] = (
                    priors[band, component] * claims[band, component]
                    + _PSEUDOCOUNT * start[component]
                )
                total += priors[band, component]
            for component in range(_COMPONENTS):
                priors[band, component] /= total
    return priors
