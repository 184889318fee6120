"""Choosing p and q: what each setting gives in privacy, and costs in error."""

import math
import textwrap
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.distortion import FLOOR, Distortion, Origin
from ppfm.baskets.granules import starts_of
from ppfm.baskets.mining import mine
from ppfm.baskets.privacy import found_again, mask_privacy
from ppfm.baskets.releasing import distort, take
from ppfm.baskets.rows import Rows, block_rows
from ppfm.errors import InputError, Seed, random_source, share, whole_number
from ppfm.files import StrPath, atomic, check_output
from ppfm.style import COLOURS, STYLE

Numbers = float | Sequence[float] | None

MAX_ITEMS, MAX_BASKETS = 1_000_000, 10**12
_ROUND_NUMBERS = np.append(np.outer(10 ** np.arange(11), np.arange(10, 100)), MAX_BASKETS)
PICTURES = (".png", ".svg", ".pdf")
_CROWD = 100_000  # baskets in the sample, unless the threshold needs more
_TARGETS, _LONG = 600, 10  # baskets that are sought again; the items in a long one
_ENOUGH_MISTAKES, _MOST_TRIALS = 200, 8
_FLIPS = np.geomspace(0.999, 2e-6, 1000)  # values of 2 − p − q, the strongest noise first
_SHOWN = {  # column: its heading, its format, and what stands for a missing value
    "p": ("p", "{:.4g}", ""),
    "q": ("q", "{:.4g}", ""),
    "item_epsilon": ("item ε", "{:.2f}", ""),
    "mask_privacy": ("MASK privacy", "{:.0%}", ""),
    "found_again": ("found again", "{:.0%}", ""),
    "found_again_long": (f"if {_LONG}+ items", "{:.0%}", "–"),
    "lowest_support": ("lowest support", "{:.2g}", ""),
    "error": ("error", "{:.0%}", "refused"),
    "baskets_needed": ("baskets needed", "{:,.0f}", "over 10¹²"),
}
_NOTES = f"""\
Error is the itemsets that mining will miss or wrongly report, as a share of the true ones. Baskets
needed is how many bring it down to {{wanted:g}}%. Mining refuses a threshold below the lowest
support, where noise alone would reach it.

The guarantee is per item, not per basket. A released row changes the odds that its owner bought any
one item by a factor of at most e^ε, for someone who knows the rest of the basket. Over several
items ε adds up, so a whole basket can give its row away. Found again is the chance that someone who
knows all of a basket picks out its row among {{crowd:,}} rows; among more it is lower. MASK privacy
is the share of entries that a miner fails to guess back.

Distort each basket once. Two distortions of the same baskets can be matched and averaged, which
doubles ε. To publish again, reuse the first release.

These figures are for a public catalogue. Without one, choosing which items to name adds 1 to the ε
of a given p and q, or uses up to half of a given item epsilon, and rare items are withheld: mining
then refuses a threshold under the release's floor, which is at least {FLOOR} baskets."""


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """What each setting gives and costs."""

    _table: pd.DataFrame
    title: str
    notes: list[str]  # how to read the table, and what distortion does not promise
    max_error: float

    def to_pandas(self) -> pd.DataFrame:
        """A row for each setting, the most private first. Chances and errors are shares."""
        return self._table.copy()

    def plot(self, ax: Any = None) -> Any:
        """Draw the error against the chance of being found again, and return the axes."""
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(figsize=(6.5, 3.8), layout="constrained")[1]
        table = self._table.dropna(subset="error")
        families = table.p.map("p = {:g}".format).astype(str).mask(table.p == table.q, "p = q")
        lines = table.groupby(families, sort=False)
        for (family, line), colour, marker in zip(lines, cycle(COLOURS), cycle("os^Dv")):
            ax.plot(100 * line.found_again, 100 * line.error, marker=marker, c=colour, label=family)
            offset = (4, 4) if family == "p = q" else (-42, -11)
            for row in line.itertuples():
                label = f"ε = {row.item_epsilon:.2g}" if family == "p = q" else f"q = {row.q:g}"
                point = 100 * row.found_again, 100 * row.error
                ax.annotate(label, point, offset, textcoords="offset points", size=8, c=colour)
        ax.axhline(100 * self.max_error, color=COLOURS[-1], linestyle=":", label="wanted error")
        ax.margins(0.14)
        ax.set(xlabel="a fully known basket is found again, %", ylabel="error of mining, %")
        refused = len(self._table) - len(table)
        ax.legend(title=f"{refused} too noisy to mine" if refused else None, frameon=False)
        return ax

    def save_plot(self, path: StrPath) -> None:
        """Write the plot as a .png, .svg or .pdf file."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        suffix = check_output(path, PICTURES)
        with rc_context(STYLE), atomic(path) as scratch:
            figure = Figure(figsize=(6.5, 4.2))
            figure.suptitle(textwrap.fill(self.title, 70), fontsize="medium")
            self.plot(figure.subplots())
            figure.savefig(scratch, format=suffix[1:], dpi=150)

    def __repr__(self) -> str:
        title, *notes = (textwrap.fill(text, 100) for text in [self.title, *self.notes])
        return "\n\n".join([title, self._shown().to_string(index=False), *notes])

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


def plan(
    baskets: Any = None,
    min_support: float = 0.01,
    *,
    n_baskets: int | None = None,
    n_items: int | None = None,
    mean_size: float | None = None,
    p: Numbers = None,
    q: Numbers = None,
    item_epsilon: Numbers = None,
    max_error: float = 0.1,
    max_size: int | None = None,
    seed: Seed = 0,
) -> Plan:
    """Forecast privacy and the error of `mine`, for each setting, on data like the plain `baskets`.

    Without baskets, give `n_baskets`, `n_items` and `mean_size`. With them, `n_baskets` plans for
    another number of such baskets. `p` and `q`, or `item_epsilon`, may each be a list.
    """
    share(min_support, "The minimum support", zero=False)
    share(max_error, "The wanted error", zero=False)
    settings, random = _settings(p, q, item_epsilon), random_source(seed)
    if n_baskets is not None:
        whole_number(n_baskets, "The number of baskets")
    size = int(np.clip(200 / min_support, _CROWD, 10 * _CROWD))  # with 200 at the threshold
    if baskets is None:
        if None in (n_baskets, n_items, mean_size):
            raise InputError(
                "Give plain baskets, or all three of their number, the catalogue's size and the "
                "mean basket size (n_baskets, n_items and mean_size)."
            )
        plain = _made_up(size, n_items, mean_size, random)
    elif n_items is not None or mean_size is not None:
        raise InputError("The baskets have their own catalogue and mean size. Leave those out.")
    elif (baskets := Baskets(baskets)).distortion:
        raise InputError(
            "These baskets are already distorted. Plan on plain ones, or give only their number, "
            "the catalogue's size and the mean size."
        )
    else:
        plain = _sample(baskets, size, random)
    count = n_baskets or len(baskets)

    forecast = _Forecast(plain, min_support, max_size, random)
    crowd = take(plain, random.permutation(plain.length)[: min(count, _CROWD)])
    table = _privacy(crowd, settings, random)
    table["lowest_support"] = [noise.standard_error(count) for noise in settings]
    table["error"] = [forecast.error(noise, count) for noise in settings]
    table["baskets_needed"] = [forecast.baskets_needed(noise, max_error) for noise in settings]
    like = "like yours" if baskets is not None else "of made-up data (yours may err twice as much)"
    title = f"{count:,} baskets {like}, at a minimum support of {min_support:g}: "
    title += f"about {forecast.frequent:,} frequent itemsets."
    notes = _NOTES.format(wanted=100 * max_error, crowd=crowd.length).split("\n\n")
    return Plan(table, title, notes, max_error)


def _settings(p: Numbers, q: Numbers, item_epsilon: Numbers) -> list[Distortion]:
    def listed(given: Numbers) -> list[float]:
        return [] if given is None else np.ravel(np.array(given, object)).tolist()

    ps, qs, epsilons = listed(p), listed(q), listed(item_epsilon)
    if bool(ps) != bool(qs):
        raise InputError("Give both p and q, or neither.")
    if not ps and not epsilons:
        ps, qs, epsilons = [0.5], [0.97, 0.99, 0.998], [1, 1.5, 2, 3, 4, 6]
    chosen = [Distortion(p=each, q=other) for each in ps for other in qs]
    chosen += [Distortion.choose(item_epsilon=each) for each in epsilons]
    return sorted(dict.fromkeys(chosen), key=lambda noise: noise.epsilon)


def _sample(baskets: Baskets, count: int, random: np.random.Generator) -> Rows:
    """About `count` of the baskets, or all of them, from at most 32 evenly spaced blocks."""
    source, parts = baskets.source, []
    blocks = source.blocks[:: math.ceil(len(source.blocks) / 32)]
    fraction = min(count / sum(map(source.block_length, blocks)), 1)
    for block in blocks:
        rows = Rows(*block_rows(source, block), source.width)
        parts.append(take(rows, random.permutation(rows.length)[: round(fraction * rows.length)]))
    return Rows.joined(parts)


def _made_up(count: int, width: Any, mean_size: Any, random: np.random.Generator) -> Rows:
    """Baskets as shops have them: popularity falls with rank by Zipf's law, and sizes vary."""
    if whole_number(width, "The catalogue's size", least=2) > MAX_ITEMS:
        raise InputError(f"The catalogue's size is past the limit of {MAX_ITEMS:,}. Give fewer.")
    if not pd.api.types.is_number(mean_size) or not 0 < mean_size <= width / 2:
        raise InputError(
            f"The mean basket size is {mean_size!r}. Give a number above 0, and at most half of "
            f"the catalogue's {width:,} items."
        )
    popularity = 1 / (np.arange(width) + 6)
    popularity /= popularity.sum()
    appetites = random.gamma(2, 1 / 2, min(count, int(20e6 / mean_size)))  # 20 million purchases
    # An item drawn twice counts once, so a basket needs more draws than it has items.
    draws, some = mean_size, np.quantile(appetites, np.linspace(0.025, 0.975, 20))
    for _ in range(20):
        size = -np.expm1(-draws * np.outer(some, popularity)).sum(axis=1).mean()
        draws = min(draws * mean_size / size, 5 * mean_size)
    starts = starts_of(random.poisson(draws * appetites))
    codes = random.choice(width, starts[-1], p=popularity)
    return Rows.recoded(starts, codes, np.arange(width), width)


def _privacy(crowd: Rows, settings: list[Distortion], random: np.random.Generator) -> pd.DataFrame:
    """The first six columns of a plan. The baskets of the `crowd` must be in random order."""
    anyone = np.arange(crowd.length)[:_TARGETS]
    long = np.flatnonzero(np.diff(crowd.starts) >= _LONG)[: _TARGETS // 2]
    targets, rates, rows = np.union1d(anyone, long), crowd.counts() / crowd.length, []
    for noise in settings:
        hits = pd.Series(found_again(crowd, targets, noise, random), targets)
        mask = mask_privacy(rates, p=noise.p, q=noise.q) / 100 if 0 < rates.mean() < 1 else 0
        rows.append([noise.p, noise.q, noise.epsilon, mask, hits[anyone].mean(), hits[long].mean()])
    return pd.DataFrame(rows, columns=list(_SHOWN)[:6], dtype=float)


class _Forecast:
    """The identity error that `mine` makes on data like `plain`, by running it on that sample.

    For fewer baskets the sample is cut. For more, the noise is weakened until it confuses as few
    itemsets. That is judged by the unbiased estimator, whose error has a formula.
    """

    def __init__(
        self, plain: Rows, min_support: float, max_size: int | None, random: np.random.Generator
    ) -> None:
        self.plain, self.min_support, self.max_size = plain, min_support, max_size
        self.random, self.rates = random, plain.counts() / plain.length
        self.fewest = FLOOR / min_support  # a release is not mined below its floor
        near = mine(_as_baskets(plain), 0.8 * min_support, max_size=max_size).supports()
        self.frequent = sum(support >= min_support for support in near.values())
        if not self.frequent:
            raise InputError(
                f"No item reaches the minimum support of {min_support:g}, so there is no error to "
                f"forecast. The commonest has {self.rates.max(initial=0):.3g}."
            )
        itemsets = list(near)[:: math.ceil(len(near) / 4000)]  # enough to stand for the rest
        self.weight = len(near) / len(itemsets) / self.frequent
        self.supports = np.array([near[itemset] for itemset in itemsets])
        self.sizes = np.array([len(itemset) for itemset in itemsets])
        self.item_rates = self.rates[[item for itemset in itemsets for item in itemset]]
        self.measure = cache(self._measure)  # settings with p = q can share their trials

    def error(self, noise: Distortion, baskets: int) -> float:
        """NaN where `mine` would refuse the threshold."""
        expected = self._formula(noise, baskets)
        return expected * self._correction(noise, baskets, expected)

    def baskets_needed(self, noise: Distortion, max_error: float) -> float:
        """The fewest at which the error is at most `max_error`, rounded up to two digits."""
        counts = _ROUND_NUMBERS[min(self.fewest, MAX_BASKETS) <= _ROUND_NUMBERS]

        def needed(allowed: float) -> float:
            return _first(counts, lambda count: self._formula(noise, count) <= allowed)

        allowed = max_error  # by the formula, whose correction itself varies slowly with the error
        for _ in range(2):
            allowed = max_error / self._correction(noise, needed(allowed), allowed)
        return needed(allowed) if needed(allowed) < MAX_BASKETS else math.nan

    def variances(self, noise: Distortion) -> np.ndarray:
        """Of each itemset's unbiased estimate, per basket. Exact up to pairs, and close beyond."""
        held, lacked = np.add(noise.variances, [1, 0])  # the mean squares of one bit's estimate
        gain, firsts = held - lacked, starts_of(self.sizes)[:-1]
        if_independent = np.multiply.reduceat(lacked + gain * self.item_rates, firsts)
        excess = self.supports - np.multiply.reduceat(self.item_rates, firsts)
        return np.maximum(if_independent + excess * gain**self.sizes - self.supports, 1e-30)

    def _formula(self, noise: Distortion, baskets: float) -> float:
        """The unbiased estimator's error near the threshold, or NaN if `mine` refuses it."""
        if noise.standard_error(baskets) > self.min_support:
            return math.nan
        # Halfway between two counts, or an itemset right at the threshold would never be settled.
        edge = (math.ceil(self.min_support * self.plain.length - 1e-9) - 0.5) / self.plain.length
        scores = np.abs(self.supports - edge) * np.sqrt(baskets / self.variances(noise))
        return self.weight * ndtr(-scores).sum()

    def _correction(self, noise: Distortion, baskets: float, expected: float) -> float:
        """The factor by which the formula is off, where it gives the error `expected`."""
        if not expected * self.frequent > 0.05:  # refused, or too few mistakes to measure
            return 1.0
        count = math.ceil(min(max(baskets, self.fewest), self.plain.length))
        dropping = (1 - noise.p) / (2 - noise.p - noise.q)  # the share of flips that lose purchases

        def scaled(flips: float) -> Distortion:
            return Distortion(p=1 - flips * dropping, q=1 - flips * (1 - dropping))

        like = scaled(_first(_FLIPS, lambda flips: self._formula(scaled(flips), count) <= expected))
        return self.measure(like, count)

    def _measure(self, noise: Distortion, count: int) -> float:
        """The measured error over the formula's, for `count` of the sample's baskets."""
        expected = self._formula(noise, count)
        # Itemsets that share items go wrong together, so dense data needs more trials.
        mistakes = expected * min(self.frequent, 3 * np.sum(self.rates >= self.min_support))
        trials = math.ceil(min(_ENOUGH_MISTAKES / max(mistakes, 1), _MOST_TRIALS))
        try:
            measured = sum(self._trial(noise, count) for _ in range(trials))
        except InputError:  # so much noise that the candidates pass their limit
            return 1.0
        one = 1 / self.frequent  # one more mistake on each side steadies a ratio of few
        return (measured + one) / (trials * expected + one)

    def _trial(self, noise: Distortion, count: int) -> float:
        """Distort and mine `count` of the baskets, less the items too rare to be mistaken."""
        reach = self.min_support - max(3 * noise.standard_error(count), self.min_support / 4)
        most = max(2000, 2 * np.sum(self.rates >= self.min_support))
        kept = np.argsort(-self.rates, kind="stable")[: min(np.sum(self.rates >= reach), most)]
        recode = np.full(self.plain.width, -1)
        recode[kept] = np.arange(len(kept))
        rows = take(self.plain, self.random.permutation(self.plain.length)[:count])
        plain = _as_baskets(Rows.recoded(rows.starts, rows.codes, recode, len(kept)))
        seed = int(self.random.integers(2**63))
        noisy = distort(plain, p=noise.p, q=noise.q, items=plain.items, seed=seed)
        true, found = (
            mine(each, self.min_support, max_size=self.max_size).supports().keys()
            for each in (plain, noisy)
        )
        return len(true ^ found) / max(len(true), 1)


def _as_baskets(rows: Rows) -> Baskets:
    return Baskets.over(tuple(range(rows.width)), rows, Origin())


def _first(values: np.ndarray, is_enough: Callable[[float], bool]) -> float:
    """By bisection, the first of the values that is enough, or else the last."""
    return float(values[bisect_left(values, True, hi=len(values) - 1, key=is_enough)])
