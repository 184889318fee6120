"""`ppfm verify`: a reader's own run beside the published one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ppfm.compendium import provenance
from ppfm.compendium.ledger import read_runs
from ppfm.errors import InputError

KINDS = ["counts", "rates", "timings"]
ROUNDING = 1e-9  # processors add floats in different orders
TIMING_FACTOR = 3


@dataclass(frozen=True)
class Value:
    kind: str  # counts, rates or timings
    label: str
    agrees: bool
    detail: str
    exact: bool = False  # it had to be equal, so another seed excuses a difference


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
        agreed = ", ".join(f"{self.agreed[kind]:,} {kind}" for kind in KINDS)
        return "\n".join([*lines, f"In agreement: {agreed}. Different: {len(self.differences):,}."])


def verify(folder: Path, against: Path | None = None) -> Verification:
    """Compare each page in `folder` with the published run of its profile, or with `against`."""
    runs = read_runs(folder)
    if not runs:
        raise InputError(f"{folder} holds no run. Name the folder that `ppfm reproduce` wrote.")
    if against and not read_runs(against):
        raise InputError(f"{against} holds no run to compare with.")
    outcome = Verification()
    reports = provenance.project_root() / "reports"
    for profile in dict.fromkeys(run["profile"] for run in runs):
        reference = against or reports / profile
        published = {run["page"]: run for run in read_runs(reference)}
        for run in (run for run in runs if run["profile"] == profile):
            if run["page"] in published:
                _verify_page(folder, run, reference, published[run["page"]], outcome)
            else:
                outcome.not_compared.append(f"{run['page']}, which has no published run.")
        if absent := sorted(published.keys() - {run["page"] for run in runs}):
            outcome.not_compared.append(f"{', '.join(absent)}, which you have not run.")
    return outcome


def _verify_page(
    folder: Path, run: dict, reference: Path, published: dict, outcome: Verification
) -> None:
    page = run["page"]
    changed = _differing(run["parameters"], published["parameters"])
    if settings := [name for name in changed if name not in ("seed", "data")]:
        outcome.not_compared.append(f"{page}, which ran with other {', '.join(settings)}.")
        return
    inputs = _differing(run["data"], published["data"])
    other_data = [name for name in inputs if "(generated)" not in name]
    same_generated = inputs == other_data
    own_tables, tables = run["tables"], published["tables"]
    if not tables and not own_tables:
        outcome.not_compared.append(f"{page}, which describes no results.")
    for name in dict.fromkeys([*tables, *own_tables]):
        file, roles = f"{page}/{name}.csv", tables.get(name)
        if not roles or roles != own_tables.get(name):
            outcome.not_compared.append(f"{file}, which the two runs do not both record alike.")
            continue
        try:
            values, unmatched = compare(_table(folder / file), _table(reference / file), roles)
        except (KeyError, ValueError, OSError) as error:
            raise InputError(f"Cannot compare {file}: {error}. Run {page} again.") from error
        # Which timings a run has depends on its cores and on the peers that are installed.
        if unmatched and not (other_data or "seed" in changed or roles["timings"]):
            outcome.differences.append(f"{file}: {unmatched:,} results that only one run has.")
        elif unmatched:
            outcome.not_compared.append(f"{file}: {unmatched:,} results that only one run has.")
        elif not values:
            outcome.not_compared.append(f"{file}, which only sums up or explains other tables.")
        excused = 0
        for value in values:
            on_same_data = not other_data or (same_generated and "generated" in value.label)
            if value.agrees:
                outcome.agreed[value.kind] += 1
            elif not on_same_data or (value.exact and "seed" in changed):
                excused += 1
            else:
                outcome.differences.append(f"{file}: {value.label} is {value.detail}.")
        if excused:
            cause = f"data ({', '.join(other_data)})" if other_data else "seed"
            outcome.not_compared.append(
                f"{file}: {excused:,} values that differ, as they may with other {cause}."
            )


def _differing(first: dict, second: dict) -> list[str]:
    return [name for name in first | second if first.get(name) != second.get(name)]


def _table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, dtype=str, na_filter=False)


def compare(own: pd.DataFrame, published: pd.DataFrame, roles: dict) -> tuple[list[Value], int]:
    """Compare two tables of text cells. Also returns how many results only one of them has."""
    ours, theirs = (_results(table, roles["by"]) for table in (own, published))
    pairs = {label: (ours[label], theirs[label]) for label in theirs if label in ours}
    values = []
    for label, sides in pairs.items():
        for column in roles["counts"]:
            values.append(_count(f"{column}{label}", *(side[column] for side in sides)))
        for column, bounds in roles["rates"].items():
            values.append(_rate(f"{column}{label}", *(_interval(s, column, bounds) for s in sides)))
    values += _timings(pairs, roles["timings"])
    return values, len(ours.keys() ^ theirs.keys())


def _results(table: pd.DataFrame, by: list[str]) -> dict[str, dict[str, list[str]]]:
    """The cells of each result's draws, by column, under a label such as " at k = 2"."""
    results: dict[str, dict[str, list[str]]] = {}
    for row in table.to_dict("records"):
        label = ", ".join(f"{name} = {row[name].removesuffix('.0')}" for name in by)
        result = results.setdefault(label and f" at {label}", {})
        for column, cell in row.items():
            result.setdefault(str(column), []).append(cell)
    return results


def _numbers(cells: list[str]) -> np.ndarray:
    numbers = np.array([float(cell or "nan") for cell in cells])
    return numbers[~np.isnan(numbers)]


def _count(label: str, own: list[str], published: list[str]) -> Value:
    agrees = sorted(own) == sorted(published)
    if not agrees and len(own) == len(published):
        with suppress(ValueError):  # text
            ours, theirs = (np.sort([float(c or "nan") for c in side]) for side in (own, published))
            whole = np.all(theirs % 1 == 0) and np.all(ours % 1 == 0)
            agrees = _close(ours, theirs) and (not whole or np.array_equal(ours, theirs))
    ours_shown, theirs_shown = (", ".join(sorted(set(side))) or "none" for side in (own, published))
    return Value("counts", label, agrees, f"{ours_shown}, published {theirs_shown}", exact=True)


def _close(first: Any, second: Any) -> bool:
    return np.allclose(first, second, rtol=ROUNDING, atol=1e-12, equal_nan=True)


def _interval(result: dict[str, list[str]], column: str, bounds: list[str]) -> tuple[float, ...]:
    """The mean, and the recorded interval or else the draws' 95% one. One draw is a point."""
    draws = _numbers(result[column])
    if not len(draws):
        return (np.nan,) * 3
    mean = draws.mean()
    ends = [_numbers(result[bound]) for bound in bounds]
    if ends and all(map(len, ends)):
        return mean, ends[0].mean(), ends[1].mean()
    if len(draws) == 1 or not np.isfinite(mean):
        return mean, mean, mean
    margin = stats.t.ppf(0.975, len(draws) - 1) * draws.std(ddof=1) / np.sqrt(len(draws))
    return mean, mean - margin, mean + margin


def _rate(label: str, own: tuple[float, ...], published: tuple[float, ...]) -> Value:
    agrees = _close(own[0], published[0]) or (own[1] <= published[2] and published[1] <= own[2])
    detail = ", published ".join(
        f"{mean:.4g} ({low:.4g} to {high:.4g})" for mean, low, high in (own, published)
    )
    points = not (own[1] < own[2] or published[1] < published[2])
    return Value("rates", label, bool(agrees), detail, exact=points)


def _timings(pairs: dict[str, tuple[dict, dict]], columns: list[str]) -> Iterator[Value]:
    """A machine may be slower throughout, so each ratio is judged against the usual one."""
    ratios = {}
    for label, sides in pairs.items():
        for column in columns:
            own, published = (_numbers(side[column]) for side in sides)
            if len(own) and len(published) and np.median(own) > 0 < np.median(published):
                ratios[f"{column}{label}"] = np.median(own) / np.median(published)
    if len(ratios) > 1:
        logs = np.log(list(ratios.values()))
        # Of two timings, the median would lie between them and halve their disagreement.
        usual = float(np.exp(np.quantile(logs, 0.5, method="lower")))
        for label, ratio in ratios.items():
            agrees = 1 / TIMING_FACTOR <= ratio / usual <= TIMING_FACTOR
            detail = f"{ratio:.2g} times the published time, where {usual:.2g} is usual"
            yield Value("timings", label, bool(agrees), detail)
