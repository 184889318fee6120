"""`Itemsets`: what a mining run found."""

import gc
import json
from collections.abc import Hashable
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np

from ppfm.baskets.distortion import Distortion
from ppfm.files import StrPath, atomic, refuse_overwriting
from ppfm.style import COLOURS, as_text

if TYPE_CHECKING:
    import pandas as pd

_Z_95 = 1.959964


class Found(NamedTuple):
    """The frequent itemsets of one size."""

    code_of_rank: np.ndarray
    ranks: np.ndarray
    counts: np.ndarray
    variances: np.ndarray | None


@dataclass(frozen=True)
class Effort:
    """What a run cost."""

    seconds: float
    conversion_seconds: (
        float  # the part of `seconds` spent turning the data into the counter's form
    )
    candidates: tuple[int, ...]  # counted, by size from 1
    reads: int  # records or blocks, over all passes


@dataclass(frozen=True, eq=False, repr=False)
class Itemsets:
    """Frequent itemsets with their supports, which are estimates if `distortion` is set."""

    items: tuple[Hashable, ...]
    baskets: int
    distortion: Distortion | None
    _levels: tuple[Found, ...]
    effort: Effort
    _limit: int | None
    _input: Path | None

    def __len__(self) -> int:
        total = sum(len(level.counts) for level in self._levels)
        return min(total, self._limit or total)

    def count_by_size(self) -> dict[int, int]:
        sizes = np.repeat(np.arange(len(self._levels)), [len(each.counts) for each in self._levels])
        counts = np.bincount(sizes[self._order()] if self._limit else sizes).tolist()
        return {size: count for size, count in enumerate(counts, 1) if count}

    def supports(self) -> dict[frozenset, float]:
        order = self._order()
        return dict(zip(self._sets(order), self._numbers(order)["support"].tolist(), strict=True))

    def to_pandas(self) -> "pd.DataFrame":
        """Columns support, itemsets, low and high, the highest support first.

        `low` and `high` bound a 95% interval for the noise; on plain data they equal the support.
        """
        return self._frame(self._order())

    def to_csv(self, path: StrPath) -> None:
        """Write the table of `to_pandas`, with each itemset as a JSON list."""
        refuse_overwriting(path, self._input)
        with atomic(path) as scratch, scratch.open("wb") as file:
            self.write_csv(file)

    def write_csv(self, file: BinaryIO) -> None:
        import pyarrow as pa
        import pyarrow.compute as pc
        import pyarrow.csv

        # JSON keeps any label whole, and a cell that starts with [ is never a formula.
        spelt = [json.dumps(item, ensure_ascii=False, default=_plain) for item in self.items]
        labels, text = pa.array(spelt, pa.large_string()), pa.large_string()
        comma, opening, closing, nothing = (pa.scalar(mark, text) for mark in (", ", "[", "]", ""))
        file.write(b"support,itemsets,low,high\n")
        for order in np.array_split(self._order(), len(self) // 2**18 + 1):
            cells, places = [], []
            for place, codes in self._by_size(order):
                columns = [labels.take(column) for column in np.sort(codes).T]
                inside = pc.binary_join_element_wise(*columns, comma)
                cells.append(pc.binary_join_element_wise(opening, inside, closing, nothing))
                places.append(place)
            itemsets = pa.concat_arrays(cells).take(np.argsort(np.concatenate(places)))
            table = pa.table(self._numbers(order)).add_column(1, "itemsets", itemsets)
            pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))

    def plot(self, top: int = 15, ax: Any = None) -> Any:
        """Draw the `top` highest supports with their intervals, and return the axes."""
        import matplotlib.pyplot as plt

        frame = self._frame(self._order()[:top])[::-1]
        ax = ax or plt.subplots(figsize=(7, 1 + 0.25 * len(frame)), layout="constrained")[1]
        errors = (
            [frame.support - frame.low, frame.high - frame.support] if self.distortion else None
        )
        names = [as_text(_spell(itemset)) for itemset in frame.itemsets]
        ax.barh(range(len(frame)), frame.support, xerr=errors, color=COLOURS[5])
        ax.set_yticks(range(len(frame)), names)
        ax.set_xlabel("estimated support, with 95% interval" if self.distortion else "support")
        return ax

    def __repr__(self) -> str:
        return f"<Itemsets: {self._summary()}>"

    def _repr_html_(self) -> str:
        frame = self._frame(self._order()[:10])
        frame["itemsets"] = frame.itemsets.map(_spell)
        shown = frame if self.distortion else frame[["support", "itemsets"]]
        table = shown.to_html(index=False, float_format="{:.4f}".format)
        return f"<p>{escape(self._summary())}</p>{table}"

    def _summary(self) -> str:
        kind = "estimated from" if self.distortion else "in"
        sizes = self.count_by_size()
        return f"{len(self):,} itemsets {kind} {self.baskets:,} baskets; by size {sizes}"

    def _order(self) -> np.ndarray:
        """Rows of the levels laid end to end: highest count first, then smallest size."""
        counts = np.concatenate([level.counts for level in self._levels])
        if counts.dtype.kind == "i" and self.baskets < 2**16:  # numpy sorts 16 bits by radix
            return np.argsort(~counts.astype(np.uint16), kind="stable")[: self._limit]
        return np.argsort(-counts, kind="stable")[: self._limit]

    def _by_size(self, order: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each level, its places in `order` and the item codes of the itemsets there."""
        parts, first = [], 0
        for level in self._levels:
            places = np.flatnonzero((first <= order) & (order < first + len(level.counts)))
            parts.append((places, level.code_of_rank[level.ranks.take(order[places] - first, 0)]))
            first += len(level.counts)
        return parts

    def _sets(self, order: np.ndarray) -> np.ndarray:
        labels = np.fromiter(self.items, object, len(self.items))
        sets = np.empty(len(order), object)
        collecting = gc.isenabled()
        gc.disable()  # a million new sets would set off full collections that free nothing
        try:
            for places, codes in self._by_size(order):
                rows = zip(*labels[codes.T].tolist(), strict=True)
                sets[places] = np.fromiter(map(frozenset, rows), object, len(places))
        finally:
            if collecting:
                gc.enable()
        return sets

    def _numbers(self, order: np.ndarray) -> dict[str, np.ndarray]:
        support = np.concatenate([level.counts for level in self._levels])[order] / self.baskets
        variances = [level.variances for level in self._levels if level.variances is not None]
        margin = (
            _Z_95 * np.sqrt(np.concatenate(variances)[order]) / self.baskets if variances else 0
        )
        return {
            "support": support,
            "low": np.maximum(support - margin, 0),
            "high": support + margin,
        }

    def _frame(self, order: np.ndarray) -> "pd.DataFrame":
        import pandas as pd

        numbers = self._numbers(order)
        itemsets = pd.Series(self._sets(order), dtype=object, copy=False)
        return pd.DataFrame(
            {"support": numbers.pop("support"), "itemsets": itemsets, **numbers}, copy=False
        )


def _spell(itemset: frozenset) -> str:
    return ", ".join(sorted(map(str, itemset)))


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.number | np.bool_) else str(label)
