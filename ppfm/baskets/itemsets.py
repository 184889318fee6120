"""`Itemsets`: what a mining run found."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from ppfm.baskets import plots, rules
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.export import SET_COLUMNS, SUFFIXES, Table
from ppfm.baskets.lattice import Lattice, chance_above, interval
from ppfm.errors import InputError, one_of, whole_number
from ppfm.files import StrPath, check_output, refuse_overwriting

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Effort:
    """What a run cost."""

    seconds: float
    conversion_seconds: float  # the part spent turning the data into the counter's form
    candidates: tuple[int, ...]  # counted, by size from 1
    reads: int  # records or blocks, over all passes


@dataclass(frozen=True, eq=False, repr=False)
class Itemsets:
    """Itemsets with their supports, which are estimates after `distort` or `publish`."""

    baskets: int  # or customers: what a support is a share of
    distortion: Distortion | None
    effort: Effort | None
    _lattice: Lattice
    _chosen: np.ndarray | None = None  # the lattice's rows that are reported, in order, or all
    _cut: float | None = None  # the count that parts frequent from not, if there are chances
    _input: Path | None = None  # remembered so that nothing is saved over it
    guarantee: Any = None  # of a published result; its `str` goes into every output
    unit: str = "basket"
    kind: str = "all"  # or "closed" or "maximal"
    complete: bool = True  # False if `top` or `max_size` may have left frequent itemsets out

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_input": None}

    @property
    def items(self) -> tuple[Hashable, ...]:
        return self._lattice.items

    def __len__(self) -> int:
        return len(self._lattice if self._chosen is None else self._chosen)

    def count_by_size(self) -> dict[int, int]:
        ends = np.searchsorted(self._rows(), [span.stop for span in self._lattice.spans])
        return {size: n for size, n in enumerate(np.diff(ends, prepend=0).tolist(), 1) if n}

    @property
    def expected_false(self) -> float | None:
        """How many of these itemsets are expected not to be frequent; None if unbiased."""
        if self._cut is None:
            return None if self._is_estimated else 0.0
        return float((1 - self._chances(self._rows())).sum())

    def supports(self) -> dict[frozenset, float]:
        order = self._order()
        supports = self._lattice.counts[order] / self.baskets
        return dict(zip(self._lattice.sets(order), supports.tolist(), strict=True))

    def to_pandas(self) -> "pd.DataFrame":
        """Columns support, itemsets, low and high, the highest support first.

        `low` and `high` bound a 95% interval for the noise; on plain data they equal the support.
        Shrinkage and `publish` add `chance`: the chance that the itemset is truly frequent.
        """
        return self._table().to_pandas()

    def closed(self) -> "Itemsets":
        """Those of the itemsets that have no superset with the same support."""
        if self._is_estimated:
            raise InputError(
                "Closed itemsets rest on supports being exactly equal, which noise hides. "
                "Ask for the maximal ones instead."
            )
        return self._uncovered("closed") if self.kind == "all" else self

    def maximal(self) -> "Itemsets":
        """Those of the itemsets that have no frequent superset."""
        return self if self.kind == "maximal" else self._uncovered("maximal")

    def rules(self, min_confidence: float = 0.5, **options: Any) -> "pd.DataFrame":
        """Association rules with mlxtend's columns, and with `count` on plain data.

        Estimates have 95% intervals for confidence and lift, and `chance`: the chance that the
        rule truly has enough support and confidence. The options are:

        - `left`, `right`, `anywhere`: an item, or a list of which at least one must be there;
        - `min_lift`: the lowest lift;
        - `drop_redundant`: leave a rule out if part of its left side is as confident;
        - `p_values`: add Fisher's exact `p_value`, and `p_adjusted` for the number of rules;
        - `sort_by`: the measure whose best values come first, `"confidence"` by default;
        - `max_rules`: the limit on their number.

        >>> import ppfm
        >>> found = ppfm.mine([["tea", "milk"], ["tea", "milk"], ["tea"], ["jam"]], 0.5)
        >>> found.rules(right="tea")[["antecedents", "confidence", "count"]].values.tolist()
        [[frozenset({'milk'}), 1.0, 2]]
        """
        return self._rules(min_confidence, **options).to_pandas()

    def save(self, path: StrPath | BinaryIO) -> None:
        """Write the table of `to_pandas` as .csv, .tsv, .json, .parquet or .xlsx.

        An open binary file gets CSV.
        """
        self._table().write(path, self._suffix(path))

    def to_csv(self, path: StrPath) -> None:
        """Write the table of `to_pandas` as CSV, whatever the file's name."""
        refuse_overwriting(path, self._input)
        self._table().write(path, ".csv")

    def save_rules(
        self, to: StrPath | BinaryIO, min_confidence: float = 0.5, **options: Any
    ) -> int:
        """Write the table of `rules` as `save` would, and return its number of rows."""
        suffix = self._suffix(to)
        table = self._rules(min_confidence, **options)
        table.write(to, suffix)
        return len(table)

    def plot(self, top: int = 15, ax: Any = None) -> Any:
        """Draw the `top` highest supports with their intervals, and return the axes."""
        frame = self._table(whole_number(top, "top")).to_pandas()
        return plots.bars(frame, frame.itemsets.map(plots.spell), "support", self._is_estimated, ax)

    def plot_rules(
        self,
        min_confidence: float = 0.5,
        top: int = 15,
        ax: Any = None,
        *,
        kind: str = "bars",
        sort_by: str = "lift",
        **options: Any,
    ) -> Any:
        """Draw the `top` rules by the measure `sort_by`, and return the axes.

        `kind="scatter"` draws every rule's support, confidence and lift instead. The other options
        are those of `rules`.
        """
        one_of(kind, "kind", ["bars", "scatter"])
        table = self._rules(min_confidence, sort_by=sort_by, **options)
        if kind == "scatter":
            return plots.scatter(table.to_pandas(), ax)
        return plots.rule_bars(table.take(slice(whole_number(top, "top"))).to_pandas(), sort_by, ax)

    def describe(self) -> str:
        text = f"{len(self):,} {'' if self.kind == 'all' else self.kind + ' '}itemsets "
        text += "estimated from " if self._is_estimated else "in "
        text += "about " if self.guarantee else ""
        text += f"{self.baskets:,} {self.unit}s; by size {self.count_by_size()}"
        if self._cut is not None:
            text += f"; about {self.expected_false:,.0f} of them are expected to be false"
        return f"{text}. {self.guarantee}".removesuffix(".") if self.guarantee else text

    def __repr__(self) -> str:
        return f"<Itemsets: {self.describe()}>"

    def _repr_html_(self) -> str:
        frame = self._table(10).to_pandas()
        frame["itemsets"] = frame.itemsets.map(plots.spell)
        shown = frame if self._is_estimated else frame[["support", "itemsets"]]
        table = shown.to_html(index=False, float_format="{:.4f}".format)
        return f"<p>{escape(self.describe())}.</p>{table}"

    @property
    def _is_estimated(self) -> bool:
        return self._lattice.variances is not None

    def _rows(self) -> np.ndarray:
        return np.arange(len(self._lattice)) if self._chosen is None else self._chosen

    def _order(self) -> np.ndarray:
        """The reported rows: highest count first, then smallest size."""
        rows = self._rows()
        return rows[np.argsort(-self._lattice.counts[rows], kind="stable")]

    def _chances(self, rows: np.ndarray) -> np.ndarray:
        assert self._cut is not None and self._lattice.variances is not None
        return chance_above(self._cut, self._lattice.counts[rows], self._lattice.variances[rows])

    def _table(self, top: int | None = None) -> Table:
        rows, variances = self._order()[:top], self._lattice.variances
        support = self._lattice.counts[rows] / self.baskets
        spread = 0 if variances is None else variances[rows] / self.baskets**2
        columns = {"support": support, "itemsets": rows} | interval("", support, spread, most=1)
        if self._cut is not None:
            columns["chance"] = self._chances(rows)
        return Table(columns, self._lattice, self.guarantee)

    def _rules(self, min_confidence: float, **options: Any) -> Table:
        lattice, choice = self._lattice, rules.RuleChoice(min_confidence=min_confidence, **options)
        if not lattice.prefixes:
            raise InputError(
                f"Rules need the supports of every subset, and only the {self.kind} itemsets were "
                "mined. Mine again without kind=."
            )
        if choice.p_values and self._is_estimated:
            raise InputError("Fisher's test needs exact counts. For estimates, read `chance`.")
        splits = rules.splits(lattice, self.baskets, self._rows(), choice)
        columns, whole = rules.measures(lattice, self.baskets, splits), splits[0]
        if self._is_estimated:
            confidence, lift = columns["confidence"], columns["lift"]
            of_confidence, of_lift = rules.variances(lattice, self.distortion, splits, lift)
            of_confidence *= confidence**2
            columns |= interval("confidence_", confidence, of_confidence, most=1)
            columns |= interval("lift_", lift, of_lift * lift**2)
            if self._cut is not None:
                is_confident = chance_above(min_confidence, confidence, of_confidence)
                columns["chance"] = is_confident * self._chances(whole)
        else:
            columns["count"] = lattice.counts[whole]
        if choice.p_values:
            columns |= rules.significance(lattice, self.baskets, self._rows(), splits)
        measure = one_of(choice.sort_by, "sort_by", [n for n in columns if n not in SET_COLUMNS])
        table = Table(columns, lattice, self.guarantee)
        if measure == "confidence":
            return table
        sign = 1 if measure.startswith("p_") else -1  # the smallest p-value is the best
        return table.take(np.argsort(sign * columns[measure], kind="stable"))

    def _uncovered(self, kind: str) -> "Itemsets":
        lattice = self._lattice
        if not self.complete or not lattice.prefixes:
            raise InputError(
                f"This result leaves out some frequent itemsets, so it cannot tell which are "
                f'{kind}. Mine them from the data instead, with mine(..., kind="{kind}").'
            )
        counts, rows = lattice.counts, self._rows()
        is_covered, is_frequent = np.zeros((2, len(lattice)), bool)
        # A lattice of estimates also holds itemsets that fell just short.
        is_frequent[rows if self._is_estimated else slice(None)] = True
        for size, span in enumerate(lattice.spans[1:], 2):
            subsets = lattice.subsets[span, :size]
            is_equal = counts[subsets] == counts[span, None]
            is_covered[subsets[is_equal if kind == "closed" else is_frequent[span]]] = True
        return replace(self, _chosen=rows[~is_covered[rows]], kind=kind)

    def _suffix(self, to: StrPath | BinaryIO) -> str:
        return ".csv" if hasattr(to, "write") else check_output(to, SUFFIXES, self._input)
