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
    both = pd.DataFrame({"true": _supports(true), "reported": _supports(found)}, dtype=float)
    rows = {size: _compare(part) for size, part in both.groupby(len)}
    return pd.DataFrame.from_dict(rows | {"all": _compare(both)}, "index").rename_axis("size")


def _supports(found: Itemsets) -> dict[frozenset, float]:
    """By canonical names, since a release may spell `Tea` as `tea`."""
    name = {item: canonical(item) for item in found.items}.get
    return {frozenset(map(name, itemset)): value for itemset, value in found.supports().items()}


def _compare(supports: pd.DataFrame) -> dict[str, float]:
    true, reported = supports.count()
    added, lost = supports.isna().sum() / (true or np.nan)
    return {
        "true": true,
        "reported": reported,
        "sigma_plus": added,
        "sigma_minus": lost,
        "identity": added + lost,
        "rho": (supports.reported / supports.true - 1).abs().mean(),
    }
