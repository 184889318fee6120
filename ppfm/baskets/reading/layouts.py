"""The layouts of a table of baskets: which one it has, and the role of each column."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, groupby, islice, zip_longest
from typing import Any

from ppfm import tables
from ppfm.baskets.distortion import Distortion
from ppfm.errors import InputError, one_of
from ppfm.tables import BLANKS, SPACE, Column, Sample, Table, list_mark, words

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
OCCASIONS = (_DAY, f"(store|shop|branch|outlet|location|till|register|terminal)({_ID}| ?name)?")
_ROW_NAMES = "|".join([*BASKET_NAMES, *CUSTOMER_NAMES, *OCCASIONS, ".+ id|unnamed 0|index|no"])

_FLAGS = dict.fromkeys(["true", "t", "yes", "y", "x", "✓", "wahr", "vrai"], 1.0)
_FLAGS |= dict.fromkeys(["false", "f", "no", "n", "?", "", "falsch", "faux"], 0.0)
_DATE = re.compile(
    r"(\d{1,4}([-/.])\d\d?\2\d{1,4}|\d\d?[- ][A-Z][a-z]{2,8}[- ]\d{2,4}"
    r"|[A-Z][a-z]{2,8} \d\d?, \d{4}|\d\d?:\d\d(:\d\d)?|20\d\d[01]\d[0-3]\d)([T ].*)?"
)
_NUMBER = re.compile(rf"{_DATE.pattern}|-?\d[\d.,]*|(?i:true|false|yes|no)")
_NO_ITEM = re.compile(rf"{_DATE.pattern}|\S+@\S+\.\w+|\d+\.\d\d")  # dates, addresses and prices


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
    NAMES = "|".join([*ITEM_NAMES, _QUANTITY, _ROW_NAMES, "name|total|price|amount|remarks?"])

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

    Columns are held as lists of places from 0, since a role may have none or several.
    """

    def __init__(self, table: Table, has_lists: list[int] | None = None) -> None:
        if not table.find_header():
            _find_other_header(table)
        options = table.options
        if not table.body and not (options.distortion or table.frame is not None):
            raise InputError(f"{table.source} is empty, and so has no baskets.")
        self.table, self.options, self.has_lists = table, options, has_lists
        self.columns = [cells[1:] for cells in zip_longest(table.names, *table.body, fillvalue="")]
        self.is_even = len(set(map(len, table.body))) == 1
        self.is_vouched = "0" in map(str, options.ignore)
        self.missing, self.split = options.missing or "", options.split
        self.basket, self.skipped = table.places(*options.basket), table.places(*options.ignore)
        self.item, self.label = has_lists or table.places(options.item), table.places(options.label)
        self.customer, self.quantity = table.places(options.customer), list[int]()
        self.layout = options.layout or self._find_layout()
        {"long": self._long, "matrix": self._matrix}.get(self.layout, self._ragged)()
        if options.customer is None and not options.distortion and self.layout != "fimi":
            others = self.item + table.places(*options.ignore)
            self.customer = [at for at in table.named(*CUSTOMER_NAMES) if at not in others][:1]
        if self.label and self.layout != "long":
            raise table.refusal("a label needs the long layout, with a purchase in each row")

    def _free(self, places: Iterable[int] | None = None) -> list[int]:
        """Those of some columns, or of all, that have no role yet."""
        taken = {*self.item, *self.basket, *self.label, *self.quantity, *self.skipped}
        return [
            at for at in (range(len(self.columns)) if places is None else places) if at not in taken
        ]

    def _find_layout(self) -> str:
        table, columns = self.table, self.columns
        if self.item:
            return "ragged" if (self.split or self.has_lists) and not self.basket else "long"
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
        if is_table and any(len(set(columns[at])) < len(columns[at]) for at in ids):
            return "long"
        is_told = self.options.header_rows is not None or self.options.given_columns or self.split
        if is_matrix is None or (is_table and self.is_even and not (ids or is_told)):
            raise self._unclear("its layout is not evident")
        return "fimi" if table.separator == SPACE else "ragged"

    def _is_grouped(self) -> bool:
        """Whether the first column comes in runs, and is unlike the second or holds numbers."""
        ids, items = self.columns[:2]
        are_numbers = "".join(ids).isdigit() and 2 * len(set(ids)) <= len(ids)
        is_free = self.is_even and (self.basket == [0] or not self.options.basket)
        return is_free and _in_runs(ids) and (are_numbers or set(ids).isdisjoint(items))

    def _row_columns(self) -> list[int]:
        """The columns of a matrix that say whose row it is: by name and cells, never name alone."""
        table, columns = self.table, self.columns
        is_shifted = len(table.names) == len(columns) - 1 > 0  # R's row names have no heading
        found = [0] if is_shifted else table.named(_ROW_NAMES, "")
        ids = [
            at for at in found if len(set(columns[at])) == len(columns[at]) or not any(columns[at])
        ]
        others = [at for at in table.named(*CUSTOMER_NAMES) if not _are_flags(columns[at])]
        others += [at for at, cells in enumerate(columns) if _DATE.fullmatch("".join(cells[:1]))]
        return ids + others + self.basket + self.skipped + self.customer

    def _is_matrix(self) -> bool | None:
        """Whether the cells are flags or quantities. None if they could as well be padded items."""
        is_named = bool(self.table.names) and not _numbered(self.table.names)
        # A basket repeats no item, while the rows of a matrix repeat 0 and 1.
        repeats = (len({*row} - {""}) < len(row) - row.count("") for row in self.table.body)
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
        if (
            not is_named
            and 5 * sum(uses[cell] for cell in cells if not quantity(cell)) < uses.total()
        ):
            return False
        gaps = ([quantity(cell) == 0 for cell in row] for row in zip(*kept, strict=True))
        return not all(row == sorted(row) for row in gaps) or (False if self.missing else None)

    def _matrix(self) -> None:
        self.skipped = self._row_columns()
        self.item = self._free()
        if not self.options.layout:
            if self.skipped and self.table.named(rf"(t|{_BASKET}) ?\d+")[1:]:
                way = {"each row is a basket after all": {"layout": "matrix"}}
                raise self.table.refusal("each column seems to be a basket. Transpose it", way)
            uses = Counter(chain(*(self.columns[at] for at in self.item)))
            never_0 = [at for at in self.item if all(map(quantity, self.columns[at]))]
            odd = [at for at in never_0 if self._is_apart(at, uses) or _counts_up(self.columns[at])]
            self._refuse_columns(
                [at for at in odd if len(self.item) > 1 and not _are_flags(self.columns[at])]
            )

    def _long(self) -> None:
        table = self.table
        self.item = self.item or table.choose("item", self._free(table.named(*ITEM_NAMES)))
        named = self._free(table.named(*BASKET_NAMES[:-1]) or table.named("id"))
        self.basket = self.basket or table.choose("basket", named)
        melted = [at for at in table.named("value|bought") if _are_flags(self.columns[at])]
        self.quantity = self._free(table.named(_QUANTITY) + melted)[:1]
        if not self.basket and len(self.columns) == 2 and self._is_grouped():
            self.basket = self._free([0])
        if not self.item and self.basket and len(likely := self._likely_items()) == 1:
            self.item = likely
        if not self.item or not self.basket:
            raise self._unclear(
                f"no name says which column is the {'item' if self.basket else 'basket'}"
            )
        ids = [tuple(row[at : at + 1] for at in self.basket) for row in map(tuple, table.body)]
        if not self.options.item and not self.has_lists:
            self._refuse_line_numbers(ids)
        is_told = self.split is not None or self.has_lists or self.options.layout
        if not is_told and len(set(ids)) == len(ids):
            self.split = list_mark(self.columns[self.item[0]])

    def _refuse_line_numbers(self, ids: list[tuple]) -> None:
        """A column named Item may number all the rows, or the lines of each basket."""
        cells, others = self.columns[self.item[0]], self._likely_items()
        firsts = list(dict(zip(ids[::-1], cells[::-1], strict=True)).values())
        is_counting = _counts_up(cells) or len(set(firsts)) == 1
        if is_counting and others and len(firsts) > 3 and "".join(cells).isdigit():
            names = map(self.table.name, (others[0], self.item[0]))
            ways = {f"it is {name!r}": {"item": name} for name in names}
            raise self.table.refusal("the item's column seems only to number the rows", ways)

    def occasions(self) -> list[int]:
        """The columns that say when or where a purchase was made."""
        before = self._free(range(self.basket[0]))  # a later date may be that of a delivery
        dated = [at for at in before if _DATE.fullmatch("".join(self.columns[at][:1]))]
        return self.table.named(*OCCASIONS) + dated * (not self.table.named(_DAY))

    def _likely_items(self) -> list[int]:
        """The columns without a role that could hold items, those of words first."""
        others = self.table.named(*CUSTOMER_NAMES, _QUANTITY, "price|amount|total")
        likely = {at: self.columns[at] for at in self._free() if at not in others}
        likely = {at: cells for at, cells in likely.items() if not _are_flags(cells)}
        likely = {at: cells for at, cells in likely.items() if not _NO_ITEM.fullmatch(cells[0])}
        places = (at for at, cells in likely.items() if not _counts_up(cells))
        return sorted(places, key=lambda at: (likely[at][0].isdigit(), -len(set(likely[at]))))

    def _as_purchases(self) -> dict[str, dict[str, Any]]:
        """Advice on the likeliest columns of baskets and items."""
        table, ways = self.table, {}
        free = [at for at in self._free() if not _NO_ITEM.fullmatch("".join(self.columns[at][:1]))]
        runs = [at for at in free if _in_runs(self.columns[at])]
        person = table.named(*CUSTOMER_NAMES)[:1]
        for key in (
            self.basket,
            person and person + table.named(_DAY)[:1],
            person or (runs + free)[:1],
        ):
            items = [at for at in self.item + self._likely_items() + free if at not in key]
            if key and items and not self.options.layout:
                basket, item = list(map(table.name, key)), table.name(items[0])
                where = " and ".join(map(repr, basket))
                case = f"column {where} names the basket, and column {item!r} the item"
                ways[case] = {"basket": basket, "item": item}
        return dict(islice(ways.items(), 1 if self.basket else 2))

    def _unclear(self, problem: str) -> InputError:
        noughts = {"missing": "0"} if self._is_matrix() is None and "0" in self.columns[-1] else {}
        ways = self._as_purchases() | {"each row is a basket": {"layout": "ragged"} | noughts}
        if self._is_matrix() is None:
            ways["each column is an item, and the cells are quantities"] = {"layout": "matrix"}
        return self.table.refusal(problem, ways)

    def _ragged(self) -> None:
        table, options, columns = self.table, self.options, self.columns
        uses = Counter(chain(*table.body))
        before = range((_numbered(table.names) or table.named(*ITEM_NAMES) or [0])[0])
        if before or (table.separator != SPACE and sum(map(bool, table.names)) > 1):
            self.skipped += table.named(_ROW_NAMES, "name|total|price|amount|remarks?")
        self.skipped += [
            at for at in before if self._is_apart(at, uses) or _are_amounts(columns[at])
        ]
        places = self.item or [at for at in self._free() if at not in self.customer]
        rows = table.body
        if len(places) < len(columns):
            rows = [[row[at] for at in places if at < len(row)] for row in rows]
            uses = Counter(chain(*rows))
        if options.missing is None and table.text and self.is_even:  # as R pads rows with NA
            lasts = {row[-1] for row in rows if row[1:] and row[-1] == row[-2]}
            self.missing = min(lasts.intersection(BLANKS), default="")
            lasts_only = Counter(
                row[-1] for row in rows if row[1:] and not (self.missing or uses[""])
            )
            for word in (word for word in BLANKS if 0 < lasts_only[word] == uses[word]):
                cases = {
                    "it fills empty cells": {"missing": word},
                    "it is an item": {"missing": ""},
                }
                raise table.refusal(f"{word!r} only ever stands last in a row", cases)
        if not (table.names or options.distortion) and options.header_rows is None:
            self._refuse_repeated_names()
        is_told = self.split is not None or options.separator or options.layout == "fimi"
        if not (is_told or self.has_lists) and all(len(row) - row.count("") < 2 for row in rows):
            self.split = list_mark(list(uses))
            if self.split and (options.layout or not self.basket + self.skipped):
                ways = {"it lists items": {"split": self.split}, "it is one item": {"split": ""}}
                raise table.refusal("some rows have a whole list in one cell", ways)
        if not (self.item or self.is_even or self.is_vouched or options.layout):
            ends = {tuple(bool(_NO_ITEM.fullmatch(cell)) for cell in row[-2:]) for row in rows}
            if ends == {(False, True)}:
                way = {"they are items": {"ignore": [*options.ignore, 0]}}
                raise table.refusal("each row ends in an amount, date or address. Remove it", way)
        if not self.item:
            suspects = (
                places[:1] if table.separator == SPACE else places[: None if self.is_even else 2]
            )
            odd = [at for at in suspects if self._holds_no_items(at, uses, places[0])]
            is_free = len(columns) in (2, 3) and not (options.layout or options.given_columns)
            is_free &= not (before and 0 in table.named(*CUSTOMER_NAMES))  # customers do recur
            self._refuse_columns(
                odd or [0] * (is_free and (self._is_grouped() or self._is_pairs()))
            )

    def _is_pairs(self) -> bool:
        """Whether two full columns may be ids and items in any order: unlike, or many numbers."""
        if len(self.columns) != 2 or self.skipped or self.options.distortion:
            return False
        ids, items = self.columns
        are_numbers = len(ids) >= 20 and "".join(ids).isdigit()
        are_unlike = len(ids) > 2 and len(set(ids)) > 1 and set(ids).isdisjoint(items)
        return all(ids + items) and (are_numbers or are_unlike)

    def _refuse_repeated_names(self) -> None:
        """Where each item has a column of its own, a full first row is a header or a basket."""
        table, gaps = self.table, {"", self.missing, *BLANKS}
        is_aligned = all({*cells} - gaps == {cells[0]} for cells in self.columns)
        holes = ([cell in gaps for cell in row] for row in table.body)
        if is_aligned and any(row != sorted(row) for row in holes):
            top = table.rows.index(table.body[0])
            ways = {"it is a header": {"header_rows": top + 1}, "it is data": {"header_rows": top}}
            raise table.refusal("the first row names every item, and may be a header", ways)

    def _is_apart(self, at: int, uses: Counter[str]) -> bool:
        return all(uses[cell] <= count for cell, count in Counter(self.columns[at]).items())

    def _holds_no_items(self, at: int, uses: Counter[str], first: int) -> bool:
        """Whether a column holds dates or addresses, counts the rows, or shares no values."""
        cells, own = self.columns[at], set(self.columns[at])
        others = [cell for cell in uses if cell and cell not in own]
        if cells and all(map(_NO_ITEM.fullmatch, cells)):
            return not (others and all(map(_NO_ITEM.fullmatch, others)))
        is_vouched = at == first and "0" in map(str, self.options.basket)
        if is_vouched or len(self.columns) < 2 or own & {"", self.missing}:
            return False
        is_apart = self._is_apart(at, uses)
        if at == first and _counts_up(cells) and len(cells) >= (3 if is_apart else 10):
            return True
        # The columns of FIMI's dense sets share no values either.
        if not is_apart or self.options.layout or "".join(others or "0").isdigit():
            return False
        has_digit = re.compile(r"\d").search
        are_codes = len(own) > 1 and all(map(has_digit, own)) and not any(map(has_digit, others))
        return are_codes or (len(own) > 4 and sum(map(uses.__getitem__, others)) >= 2 * len(others))

    def _refuse_columns(self, odd: list[int]) -> None:
        if odd and not self.is_vouched:
            names, ignored = list(map(self.table.name, odd)), self.options.ignore
            ways = self._as_purchases() if self.is_even and self.layout != "matrix" else {}
            if len(odd) < len(self.columns):
                ways["each row is a basket, without such columns"] = {"ignore": [*ignored, *names]}
            ways["the column holds items"] = {"ignore": [*ignored, 0]}
            raise self.table.refusal(f"column {names[0]!r} may hold ids, names or dates", ways)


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
        is_over_flags = len(set(row)) == len(row) and set(chain(*below)) == {"0", "1"}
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


def _in_runs(cells: Sequence[str]) -> bool:
    """Whether equal cells stand together, as a basket's ids do in a table of purchases."""
    return all(cells) and 1 < len(set(cells)) == len(list(groupby(cells))) < len(cells)


def _are_amounts(cells: Iterable[str]) -> bool:
    return not any(math.isnan(quantity(cell)) for cell in set(cells))


def _are_flags(cells: Iterable[str]) -> bool:
    return all(quantity(cell) in (0, 1) for cell in set(cells))
