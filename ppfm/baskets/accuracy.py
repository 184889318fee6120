"""How far mined itemsets are from the true ones."""

import numpy as np
import pandas as pd

from ppfm.baskets.itemsets import Itemsets
from ppfm.baskets.reading.spool import canonical


def errors(true: Itemsets, found: Itemsets) -> pd.DataFrame:
    """A row for each itemset size, and one for "all". The errors are shares, not percentages.

    With F the true and R the reported itemsets: `sigma_plus` is |R − F| / |F|, `sigma_minus` is
    |F − R| / |F|, `identity` is their sum, and `rho` is the mean relative error of the supports
    in F ∩ R. An error with nothing to divide by is NaN.
    """
    truth, report = _supports(true), _supports(found)
    sizes = sorted({*true.count_by_size(), *found.count_by_size()})
    rows = [_compare(_of_size(truth, size), _of_size(report, size)) for size in sizes]
    return pd.DataFrame([*rows, _compare(truth, report)], pd.Index([*sizes, "all"], name="size"))


def _supports(found: Itemsets) -> dict[frozenset, float]:
    """By canonical names, since a release may spell `Tea` as `tea`."""
    name = {item: canonical(item) for item in found.items}.get
    return {frozenset(map(name, itemset)): value for itemset, value in found.supports().items()}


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
