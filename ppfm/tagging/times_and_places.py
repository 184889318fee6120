"""Times and coordinates as people write them. An impossible one becomes missing, and is counted."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ppfm.errors import InputError
from ppfm.tables import BLANKS, report_rows

_NO_TIME = np.datetime64("NaT", "us")
_DAY_AND_MONTH = r"^((?:(?:\d\d?[a-z]*|[A-Za-z]+)[-/., ]+){2})"
_TWO_NUMBERS = "^" + r"(\d\d?)(?:st|nd|rd|th)?[-/., ]+" * 2
_RESPELLINGS = {  # of what pandas would misread
    r"(?:GMT|UTC)([-+]\d)": r"\1",  # GMT+2 would be two hours behind
    _DAY_AND_MONTH + r"(69|[7-9]\d)([ ,T]|$)": r"\g<1>19\2\3",  # today would choose the century
    _DAY_AND_MONTH + r"(\d\d)([ ,T]|$)": r"\g<1>20\2\3",
}
_YEAR_LAST = r"([0-3]?\d)([0-3]\d)((?:19|20)\d\d)"  # 13022024 is a date, not an epoch number
# pandas would guess at a word such as "now", an impossible ISO date, a lone clock, and a zone.
_UNKNOWABLE = r"\D*$|\d{4}-\d+-\d+(?:$|[T ][\d:]+$)|\d\d?:|.*:\d\d.* (?:[A-FH-Z][A-Z]{1,2}|GS)T\b"


class AmbiguousDateError(InputError):
    """A column of dates such as 01/02/2024 does not show whether the day or the month leads."""


def parse_times(values: pd.Series, source: str, dayfirst: bool | None = None) -> np.ndarray:
    """Times without a zone. An epoch number or a time with an offset becomes UTC."""
    if values.dtype.kind == "M":
        times, is_given = _to_times(values), values.notna()
    else:
        codes, cells = _distinct(values)
        if cells.str.fullmatch(_YEAR_LAST).all():
            cells = cells.str.replace(_YEAR_LAST, r"\1/\2/\3", regex=True)
        is_number = cells.str.fullmatch(r"-?\d+(\.\d*)?").to_numpy(bool)
        times = np.full(len(cells), _NO_TIME)
        times[is_number] = _numbered_times(cells[is_number].astype(float))
        times[~is_number] = _written_times(cells[~is_number], dayfirst)
        unread = cells[np.isnat(times) & ~cells.str.match(r"\d{4}-\d+-[\d: ]+$")]
        if len(unread) > len(cells) / 2:
            raise InputError(f"{source}: write times as 2024-01-31 18:30, not {unread.iloc[0]!r}.")
        times, is_given = np.append(times, _NO_TIME)[codes], pd.Series(codes >= 0, values.index)
    # The bounds are fixed, so that a file reads alike in any year. Epoch 0 and -1 mean "no time".
    possible = (times >= np.datetime64("1800")) & (times < np.datetime64("2100"))
    possible &= ~np.isin(times, np.array([0, -1], "M8[s]"))
    report_rows(is_given & ~possible, source, "an impossible time, treated as missing")
    return np.where(possible, times, _NO_TIME)


def _distinct(values: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """The code of each value, which is -1 for a blank, and the text of each code."""
    codes, cells = values.mask(values.isin(["", *BLANKS])).factorize()
    return codes, pd.Series(cells.astype(str).str.strip())


def _numbered_times(numbers: pd.Series) -> np.ndarray:
    """Dates such as 20101128, a spreadsheet's days, or epoch numbers in a unit told by size."""
    for digits in (4, 6, 8, 12, 14):
        if (numbers // 10 ** (digits - 2)).isin([19, 20]).mean() > 0.5:
            return _to_times(numbers.map("{:.0f}".format), format="%Y%m%d%H%M%S"[: digits - 2])
    if numbers.between(20_000, 73_000).mean() > 0.5:  # day 25,569 is the start of 1970
        return _to_times(((numbers - 25_569) * 86_400).round(), unit="s")
    scale = np.select([numbers.abs() < 10**power for power in (11, 14, 17)], [1e6, 1e3, 1], 1e-3)
    return (numbers * scale).clip(-1e17, 1e17).round().to_numpy(np.int64).view("M8[us]")


def _written_times(cells: pd.Series, dayfirst: bool | None) -> np.ndarray:
    """ISO 8601, or else whatever pandas reads, with one order of day and month for all."""
    cells = cells.str.replace(r"^(\d{4})[:/](\d\d)[:/]", r"\1-\2-", regex=True)  # as cameras write
    cells = cells.str.replace(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+", "", regex=True)
    times = np.full(len(cells), _NO_TIME)
    has_offset = cells.str.contains("[T ].*[-+]").to_numpy(bool)
    is_plain = ~has_offset & cells.str.match(r"\d").to_numpy(bool)  # and so not "now"
    for rows in (has_offset, is_plain):  # pandas 2 lends an offset to the cells that follow
        times[rows] = _to_times(cells[rows], format="ISO8601")
    left = cells.reset_index(drop=True)[np.isnat(times)]
    for old, new in _RESPELLINGS.items():
        left = left.str.replace(old, new, regex=True)
    left = left[~left.str.match(_UNKNOWABLE).to_numpy(bool)]
    first, second = left.str.extract(_TWO_NUMBERS).astype(float).to_numpy().T
    low, high = np.sort([first, second], axis=0)
    order_matters = (low > 0) & (low <= 12) & (low < high) & (high <= 31)
    day_leads, month_leads = order_matters & (first > 12), order_matters & (second > 12)
    if dayfirst is None:
        if day_leads.any() and month_leads.any():
            day, month = left[day_leads].iloc[0], left[month_leads].iloc[0]
            raise AmbiguousDateError(f"{day!r} starts with the day, but {month!r} does not")
        if order_matters.any() and not (day_leads | month_leads).any():
            example = left[order_matters].iloc[0]
            raise AmbiguousDateError(f"{example!r} may start with the day or the month")
        dayfirst = bool(day_leads.any())
    # pandas would turn round a date in the other order, and put 2010.02.03 in March.
    year_leads = left.str.match(r"\D*\d{4}").to_numpy(bool)
    is_in_order = ~year_leads & ~(month_leads if dayfirst else day_leads)
    for part, order in ((left[is_in_order], dayfirst), (left[year_leads], False)):
        for form in (None, "mixed"):  # the first cell's format is much faster, and fits most
            part = part[np.isnat(times[part.index])]
            times[part.index] = _to_times(part, format=form, dayfirst=order)
    return times


def _to_times(values: pd.Series, **how: Any) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # pandas's advice is not for our caller
        times = pd.to_datetime(values, errors="coerce", utc=True, cache=False, **how)
    return times.dt.tz_convert(None).to_numpy().astype("M8[us]")


def parse_places(latitude: pd.Series, longitude: pd.Series, source: str) -> list[np.ndarray]:
    """Decimal degrees, or NaN for half a place, one off the globe, and (0, 0)."""
    north, has_north = _degrees(latitude, source)
    east, has_east = _degrees(longitude, source)
    possible = (np.abs(north) <= 90) & (np.abs(east) <= 180) & ((north != 0) | (east != 0))
    is_lost = pd.Series((has_north | has_east) & ~possible, latitude.index)
    report_rows(is_lost, source, "an impossible place, treated as missing")
    return [np.where(possible, each, np.nan) for each in (north, east)]


def _degrees(values: pd.Series, source: str) -> tuple[np.ndarray, np.ndarray]:
    """The values as numbers, and whether each was given."""
    if values.dtype == float:
        return values.to_numpy(), values.notna().to_numpy()
    codes, cells = _distinct(values)
    cells = cells.str.replace(",", ".")
    is_number = pd.to_numeric(cells, errors="coerce").notna()
    if 2 * is_number.sum() < len(cells):
        raise InputError(f"{source}: write degrees as -48.858, not {cells[~is_number].iloc[0]!r}.")
    return np.append(cells.where(is_number).astype(float), np.nan)[codes], codes >= 0
