"""How far mined itemsets and rules are from the true ones."""

from collections.abc import Iterable
from functools import cache, reduce
from operator import and_

import numpy as np
import pandas as pd

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.itemsets import Itemsets


def errors(true: Itemsets, found: Itemsets) -> pd.DataFrame:
    """A row for each itemset size, and one for "all". The errors are shares, not percentages.

    With F the true and R the reported itemsets: `sigma_plus` is |R − F| / |F|, `sigma_minus` is
    |F − R| / |F|, `identity` is their sum, and `rho` is the mean relative error of the supports
    in F ∩ R. An error with nothing to divide by is NaN.
    """
    truth, report = true.supports(), found.supports()
    sizes = sorted({*true.count_by_size(), *found.count_by_size()})
    rows = [_compare(_of_size(truth, size), _of_size(report, size)) for size in sizes]
    return pd.DataFrame([*rows, _compare(truth, report)], pd.Index([*sizes, "all"], name="size"))


def _of_size(supports: dict[frozenset, float], size: int) -> dict[frozenset, float]:
    return {itemset: support for itemset, support in supports.items() if len(itemset) == size}


def _compare(truth: dict[frozenset, float], report: dict[frozenset, float]) -> dict[str, float]:
    misses = [
        abs(report[each] - support) / support for each, support in truth.items() if each in report
    ]
    total = len(truth) or np.nan
    added, lost = (len(report) - len(misses)) / total, (len(truth) - len(misses)) / total
    return {
        "true": len(truth),
        "reported": len(report),
        "sigma_plus": added,
        "sigma_minus": lost,
        "identity": added + lost,
        "rho": float(np.mean(misses)) if misses else np.nan,
    }


def true_supports(plain: Baskets, itemsets: Iterable[frozenset]) -> np.ndarray:
    """The support of each itemset in the plain baskets, frequent or not."""
    granule = cache(plain.granule)
    count = cache(lambda itemset: reduce(and_, map(granule, itemset)).count())
    return np.array([count(itemset) for itemset in itemsets]) / len(plain)


def with_truth(plain: Baskets, found: Itemsets) -> pd.DataFrame:
    """The frame of `found`, with each itemset's true support as the column `truth`."""
    frame = found.to_pandas()
    return frame.assign(truth=true_supports(plain, frame.itemsets))


def rule_errors(plain: Baskets, true: pd.DataFrame, found: pd.DataFrame) -> dict[str, float]:
    """The precision and recall of rules from distorted baskets, and their intervals' coverage."""
    truth, report = (list(zip(f.antecedents, f.consequents, strict=True)) for f in (true, found))
    right = len(set(truth) & set(report))
    sides = [side for given, then in report for side in (given | then, given, then)]
    both, given, then = np.maximum(true_supports(plain, sides), 1e-12).reshape(-1, 3).T
    values = {"confidence": both / given, "lift": both / given / then}
    return {
        "true": len(truth),
        "reported": len(report),
        "precision": right / (len(report) or np.nan),
        "recall": right / (len(truth) or np.nan),
    } | {
        f"{name}_covered": (
            (found[f"{name}_low"] <= value) & (value <= found[f"{name}_high"])
        ).mean()
        for name, value in values.items()
    }
