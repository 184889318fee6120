"""A plan as a table, as text and as a plot."""

import textwrap
from dataclasses import dataclass
from html import escape
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd

from ppfm.baskets.distortion import FLOOR
from ppfm.errors import InputError
from ppfm.files import StrPath, atomic
from ppfm.style import COLOURS, STYLE

LONG = 10  # items in a basket
_PICTURES = (".png", ".svg", ".pdf")
_SHOWN = {  # column: its heading, its format, and what stands for a missing value
    "p": ("p", "{:.4g}", ""),
    "q": ("q", "{:.4g}", ""),
    "item_epsilon": ("item ε", "{:.2f}", ""),
    "mask_privacy": ("MASK privacy", "{:.0%}", ""),
    "found_again": ("found again", "{:.0%}", ""),
    "found_again_long": (f"if {LONG}+ items", "{:.0%}", "–"),
    "lowest_support": ("lowest support", "{:.2g}", ""),
    "error": ("error", "{:.0%}", "refused"),
    "baskets_needed": ("baskets needed", "{:,.0f}", "over 10¹²"),
}


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """What each setting gives and costs. See docs/planning.md."""

    _table: pd.DataFrame
    baskets: int
    crowd: int  # the rows among which a known basket was sought
    min_support: float
    max_error: float
    itemsets: int
    is_made_up: bool

    def __len__(self) -> int:
        return len(self._table)

    def to_pandas(self) -> pd.DataFrame:
        """A row for each setting, the most private first. Chances and errors are shares."""
        return self._table.copy()

    @property
    def title(self) -> str:
        like = "of made-up, typical data" if self.is_made_up else "like yours"
        return (
            f"{self.baskets:,} baskets {like}, at a minimum support of {self.min_support:g}: "
            f"about {self.itemsets:,} frequent itemsets."
        )

    @property
    def notes(self) -> list[str]:
        """How to read the table, and what distortion does not promise."""
        crowd = f"among {self.crowd:,} rows"
        crowd += "; among all of yours it is lower" if self.crowd < self.baskets else ""
        notes = [
            "Error is the itemsets that mining will miss or wrongly report, as a share of the true "
            f"ones. Baskets needed is how many bring it down to {100 * self.max_error:g}%. Mining "
            "refuses a threshold below the lowest support, where noise alone would reach it.",
            "The guarantee is per item, not per basket. A released row changes the odds that its "
            "owner bought any one item by a factor of at most e^ε, for someone who knows the rest "
            "of the basket. Over several items ε adds up.",
            "So a whole basket can give its row away. Found again is the chance that someone who "
            f"knows all of a basket picks out its row {crowd}. MASK privacy is the share of "
            "entries that a miner fails to guess back.",
            "Distort each basket once. Two distortions of the same baskets can be matched and "
            "averaged, which doubles ε. To publish again, reuse the first release.",
        ]
        if self.min_support * self.baskets < FLOOR:
            notes.append(
                f"This threshold is under {FLOOR} baskets, so distort with a public catalogue. "
                "Without one, rare items are withheld and mining refuses it."
            )
        if self.is_made_up:
            notes.append("Your own data may differ twofold in error: plan again on a pilot sample.")
        return notes

    def plot(self, ax: Any = None) -> Any:
        """Draw the error against the chance of being found again, and return the axes."""
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(figsize=(6.5, 3.8), layout="constrained")[1]
        table = self._table.dropna(subset="error")
        families = [
            "p = q" if p == q else f"p = {p:g}" for p, q in zip(table.p, table.q, strict=True)
        ]
        looks = zip(cycle(COLOURS), cycle("os^Dv"))
        for family, line in table.groupby(pd.Series(families, table.index), sort=False):
            (colour, marker), is_even = next(looks), family == "p = q"
            x, y = 100 * line.found_again, 100 * line.error
            ax.plot(x, y, marker=marker, color=colour, label=family)
            for point, q, epsilon in zip(
                zip(x, y, strict=True), line.q, line.item_epsilon, strict=True
            ):
                ax.annotate(
                    f"ε = {epsilon:.2g}" if is_even else f"q = {q:g}",
                    point,
                    (4, 4) if is_even else (-4, -4),
                    textcoords="offset points",
                    ha="left" if is_even else "right",
                    va="bottom" if is_even else "top",
                    fontsize=8,
                    color=colour,
                )
        ax.axhline(100 * self.max_error, color=COLOURS[-1], linestyle=":", label="wanted error")
        ax.margins(0.14)
        ax.set(xlabel="a fully known basket is found again, %", ylabel="error of mining, %")
        refused = len(self) - len(table)
        ax.legend(title=f"{refused} too noisy to mine" if refused else None, frameon=False)
        return ax

    def save_plot(self, path: StrPath) -> None:
        """Write the plot as a .png, .svg or .pdf file."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        check_picture(path)
        with rc_context(STYLE), atomic(path) as scratch:
            figure = Figure(figsize=(6.5, 4.2))
            figure.suptitle(textwrap.fill(self.title, 70), fontsize="medium")
            self.plot(figure.subplots())
            figure.savefig(scratch, dpi=150)

    def __repr__(self) -> str:
        notes = [textwrap.fill(note, 100) for note in self.notes]
        return "\n\n".join([self.title, self._shown().to_string(index=False), *notes])

    def _repr_html_(self) -> str:
        title, *notes = (f"<p>{escape(text)}</p>" for text in [self.title, *self.notes])
        return title + self._shown().to_html(index=False) + "".join(notes)

    def _shown(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                heading: [missing if pd.isna(v) else form.format(v) for v in self._table[column]]
                for column, (heading, form, missing) in _SHOWN.items()
            }
        )


def check_picture(path: StrPath) -> None:
    if Path(path).suffix.lower() not in _PICTURES:
        raise InputError(f"{path} must end in one of {', '.join(_PICTURES)}.")
