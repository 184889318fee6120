"""Association rules: the ways to split a frequent itemset into a confident "if" and "then"."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppfm.baskets.distortion import Distortion
from ppfm.baskets.granules import starts_of
from ppfm.baskets.lattice import Lattice, Table, chance_above, interval
from ppfm.errors import InputError, share, whole_number
from ppfm.kernels import kernel, popcount, trailing_zeros

MAX_RULES = 10_000_000
_SHARED = 0.9, 0.6  # how much of its variance an itemset shares with a prefix; with another subset
_CHUNK = 2**22  # rules made in one call, between which Ctrl-C is noticed


@dataclass(frozen=True, kw_only=True)
class RuleChoice:
    """Which rules are wanted. `Itemsets.rules` explains each field."""

    min_confidence: float = 0.5
    min_lift: float = 0
    left: Any = None
    right: Any = None
    anywhere: Any = None
    drop_redundant: bool = False
    max_rules: int = MAX_RULES

    def __post_init__(self) -> None:
        share(self.min_confidence, "The minimum confidence")
        whole_number(self.max_rules, "max_rules")
        if not isinstance(self.min_lift, int | float | np.number) or not self.min_lift >= 0:
            raise InputError(f"The minimum lift is {self.min_lift!r}. Give a number such as 1.5.")


def splits(lattice: Lattice, baskets: float, rows: np.ndarray, choice: RuleChoice) -> np.ndarray:
    """Three rows: the itemset, antecedent and consequent of each chosen rule from `rows`."""
    counts, sizes = lattice.counts.astype(float), lattice.sizes
    # Where a subset can have a lower count than its superset, a failed split may yet recover.
    least = counts if lattice.variances is None else _least_below(lattice)
    # Row r without its item j is row `links[firsts[r] + j]`.
    links, firsts = np.concatenate([each.ravel() for each in lattice.subsets]), starts_of(sizes)
    left, right, anywhere = (
        _holding(lattice, items) for items in (choice.left, choice.right, choice.anywhere)
    )
    rows = rows[left[rows] & right[rows] & anywhere[rows]]
    lift_per_count = (choice.min_lift - 1e-12) / baskets
    wanted = float(choice.min_confidence), lift_per_count, bool(choice.drop_redundant)
    found, total = [np.zeros((3, 0), np.int64)], 0
    while len(rows):
        room = np.empty((3, _CHUNK + 2 ** len(lattice.levels)), np.int64)
        done, made = _split(rows, links, firsts, counts, least, left, right, *wanted, room)
        rows, total = rows[done:], total + made
        found.append(room[:, :made])
        if total > choice.max_rules:
            raise InputError(
                f"There are more than {choice.max_rules:,} rules, which is the limit. Raise the "
                "minimum confidence or support, or the limit (max_rules=, --max-rules)."
            )
    return np.hstack(found)


@kernel
def _split(
    rows: np.ndarray,
    links: np.ndarray,
    firsts: np.ndarray,
    counts: np.ndarray,
    least: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    min_confidence: float,
    lift_per_count: float,
    drop_redundant: bool,
    rules: np.ndarray,
) -> tuple[int, int]:
    """Fill `rules` while there is room. Return how many rows were done, and rules were made.

    Both sides start as the whole itemset. Each item in turn, from the last, leaves one of them.
    `stayed` has a bit for each position whose item stayed in the antecedent.
    """
    made = 0
    for done, whole in enumerate(rows):
        size = firsts[whole + 1] - firsts[whole]
        if made + 2**size > rules.shape[1]:
            return done, made
        waiting = [(whole, whole, 0, size)]
        while waiting:
            antecedent, consequent, stayed, undecided = waiting.pop()
            while undecided and right[consequent]:
                undecided -= 1
                shorter = links[firsts[antecedent] + undecided]
                if left[shorter] and counts[whole] / least[shorter] >= min_confidence:
                    waiting.append((shorter, consequent, stayed, undecided))
                consequent = links[firsts[consequent] + undecided]
                stayed |= 1 << undecided
            confidence = counts[whole] / counts[antecedent]
            needed = max(min_confidence, lift_per_count * counts[consequent])
            if not right[consequent] or confidence < needed:
                continue
            if not drop_redundant or not _redundant(
                whole, antecedent, stayed, links, firsts, counts
            ):
                rules[0, made], rules[1, made], rules[2, made] = whole, antecedent, consequent
                made += 1
    return len(rows), made


@kernel
def _redundant(
    whole: int,
    antecedent: int,
    stayed: int,
    links: np.ndarray,
    firsts: np.ndarray,
    counts: np.ndarray,
) -> bool:
    """Whether a rule with the same consequent and part of the antecedent is as confident."""
    confidence = counts[whole] / counts[antecedent]
    waiting = [(whole, antecedent, stayed)]
    while waiting:
        whole, antecedent, removable = waiting.pop()
        earlier = 0  # only items before the one removed may go next, so no subset is met twice
        for place in range(popcount(np.uint64(removable))):
            position = trailing_zeros(np.uint64(removable ^ earlier))
            smaller, shorter = links[firsts[whole] + position], links[firsts[antecedent] + place]
            if shorter >= 0:
                if counts[smaller] / counts[shorter] >= confidence:
                    return True
                waiting.append((smaller, shorter, earlier))
            earlier |= 1 << position
    return False


def _holding(lattice: Lattice, items: Any) -> np.ndarray:
    """Whether each itemset holds one of `items`, if any are named. Row -1, the empty set, never."""
    if items is None:
        return np.append(np.ones(len(lattice), bool), False)
    is_one = isinstance(items, str | bytes) or not isinstance(items, Iterable)
    is_one = is_one or (isinstance(items, Hashable) and items in set(lattice.items))
    codes = [code for item in ([items] if is_one else items) for code in _codes_of(lattice, item)]
    is_named = np.isin(lattice.code_of_rank, codes)
    return np.concatenate([*(is_named[each.ranks].any(axis=1) for each in lattice.levels), [False]])


def _codes_of(lattice: Lattice, item: Hashable) -> list[int]:
    """The item itself or, as a person or a shell would type it, the same text in any case."""
    code_of = {each: at for at, each in enumerate(lattice.items)}  # numpy's == would unpack a tuple
    if isinstance(item, Hashable) and item in code_of:
        return [code_of[item]]
    typed = str(item).strip().casefold()
    if codes := [at for at, each in enumerate(lattice.items) if str(each).casefold() == typed]:
        return codes
    raise InputError(f"{item!r} is not among the items. Check its spelling against the itemsets.")


def _least_below(lattice: Lattice) -> np.ndarray:
    """The least count of each itemset and of its subsets."""
    least = lattice.counts.copy()
    for subsets, first in zip(lattice.subsets[1:], lattice.starts[1:], strict=False):
        own = least[first : first + len(subsets)]
        np.minimum(own, least[subsets].min(axis=1), out=own)
    return least


def measures(
    lattice: Lattice,
    baskets: float,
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


def significance(lattice: Lattice, baskets: float, rows: np.ndarray, rules: np.ndarray) -> Table:
    """Fisher's exact test that each rule's sides go together, with Bonferroni's correction.

    The correction counts every rule that the itemsets `rows` can form. Counting only those shown
    would let a stricter filter make the same rule look more significant.
    """
    from scipy.stats import hypergeom

    distinct, where = np.unique(lattice.counts[rules], axis=1, return_inverse=True)
    both, given, then = distinct
    p_values = hypergeom.sf(both - 1, baskets, given, then)[where.ravel()]
    examined = (2.0 ** lattice.sizes[rows] - 2).sum()
    return {"p_value": p_values, "p_adjusted": np.minimum(p_values * examined, 1)}


def uncertainty(
    lattice: Lattice, noise: Distortion | None, table: Table, whole: np.ndarray, least: float
) -> tuple[Table, np.ndarray]:
    """95% intervals of confidence and lift, and the chance that each confidence is `least` or more.

    Without `noise`, the counts' errors are taken to be independent.
    """
    relative = lattice.variances / lattice.counts**2  # variances
    sides = table["antecedents"], table["consequents"]
    both, given, then = (relative[rows] for rows in (whole, *sides))
    confidence, lift = table["confidence"], table["lift"]
    with_given, with_then, between_sides = (
        _covariances(lattice, noise, table, whole, relative) if noise else (0, 0, 0)
    )
    of_confidence = both + given - 2 * with_given
    of_lift = of_confidence + np.maximum(then - 2 * with_then + between_sides, 0)
    of_confidence, of_lift = of_confidence * confidence**2, of_lift * lift**2
    names = ["confidence_low", "confidence_high", "lift_low", "lift_high"]
    bounds = [*interval(confidence, of_confidence, most=1), *interval(lift, of_lift)]
    return dict(zip(names, bounds, strict=True)), chance_above(least, confidence, of_confidence)


def _covariances(
    lattice: Lattice, noise: Distortion, table: Table, whole: np.ndarray, relative: np.ndarray
) -> tuple[Any, Any, Any]:
    """Of the relative errors: the itemset's with each side's, and the two sides' together.

    An itemset's count errs together with its subsets', most of all with those that it was built
    from, and that part of the error cancels in a ratio. But one side's error reaches the whole
    only through baskets that hold the other side. Where the lift is high, few of the baskets that
    show a side falsely do, so little of that error cancels.
    """
    first, last = (np.concatenate([each.ranks[:, at] for each in lattice.levels]) for at in (0, -1))
    given, then, lift = table["antecedents"], table["consequents"], table["lift"]
    own_noise = noise.own_variance(lattice.sizes) / lattice.counts + 1e-300
    from_holders = np.minimum(own_noise, relative)
    # A count that is surer than its own noise allows rests on its subsets, and errs with them.
    counted = from_holders[whole] / own_noise[whole]
    passed_on = 1 - counted + counted / np.maximum(lift, 1)

    def with_whole(side: np.ndarray, other: np.ndarray) -> np.ndarray:
        smaller = np.minimum(relative[whole], relative[side])
        usual = np.where(last[side] < first[other], *_SHARED) * smaller
        from_others = relative[side] - from_holders[side]
        return np.minimum(usual, from_holders[side] + passed_on * from_others)

    between_sides = _SHARED[1] * lift * table["support"] * np.sqrt(relative[given] * relative[then])
    return with_whole(given, then), with_whole(then, given), between_sides
