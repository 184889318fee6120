"""Publishing frequent itemsets with differential privacy for each customer, or for each basket.

`publish` hands the baskets to a `Curator`. All else here sees only the curator's noisy answers, so
the constants below affect accuracy and not privacy. They were chosen on generated data.
"""

import logging
import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ppfm.baskets import mechanisms
from ppfm.baskets.baskets import Baskets
from ppfm.baskets.candidates import Candidates, Level, join
from ppfm.baskets.counters.counter import Counter
from ppfm.baskets.counters.customers import People
from ppfm.baskets.itemsets import Itemsets
from ppfm.baskets.lattice import Lattice
from ppfm.baskets.mechanisms import MOST_ITEMS, SMALLEST_DELTA, UNIT, Curator, noise_scale
from ppfm.baskets.mining import Threshold, level_wise
from ppfm.baskets.prior import shrink_counts
from ppfm.baskets.reconstruction import Estimates
from ppfm.baskets.responses import finder, public_catalogue, public_name
from ppfm.baskets.rows import Rows
from ppfm.baskets.shrinkage import reconcile
from ppfm.errors import InputError, Seed, random_source, share, whole_number

log = logging.getLogger("ppfm")

DEFAULT_DELTA = 1e-6
MAX_CANDIDATES = 2_000_000  # of one size; exact noise for so many takes about a minute
_SECRET = "Keep such exact numbers out of the release."

# Shares of the whole budget.
_FOR_PEOPLE, _FOR_SURVEY = 0.02, 0.01
_FOR_SELECTION = (0.08, 0.08), (0.25, 0.65)  # in two rounds: at most, and if items would be lost
_LEAST_FOR_SELECTION = 0.04  # since the buyers of some items weigh far less than the average
# Shares of what is left when a size of itemset begins.
_FOR_FIRST_ROUND, _FOR_SELECTED_ITEMS = 0.33, 0.04  # selection has counted these once already
_FOR_ONE_SIZE = 0.55, 0.9  # both rounds, at least and at most
_FOR_HISTOGRAM = 0.1  # of each round
_NEAR = 0.65  # a count of this share of the threshold may yet turn out to be frequent
_IN_DOUBT = 1.6  # a candidate within so many standard errors of the threshold is asked about again
_OWN_LIFT, _SHARED_LIFT = 0.35, 0.2  # the spread of an itemset's own lift, and of a subset's
_UNEVEN = 0.25  # how much itemsets differ in mean weight, relative to how much their holders do
_BIAS_COST = 2.3  # bias does more harm than noise of its size, since asking again repeats it
_INHERITED = 3  # the weight of the subsets' errors in a variance, for intervals that cover 95%
# Counts, in units of the noise that the whole budget would buy.
_REFUSED, _ADVISED = 12, 30  # a threshold below the first is refused, and the second is advised
_UNSEEN = 2  # what huge baskets may add, hidden in a histogram's noise


def publish(
    baskets: Any,
    min_support: float,
    *,
    epsilon: float = 1.0,
    delta: float | None = None,
    items: Iterable[Hashable] | None = None,
    max_size: int | None = None,
    seed: Seed = None,
) -> Itemsets:
    """Estimate the frequent itemsets, with (ε, δ)-differential privacy for the whole result.

    It protects each customer if the baskets name their customers, and otherwise each basket.
    `delta` defaults to one in a million, or to a tenth of one over the number of people if that is
    less. `items` is a public catalogue; without one, part of the budget goes to choosing the items.
    A run with a `seed` is not private.

    >>> found = publish([["tea", "milk"], ["tea"], ["jam"], []] * 2000, min_support=0.2)
    >>> len(found), found.guarantee.epsilon, found.guarantee.unit
    (4, 1.0, 'basket')
    """
    min_support = check_arguments(min_support, epsilon, delta, max_size)
    baskets = Baskets(baskets)
    unit = "basket" if baskets.origin.customers is None else "customer"
    budget = mechanisms.Budget(epsilon, None if seed is None else random_source(seed))
    names, curator = _hand_over(baskets, items, budget)

    rho = _FOR_PEOPLE * budget.rho
    people = max(curator.count_people(rho), 1)
    small_enough = float(Context(1, ROUND_FLOOR).divide(1, 10 * people))
    delta = delta or max(min(small_enough, DEFAULT_DELTA), SMALLEST_DELTA)
    budget.settle(delta)
    if delta * people > 1:
        log.warning(f"So large a delta may expose some {unit}s. Keep it below {small_enough:g}.")
    least = max(min_support * people, 1)
    codes, evidence, reach = np.arange(len(names)), None, 0.0
    if items is None:
        codes, evidence, reach = _select_items(curator, least)
    noise = noise_scale(1, budget.rho)
    if least < _REFUSED * noise:
        advice = _advice(max(_ADVISED * noise, reach) / people)
        raise InputError(f"There are too few {unit}s to publish at this support. {advice}")

    curator.keep_items(codes)
    counter = _PrivateCounter(curator, len(codes), people, least, max_size, evidence)
    cutoff = Threshold(min_support, people)
    frequent, levels, _ = level_wise(counter, counter.estimate, cutoff, max_size)
    reconcile(levels)
    for _, _, counts, variances in levels:  # a support is a share of a noisy number
        np.minimum(counts, people, out=counts)
        variances += (counts / people * noise_scale(1, rho)) ** 2 + (_UNSEEN * noise) ** 2

    lattice = Lattice(tuple(names[code] for code in codes), frequent, tuple(levels))
    found = Itemsets(
        people,
        None,
        None,
        lattice,
        *cutoff.choose(lattice, settled=False),
        baskets.origin.file,
        guarantee=mechanisms.Guarantee(float(epsilon), float(delta), unit, private=seed is None),
        unit=unit,
        complete=len(levels) != max_size,
    )
    if reach > 1.25 * least:
        log.warning(
            "Frequent items may be missing, since too few people bought them to name them safely. "
            f"A public catalogue (items=, --items) avoids that. {_advice(reach / people)}"
        )
    elif (found.expected_false or 0) > len(found) / 4:
        log.warning(f"Over a quarter of these itemsets may be false. {_advice(2 * min_support)}")
    return found


def check_arguments(
    min_support: float, epsilon: float, delta: float | None = None, max_size: int | None = None
) -> float:
    """Refuse what `publish` cannot take, and return the minimum support."""
    _check_range("epsilon", epsilon, 0.01, 100)
    if delta is not None:
        _check_range("delta", delta, SMALLEST_DELTA, 1e-3)
    if max_size is not None:
        whole_number(max_size, "The maximum size")
    return share(min_support, "The minimum support", zero=False)


def _check_range(name: str, value: Any, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} is {value!r}. Give a number from {low:g} to {high:g}.")


def _hand_over(
    baskets: Baskets, items: Iterable[Hashable] | None, budget: mechanisms.Budget
) -> tuple[list[Hashable], Curator]:
    """The name of each item code, and the curator of the baskets in those codes."""
    if baskets.distortion:
        raise InputError("These baskets are distorted. Publish from the plain ones, or use mine.")
    if baskets.origin.renamed:
        raise InputError(
            "These items were renamed from the data itself, which no guarantee covers. Read the "
            "file without label= (--label), and put in public names afterwards."
        )
    # An item's code depends on its own label, and never on which spelling is the commonest.
    bought = list(map(public_name, baskets.items))
    if items is None:
        names = sorted(set(filter(_can_be_named, bought)), key=repr)
        code_of = {name: code for code, name in enumerate(names)}
        codes = np.array([code_of.get(name, -1) for name in bought], np.int64)
    else:
        names = public_catalogue(items)
        codes = np.fromiter(map(finder(names), bought), np.int64)
    if missing := np.count_nonzero(codes < 0):
        log.warning(f"Left out {missing:,} items that are unlisted or cannot be named. {_SECRET}")
    customers = baskets.origin.customers
    if customers is not None and (nameless := np.count_nonzero(customers < 0)):
        log.warning(f"Left out {nameless:,} baskets that name no customer. {_SECRET}")
    people = People.of(baskets.source, customers)
    people = people.recoded(np.flatnonzero(codes >= 0), codes[codes >= 0], len(names))
    return names, Curator(people, budget)


def _can_be_named(name: Hashable) -> bool:
    """Other types have no one form, and a reader may take "" for padding or for an item."""
    if isinstance(name, tuple):
        return all(map(_can_be_named, name))
    return isinstance(name, str | int | float) and name != ""


def _advice(support: float) -> str:
    lead = f"Try a minimum support of {support:.2g}," if support < 1 else "Collect more data,"
    return f"{lead} or raise epsilon."


class _Evidence(NamedTuple):
    """Estimates of counts, each with independent noise and with the doubt that clipping leaves."""

    counts: np.ndarray
    variances: np.ndarray
    biases: np.ndarray  # standard errors, as shares of the counts

    def pooled(self, rows: np.ndarray, other: "_Evidence", least: float) -> "_Evidence":
        """With `other` averaged into those rows. Biases are taken to point the same way."""
        own, result = _Evidence(*np.array(self)[:, rows]), np.array(self)
        scale = np.maximum(other.counts, least)
        errors = [each.variances + (each.biases * scale) ** 2 for each in (own, other)]
        new = errors[0] / sum(errors)
        result[:, rows] = (
            (1 - new) * own.counts + new * other.counts,
            (1 - new) ** 2 * own.variances + new**2 * other.variances,
            (1 - new) * own.biases + new * other.biases,
        )
        return _Evidence(*result)


class _Holdings:
    """How many of `most` itemsets people hold, as far as a noisy histogram tells.

    Bins that stand out of the noise are believed. The others are filled in from log-normal curves,
    each weighed by its fit, so that noise in the empty bins is not taken for huge baskets.
    """

    def __init__(self, histogram: np.ndarray, rho: float, most: int) -> None:
        edges, noise = mechanisms.bin_edges(most), noise_scale(1, rho)
        self.most, self.held = most, np.sqrt((edges[:-1] + 1) * edges[1:])
        logs = np.log(self.held)
        centres, widths = np.meshgrid(np.linspace(-2, logs[-1], 24), [0.3, 0.6, 0.9, 1.2, 1.6])
        curves = np.exp(-(((logs - centres.reshape(-1, 1)) / widths.reshape(-1, 1)) ** 2) / 2)
        curves /= curves.sum(axis=1, keepdims=True)
        precisions = 1 / (noise**2 + (0.2 * histogram) ** 2)
        heights = curves @ (precisions * histogram) / (curves**2 @ precisions)
        curves *= np.maximum(heights, 1)[:, None]
        misfits = (curves - histogram) ** 2 @ precisions
        self.chances = np.exp((misfits.min() - misfits) / 2)
        self.chances /= self.chances.sum()
        filled = np.minimum(curves, np.maximum(histogram, 0) + 2 * noise)
        self.people = np.where(histogram > 3.5 * noise, histogram, filled)  # a row for each curve

    def clipping(self, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each bound, the share of a count that clipping keeps, and its relative error."""
        weights = np.minimum(bounds / np.sqrt(self.held)[:, None], 1)
        # Whoever holds most of the itemsets holds the rare ones too, and those matter less.
        shares = self.people * self.held / (1 + self.held / self.most)
        shares /= shares.sum(axis=1, keepdims=True)
        kept = self.chances @ shares @ weights
        between_curves = self.chances @ (shares @ weights - kept) ** 2
        between_people = np.maximum(self.chances @ shares @ weights**2 - kept**2, 0)
        # Within a bin, weights differ by a factor of up to √2, which is a standard error of 10%.
        within_bins = (self.chances @ shares) ** 2 @ (0.1 * weights * (weights < 1)) ** 2
        return kept, np.sqrt(between_curves + _UNEVEN**2 * between_people + within_bins) / kept

    def generous_limit(self) -> int:
        """A number of itemsets that hardly anybody exceeds."""
        running = np.cumsum(self.chances @ self.people * np.sqrt(self.held))
        return min(int(4 * self.held[np.searchsorted(running, 0.98 * running[-1])]), self.most)


def _select_items(curator: Curator, least: float) -> tuple[np.ndarray, _Evidence, float]:
    """The items that may be named, their counts, and the count at which half of all items pass.

    In the second round, people spend no weight on the items that passed the first.
    """
    budget, codes, parts = curator.budget, np.zeros(0, np.int64), []
    for limits, delta in zip(_FOR_SELECTION, (budget.delta / 4, budget.delta / 2), strict=True):
        rho = _FOR_SURVEY * budget.rho
        holdings = _Holdings(curator.survey_items(codes, rho), rho, MOST_ITEMS)
        most, ((kept,), (bias,)) = holdings.generous_limit(), holdings.clipping(np.ones(1))
        scales = mechanisms.threshold_in_scales(most, delta)
        enough = max((scales / (_NEAR * least * kept)) ** 2 / 2, _LEAST_FOR_SELECTION * budget.rho)
        barely = enough * _NEAR**2  # with which half of the items at the threshold pass
        rho = min(enough, np.clip(barely / budget.rho, *limits) * budget.rho)
        passed, counts = curator.select_items(codes, most, rho, delta)
        codes, noise = np.append(codes, passed), noise_scale(1, rho) / kept
        parts.append(np.broadcast_arrays(counts / kept, noise**2, bias))
        if rho == enough:
            break
    return codes, _Evidence(*np.hstack(parts)), scales * noise


@dataclass
class _PrivateCounter(Counter):
    """For the level-wise miner: lists the candidates, and asks the curator to estimate them."""

    curator: Curator
    items: int
    people: int
    least: float
    max_size: int | None
    selection: _Evidence | None

    def __post_init__(self) -> None:
        # The miner is shown only empty baskets, as many as the noisy number of people.
        blank = Rows(np.broadcast_to(0, self.people + 1), np.zeros(0, np.int32), self.items)
        super().__init__(blank, is_plain=False, threads=1)

    def count_items(self) -> np.ndarray:
        return np.arange(self.items)

    def focus(self, codes: np.ndarray, counts: np.ndarray) -> None:
        self.curator.keep_items(codes)

    def count(self, candidates: Candidates) -> np.ndarray:
        if len(candidates) > MAX_CANDIDATES:
            raise InputError(
                f"There are more than {MAX_CANDIDATES:,} candidates of size {candidates.size}, "
                "which is the limit. Raise the minimum support, or set a maximum size."
            )
        return candidates.select(np.arange(len(candidates))).ranks

    def estimate(self, observed: np.ndarray, subsets: np.ndarray, below: Estimates) -> Estimates:
        """Ask about every candidate, and then again about those in doubt.

        People hold few of the latter, so that the second answers need less noise.
        """
        if not len(subsets):  # no item was selected
            return Estimates(np.zeros(0), np.zeros(0))
        level, budget = Level(observed.reshape(subsets.shape), subsets), self.curator.budget
        size, at_start = subsets.shape[1], budget.left
        selection = self.selection if size == 1 else None
        part = _FOR_SELECTED_ITEMS if selection and self.max_size != 1 else _FOR_FIRST_ROUND
        evidence = self._ask(level.ranks, at_start * part)
        if selection:
            evidence = selection.pooled(observed, evidence, self.least)
        first = self._shrink(evidence, subsets, below)
        distances = np.abs(first.counts - self.least) / first.slack  # in standard errors
        rows = np.flatnonzero(distances <= max(_IN_DOUBT, distances.min()))
        if size == self.max_size:
            part = 1
        elif size == 1:  # enough to bring the noise down to a quarter of the threshold
            enough = part * evidence.variances.mean() / (self.least / 4) ** 2
            part = np.clip(enough, part + _FOR_SELECTED_ITEMS, _FOR_ONE_SIZE[1])
        else:
            part = self._part_of_budget(level, first)
        again = self._ask(level.ranks[rows], budget.left - at_start * (1 - part))
        return self._shrink(evidence.pooled(rows, again, self.least), subsets, below)

    def _ask(self, itemsets: np.ndarray, rho: float) -> _Evidence:
        """One round, clipped where noise and bias together are least, and scaled back up."""
        histogram = self.curator.survey(itemsets, rho * _FOR_HISTOGRAM)
        holdings = _Holdings(histogram, rho * _FOR_HISTOGRAM, len(itemsets))
        bounds, rho = np.geomspace(1, math.sqrt(len(itemsets)), 24), rho * (1 - _FOR_HISTOGRAM)
        kept, biases = holdings.clipping(bounds)
        noises = noise_scale(1, rho) * bounds / kept
        best = np.argmin(np.hypot(noises, _BIAS_COST * biases * self.least))
        counts = self.curator.count(itemsets, math.ceil(bounds[best] * UNIT), rho) / kept[best]
        return _Evidence(*np.broadcast_arrays(counts, noises[best] ** 2, biases[best]))

    def _shrink(self, evidence: _Evidence, subsets: np.ndarray, below: Estimates) -> Estimates:
        """Draw the counts toward what their subsets predict. The summaries are confidences."""
        ceilings, predicted = np.array(self.people), None
        if subsets.shape[1] > 1:
            ceilings, predicted = _predict(subsets, below)
            predicted *= _shared_lifts(evidence, predicted, subsets, below)
            predicted = np.minimum(predicted, 0.99 * ceilings)
        counts, variances = shrink_counts(evidence.counts, evidence.variances, ceilings, predicted)
        # The median makes the fewest mistakes, and lies below the mean as a log-normal's does.
        counts /= np.sqrt(1 + variances / np.maximum(counts, self.least) ** 2)
        counts, variances = np.maximum(counts, 1e-3), np.maximum(variances, 1e-6)
        # The more that a count rests on its subsets, the more of their error it inherits.
        leaning = np.maximum(1 - variances / evidence.variances, 0)
        inherited = leaning**2 * (below.variances / below.counts**2)[subsets].mean(axis=1)
        # Commoner itemsets have more typical holders, so clipping's bias is relatively smaller.
        biased = evidence.biases**2 * np.sqrt(self.least / np.maximum(counts, self.least))
        variances += (_INHERITED * inherited + biased) * counts**2
        confidences = counts[:, None] / below.counts[subsets]
        return Estimates(counts, variances, summaries=confidences, slack=np.sqrt(variances))

    def _part_of_budget(self, level: Level, estimates: Estimates) -> float:
        """The share of what is left that this size deserves: less, if the next looks large."""
        rows = np.flatnonzero(estimates.counts + estimates.slack >= self.least)
        candidates = join(Level(level.ranks[rows], level.subsets[rows]))
        ceilings, predicted = _predict(candidates.subsets, estimates.take(rows))
        ahead = np.sum(np.sqrt(ceilings * predicted) >= _NEAR * self.least)
        growth = (ahead + 1) / (np.sum(estimates.counts >= _NEAR * self.least) + 1)
        return float(np.clip(1 / (1 + growth ** (2 / 3)), *_FOR_ONE_SIZE))


def _shared_lifts(
    evidence: _Evidence, predicted: np.ndarray, subsets: np.ndarray, below: Estimates
) -> np.ndarray:
    """A factor for each prediction, from the other candidates that share a subset with it.

    An item that is bought in large baskets, or was counted too low, lifts all its pairs. The lifts
    are fitted in logarithms by a robust ridge regression, without the candidate's own count.
    """
    assert below.variances is not None
    ridges = 1 / (below.variances / below.counts**2 + _SHARED_LIFT**2)[subsets]
    lifts = np.zeros(subsets.shape)
    for _ in range(3):
        expected = predicted * np.exp(lifts.sum(axis=1))
        misses = evidence.counts - expected
        weights = expected / (evidence.variances + (_OWN_LIFT * expected) ** 2 + misses**2 / 8)
        precisions = np.broadcast_to((weights * expected)[:, None], subsets.shape)
        pull, precision = (
            np.bincount(subsets.ravel(), own.ravel())[subsets] - own
            for own in ((weights * misses)[:, None] + precisions * lifts, precisions)
        )
        lifts += 0.7 * (np.clip(pull / (precision + ridges), -1, 1) - lifts)
    return np.exp(lifts.sum(axis=1))


def _predict(subsets: np.ndarray, below: Estimates) -> tuple[np.ndarray, np.ndarray]:
    """A ceiling for each candidate's count, and a prediction, both from its rarest subset.

    The item that this subset lacks is taken to be as likely as in the best of the other subsets.
    """
    assert below.summaries is not None and below.variances is not None
    lacking = below.counts[subsets].argmin(axis=1, keepdims=True)
    others = np.arange(subsets.shape[1] - 1)
    others = others + (others >= lacking)
    places = lacking - (lacking > others)  # of the lacking item, within each other subset
    confidences = below.summaries[np.take_along_axis(subsets, others, 1), places].max(axis=1)
    rarest = np.take_along_axis(subsets, lacking, 1)[:, 0]
    counts = below.counts[rarest]
    return counts + 2 * np.sqrt(below.variances[rarest]), counts * np.minimum(confidences, 0.99)
