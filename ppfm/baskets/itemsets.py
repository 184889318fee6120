"""`Itemsets`: what a mining run found."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from ppfm.baskets import export, rules
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.lattice import Lattice, Table
from ppfm.baskets.results import plots
from ppfm.baskets.results.intervals import chance_above, interval
from ppfm.baskets.rules import MAX_RULES
from ppfm.errors import InputError, whole_number
from ppfm.files import StrPath, refuse_overwriting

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
    """Frequent itemsets with their supports, which are estimates if `distortion` is set."""

    baskets: int
    distortion: Distortion | None
    effort: Effort
    _lattice: Lattice
    _chosen: np.ndarray | None  # the lattice's rows that are reported, in order; None for all
    _cut: float | None  # the count that parts frequent from not, if the estimates give chances
    _input: Path | None

    @property
    def items(self) -> tuple[Hashable, ...]:
        return self._lattice.items

    def __len__(self) -> int:
        return len(self._lattice if self._chosen is None else self._chosen)

    def count_by_size(self) -> dict[int, int]:
        starts = self._lattice.starts
        counts = np.diff(starts if self._chosen is None else np.searchsorted(self._chosen, starts))
        return {size: count for size, count in enumerate(counts.tolist(), 1) if count}

    @property
    def expected_false(self) -> float | None:
        """How many of these itemsets are expected not to be frequent; None if unbiased."""
        if self._cut is None:
            return None if self.distortion else 0.0
        return float((1 - self._chances(self._rows())).sum())

    def supports(self) -> dict[frozenset, float]:
        order = self._order()
        supports = self._lattice.counts[order] / self.baskets
        return dict(zip(self._lattice.sets(order), supports.tolist(), strict=True))

    def to_pandas(self) -> "pd.DataFrame":
        """Columns support, itemsets, low and high, the highest support first.

        `low` and `high` bound a 95% interval for the noise; on plain data they equal the support.
        The shrinkage estimator adds `chance`: the chance that the itemset is truly frequent.
        """
        return self._lattice.frame(self._table())

    def closed(self) -> "Itemsets":
        """Those of the itemsets that have no superset here with the same support."""
        if self.distortion:
            raise InputError(
                "Closed itemsets rest on supports being exactly equal, which distortion hides. "
                "Ask for the maximal ones instead."
            )
        return self._uncovered(by_equals_only=True)

    def maximal(self) -> "Itemsets":
        """Those of the itemsets that have no superset here."""
        return self._uncovered(by_equals_only=False)

    def rules(self, min_confidence: float = 0.5, *, max_rules: int = MAX_RULES) -> "pd.DataFrame":
        """Association rules with mlxtend's columns, the most confident first.

        On distorted data, confidence and lift have 95% intervals. The shrinkage estimator adds
        `chance`: the chance that the rule truly meets both thresholds.
        """
        return self._lattice.frame(self._rules(min_confidence, max_rules))

    def save(self, path: StrPath) -> None:
        """Write the table of `to_pandas` as CSV, JSON or Parquet, by the end of the file's name."""
        self._save(self._table(), path, export.format_of(path))

    def to_csv(self, path: StrPath) -> None:
        """Write the table of `to_pandas`, with each itemset as a JSON list."""
        self._save(self._table(), path, "csv")

    def write_csv(self, file: BinaryIO) -> None:
        export.write_csv(self._lattice, self._table(), file)

    def save_rules(
        self, to: StrPath | BinaryIO, min_confidence: float = 0.5, *, max_rules: int = MAX_RULES
    ) -> int:
        """Write the table of `rules` as `save` would, or as CSV to an open file; count its rows."""
        table = self._rules(min_confidence, max_rules)
        if hasattr(to, "write"):
            export.write_csv(self._lattice, table, to)  # type: ignore[arg-type]
        else:
            self._save(table, to, export.format_of(to))
        return len(table["support"])

    def plot(self, top: int = 15, ax: Any = None) -> Any:
        """Draw the `top` highest supports with their intervals, and return the axes."""
        frame = self._lattice.frame(self._table(whole_number(top, "top")))
        return plots.plot_itemsets(frame, bool(self.distortion), ax)

    def plot_rules(self, min_confidence: float = 0.5, top: int = 15, ax: Any = None) -> Any:
        """Draw the `top` most confident rules with their intervals, and return the axes."""
        table, top = self._rules(min_confidence, MAX_RULES), whole_number(top, "top")
        frame = self._lattice.frame({name: column[:top] for name, column in table.items()})
        return plots.plot_rules(frame, bool(self.distortion), ax)

    def describe(self) -> str:
        text = f"{len(self):,} itemsets {'estimated from' if self.distortion else 'in'} "
        text += f"{self.baskets:,} baskets; by size {self.count_by_size()}"
        if self._cut is not None:
            text += f"; about {self.expected_false:,.0f} of them are expected to be false"
        return text

    def __repr__(self) -> str:
        return f"<Itemsets: {self.describe()}>"

    def _repr_html_(self) -> str:
        frame = self._lattice.frame(self._table(10))
        frame["itemsets"] = frame.itemsets.map(plots.spell)
        shown = frame if self.distortion else frame[["support", "itemsets"]]
        table = shown.to_html(index=False, float_format="{:.4f}".format)
        return f"<p>{escape(self.describe())}</p>{table}"

    def _rows(self) -> np.ndarray:
        return np.arange(len(self._lattice)) if self._chosen is None else self._chosen

    def _order(self) -> np.ndarray:
        """The reported rows: highest count first, then smallest size."""
        counts = self._lattice.counts[slice(None) if self._chosen is None else self._chosen]
        radix = counts.dtype.kind == "i" and self.baskets < 2**16  # numpy sorts 16 bits fastest
        order = np.argsort(~counts.astype(np.uint16) if radix else -counts, kind="stable")
        return order if self._chosen is None else self._chosen[order]

    def _chances(self, rows: np.ndarray) -> np.ndarray:
        assert self._cut is not None and self._lattice.variances is not None
        return chance_above(self._cut, self._lattice.counts[rows], self._lattice.variances[rows])

    def _table(self, top: int | None = None) -> Table:
        rows, variances = self._order()[:top], self._lattice.variances
        support = self._lattice.counts[rows] / self.baskets
        if variances is None:
            low, high = support.copy(), support.copy()
        else:
            low, high = interval(support, variances[rows] / self.baskets**2, most=1)
        table = {"support": support, "itemsets": rows, "low": low, "high": high}
        return table if self._cut is None else table | {"chance": self._chances(rows)}

    def _rules(self, min_confidence: float, max_rules: int) -> Table:
        lattice = self._lattice
        whole, *parts = rules.splits(lattice, self._rows(), min_confidence, max_rules)
        table = rules.measures(lattice, self.baskets, whole, *parts)
        if not self.distortion:
            return table
        bounds, confident = rules.uncertainty(
            lattice, self.distortion, table, whole, min_confidence
        )
        if self._cut is not None:
            bounds["chance"] = confident * self._chances(whole)
        return table | bounds

    def _uncovered(self, by_equals_only: bool) -> "Itemsets":
        lattice = self._lattice
        reported, covered = np.zeros((2, len(lattice)), bool)
        reported[self._rows()] = True
        for subsets, first in zip(lattice.subsets[:0:-1], lattice.starts[-2:0:-1], strict=True):
            own = first + np.arange(len(subsets))
            covers = np.broadcast_to((reported[own] | covered[own])[:, None], subsets.shape)
            if by_equals_only:
                covers = covers & (lattice.counts[subsets] == lattice.counts[own, None])
            covered[subsets[covers]] = True
        return replace(self, _chosen=np.flatnonzero(reported & ~covered))

    def _save(self, table: Table, path: StrPath, form: str) -> None:
        refuse_overwriting(path, self._input)
        export.save(self._lattice, table, path, form)
