"""Trials of the estimators and of the planner against the plain baskets."""

from collections.abc import Collection
from functools import cache, reduce
from operator import and_
from typing import Any

import numpy as np
import pandas as pd

from ppfm.baskets.accuracy import errors
from ppfm.baskets.baskets import Baskets
from ppfm.baskets.itemsets import Itemsets
from ppfm.baskets.mining import mine
from ppfm.baskets.planning import plan
from ppfm.baskets.releasing import distort

ESTIMATORS = ["unbiased", "shrinkage"]


def true_supports(plain: Baskets, itemsets: Collection[frozenset]) -> np.ndarray:
    """The support of each itemset in the plain baskets, frequent or not."""
    used = frozenset().union(*itemsets)
    codes = np.array([code for code, item in enumerate(plain.items) if item in used], int)
    words = np.hstack([plain.source.granules(block, codes) for block in plain.source.blocks])
    granule = {plain.items[code]: row for code, row in zip(codes, words, strict=True)}
    count = cache(lambda items: np.bitwise_count(reduce(and_, (granule[i] for i in items))).sum())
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


def compare_estimators(
    plain: Baskets, p: float, q: float, seed: int, rules: bool = False, **goal: Any
) -> list[dict[str, Any]]:
    """Distort once and mine for `goal` with each estimator: a row of scores for each."""
    noisy, true = distort(plain, p=p, q=q, items=plain.items, seed=seed), mine(plain, **goal)
    rows = []
    for estimator in ESTIMATORS:
        found, *repeats = (mine(noisy, estimator=estimator, **goal) for _ in range(3))
        frame = with_truth(plain, found)
        is_true = frame.itemsets.map(true.supports().__contains__).astype(bool)
        row = {
            "estimator": estimator,
            "identity": errors(true, found).identity["all"],
            "coverage": ((frame.low <= frame.truth) & (frame.truth <= frame.high)).mean(),
            "false": (~is_true).sum(),
            "expected false": found.expected_false,
            "seconds": min(run.effort.seconds for run in repeats if run.effort),
        }
        if "chance" in frame:  # for each tenth: the itemsets, their chances, the true ones
            tenths = np.minimum(frame.chance * 10, 9).astype(int)
            row["tenths"] = [
                np.bincount(tenths, w, 10).tolist() for w in (None, frame.chance, is_true)
            ]
        rows.append(row | (rule_errors(plain, true.rules(), found.rules()) if rules else {}))
    return rows


def calibration(trials: pd.DataFrame) -> pd.DataFrame:
    """For each data set and tenth of chance: the mean chance, and the share truly frequent."""
    tables = {}
    for name, tenths in trials.dropna(subset="tenths").groupby("name", sort=False).tenths:
        itemsets, chances, true = np.sum(list(tenths), axis=0)
        sums = pd.DataFrame({"chance": chances, "right": true})[itemsets >= 20]
        tables[name] = sums.div(itemsets[itemsets >= 20], axis=0)
    return pd.concat(tables, names=["name", "tenth"])


def identity_error(
    plain: Baskets, min_support: float, p: float, q: float, seed: int, count: int | None = None
) -> float:
    """Of the default estimator on one distortion, after cutting or repeating to `count` baskets."""
    if count not in (None, len(plain)):
        rows, order = list(plain), np.random.default_rng(seed).permutation(len(plain))
        plain = Baskets([rows[at] for at in np.resize(order, count)])
    noisy = distort(plain, p=p, q=q, items=plain.items, seed=seed)
    return errors(mine(plain, min_support), mine(noisy, min_support)).identity["all"]


def listed(values: pd.Series, form: str = ".2f") -> str:
    """Labelled values for a sentence, such as "retail 0.63, bms1 0.61"."""
    return ", ".join(f"{name} {value:{form}}" for name, value in values.items())


def plan_by_shape(plain: Baskets, min_support: float, seed: int) -> pd.Series:
    """The forecast for the paper's setting from the shape of the baskets alone."""
    shape: dict[str, Any] = {"n_baskets": len(plain), "n_items": len(plain.items)}
    shape["mean_size"] = plain.counts().sum() / len(plain)
    return plan(None, min_support, p=0.5, q=0.97, seed=seed, **shape).to_pandas().iloc[0]


def factor(one: Any, other: Any) -> Any:
    """The larger over the smaller."""
    return np.maximum(one / other, other / one)
