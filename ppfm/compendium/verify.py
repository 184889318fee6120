"""`ppfm verify`: a reader's own run beside the published one."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from ppfm.compendium import provenance
from ppfm.compendium.ledger import read_runs
from ppfm.errors import InputError

ROUNDING = 1e-9  # processors add floats in different orders
TIMING_FACTOR = 3

Results = dict[str, pd.DataFrame]  # the draws of each result, under a label such as " at k = 2"


class Comparison(NamedTuple):
    kind: str  # counts, rates or timings
    text: str
    agrees: bool
    exact: bool  # it had to be equal, so another seed excuses a difference


@dataclass
class Verification:
    agreed: Counter[str] = field(default_factory=Counter)
    differences: list[str] = field(default_factory=list)
    not_compared: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return self.agreed.total() > 0 and not self.differences

    def __str__(self) -> str:
        lines = [f"Not compared: {reason}" for reason in self.not_compared]
        lines += [f"Differs: {difference}" for difference in self.differences]
        if not self.agreed.total() and not self.differences:
            return "\n".join([*lines, "Nothing could be compared."])
        agreed = ", ".join(f"{count:,} {kind}" for kind, count in sorted(self.agreed.items()))
        total = f"In agreement: {agreed or 'nothing'}. Different: {len(self.differences):,}."
        return "\n".join([*lines, total])


def verify(folder: Path, against: Path | None = None) -> Verification:
    """Compare each page in `folder` with the published run of its profile, or with `against`."""
    for each in filter(None, (folder, against)):
        if not read_runs(each):
            raise InputError(f"{each} holds no run. Name a folder that `ppfm reproduce` wrote.")
    runs, outcome, absent = read_runs(folder), Verification(), set()
    for run in runs:
        reference = against or provenance.project_root() / "reports" / run["profile"]
        published = {each["page"]: each for each in read_runs(reference)}
        absent |= published.keys() - {each["page"] for each in runs}
        if run["page"] in published:
            _verify_page(run, published[run["page"]], outcome)
        else:
            outcome.not_compared.append(f"{run['page']}, which has no published run.")
    if absent:
        outcome.not_compared.append(f"{', '.join(sorted(absent))}, which you have not run.")
    return outcome


def _verify_page(run: dict, published: dict, outcome: Verification) -> None:
    page, skip = run["page"], outcome.not_compared.append
    changed = _differing(run["parameters"], published["parameters"])
    if settings := [name for name in changed if name not in ("seed", "data")]:
        return skip(f"{page}, which ran with other {', '.join(settings)}.")
    inputs = _differing(run["data"], published["data"])
    other_data = [name for name in inputs if "(generated)" not in name]
    cause = f"data ({', '.join(other_data)})" if other_data else "seed"
    for name, roles in (run["tables"] | published["tables"]).items():
        file = f"{page}/{name}.csv"
        if name in _differing(run["tables"], published["tables"]):
            skip(f"{file}, which the two runs do not both record alike.")
            continue
        try:
            ours, theirs = (_results(each["folder"] / file, roles) for each in (run, published))
            comparisons = [*_values(ours, theirs, roles), *_timings(ours, theirs, roles)]
        except (KeyError, TypeError, ValueError, OSError) as error:
            raise InputError(f"Cannot compare {file}: {error}. Run {page} again.") from error
        if unmatched := len(ours.keys() ^ theirs.keys()):
            # Which timings a run has depends on its cores and on the peers that are installed.
            is_excused = other_data or "seed" in changed or roles["timings"]
            report = skip if is_excused else outcome.differences.append
            report(f"{file}: {unmatched:,} results that only one run has.")
        elif not comparisons:
            skip(f"{file}, which only sums up or explains other tables.")
        excused = 0
        for kind, text, agrees, exact in comparisons:
            on_same_data = not other_data or (inputs == other_data and "generated" in text)
            if agrees:
                outcome.agreed[kind] += 1
            elif not on_same_data or (exact and "seed" in changed):
                excused += 1
            else:
                outcome.differences.append(f"{file}: {text}.")
        if excused:
            skip(f"{file}: {excused:,} values that differ, as they may with other {cause}.")


def _differing(first: dict, second: dict) -> list[str]:
    return [name for name in first | second if first.get(name) != second.get(name)]


def _results(path: Path, roles: dict) -> Results:
    table = pd.read_csv(path, converters=dict.fromkeys(roles["by"], str))
    labels = pd.Series("", table.index)
    for name in roles["by"]:
        labels += f", {name} = " + table[name].str.removesuffix(".0")
    return dict(iter(table.groupby(labels.str.replace(",", " at", n=1), sort=False)))


def _values(ours: Results, theirs: Results, roles: dict) -> Iterator[Comparison]:
    """Counts must be equal, and the intervals of rates must overlap."""
    for label in filter(ours.__contains__, theirs):
        for column in roles["counts"]:
            own, published = (side[label][column].sort_values() for side in (ours, theirs))
            text = f"{column}{label} is {own.unique()}, published {published.unique()}"
            yield Comparison("counts", text, _are_equal(own, published), exact=True)
        for column, bounds in roles["rates"].items():
            rates = np.array([_interval(side[label], column, bounds) for side in (ours, theirs)])
            means, lows, highs = rates.T
            agrees = _close(means[0], means[1]) or lows.max() <= highs.min()
            shown = ", published ".join("{:.4g} ({:.4g} to {:.4g})".format(*row) for row in rates)
            yield Comparison("rates", f"{column}{label} is {shown}", agrees, not any(lows < highs))


def _are_equal(own: pd.Series, published: pd.Series) -> bool:
    if len(own) != len(published) or not {own.dtype.kind, published.dtype.kind} <= {*"if"}:
        return list(map(str, own)) == list(map(str, published))
    # Whole numbers are exact at any size.
    return _close(own, published, ROUNDING if any(published % 1 > 0) else 0)


def _close(own: Any, published: Any, rounding: float = ROUNDING) -> bool:
    return np.allclose(own, published, rtol=rounding, atol=1e-12, equal_nan=True)


def _interval(draws: pd.DataFrame, column: str, bounds: list[str]) -> list[float]:
    """The mean, and the recorded interval or else the draws' 95% one. One draw is a point."""
    mean, *ends = (draws[name].mean() for name in (column, *bounds))
    if ends and not np.isnan(ends).any():
        return [mean, *ends]
    margin = np.nan_to_num(stats.t.ppf(0.975, draws[column].count() - 1) * draws[column].sem())
    return [mean, mean - margin, mean + margin]


def _timings(ours: Results, theirs: Results, roles: dict) -> Iterator[Comparison]:
    """A machine may be slower throughout, so each ratio is judged against the usual one."""
    ratios = {}
    for label in filter(ours.__contains__, theirs):
        for column in roles["timings"]:
            own, published = (side[label][column].median() for side in (ours, theirs))
            if own > 0 and published > 0:
                ratios[f"{column}{label}"] = own / published
    if len(ratios) > 1:
        # Of two timings, the median would lie between them and halve their disagreement.
        usual = median_low(ratios.values())
        for label, ratio in ratios.items():
            text = f"{label} is {ratio:.2g} times the published time, where {usual:.2g} is usual"
            agrees = 1 / TIMING_FACTOR <= ratio / usual <= TIMING_FACTOR
            yield Comparison("timings", text, agrees, exact=False)
