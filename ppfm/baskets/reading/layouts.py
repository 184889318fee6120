"""The layouts of a table of baskets: which one it has, and the role of each column."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, groupby, zip_longest
from typing import Any

import numpy as np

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
CUSTOMER_NAMES = (
    rf"{_PERSON}({_ID}| ?code| ?key| unique id)",
    f"({_PERSON} ?)?e ?mail",
    f"{_PERSON}( ?name)?",
)
_QUANTITY = f"({_ITEM}|order|ordered|sales?)? ?(quantity|qty|units|count) ?(sold|ordered|bought)?"
_OCCASION = f"(day|store|shop|branch|outlet|location|till|register|terminal)({_ID}| ?name| ?code)?"
_DATE_NAME = f"{_BASKET}? ?(date|time|date ?time|timestamp)"
_ROW_NAMES = (*BASKET_NAMES, *CUSTOMER_NAMES, _OCCASION, _DATE_NAME, ".+ id|unnamed 0|index|no")
_OTHER_NAMES = "name|month|year|total|price|amount|remarks?|comments?|value"
KNOWN = re.compile("|".join([*ITEM_NAMES, _QUANTITY, _OTHER_NAMES, *_ROW_NAMES]))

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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.layout is not None:
            one_of(self.layout, "layout", ("fimi", "ragged", "long", "matrix"))
        if self.item is not None and self.layout in ("fimi", "matrix"):
            raise InputError(f"The layout {self.layout!r} has no item column. Leave one out.")
        for name in ("basket", "ignore"):
            value = getattr(self, name)
            is_list = isinstance(value, Iterable) and not isinstance(value, str)
            vars(self)[name] = tuple(value if is_list else [] if value is None else [value])

    @property
    def columns(self) -> list[Column]:
        given = (*self.basket, *self.ignore, self.item, self.customer, self.label)
        return [column for column in given if column is not None]

    @property
    def keeps_doubtful(self) -> bool:
        """Leaving one column out says nothing of the others: only `ignore=0` vouches for them."""
        return "0" in map(str, self.ignore)


@dataclass
class Plan:
    """How to read a table. Columns are given by their places from 0, and a role may have none."""

    layout: str
    item: list[int] = field(default_factory=list)  # if ragged, none means all that are not skipped
    basket: list[int] = field(default_factory=list)
    customer: list[int] = field(default_factory=list)
    label: list[int] = field(default_factory=list)
    quantity: list[int] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)
    occasions: list[int] = field(default_factory=list)  # days and shops, which no basket spans
    missing: str = ""
    split: str | None = None
    has_lists: bool = False  # whether the item column holds Python's lists

    def no_quantity(self, table: Table, at: int, cell: str) -> InputError:
        name = table.name(at)
        way = "that column is no item", {"ignore": [*table.options.ignore, name]}
        return table.refusal(f"column {name!r} of the matrix has {cell!r}. Give a quantity", way)

    def wanted(self, width: int) -> list[bool]:
        """Whether each column is read. One more flag stands for all further columns."""
        used = self.item + self.customer + self.label + self.quantity + self.occasions
        if self.layout == "long":
            used += self.basket
        elif not self.item:
            used += [at for at in range(width + 1) if at not in self.basket + self.skipped]
        return [at in used for at in range(width + 1)]


@lru_cache(maxsize=4096)
def quantity(cell: str) -> float:
    """The amount that a number or a flag stands for, or NaN.

    >>> quantity("2,5"), quantity("(1)"), quantity("Yes"), quantity("NA"), quantity("tea")
    (2.5, -1.0, 1.0, 0.0, nan)
    """
    number = re.fullmatch(
        r"([-−(]|\+?)(\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?)([.,]\d{3}|[.,]\d\d?$)*([-)]?)", cell
    )
    if number:
        return float(number[2].replace(",", ".")) * (-1 if number[1].strip("+") or number[4] else 1)
    return 0.0 if cell in BLANKS else _FLAGS.get(cell.lower(), math.nan)


def plan_of(table: Table) -> Plan:
    """Find the header and the layout. Where either is in doubt, the error says what settles it."""
    if not table.find_header(KNOWN, table.options.columns):
        _find_unknown_header(table)
    if not table.body and not (table.options.distortion and table.rows[table.top :]):
        raise InputError(f"{table.source or 'The table'} is empty, and so has no baskets.")
    return _Sample(table).settled()


def customer_column(table: Table, plan: Plan) -> list[int]:
    """The column that was given for the customer, or else one whose name evidently says so."""
    options = table.options
    if options.customer is not None or options.distortion or plan.layout == "fimi":
        return table.places(options.customer)
    others = plan.item + table.places(*options.ignore)
    return [at for at in table.named(CUSTOMER_NAMES) if at not in others][:1]


def day_of(cell: object) -> str:
    """A date without its time of day."""
    return re.sub(r"[T ]?\d\d?:\d\d.*", "", str(cell))


def _find_unknown_header(table: Table) -> None:
    """Start the data below any comments, and below rows of words that never recur."""
    comment = re.compile("[#%@].*" if table.separator == SPACE else r"[#%]( .*)?|```\w*")
    filled = [at for at, row in enumerate(table.rows) if any(row) and not comment.fullmatch(row[0])]
    has_comments = bool(filled) and any(map(any, table.rows[: filled[0]]))
    table.start_at(filled[0] if has_comments else 0, has_header=False)
    for at in filled[:-1][:10]:
        row = table.rows[at]
        below = [table.rows[each] for each in filled if each > at and table.rows[each] != row]
        names = {cell for cell in row if math.isnan(quantity(cell))}
        if not below or any(map(names.intersection, below)):
            return
        is_lone = sum(map(bool, row)) == 1
        if _heads(row, below, table.separator):
            fits = table.separator != SPACE or {len(each) - len(row) for each in below} <= {0, 1}
            table.start_at(at + 1, has_header=fits)
            if not is_lone or table.names:
                return
        elif not names:
            return
        is_set_apart = list(map(any, table.rows[at + 1 : at + 4])) == [False, True, True]
        if (
            is_set_apart
            and sum(map(bool, table.rows[filled[0]])) == 1
            and not table.options.distortion
        ):
            table.start_at(at + 1, has_header=False)  # a title, with an empty row below it


def _heads(row: Sequence[str], below: Sample, separator: str) -> bool:
    """Whether a row names columns: Items; Item 1, Item 2; or words above numbers or dates."""
    is_word = [math.isnan(quantity(cell)) for cell in row]
    if not any(is_word) and separator == SPACE:
        return False
    widths = set(map(len, below))
    if any(re.fullmatch(f"{_ITEM}s", words(cell)) for cell in row):
        return True
    if _numbered(row) and len(row) >= max(widths) and (any(is_word) or widths == {len(row)} != {2}):
        return True  # pandas names its columns 0, 1, 2
    cells = {cell for each in below for cell in each[1:]}
    if (
        len(widths) == 1
        and min(widths) >= len(row)
        and any(map(quantity, cells))
        and _are_amounts(cells)
    ):
        are_codes = len(set(row)) == len(row) > 2 and _are_flags(cells) and not _are_flags(row[1:])
        if any(is_word[1:]) or (are_codes and below[1:]):
            return True
    columns = zip(is_word, row, *below, strict=False) if any(is_word) and below[1:] else ()
    return any(
        (word or not name) and all(map(_NUMBER.fullmatch, cells)) for word, name, *cells in columns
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


class _Sample:
    """The first rows of a table, and the plan that they lead to."""

    def __init__(self, table: Table) -> None:
        self.table, self.options, self.named = table, table.options, table.named
        options, self.columns = table.options, list(zip_longest(*table.body, fillvalue=""))
        self.columns += [("",) * len(table.body)] * (len(table.names) - len(self.columns))
        self.is_even = len(set(map(len, table.body))) == 1
        self.numbered = _numbered(table.names)
        self.plan = Plan(options.layout or "", missing=options.missing or "", split=options.split)
        for role in ("item", "customer", "label"):
            setattr(self.plan, role, table.places(getattr(options, role)))
        self.plan.basket = table.places(*options.basket)
        self.plan.skipped = table.places(*options.ignore)

    def settled(self) -> Plan:
        plan = self.plan
        plan.layout = plan.layout or self._layout()
        {"long": self._long, "matrix": self._matrix}.get(plan.layout, self._ragged)()
        if plan.label and plan.layout != "long":
            raise self.table.refusal("a label needs the long layout, with a purchase in each row")
        return plan

    def _layout(self) -> str:
        plan, table = self.plan, self.table
        named_width = max((at + 1 for at, name in enumerate(table.names) if name), default=0)
        is_table = named_width > 1 and not (
            self.numbered or any(chain(*self.columns[named_width:]))
        )
        ids = plan.basket or self.named(BASKET_NAMES)[:1]
        ids_recur = any(len(set(self.columns[at])) < len(table.body) for at in ids)
        has_items = bool(plan.item or (is_table and self.named(ITEM_NAMES)))
        if (
            has_items
            and (ids or not plan.split)
            and (plan.item or ids or len(self.named([KNOWN.pattern])) > 1)
        ):
            return "long"
        is_matrix = not (plan.item or (ids_recur and self.named([_QUANTITY]))) and self._is_matrix()
        if is_matrix:
            return "matrix"
        if len(self.columns) == 2 and self._is_grouped() and table.separator != SPACE:
            plan.basket, plan.item = [0], [1]
            return "long"
        if is_table and ids_recur:
            return "long"
        if is_matrix is None:
            nought = {"missing": "0"} if any(row[-1] == "0" for row in table.body) else {}
            raise table.refusal(
                "the numbers may be items or quantities",
                ("each row is a basket, and each number an item", {"layout": "ragged"} | nought),
                ("each column is an item", {"layout": "matrix"}),
                *self._as_purchases(),
            )
        is_told = self.options.header_rows is not None or self.options.columns or plan.split
        if is_table and self.is_even and not is_told and (table.frame is not None or not ids):
            way = "each row is a basket", {"layout": "ragged"}
            raise table.refusal(
                "the columns' names do not say what they hold", *self._as_purchases(), way
            )
        return "fimi" if table.separator == SPACE else "ragged"

    def _is_grouped(self) -> bool:
        """Whether the first column comes in runs, and is unlike the second or holds numbers."""
        ids, items = self.columns[:2]
        are_numbers = "".join(ids).isdigit() and 2 * len(set(ids)) <= len(ids)
        is_free = (
            self.is_even
            and self.plan.basket in ([0], [])
            and "0" not in map(str, self.options.basket)
        )
        return is_free and _in_runs(ids) and (are_numbers or set(ids).isdisjoint(items))

    def _row_columns(self) -> list[int]:
        """The columns of a matrix that say whose row it is, by their names and their cells."""
        plan, names = self.plan, self.table.names
        is_shifted = len(names) == len(self.columns) - 1 > 0  # R's row names have no heading
        given = plan.basket + plan.skipped + plan.customer + [0] * is_shifted
        named, people = self.named([*_ROW_NAMES, ""]), self.named(CUSTOMER_NAMES)

        def describes(at: int, cells: Sequence[str]) -> bool:
            if at in given or _DATE.fullmatch("".join(cells[:1])):
                return True
            is_first = at == 0 and bool(names)
            if not any(cells):  # a margin, unless it has a name
                return not "".join(names[at : at + 1]) and bool(names)
            if not any(_are_amounts([cell]) for cell in cells if cell):
                return is_first or at in named
            are_ids = at in people or (at in named and len(set(cells)) == len(cells))
            return (are_ids and not _are_flags(cells)) or (
                is_first and len(cells) > 4 and _counts_up(cells)
            )

        return [at for at, cells in enumerate(self.columns) if describes(at, cells)]

    def _is_matrix(self) -> bool | None:
        """Whether the cells are flags or quantities. None if they could as well be items."""
        is_named = bool(self.table.names and not self.numbered)
        # A basket repeats no item, while the rows of a matrix repeat 0 and 1.
        repeats = (len({*row} - {""}) < len(row) - row.count("") for row in self.table.body)
        if not self.is_even or not (is_named or any(repeats) or len(self.columns) == 2):
            return False
        skipped = self._row_columns()
        kept = [cells for at, cells in enumerate(self.columns) if at not in skipped]
        cells = set(chain(*kept)) - {"", self.plan.missing, *BLANKS}
        if 2 * sum(map(_are_amounts, kept)) <= len(kept) or not cells:
            return False
        if not is_named and all(map(quantity, cells)):
            return _are_flags(cells) and len(kept) > 2
        gaps = [[quantity(cell) == 0 for cell in row] for row in zip(*kept, strict=True)]
        if not is_named and np.mean(gaps) < 0.2 and not _are_flags(cells):
            return False
        is_padded = not _are_flags(cells) and all(row == sorted(row) for row in gaps)
        return None if is_padded and not self.plan.missing else not is_padded

    def _matrix(self) -> None:
        plan, table, ignored = self.plan, self.table, self.options.ignore
        plan.skipped = self._row_columns()
        width = max([len(table.names), *map(len, table.body)])
        plan.item = [at for at in range(width) if at not in plan.skipped]
        if self.options.layout or self.options.keeps_doubtful:
            return
        are_baskets = self.named([rf"(t|{_BASKET}) ?\d+"])
        if self.named(ITEM_NAMES)[:1] == [0] or (plan.skipped and are_baskets[1:]):
            way = "each row is a basket after all", {"layout": "matrix", "basket": 1}
            raise table.refusal("each row seems to be an item. Transpose the table", way)
        amounts = np.array([list(map(quantity, self.columns[at])) for at in plan.item])
        for place in np.flatnonzero(amounts.all(axis=1) & (amounts != 1).any(axis=1)):
            own, others = amounts[place], np.delete(amounts, place, axis=0)
            if np.isin(own, others).mean() < 0.5 or np.array_equal(own, others.sum(axis=0)):
                name = table.name(plan.item[place])
                raise table.refusal(
                    f"column {name!r} is never 0, and may hold ids or totals",
                    ("it is no item", {"ignore": [*ignored, name]}),
                    ("it is an item", {"ignore": [*ignored, 0]}),
                )

    def _free(self) -> list[int]:
        plan = self.plan
        taken = plan.item + plan.basket + plan.label + plan.quantity + plan.skipped
        return [at for at in range(len(self.columns)) if at not in taken]

    def _likely_items(self) -> list[int]:
        """The columns without a role that could hold items, those of words first."""
        others = self.named([*CUSTOMER_NAMES, _QUANTITY, _OCCASION, "price|amount|total"])
        likely = {at: self.columns[at] for at in self._free() if at not in others}
        return sorted(
            (
                at
                for at, cells in likely.items()
                if not (_are_flags(cells) or _counts_up(cells) or _NO_ITEM.fullmatch(cells[0]))
            ),
            key=lambda at: (likely[at][0].isdigit(), -len(set(likely[at]))),
        )

    def _as_purchases(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Advice on the likeliest columns of baskets and items."""
        plan, name = self.plan, self.table.name
        free = [at for at in self._free() if not _NO_ITEM.fullmatch(self.columns[at][0])]
        runs = [at for at in free if _in_runs(self.columns[at])]
        person, day = self.named(CUSTOMER_NAMES)[:1], self.named([_DATE_NAME])[:1]
        keys = [person + day] * bool(person and day) + [plan.basket or person or (runs + free)[:1]]
        for key in filter(None, keys):
            for item in [at for at in plan.item or self._likely_items() or free if at not in key][
                :2
            ]:
                basket = list(map(name, key)) if key[1:] else name(key[0])
                case = (
                    f"each row is a purchase, {basket!r} is the basket and {name(item)!r} the item"
                )
                yield case, {"basket": basket, "item": name(item)}

    def _role(self, role: str, patterns: Sequence[str]) -> list[int]:
        """The column with the likeliest name, unless another could fill the role differently."""
        found = [at for at in self.named(patterns) if at in self._free()]
        for rival in found[1:]:
            if rival not in self.named(["id"]) and self.table.disagree(found[0], rival):
                raise self._rivals(role, found[0], rival)
        return found[:1]

    def _rivals(self, role: str, *places: int) -> InputError:
        names = list(map(self.table.name, places))
        ways = ((f"{name!r} does", {role: name}) for name in names)
        return self.table.refusal(
            f"{names[0]!r} and {names[1]!r} could each name the {role}", *ways
        )

    def _long(self) -> None:
        plan, columns = self.plan, self.columns
        plan.item = plan.item or self._role("item", ITEM_NAMES)
        plan.basket = plan.basket or self._role("basket", BASKET_NAMES)
        melted = [at for at in self.named(["value|bought|purchased"]) if _are_flags(columns[at])]
        plan.quantity = [at for at in self.named([_QUANTITY]) + melted if at in self._free()][:1]
        likely = self._likely_items()
        if not plan.basket and len(columns) == 2 and plan.item == [1] and self._is_grouped():
            plan.basket = [0]
        if not plan.item and len(likely) == 1:
            plan.item = [likely.pop()]
        if not plan.item or not plan.basket:
            problem = (
                f"no column's name says that it holds the {'items' if plan.basket else 'baskets'}"
            )
            mark = plan.item and list_mark(columns[plan.item[0]])
            change = {"item": self.table.name(plan.item[0]), "split": mark} if mark else {}
            way = "each row is a basket", {"layout": "ragged"} | change
            raise self.table.refusal(problem, *self._as_purchases(), way)
        ids, items = (
            list(zip(*(columns[at] for at in plan.basket), strict=True)),
            columns[plan.item[0]],
        )
        if plan.split is None and len(set(ids)) == len(ids):
            plan.split = list_mark(items)
        firsts = set(dict(zip(ids[::-1], items[::-1], strict=True)).values())
        numbers_lines = _counts_up(items) or (len(firsts) == 1 and len(set(ids)) > 2)
        if self.options.item is None and likely and "".join(items).isdigit() and numbers_lines:
            raise self._rivals("item", likely[0], plan.item[0])
        if not self.options.basket:
            later = self.named([".*(ship|deliver|due|updat|modif|expir|return|birth).*"])
            free = [at for at in self._free() if at not in later]
            days = [at for at in free if _DATE.fullmatch(day_of("".join(columns[at][:1])))]
            plan.occasions = days[:1] + [at for at in self.named([_OCCASION]) if at in free]

    def _ragged(self) -> None:
        plan, table, options = self.plan, self.table, self.options
        if plan.item and not plan.split:
            raise table.refusal(
                "a row that is a basket has no item column, unless that holds lists"
            )
        uses = Counter(chain.from_iterable(table.body))
        before = range((self.numbered or self.named(ITEM_NAMES) or [0])[0])
        if table.separator != SPACE or before:  # or else a title's words would name columns
            plan.skipped += self.named([*_ROW_NAMES, _OTHER_NAMES])
        plan.skipped += [
            at for at in before if self._is_apart(at, uses) or _are_amounts(self.columns[at])
        ]
        places = plan.item or [at for at in self._free() if at not in plan.customer]
        rows = table.body
        if len(places) < len(self.columns):
            rows = [[row[at] for at in places if at < len(row)] for row in rows]
        if options.missing is None and table.text:
            plan.missing = self._padding(rows)
        is_told = plan.split is not None or options.separator or options.layout == "fimi"
        if not is_told and all(len(row) - row.count("") < 2 for row in rows):
            cells = list(chain.from_iterable(rows))
            has_spaces = any(re.fullmatch(r"\d+( \d+)+", cell) for cell in cells)
            plan.split = list_mark(cells) or ("space" if has_spaces else None)
            if plan.split and not plan.basket + plan.skipped:
                ways = ("it lists items", {"split": plan.split}), ("it is one item", {"split": ""})
                raise table.refusal("some rows have a whole list in one cell", *ways)
        if rows and not options.keeps_doubtful and not plan.item:
            self._refuse_other_columns(places, rows)

    def _is_apart(self, at: int, uses: Counter[str]) -> bool:
        return all(uses[cell] <= count for cell, count in Counter(self.columns[at]).items())

    def _refuse_other_columns(self, places: list[int], rows: Sample) -> None:
        table, ignored = self.table, self.options.ignore
        uses = Counter(chain.from_iterable(rows))
        is_delimited = table.separator != SPACE
        suspects = places if self.is_even and is_delimited else places[: 1 + is_delimited]
        odd = [table.name(at) for at in suspects if self._holds_no_items(at, uses, places[0])]
        if len(self.columns) in (2, 3) and not (self.options.layout or self.options.columns):
            odd = odd or [table.name(0)] * self._is_grouped()
        is_table = self.is_even and all(map(all, self.columns[:2]))
        keep = "each cell is an item", {"ignore": [*ignored, 0]}
        if odd:
            raise table.refusal(
                f"column {odd[0]!r} may hold ids, names or dates, and no items",
                *(self._as_purchases() if is_table and not self.options.layout else ()),
                ("each row is a basket, without such columns", {"ignore": [*ignored, *odd]}),
                keep,
            )
        lasts = [row[-1] for row in rows if row[1:] and _NO_ITEM.fullmatch(row[-1])]
        if len(lasts) > 0.8 * len(rows) and not all(map(_NO_ITEM.fullmatch, uses)):
            raise table.refusal(f"the rows end in cells such as {lasts[0]!r}. Remove them", keep)

    def _holds_no_items(self, at: int, uses: Counter[str], first: int) -> bool:
        """Whether a column holds dates or addresses, counts the rows, or shares no values."""
        cells, own = self.columns[at], set(self.columns[at])
        others = [cell for cell in uses if cell and cell not in own]
        if sum(bool(_NO_ITEM.fullmatch(cell)) for cell in cells) > 0.8 * len(cells):
            return not (others and all(map(_NO_ITEM.fullmatch, others)))
        is_vouched = at == first and "0" in map(str, self.options.basket)
        if is_vouched or len(self.columns) < 2 or not own.isdisjoint(["", self.plan.missing]):
            return False
        is_apart = self._is_apart(at, uses)
        if at == first and _counts_up(cells) and len(cells) >= (3 if is_apart else 10):
            return True
        # The columns of FIMI's dense sets share no values either.
        is_fimi = self.plan.layout == "fimi" and "".join(others).isdigit()
        if not is_apart or not others or self.options.layout or is_fimi:
            return False
        has_digit = re.compile(r"\d").search
        are_codes = all(map(has_digit, own)) and 5 * len([*filter(has_digit, others)]) < len(others)
        others_recur = sum(map(uses.__getitem__, others)) >= 2 * len(others)
        return (are_codes and len(own) > 1) or (others_recur and len(own) > 4)

    def _padding(self, rows: Sample) -> str:
        """The word, such as R's NA, that fills short rows up to the width of the longest."""
        lasts = {row[-1] for row in rows if row} if self.is_even and rows[1:] else set()
        for word in (word for word in BLANKS if word in lasts):
            marks = [[cell == word for cell in row if cell] for row in rows]
            is_trailing = all(row == sorted(row) for row in marks)
            repeats = any(sum(row) > 1 for row in marks)
            if repeats and (is_trailing or f'"{word}"'.encode() in self.table.head):
                return word
            if repeats or (is_trailing and "" not in lasts):
                ways = ("it fills them", {"missing": word}), ("it is an item", {"missing": ""})
                raise self.table.refusal(f"the word {word!r} may fill empty cells", *ways)
        return ""
