"""`Itemsets`: what a mining run found."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from ppfm.baskets import export, plots, rules
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.lattice import SET_COLUMNS, Lattice, Table, chance_above, interval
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
        starts = self._lattice.starts
        counts = np.diff(starts if self._chosen is None else np.searchsorted(self._chosen, starts))
        return {size: count for size, count in enumerate(counts.tolist(), 1) if count}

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
        return self._frame(self._table())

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
        return self._frame(self._rules(min_confidence, **options))

    def save(self, path: StrPath | BinaryIO) -> None:
        """Write the table of `to_pandas` as .csv, .tsv, .json, .parquet or .xlsx.

        An open binary file gets CSV.
        """
        self._write(self._table(), path, self._suffix(path))

    def to_csv(self, path: StrPath) -> None:
        """Write the table of `to_pandas` as CSV, whatever the file's name."""
        refuse_overwriting(path, self._input)
        self._write(self._table(), path, ".csv")

    def save_rules(
        self, to: StrPath | BinaryIO, min_confidence: float = 0.5, **options: Any
    ) -> int:
        """Write the table of `rules` as `save` would, and return its number of rows."""
        suffix = self._suffix(to)
        table = self._rules(min_confidence, **options)
        self._write(table, to, suffix)
        return len(table["support"])

    def plot(self, top: int = 15, ax: Any = None) -> Any:
        """Draw the `top` highest supports with their intervals, and return the axes."""
        frame = self._frame(self._table(whole_number(top, "top")))
        return plots.plot_itemsets(frame, self._is_estimated, ax)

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
            return plots.scatter_rules(self._frame(table), ax)
        best = {name: column[: whole_number(top, "top")] for name, column in table.items()}
        return plots.plot_rules(self._frame(best), sort_by, ax)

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
        frame = self._frame(self._table(10))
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

    def _rules(
        self,
        min_confidence: float,
        *,
        p_values: bool = False,
        sort_by: str = "confidence",
        **choice: Any,
    ) -> Table:
        lattice, rows = self._lattice, self._rows()
        wanted = rules.RuleChoice(min_confidence=min_confidence, **choice)
        if not lattice.prefixes:
            raise InputError(
                f"Rules need the supports of every subset, and only the {self.kind} itemsets were "
                "mined. Mine again without kind=."
            )
        if p_values and self._is_estimated:
            raise InputError("Fisher's test needs exact counts. For estimates, read `chance`.")
        splits = rules.splits(lattice, self.baskets, rows, wanted)
        confidence = lattice.counts[splits[0]] / lattice.counts[splits[1]]
        splits = splits.take(np.argsort(-confidence, kind="stable"), axis=1)
        table, whole = rules.measures(lattice, self.baskets, *splits), splits[0]
        if self._is_estimated:
            bounds, chances = rules.uncertainty(
                lattice, self.distortion, table, whole, min_confidence
            )
            table |= bounds
            table |= {} if self._cut is None else {"chance": chances * self._chances(whole)}
        else:
            table["count"] = lattice.counts[whole]
            table |= rules.significance(lattice, self.baskets, rows, splits) if p_values else {}
        one_of(sort_by, "sort_by", [name for name in table if name not in SET_COLUMNS])
        if sort_by == "confidence":
            return table
        sign = 1 if sort_by.startswith("p_") else -1  # the smallest p-value is the best
        order = np.argsort(sign * table[sort_by], kind="stable")
        return {name: column[order] for name, column in table.items()}

    def _uncovered(self, kind: str) -> "Itemsets":
        lattice = self._lattice
        if not self.complete or not lattice.prefixes:
            raise InputError(
                f"This result leaves out some frequent itemsets, so it cannot tell which are "
                f'{kind}. Mine them from the data instead, with mine(..., kind="{kind}").'
            )
        is_reported, is_covered = np.zeros((2, len(lattice)), bool)
        is_reported[self._rows()] = True
        for subsets, first in zip(lattice.subsets[:0:-1], lattice.starts[-2:0:-1], strict=True):
            own = first + np.arange(len(subsets))
            covers = np.broadcast_to((is_reported[own] | is_covered[own])[:, None], subsets.shape)
            if kind == "closed":
                covers = covers & (lattice.counts[subsets] == lattice.counts[own, None])
            is_covered[subsets[covers]] = True
        return replace(self, _chosen=np.flatnonzero(is_reported & ~is_covered), kind=kind)

    def _frame(self, table: Table) -> "pd.DataFrame":
        frame = self._lattice.frame(table)
        if self.guarantee:
            frame.attrs["guarantee"] = str(self.guarantee)
        return frame

    def _suffix(self, to: StrPath | BinaryIO) -> str:
        return ".csv" if hasattr(to, "write") else check_output(to, export.SUFFIXES, self._input)

    def _write(self, table: Table, to: StrPath | BinaryIO, suffix: str) -> None:
        export.write(export.Sheet(table, self._lattice), to, suffix, self.guarantee)
