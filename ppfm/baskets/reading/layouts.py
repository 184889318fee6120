"""Every guess about a table of baskets: its header, its layout and the role of each column."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, groupby, takewhile, zip_longest
from typing import Any

import numpy as np

from ppfm import tables
from ppfm.baskets.distortion import Distortion
from ppfm.errors import InputError, one_of
from ppfm.tables import BLANKS, SEPARATORS, SPACE, Column, Sample, Table, list_mark, words

LISTS = "\0"  # stands for `split` where a frame's cells are Python's lists

# Usual column names, as patterns of lower-case words. The likeliest comes first.
_ID = " ?(id|no|number|nr|num)"
_BASKET = "(basket|transaction|trans|trx|txn|invoice|order|receipt|bill|cart|ticket)"
_ITEM = "(item|line ?item|product|article)"
_PERSON = "(customer|cust|client|member|shopper|buyer|user|household)"
BASKET_NAMES = (_BASKET + _ID, rf"\w+ {_BASKET}{_ID}", _BASKET, "tid", "id")
ITEM_NAMES = (
    *(_ITEM + end for end in ("", " ?name", _ID, " ?code", " ?description")),
    *(rf"\w+ {_ITEM} (name|id|code)", "stock ?code|(line ?item )?sku"),
    *("items|item s|products|purchases", "description"),
)
CUSTOMER_NAMES = (f"{_PERSON}({_ID}| ?code)", f"({_PERSON} ?)?e ?mail", f"{_PERSON}( ?name)?")
_QUANTITY = f"({_ITEM}|order|ordered|sales?)? ?(quantity|qty|units|count) ?(sold|ordered|bought)?"
_DAY = f"({_BASKET}|sales?)? ?(day|date|time|date ?time|timestamp)"
_STORE = f"(store|shop|branch|outlet|location|till|register|terminal)({_ID}| ?name)?"
_ROW_NAMES = "|".join([*BASKET_NAMES, *CUSTOMER_NAMES, _DAY, _STORE, ".+ id|unnamed 0|index|no"])
_NOTES = "name|total|price|amount|remarks?"

_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "x", "✓", "wahr", "vrai"], 1.0)
_FLAGS |= dict.fromkeys(["false", "f", "no", "n", "?", "", "falsch", "faux"], 0.0)
_DATE = re.compile(
    r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[- ][A-Z][a-z]{2,8}[- ]\d{2,4}"
    r"|[A-Z][a-z]{2,8} \d\d?, \d{4}|\d\d?:\d\d(:\d\d)?|20\d\d[01]\d[0-3]\d)([T ].*)?"
)
_NUMBER = re.compile(rf"{_DATE.pattern}|-?\d[\d.,]*|(?i:true|false|yes|no)")
_NO_ITEM = re.compile(rf"{_DATE.pattern}|\S+@\S+\.\w+|\d+\.\d\d")  # dates, addresses and prices
_OTHER_FORMATS = {
    rb'\s*(\[\s*[\[{]|(\[\s*)?{\s*"[^"\n]*"\s*:)': "JSON. Load it in Python and give it to Baskets",
    rb"(?i)(%.*\n|\n)*@relation |\s*<[?!ht]|%%Matrix": "ARFF, HTML, XML or Matrix Market. Use CSV",
    rb"([01]{6,}\n){3}": "rows of 0 and 1 without separators. Put commas between the digits",
    rb"([#%@].*\n)*[\d ]+(-1 |:\d+:)": "SPMF's sequences or utilities. Give plain transactions",
}


@dataclass(frozen=True, kw_only=True)
class Options(tables.Options):
    """The keywords of `read_baskets`."""

    layout: str | None = None
    basket: Any = None
    item: Column | None = None
    customer: Column | None = None
    label: Column | None = None
    ignore: Any = ()
    distortion: Distortion | None = None

    CALLS = ("read_baskets", "mine")
    NAMES = "|".join([*ITEM_NAMES, _QUANTITY, _ROW_NAMES, _NOTES])

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layout is not None:
            one_of(self.layout, "layout", ("fimi", "ragged", "long", "matrix"))
        for name, value in (("basket", self.basket), ("ignore", self.ignore)):
            is_list = isinstance(value, Iterable) and not isinstance(value, str)
            vars(self)[name] = tuple(value if is_list else [] if value is None else [value])

    @property
    def given_columns(self) -> list[Column]:
        given = (*self.basket, *self.ignore, self.item, self.customer, self.label)
        return [column for column in given if column is not None]

    def has(self, *names: str) -> bool:
        """Whether any of these options was given, and so switches a guess off."""
        return any(getattr(self, name) not in (None, ()) for name in names)


@lru_cache(maxsize=4096)
def quantity(cell: str) -> float:
    """The amount that a number or a flag stands for, or NaN.

    >>> quantity("2,5"), quantity("(1)"), quantity("Yes"), quantity("NA"), quantity("tea")
    (2.5, -1.0, 1.0, 0.0, nan)
    """
    if number := re.fullmatch(r"([-−(]?)(\d+([.,]\d+)?([eE][-+]?\d+)?)([.,]\d\d+)?\)?(-?)", cell):
        return float(number[2].replace(",", ".")) * (-1 if number[1] or number[6] else 1)
    return 0.0 if cell in BLANKS else _FLAGS.get(cell.lower(), math.nan)


class Plan:
    """A table's layout, and the columns of each role, as the options and the first rows show them.

    A `doubt` method only ever stops the read, and not if an option has settled its doubt.
    Columns are held as lists of places from 0, since a role may have none or several.
    """

    def __init__(self, table: Table) -> None:
        if table.text and not table.options.separator:
            _find_format(table)
        options = table.options
        self.table, self.options = table, options
        if not table.find_header():
            _find_other_header(table)
        if table.text and not table.body and not options.distortion:
            raise InputError(f"{table.source} is empty, and so has no baskets.")
        self.columns = [cells[1:] for cells in zip_longest(table.names, *table.body, fillvalue="")]
        self.is_even = len(set(map(len, table.body))) == 1
        self.is_vouched = "0" in map(str, options.ignore)
        self.missing, self.split = options.missing or "", options.split
        self.basket, self.skipped = table.places(*options.basket), table.places(*options.ignore)
        self.item, self.label = table.places(options.item), table.places(options.label)
        self.customer = table.places(options.customer)
        self.quantity: list[int] = []
        self.occasions: list[int] = []  # they say when or where a purchase was made
        if not table.text:
            self._find_list_column()
        self.layout = options.layout or self._find_layout()
        {"long": self._long, "matrix": self._matrix}.get(self.layout, self._ragged)()
        if not options.has("customer", "distortion") and self.layout != "fimi":
            others = self.item + table.places(*options.ignore)
            self.customer = [at for at in table.named(*CUSTOMER_NAMES) if at not in others][:1]
        if self.label and self.layout != "long":
            raise table.refusal("a label needs the long layout, with a purchase in each row")

    def _free(self, places: Iterable[int] | None = None) -> list[int]:
        """Those of some columns, or of all, that have no role yet."""
        taken = {*self.item, *self.basket, *self.label, *self.quantity, *self.skipped}
        places = range(len(self.columns)) if places is None else places
        return [at for at in places if at not in taken]

    def _like(self, pattern: re.Pattern) -> list[int]:
        """The columns whose first cell matches."""
        first_row = chain(*self.table.body[:1])
        return [at for at, cell in enumerate(first_row) if pattern.fullmatch(cell)]

    def _find_list_column(self) -> None:
        table, lists = self.table, list | tuple | set | frozenset | np.ndarray
        first = table.frame.head(tables.SAMPLE_ROWS).to_numpy(object)
        among = self.item or range(first.shape[1])
        found = [at for at in among if any(isinstance(cell, lists) for cell in first[:, at])]
        if len(found) > 1:
            ways = {f"the items are in {name!r}": {"item": name} for name in map(table.name, found)}
            raise table.refusal("several columns hold lists", ways)
        if found:
            self.item, self.split = found, LISTS

    def _find_layout(self) -> str:
        table, columns = self.table, self.columns
        if self.item:
            return "ragged" if self.split and not self.basket else "long"
        width = max((at + 1 for at, name in enumerate(table.names) if name), default=0)
        is_table = width > 1 and not _numbered(table.names) and not any(chain(*columns[width:]))
        ids = self.basket or table.named(*BASKET_NAMES)[:1]
        if is_table and table.named(*ITEM_NAMES) and (ids or not self.split):
            return "long"
        is_matrix = self._is_matrix()
        if is_matrix and not (ids and table.named(_QUANTITY)):
            return "matrix"
        if len(columns) == 2 and self._is_grouped() and table.separator != SPACE:
            self.basket, self.item = [0], [1]
            return "long"
        if is_table and any(_repeats(columns[at]) for at in ids):
            return "long"
        is_told = self.options.has("header_rows") or self.options.given_columns or self.split
        if is_matrix is None or (is_table and self.is_even and not (ids or is_told)):
            raise self._unclear("its layout is not evident")
        return "fimi" if table.separator == SPACE else "ragged"

    def _is_grouped(self) -> bool:
        """Whether the first column comes in runs, and is unlike the second or holds numbers."""
        ids, items = self.columns[:2]
        are_numbers = "".join(ids).isdigit() and 2 * len(set(ids)) <= len(ids)
        is_free = self.is_even and (self.basket == [0] or not self.options.basket)
        return is_free and _in_runs(ids) and (are_numbers or set(ids).isdisjoint(items))

    def _is_matrix(self) -> bool | None:
        """Whether the cells are flags or quantities. None if they could as well be padded items."""
        is_named = bool(self.table.names) and not _numbered(self.table.names)
        # A basket repeats no item, while the rows of a matrix repeat 0 and 1.
        repeats = (_repeats([*filter(None, row)]) for row in self.table.body)
        if not self.is_even or not (is_named or any(repeats) or len(self.columns) == 2):
            return False
        skipped = self._row_columns()
        kept = [cells for at, cells in enumerate(self.columns) if at not in skipped]
        uses = Counter(chain(*kept))
        cells = uses.keys() - {"", self.missing, *BLANKS}
        if not cells or 2 * sum(map(_are_amounts, kept)) <= len(kept):
            return False
        if _are_flags(cells):
            return is_named or len(kept) > 2 or "0" in cells
        zeros = {cell for cell in uses if not quantity(cell)}
        if not is_named and 5 * sum(uses[cell] for cell in zeros & cells) < uses.total():
            return False
        if _has_holes(zip(*kept, strict=True), zeros):
            return True
        return False if self.missing else None

    def _row_columns(self) -> list[int]:
        """The columns of a matrix that say whose row it is: by name and cells, never name alone."""
        table, columns = self.table, self.columns
        is_shifted = len(table.names) == len(columns) - 1 > 0  # R's row names have no heading
        named = [0] if is_shifted else table.named(_ROW_NAMES, "")
        ids = [at for at in named if not (_repeats(columns[at]) and any(columns[at]))]
        people = [at for at in table.named(*CUSTOMER_NAMES) if not _are_flags(columns[at])]
        return ids + people + self._like(_DATE) + self.basket + self.skipped + self.customer

    def _matrix(self) -> None:
        self.skipped, self.split = self._row_columns(), None
        self.item = self._free()
        if self.options.layout:
            return
        if self.skipped and len(self.table.named(rf"(t|{_BASKET}) ?\d+")) > 1:
            way = {"each row is a basket after all": {"layout": "matrix"}}
            raise self.table.refusal("each column seems to be a basket. Transpose it", way)
        items = {at: self.columns[at] for at in self.item}
        uses = Counter(chain(*items.values()))
        full = [at for at in items if all(map(quantity, items[at])) and not _are_flags(items[at])]
        if len(items) > 1:
            self._doubt([at for at in full if _is_apart(items[at], uses) or _counts_up(items[at])])

    def _long(self) -> None:
        table, options = self.table, self.options
        self.item = self.item or table.choose("item", self._free(table.named(*ITEM_NAMES)))
        named = self._free(table.named(*BASKET_NAMES[:-1]) or table.named("id"))
        self.basket = self.basket or table.choose("basket", named)
        melted = [at for at in table.named("value|bought") if _are_flags(self.columns[at])]
        self.quantity = self._free(table.named(_QUANTITY) + melted)[:1]
        if not self.basket and len(self.columns) == 2 and self._is_grouped():
            self.basket = self._free([0])
        if not self.basket:
            raise self._unclear("no name says which column is the basket")
        if not self.item and len(self._likely_items()) != 1:
            raise self._unclear("no name says which column is the item")
        self.item = self.item or self._likely_items()
        ids = list(zip(*(self.columns[at] for at in self.basket), strict=True))
        if not options.item:
            self._doubt_line_numbers(ids)
        if self.split is None and not options.layout and not _repeats(ids):
            self.split = list_mark(self.columns[self.item[0]])
        if not options.basket:
            # A date to the right of the basket's id may be that of a delivery.
            dates = [at for at in self._free(self._like(_DATE)) if at < self.basket[0]]
            self.occasions = (table.named(_DAY) or dates) + table.named(_STORE)

    def _likely_items(self) -> list[int]:
        """The columns without a role that could hold items, those of words first."""
        others = self.table.named(*CUSTOMER_NAMES, _QUANTITY, "price|amount|total")
        free = {at: self.columns[at] for at in self._free()}
        others += [at for at, cells in free.items() if _are_flags(cells) or _counts_up(cells)]
        likely = sorted(free.keys() - {*others, *self._like(_NO_ITEM)})
        return sorted(likely, key=lambda at: (free[at][0].isdigit(), -len(set(free[at]))))

    def _ragged(self) -> None:
        table, options, columns = self.table, self.options, self.columns
        before = range((_numbered(table.names) or table.named(*ITEM_NAMES) or [0])[0])
        if before or (table.separator != SPACE and sum(map(bool, table.names)) > 1):
            self.skipped += table.named(_ROW_NAMES, _NOTES)
        uses = Counter(chain(*table.body))
        self.skipped += [
            at for at in before if _is_apart(columns[at], uses) or _are_amounts(columns[at])
        ]
        places = self.item or [at for at in self._free() if at not in self.customer]
        rows = table.body
        if len(places) < len(columns):
            rows = [[row[at] for at in places if at < len(row)] for row in rows]
            uses = Counter(chain(*rows))
        if options.missing is None and table.text and self.is_even:
            self._find_padding(rows, uses)
        gaps = {"", self.missing, *BLANKS}  # a cell may repeat its column's name to mark an item
        is_aligned = all({*cells} - gaps == {*cells[:1]} for cells in columns)
        if is_aligned and _has_holes(table.body, gaps):
            self._doubt_title(1, "names every item, and may be a header")
        is_told = self.split is not None or options.separator or options.layout == "fimi"
        if not is_told and all(len(row) - row.count("") < 2 for row in rows):
            self.split = list_mark(list(uses))
            if self.split and (options.layout or not self.basket + self.skipped):
                raise self._list_or_item("some rows have a whole list in one cell")
        if not self.item and not self.is_vouched:
            self._doubt_columns(places, rows, uses)
            is_by_customer = before and 0 in table.named(*CUSTOMER_NAMES)  # customers do recur
            if not (options.layout or options.given_columns or is_by_customer):
                self._doubt_purchases()

    def _find_padding(self, rows: Sample, uses: Counter[str]) -> None:
        """R and others fill rows up with a word such as NA, which a basket would not repeat."""
        ends = [row[-2:] for row in rows if len(row) > 1]
        self.missing = min((word for word in BLANKS if [word, word] in ends), default="")
        lasts = Counter(last for _, last in ends)
        for word in BLANKS:
            if 0 < lasts[word] == uses[word] and not (self.missing or uses[""]):
                ways = {"it fills empty cells": {"missing": word}, "it is an item": {"missing": ""}}
                raise self.table.refusal(f"{word!r} only ever stands last in a row", ways)

    def _doubt_line_numbers(self, ids: list[tuple]) -> None:
        """A column named Item may number all the rows, or the lines of each basket."""
        cells, others = self.columns[self.item[0]], self._likely_items()
        firsts = list(dict(zip(ids[::-1], cells[::-1], strict=True)).values())
        is_counting = _counts_up(cells) or len(set(firsts)) == 1
        if is_counting and others and len(firsts) > 3 and "".join(cells).isdigit():
            names = map(self.table.name, (others[0], self.item[0]))
            ways = {f"it is {name!r}": {"item": name} for name in names}
            raise self.table.refusal("the item's column seems only to number the rows", ways)

    def _doubt_columns(self, places: list[int], rows: Sample, uses: Counter[str]) -> None:
        """Look for cells that are no items: in any column of even rows, or at uneven rows' ends."""
        ends = ([bool(_NO_ITEM.fullmatch(cell)) for cell in row[-2:]] for row in rows)
        is_uneven = rows and not self.is_even and not self.options.layout
        if is_uneven and all(end == [False, True] for end in ends):
            way = {"they are items": {"ignore": [*self.options.ignore, 0]}}
            raise self.table.refusal("each row ends in an amount, date or address. Remove it", way)
        suspects = places if self.is_even else places[:2]
        suspects = places[:1] if self.table.separator == SPACE else suspects
        self._doubt([at for at in suspects if self._is_foreign(at, uses, at == places[0])])

    def _is_foreign(self, at: int, uses: Counter[str], is_first: bool) -> bool:
        """Whether a column holds dates or addresses, counts the rows, or shares no values."""
        cells, own = self.columns[at], set(self.columns[at])
        others = [cell for cell in uses if cell and cell not in own]
        if cells and all(map(_NO_ITEM.fullmatch, cells)):
            return not (others and all(map(_NO_ITEM.fullmatch, others)))
        is_vouched = is_first and "0" in map(str, self.options.basket)
        if is_vouched or len(self.columns) < 2 or own & {"", self.missing}:
            return False
        is_apart = _is_apart(cells, uses)
        if is_first and _counts_up(cells) and len(cells) >= (3 if is_apart else 10):
            return True
        # The columns of FIMI's dense sets share no values either.
        if not is_apart or self.options.layout or "".join(others or "0").isdigit():
            return False
        has_digit = re.compile(r"\d").search
        are_codes = len(own) > 1 and all(map(has_digit, own)) and not any(map(has_digit, others))
        others_recur = sum(uses[cell] for cell in others) >= 2 * len(others)
        return are_codes or (len(own) > 4 and others_recur)

    def _doubt_purchases(self) -> None:
        """A narrow table may hold purchases: grouped by their ids, or as pairs in any order."""
        if len(self.columns) not in (2, 3):
            return
        ids, items, *others = self.columns
        are_pairs = all(ids + items) and not (others or self.skipped or self.options.distortion)
        are_numbers = len(ids) >= 20 and "".join(ids).isdigit()
        are_unlike = len(ids) > 2 and len(set(ids)) > 1 and set(ids).isdisjoint(items)
        if self._is_grouped() or (are_pairs and (are_numbers or are_unlike)):
            self._doubt([0])

    def _doubt(self, places: list[int]) -> None:
        """Stop if there are any such columns, since they may hold no items."""
        if places and not self.is_vouched:
            names, ignored = list(map(self.table.name, places)), self.options.ignore
            ways = self._as_purchases() if self.is_even and self.layout != "matrix" else {}
            if len(places) < len(self.columns):
                ways["each row is a basket, without such columns"] = {"ignore": [*ignored, *names]}
            ways["the column holds items"] = {"ignore": [*ignored, 0]}
            raise self.table.refusal(f"column {names[0]!r} may hold ids, names or dates", ways)

    def doubt_baskets(self, items: np.ndarray, count: int) -> None:
        """Check the purchases of the whole table, which make `count` baskets."""
        if self.options.has("layout", "split") or self.split == LISTS:
            return
        if self.split and len(items) > count:
            raise self._list_or_item("some items look like lists")
        if self.split or self.quantity:
            return
        if len(items) == count > 1:
            raise self._list_or_item("no basket has two rows")
        width = np.count_nonzero(np.bincount(items[items >= 0]))
        if len(items) == count * width and count > 3 and len(self.columns) > 2:
            problem = "every basket has every item. If a column holds amounts, name it Quantity"
            raise self.table.refusal(problem, {"each row is a purchase": {"layout": "long"}})

    def doubt_items(self, uses: Counter[str]) -> None:
        """Check the items of the whole text, given how often each occurs."""
        table = self.table
        if found := [label for label in uses if "\n" in label]:
            way = {"it is": {"split": "newline"}}
            raise table.refusal(f"the item {found[0][:40]!r} may be several", way)
        if self.split is None and not self.options.has("separator", "layout"):
            self._doubt_separator(uses)
        start = 1 if self.layout == "long" else 0  # a basket's id is no item
        rows = [[cell for cell in row[start:] if cell] for row in table.body]
        titles = list(takewhile(lambda row: row and all(uses[cell] == 1 for cell in row), rows))
        is_title = 0 < len(titles) < len(rows) and len(rows[0]) in (1, max(map(len, rows)))
        if is_title and max(uses.values()) > 1:
            self._doubt_title(min(len(titles), 3), "occurs nowhere else, and may be a title")

    def _doubt_separator(self, uses: Counter[str]) -> None:
        """White space, or a lone column, was assumed because the first rows showed no mark."""
        table, is_spaced = self.table, self.table.separator == SPACE
        if not is_spaced and len(self.columns) != 1:
            return
        # Spaces may separate a lone column's words if some word occurs in different lines.
        is_wordy = _repeats([word for label in uses for word in {*label.split()}])
        is_sheet = table.source.lower().endswith(".xlsx")
        for mark in (*SEPARATORS, SPACE) if is_wordy and not is_sheet else SEPARATORS:
            if mark != table.separator and (found := [each for each in uses if mark in each]):
                ways = {"it is": {"separator": mark}, "it is one": {"separator": table.separator}}
                raise table.refusal(f"the item {found[0][:40]!r} may be several", ways)
        others = [label for label in uses if label and not label.isdigit()]
        is_mixed = 0 < 3 * sum(uses[label] for label in others) <= 2 * uses.total()
        if is_mixed and is_spaced and not table.head.startswith(b"@"):
            problem = f"whole numbers are mixed with tokens such as {others[0][:40]!r}"
            raise table.refusal(problem, {"each of them is an item": {"layout": "fimi"}})

    def _doubt_title(self, count: int, problem: str) -> None:
        """Any of the first `count` rows may stand above the data."""
        table = self.table
        if not (table.names or self.options.has("distortion", "header_rows")):
            tops = [table.rows.index(row) + 1 for row in table.body[:count]]
            ways = {f"the data starts below line {top}": {"header_rows": top} for top in tops}
            ways["it is data"] = {"header_rows": table.top}
            raise table.refusal(f"the first row {problem}", ways)

    def _list_or_item(self, problem: str) -> InputError:
        ways = {"a cell lists items": {"split": self.split or "space"}}
        return self.table.refusal(problem, ways | {"a cell is one item": {"split": ""}})

    def _unclear(self, problem: str) -> InputError:
        """A refusal with advice for each layout that the table may have."""
        ways, ragged = self._as_purchases(), {"layout": "ragged"}
        ways["each row is a basket"] = ragged
        if self._is_matrix() is None:
            ways["each column is an item, and the cells are quantities"] = {"layout": "matrix"}
            if "0" in self.columns[-1]:
                ragged["missing"] = "0"
        return self.table.refusal(problem, ways)

    def _as_purchases(self) -> dict[str, dict[str, Any]]:
        """Advice on the likeliest columns of baskets and items."""
        table, ways = self.table, {}
        free = sorted({*self._free()} - {*self._like(_NO_ITEM)})
        runs = [at for at in free if _in_runs(self.columns[at])]
        person = table.named(*CUSTOMER_NAMES)[:1]
        keys = [person + table.named(_DAY)[:1], person] if person else [(runs + free)[:1]]
        for key in [self.basket] if self.basket else keys:
            items = [at for at in self.item + self._likely_items() + free if at not in key]
            if key and items and not self.options.layout:
                basket, item = list(map(table.name, key)), table.name(items[0])
                where = " and ".join(map(repr, basket))
                case = f"column {where} names the basket, and column {item!r} the item"
                ways[case] = {"basket": basket, "item": item}
        return ways


def _find_format(table: Table) -> None:
    """Refuse text that is no table, and take lines such as {tea,jam} for one cell each."""
    options = table.options
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, table.head) and not options.layout:
            way = {"it holds baskets after all": {"layout": "ragged"}}
            raise table.refusal(f"the text seems to be {what}", way)
    if re.match(rb"([\[{(][^][{}()\n]*[]})]\n+){2}", table.head):
        table.rows = [[table.separator.join(row)] for row in table.rows]
        table.separator, table.options = "\t", replace(options, split=options.split or ",")


def _find_other_header(table: Table) -> None:
    """Start below any comments, and below a row that names columns without using known names."""
    comment = re.compile("[#%@].*" if table.separator == SPACE else r"[#%]( .*)?|```\w*")
    filled = [at for at, row in enumerate(table.rows) if any(row) and not comment.fullmatch(row[0])]
    if filled and any(map(any, table.rows[: filled[0]])):
        table.start_at(filled[0], has_header=False)
    for at in filled[:-1][:10]:
        row = table.rows[at]
        below = [table.rows[each] for each in filled if each > at and table.rows[each] != row]
        names = {cell for cell in row if math.isnan(quantity(cell))}
        if not below or any(map(names.intersection, below)):
            return
        widths = {len(each) - len(row) for each in below}
        if (names or table.separator != SPACE) and _heads(row, names, below, widths):
            table.start_at(at + 1, has_header=widths <= {0, 1} or bool(_numbered(row)))
        if table.names or not names:
            return


def _heads(row: Sequence[str], names: set[str], below: Sample, widths: set[int]) -> bool:
    """Whether a row is like `Items` or `Item 1,Item 2`, or stands above numbers, flags or dates."""
    if any(re.fullmatch(f"{_ITEM}s", words(name)) for name in names):
        return True
    if not names:  # pandas numbers its columns, and a matrix may have numbered items
        is_over_flags = not _repeats(row) and set(chain(*below)) == {"0", "1"}
        return widths == {0} and len(row) > 2 and (bool(_numbered(row)) or is_over_flags)
    if _numbered(row) and max(widths) <= 0:
        return True
    columns = (cells for name, *cells in zip(row, *below, strict=False) if name in {"", *names})
    if len(widths) == 1 and set(map(quantity, chain(*below))) in ({0, 1}, {1}):
        return True
    gaps = {"", *BLANKS} if len(widths) == 1 else set()
    return any(
        len(cells) > 1 and {*cells} - gaps and all(map(_NUMBER.fullmatch, {*cells} - gaps))
        for cells in columns
    )


def _numbered(names: Sequence[str]) -> list[int]:
    """The columns that are named like Item 1, Item 2."""
    places = [at for at, name in enumerate(names) if re.fullmatch(r"(?!Unnamed)\D*\d+", name)]
    is_counted = _counts_up([words(names[at]).replace(" ", "") for at in places])
    return places if is_counted and re.fullmatch(r"\D*0*[01]", names[places[0]]) else []


def _counts_up(cells: Sequence[str]) -> bool:
    """Whether cells such as T1, T2, T3 rise by one."""
    parts = (re.fullmatch(r"(\D*)(\d{1,18})", cell) for cell in cells)
    steps = (part and (part[1], int(part[2]) - at) for at, part in enumerate(parts))
    first = next(steps, None)
    return len(cells) > 1 and first is not None and all(step == first for step in steps)


def _repeats(cells: Sequence) -> bool:
    return len(set(cells)) < len(cells)


def _has_holes(rows: Iterable[Sequence[str]], gaps: set[str]) -> bool:
    """Whether a gap ever comes before a filled cell, which padding does not."""
    marks = ([cell in gaps for cell in row] for row in rows)
    return any(row != sorted(row) for row in marks)


def _is_apart(cells: Sequence[str], uses: Counter[str]) -> bool:
    """Whether a column's values occur in no other column."""
    return all(uses[cell] <= count for cell, count in Counter(cells).items())


def _in_runs(cells: Sequence[str]) -> bool:
    """Whether equal cells stand together, as a basket's ids do in a table of purchases."""
    return all(cells) and 1 < len(set(cells)) == len(list(groupby(cells))) < len(cells)


def _are_amounts(cells: Iterable[str]) -> bool:
    return not any(math.isnan(quantity(cell)) for cell in set(cells))


def _are_flags(cells: Iterable[str]) -> bool:
    return all(quantity(cell) in (0, 1) for cell in set(cells))
