"""Association rules: the ways to split a frequent itemset into a confident "if" and "then"."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ppfm.baskets.distortion import Distortion
from ppfm.baskets.lattice import Columns, Lattice
from ppfm.errors import InputError, share, whole_number
from ppfm.kernels import kernel, popcount, trailing_zeros

_SHARED = 0.7  # the covariance of two nested itemsets' relative errors, over the lesser variance
_CHUNK = 2**20  # rules made in one call, between which Ctrl-C is noticed


@dataclass(frozen=True, kw_only=True)
class RuleChoice:
    """Which rules are wanted. `Itemsets.rules` explains each field."""

    min_confidence: float = 0.5
    min_lift: float = 0
    left: Any = None
    right: Any = None
    anywhere: Any = None
    drop_redundant: bool = False
    p_values: bool = False
    sort_by: str = "confidence"
    max_rules: int = 10_000_000

    def __post_init__(self) -> None:
        share(self.min_confidence, "The minimum confidence")
        whole_number(self.max_rules, "max_rules")
        if not isinstance(self.min_lift, int | float | np.number) or not self.min_lift >= 0:
            raise InputError(f"The minimum lift is {self.min_lift!r}. Give a number such as 1.5.")


class _Search(NamedTuple):
    """What the search knows of each row of the lattice, and what it asks of a rule."""

    subsets: np.ndarray
    sizes: np.ndarray
    counts: np.ndarray
    least: np.ndarray  # the lowest count of the itemset and its subsets
    may_be_left: np.ndarray
    may_be_right: np.ndarray
    min_confidence: float
    lift_per_count: float  # times the consequent's count, the confidence that gives enough lift
    drop_redundant: bool


def splits(lattice: Lattice, baskets: float, rows: np.ndarray, choice: RuleChoice) -> np.ndarray:
    """Three rows: each chosen rule's itemset, antecedent and consequent, most confident first."""
    counts = lattice.counts.astype(float)
    least = np.append(counts, np.inf)
    if lattice.variances is not None:  # only an estimate can be below a superset's
        for span in lattice.spans:
            least[span] = np.minimum(least[span], least[lattice.subsets[span]].min(axis=1))
    left, right = _holding(lattice, choice.left), _holding(lattice, choice.right)
    rows = rows[(left & right & _holding(lattice, choice.anywhere))[rows]]
    lift_per_count = (choice.min_lift - 1e-12) / baskets
    wanted = float(choice.min_confidence), lift_per_count, bool(choice.drop_redundant)
    search = _Search(lattice.subsets, lattice.sizes, counts, least, left, right, *wanted)
    found = [np.zeros((3, 0), np.int64)]
    while len(rows):
        room = np.empty((3, _CHUNK + 2 ** len(lattice.levels)), np.int64)
        done, made = _split(search, rows, room)
        rows = rows[done:]
        found.append(room[:, :made])
        if sum(part.shape[1] for part in found) > choice.max_rules:
            raise InputError(
                f"There are more than {choice.max_rules:,} rules, which is the limit. Raise the "
                "minimum confidence or support, or the limit (max_rules=, --max-rules)."
            )
    rules = np.hstack(found)
    return rules.take(np.argsort(-counts[rules[0]] / counts[rules[1]], kind="stable"), axis=1)


@kernel
def _split(search: _Search, rows: np.ndarray, rules: np.ndarray) -> tuple[int, int]:
    """Fill `rules` while there is room. Return how many rows were done, and rules were made.

    Both sides start as the whole itemset. Each item in turn, from the last, leaves one of them.
    `stayed` has a bit for each position whose item stayed in the antecedent.
    """
    subsets, counts, least = search.subsets, search.counts, search.least
    made = 0
    for done, whole in enumerate(rows):
        if made + 2 ** search.sizes[whole] > rules.shape[1]:
            return done, made
        waiting = [(whole, whole, 0, search.sizes[whole])]
        while waiting:
            antecedent, consequent, stayed, undecided = waiting.pop()
            while undecided and search.may_be_right[consequent]:
                undecided -= 1
                shorter = np.int64(subsets[antecedent, undecided])
                is_hopeful = counts[whole] / least[shorter] >= search.min_confidence
                if is_hopeful and search.may_be_left[shorter]:
                    waiting.append((shorter, consequent, stayed, undecided))
                consequent = subsets[consequent, undecided]
                stayed |= 1 << undecided
            needed = max(search.min_confidence, search.lift_per_count * counts[consequent])
            if not search.may_be_right[consequent] or counts[whole] / counts[antecedent] < needed:
                continue
            if not (search.drop_redundant and _is_redundant(search, whole, antecedent, stayed)):
                rules[0, made], rules[1, made], rules[2, made] = whole, antecedent, consequent
                made += 1
    return len(rows), made


@kernel
def _is_redundant(search: _Search, whole: int, antecedent: int, stayed: int) -> bool:
    """Whether a rule with the same consequent and part of the antecedent is as confident."""
    subsets, counts = search.subsets, search.counts
    confidence = counts[whole] / counts[antecedent]
    waiting: list[Any] = [(whole, antecedent, stayed)]
    while waiting:
        whole, antecedent, removable = waiting.pop()
        earlier = 0  # only items before the one removed may go next, so no subset is met twice
        for place in range(popcount(np.uint64(removable))):
            position = trailing_zeros(np.uint64(removable ^ earlier))
            smaller, shorter = subsets[whole, position], subsets[antecedent, place]
            if shorter >= 0:
                if counts[smaller] / counts[shorter] >= confidence:
                    return True
                waiting.append((np.int64(smaller), np.int64(shorter), earlier))
            earlier |= 1 << position
    return False


def _holding(lattice: Lattice, items: Any) -> np.ndarray:
    """Whether each itemset holds one of `items`, if any are named. Row -1, the empty set, never."""
    if items is None:
        return np.append(np.ones(len(lattice), bool), False)
    code_of = {item: code for code, item in enumerate(lattice.items)}
    is_one = isinstance(items, str | bytes) or not isinstance(items, Iterable)
    is_one = is_one or (isinstance(items, Hashable) and items in code_of)
    codes = [code for item in ([items] if is_one else items) for code in _codes_of(item, code_of)]
    is_named = np.isin(lattice.code_of_rank, codes)
    return np.concatenate([*(is_named[each.ranks].any(axis=1) for each in lattice.levels), [False]])


def _codes_of(item: Any, code_of: dict[Hashable, int]) -> list[int]:
    """The item itself or, as a person or a shell would type it, the same text in any case."""
    if isinstance(item, Hashable) and item in code_of:
        return [code_of[item]]
    typed = str(item).strip().casefold()
    if codes := [code for each, code in code_of.items() if str(each).casefold() == typed]:
        return codes
    raise InputError(f"{item!r} is not among the items. Check its spelling against the itemsets.")


def measures(lattice: Lattice, baskets: float, rules: np.ndarray) -> Columns:
    """The columns of mlxtend's `association_rules`."""
    whole, antecedent, consequent = rules
    both, given, then = (lattice.counts[rows] / baskets for rows in rules)
    confidence = lattice.counts[whole] / lattice.counts[antecedent]
    leverage = both - given * then
    zhang = _divide(leverage, np.maximum(both * (1 - given), given * (then - both)), 0)
    return {
        "antecedents": antecedent,
        "consequents": consequent,
        "antecedent support": given,
        "consequent support": then,
        "support": both,
        "confidence": confidence,
        "lift": confidence / then,
        "representativity": np.ones(len(both)),  # the share of baskets with no missing value
        "leverage": leverage,
        "conviction": _divide(1 - then, np.maximum(1 - confidence, 0), np.inf),
        "zhangs_metric": zhang,
        "jaccard": both / (given + then - both),
        "certainty": _divide(confidence - then, 1 - then, 0),
        "kulczynski": (confidence + both / then) / 2,
    }


def _divide(top: np.ndarray, bottom: np.ndarray, otherwise: float) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(len(top), float(otherwise)), where=bottom != 0)


def significance(lattice: Lattice, baskets: float, rows: np.ndarray, rules: np.ndarray) -> Columns:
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


def variances(lattice: Lattice, noise: Distortion | None, rules: np.ndarray, lift: Any) -> tuple:
    """The variances of the relative errors of each rule's confidence and lift.

    After distortion an itemset's count errs together with each side's, and that part of the error
    cancels in a ratio. But a side's error reaches the itemset only through baskets that hold the
    other side. Where the lift is high, few of the baskets that falsely show the side do.
    """
    relative = lattice.variances / lattice.counts**2
    whole, sides = relative[rules[0]], relative[rules[1:]]
    if noise:
        own = noise.own_variance(lattice.sizes) / lattice.counts
        from_holders = np.minimum(own, relative)[rules[1:]]
        passed_on = from_holders + (sides - from_holders) / np.maximum(lift, 1)
        sides -= 2 * np.minimum(_SHARED * np.minimum(whole, sides), passed_on)
    return whole + sides[0], whole + sides[0] + np.maximum(sides[1], 0)
