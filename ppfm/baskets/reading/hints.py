"""What the user says about a table of baskets, and what its names and cells say."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ppfm.dialects import MARK_NAMES, name_key
from ppfm.errors import InputError, one_of, whole_number

LAYOUTS = ("fimi", "ragged", "long", "matrix")

Column = str | int

# Column names, the likeliest first.
_BASKETS = ("basket", "transaction", "invoice", "order", "receipt", "bill", "cart", "ticket")
_ITEMS = ("item", "product", "article")
_NUMBERS = ("id", "no", "number", "nr", "num", "")
BASKET_NAMES = [*(name + end for end in _NUMBERS for name in _BASKETS), "tid", "id"]
ITEM_NAMES = [
    *(name + end for end in ("", "name", "id", "code", "description", "no") for name in _ITEMS),
    *("stockcode", "sku", "items", "products", "description"),
]
# Columns that hold no items, but need not mark a basket either.
_PEOPLE = ("customer", "user", "member", "client", "session", "store", "shop", "row", "trans")
OTHER_NAMES = {
    *(name + end for end in _NUMBERS for name in _PEOPLE),
    *(name + end for end in ("date", "time", "datetime") for name in ("", *_BASKETS)),
    *("timestamp", "day", "month", "year", "index", "unnamed0", "no", "nr"),
    *("total", "sum", "all", "quantity", "qty", "price", "amount"),
    *("customername", "username", "email", "remark", "remarks", "comment", "comments"),
}
KNOWN_NAMES = {*BASKET_NAMES, *ITEM_NAMES, *OTHER_NAMES}

TOTALS = "(?i:(?:grand )?totals?|sum|all)"  # what heads a row of sums
PADDINGS = ("NA", "NaN", "nan", "None", "null", "NULL", "N/A", "n/a", "<NA>", "#N/A", "\\N", "-")
_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "x", "✓", "wahr", "vrai"], 1.0) | dict.fromkeys(
    ["false", "f", "no", "n", "?", "", "falsch", "faux", *map(str.lower, PADDINGS)], 0.0
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(\d{{4}}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){{1,2}}"
    rf"|\d\d?\.?[- ]{_MONTH}[-., ]+\d{{2,4}}"
    rf"|{_MONTH}\.? \d\d?,? \d{{4}}|(19|20)\d\d(0\d|1[012])[0-3]\d|\d\d?:\d\d(:\d\d)?)([T ].*)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Hints:
    """The keywords of `read_baskets` that settle a layout. See docs/basket-files.md."""

    layout: str | None = None
    basket: Any = None  # given a list, this becomes its first column and `within` the others
    item: Column | None = None
    ignore: Any = ()
    header_rows: int | None = None
    separator: str | None = None
    missing: str | None = None
    split: str | None = None
    sheet: str | None = None
    keep_blank: bool = False
    within: tuple[Column, ...] = ()

    def __post_init__(self) -> None:
        if isinstance(self.basket, list | tuple):
            first, *within = self.basket or [None]
            vars(self).update(basket=first, within=tuple(within))
        if self.layout is not None:
            one_of(self.layout, "layout", LAYOUTS)
        if self.header_rows is not None:
            whole_number(self.header_rows, "header_rows", least=0)
        for name in ("separator", "missing", "split", "sheet"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{name} must be a string, not {value!r}.")
        if self.separator is not None and not re.fullmatch(r"[\t !#-~]", self.mark or ""):
            raise InputError(f"separator is {self.separator!r}. Give a character, tab or space.")
        if self.item is not None and self.layout in ("fimi", "matrix"):
            raise InputError(f"The layout {self.layout!r} has no item column. Leave one out.")

    @property
    def mark(self) -> str | None:
        return MARK_NAMES.get(self.separator or "", self.separator)

    @property
    def ignored(self) -> list[Column]:
        is_list = isinstance(self.ignore, Iterable) and not isinstance(self.ignore, str)
        return list(self.ignore) if is_list else [self.ignore] * (self.ignore is not None)

    @property
    def keeps_doubtful(self) -> bool:
        """Leaving one column out says nothing of the others: only `ignore=0` vouches for them."""
        return "0" in map(str, self.ignored)

    @property
    def no_items(self) -> list[Column | None]:
        return [self.basket, *self.within, *self.ignored]

    @property
    def names(self) -> set[str]:
        """The column names that were given."""
        given = (self.item, *self.no_items)
        return {name_key(each) for each in given if each is not None and not str(each).isdecimal()}


def option(name: str, value: object) -> str:
    """An option, as the commands and Python spell it.

    >>> option("header_rows", 1)
    '--header-rows 1 (header_rows=1 in Python)'
    """
    typed = value if re.fullmatch(r"[\w,]+", str(value)) else repr(value)
    return f"--{name.replace('_', '-')} {typed} ({name}={value!r} in Python)"


def places(given: Iterable[Column | None], names: Sequence[str], width: int) -> list[int]:
    """Where columns stand that are given by name or by number from 1. The number 0 is none."""
    keys = [name_key(name) for name in names]
    found = []
    for column in given:
        if str(column).isdecimal() and int(str(column)) <= width:
            found.append(int(str(column)) - 1)
        elif column in names or (name_key(column) in keys and column is not None):
            found.append(names.index(column) if column in names else keys.index(name_key(column)))
        elif column is not None:
            choices = f"one of {list(names[:20])}, or " if names else ""
            raise InputError(
                f"it has no column {column!r}. Give {choices}a number from 1 to {width}."
            )
    return [place for place in found if place >= 0]


@lru_cache(maxsize=4096)
def quantity(cell: str) -> float:
    """What a cell of a matrix stands for, or NaN."""
    if re.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?", cell):
        return float(cell.replace(",", "."))
    return _FLAGS.get(cell.lower(), math.nan)


def is_word(cell: str) -> bool:
    return math.isnan(quantity(cell))


def is_date(cell: str) -> bool:
    return len(cell) > 3 and _DATE.fullmatch(cell) is not None


def has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def names_no_item(name: str) -> bool:
    """Whether a column's name is that of ids, dates or totals."""
    is_id = re.search(r"[\W_](?i:id)$|[a-z]I[dD]$", name)
    return bool(is_id) or not name or name_key(name) in (*BASKET_NAMES, *OTHER_NAMES)


def counts_up(cells: Sequence[str]) -> bool:
    """Whether cells such as T1, T2, T3 number the rows."""
    parts = [re.fullmatch(r"(\D*)(\d{1,18})", cell) for cell in cells]
    steps = {(part[1], int(part[2]) - at) if part else None for at, part in enumerate(parts)}
    return len(steps) == 1 and None not in steps
