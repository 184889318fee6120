"""Association rules: the ways to split a frequent itemset into a confident "if" and "then"."""

from numbers import Real

import numpy as np

from ppfm.baskets.distortion import Distortion
from ppfm.baskets.lattice import Lattice, Table
from ppfm.baskets.results.intervals import chance_above, interval
from ppfm.errors import InputError, whole_number

MAX_RULES = 10_000_000
_SHARED = 0.9, 0.6  # how much of its variance an itemset shares with a prefix; with another subset
_CHUNK = 2**22  # splits in hand at a time, at most


def check_confidence(least: object) -> None:
    if isinstance(least, bool) or not isinstance(least, Real) or not 0 <= float(least) <= 1:
        raise InputError(
            f"The minimum confidence is {least!r}. Give a share from 0 to 1, such as 0.5."
        )


def splits(
    lattice: Lattice, rows: np.ndarray, min_confidence: float, max_rules: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The itemset, antecedent and consequent of each rule from `rows`, the most confident first."""
    check_confidence(min_confidence)
    whole_number(max_rules, "max_rules")
    counts = lattice.counts
    # Where a subset can have a lower count than its superset, a failed split may yet recover.
    best = counts if counts.dtype.kind == "i" else _least_below(lattice)
    links = np.concatenate([subsets.ravel() for subsets in lattice.subsets])
    sizes = lattice.sizes
    first_link = np.cumsum(sizes) - sizes

    found, total = [np.zeros((3, 0), np.int64)], 0
    rows = rows[sizes[rows] > 1]
    # Each item in turn leaves the antecedent or the consequent, which both start whole.
    work = [
        (np.tile(rows[sizes[rows] == size], (3, 1)), size) for size in set(sizes[rows].tolist())
    ]
    while work:
        states, undecided = work.pop()
        whole, antecedent, consequent = states
        if not undecided:
            sure = (consequent >= 0) & (counts[whole] / counts[antecedent] >= min_confidence)
            found.append(states.compress(sure, axis=1))
            if (total := total + found[-1].shape[1]) > max_rules:
                raise InputError(
                    f"There are more than {max_rules:,} rules, which is the limit. Raise the "
                    "minimum confidence or support, or the limit (max_rules=, --max-rules)."
                )
            continue
        smaller = links[first_link[antecedent] + undecided - 1]
        hopeful = (smaller >= 0) & (counts[whole] / best[smaller] >= min_confidence)
        stays = [whole, antecedent, links[first_link[consequent] + undecided - 1]]
        leaves = np.compress(hopeful, [whole, smaller, consequent], axis=1)
        states = np.hstack([stays, leaves])
        work += [
            (states[:, at : at + _CHUNK], undecided - 1) for at in range(0, len(states.T), _CHUNK)
        ]
    states = np.hstack(found)
    order = np.argsort(-counts[states[0]] / counts[states[1]], kind="stable")
    whole, antecedent, consequent = states.take(order, axis=1)
    return whole, antecedent, consequent


def _least_below(lattice: Lattice) -> np.ndarray:
    """The least count of each itemset and of its subsets."""
    least = lattice.counts.copy()
    for subsets, first in zip(lattice.subsets[1:], lattice.starts[1:], strict=False):
        own = least[first : first + len(subsets)]
        np.minimum(own, least[subsets].min(axis=1), out=own)
    return least


def measures(
    lattice: Lattice,
    baskets: int,
    whole: np.ndarray,
    antecedent: np.ndarray,
    consequent: np.ndarray,
) -> Table:
    """The columns of mlxtend's `association_rules`."""
    both, given, then = (lattice.counts[rows] / baskets for rows in (whole, antecedent, consequent))
    confidence = lattice.counts[whole] / lattice.counts[antecedent]
    leverage = both - given * then
    return {
        "antecedents": antecedent,
        "consequents": consequent,
        "antecedent support": given,
        "consequent support": then,
        "support": both,
        "confidence": confidence,
        "lift": confidence / then,
        "representativity": np.ones(len(whole)),  # the share of baskets with no missing value
        "leverage": leverage,
        "conviction": _divide(1 - then, np.maximum(1 - confidence, 0), np.inf),
        "zhangs_metric": _divide(
            leverage, np.maximum(both * (1 - given), given * (then - both)), 0
        ),
        "jaccard": both / (given + then - both),
        "certainty": _divide(confidence - then, 1 - then, 0),
        "kulczynski": (confidence + both / then) / 2,
    }


def _divide(top: np.ndarray, bottom: np.ndarray, otherwise: float) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), float(otherwise)), where=bottom != 0)


def uncertainty(
    lattice: Lattice, noise: Distortion, table: Table, whole: np.ndarray, min_confidence: float
) -> tuple[Table, np.ndarray]:
    """95% intervals of confidence and lift, and the chance that each confidence is high enough.

    An itemset's count errs together with its subsets', most of all with those that it was built
    from, and that part of the error cancels in a ratio. But one side's error reaches the whole
    only through baskets that hold the other side. Where the lift is high, few of the baskets that
    show a side falsely do, so little of that error cancels.
    """
    doubts = lattice.variances / lattice.counts**2
    first, last = (np.concatenate([each.ranks[:, at] for each in lattice.levels]) for at in (0, -1))
    sides = table["antecedents"], table["consequents"]
    both, given, then = (doubts[rows] for rows in (whole, *sides))
    confidence, lift = table["confidence"], table["lift"]
    own_noise = noise.own_variance(lattice.sizes) / lattice.counts + 1e-300
    from_holders = np.minimum(own_noise, doubts)
    # A count that is surer than its own noise allows rests on its subsets, and errs with them.
    counted = from_holders[whole] / own_noise[whole]
    passed_on = 1 - counted + counted / np.maximum(lift, 1)

    def shared(side: np.ndarray, other: np.ndarray) -> np.ndarray:
        usual = np.where(last[side] < first[other], *_SHARED) * np.minimum(both, doubts[side])
        from_others = doubts[side] - from_holders[side]
        return np.minimum(usual, from_holders[side] + passed_on * from_others)

    with_given, with_then = 2 * shared(*sides), 2 * shared(*sides[::-1])
    of_confidence = both + given - with_given
    between_sides = _SHARED[1] * lift * table["support"] * np.sqrt(given * then)
    of_lift = np.maximum(of_confidence + then - with_then + between_sides, of_confidence) * lift**2
    of_confidence *= confidence**2
    names = ["confidence_low", "confidence_high", "lift_low", "lift_high"]
    bounds = [*interval(confidence, of_confidence, most=1), *interval(lift, of_lift)]
    return dict(zip(names, bounds, strict=True)), chance_above(
        min_confidence, confidence, of_confidence
    )
