"""Slow, obvious twins of the miner."""

from fractions import Fraction
from itertools import combinations


def count(rows, itemset):
    return sum(itemset <= set(row) for row in rows)


def subsets(items):
    return [frozenset(s) for k in range(len(items) + 1) for s in combinations(items, k)]


def frequent(rows, min_support):
    """Try every itemset."""
    items = {item for row in rows for item in row}
    supports = {each: count(rows, each) / len(rows) for each in subsets(items) if each}
    return {each: support for each, support in supports.items() if support >= min_support}


def estimated(rows, items, p, q, min_support):
    """The sum over subsets in exact fractions. An itemset needs all of its subsets to pass."""
    p, q = Fraction(str(p)), Fraction(str(q))
    counts = {each: count(rows, each) for each in subsets(items)}
    kept = {frozenset(): 1}
    for itemset in subsets(items)[1:]:
        k = len(itemset)
        total = sum((q - 1) ** (k - len(each)) * counts[each] for each in subsets(itemset))
        support = float(total / (p + q - 1) ** k) / len(rows)
        if support >= min_support and all(itemset - {item} in kept for item in itemset):
            kept[itemset] = support
    del kept[frozenset()]
    return kept
