"""From a file, or from data in memory, to a catalogue, its baskets and their origin."""

import io
import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, takewhile, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ppfm.baskets import responses
from ppfm.baskets.distortion import Origin
from ppfm.baskets.granules import Source
from ppfm.baskets.reading.layouts import (
    CUSTOMER_NAMES,
    ITEM_NAMES,
    Options,
    Plan,
    quantity,
)
from ppfm.baskets.reading.spool import Spool, canonical, catalogue_of, factorise, is_padding
from ppfm.baskets.reading.tokenizer import BLANK, Cells, Tokenizer, tidy, tidy_all
from ppfm.baskets.rows import Rows
from ppfm.errors import InputError
from ppfm.files import StrPath, open_bytes, read_text
from ppfm.tables import (
    BLANKS,
    SEPARATORS,
    SPACE,
    STDIN,
    Table,
    frame_table,
    log,
    open_table,
    split_list,
    to_pandas,
    whole,
    words,
)

Read = tuple[tuple[Hashable, ...], Source, Origin]

MAX_PURCHASES = 100_000_000  # of the long layout, since they are grouped in memory

_ROLES = ("item", "basket", "quantity", "customer", "label")
_OTHER_FORMATS = {
    rb'\s*(\[\s*[\[{]|(\[\s*)?{\s*"[^"\n]*"\s*:)': "JSON. Load it in Python and give it to Baskets",
    rb"(?i)(%.*\n|\n)*@relation |\s*<[?!ht]|%%Matrix": "ARFF, HTML, XML or Matrix Market. Use CSV",
    rb"([01]{6,}\n){3}": "rows of 0 and 1 without separators. Put commas between the digits",
    rb"([#%@].*\n)*[\d ]+(-1 |:\d+:)": "SPMF's sequences or utilities. Give plain transactions",
}


def read_catalogue(path: StrPath) -> list[str]:
    """The items of a file that has one on each line, quoted or not."""
    # A spreadsheet ends each line in separators once a cell beside the list has been touched.
    lines = filter(None, (tidy(line.rstrip(",;\t ")) for line in read_text(path).splitlines()))
    return [line[1:-1].replace('""', '"') if re.fullmatch('".*"', line) else line for line in lines]


def from_memory(data: Any, options: Options) -> Read:
    first = next(iter(data), None) if isinstance(data, Collection) else None
    if isinstance(first, str) and first.startswith("ppfm") and ":p=" in first:
        return responses.read(data, "the responses", Origin(), options.distortion)
    origin = Origin().declared(options.distortion)
    if plain := _plain_rows(data, options):
        return _without_responses(*plain, origin)
    return _Reader(_table_of(data, "", options)).read(origin)


def from_file(path: StrPath, options: Options) -> Read:
    source = STDIN if os.fspath(path) == "-" else os.fspath(path)
    file = None if source is STDIN else Path(source).expanduser().absolute()
    origin = Origin(file=file).declared(options.distortion)
    with open_bytes(path) as stream:
        if stream.peek(6).startswith(b"ARROW1") or source.lower().endswith(".ppfm"):
            if not (file and type(stream) is io.BufferedReader and file.is_file()):
                raise InputError(f"{source} holds a .ppfm file, which is read in place. Name it.")
            from ppfm.baskets import store  # pyarrow is slow to import

            items, stored, origin = store.load(file, options.distortion)
            if origin.customers is not None and str(options.customer) not in ("None", "0"):
                raise InputError(
                    f"{source} has its customers stored, and no column {options.customer!r}. "
                    "Leave out --customer (customer=), or give 0 to set the customers aside."
                )
            return items, stored, origin
        table = open_table(stream, source, options)
        if lines := _responses(table):
            return responses.read(lines, source, Origin(file=file), options.distortion)
        for pattern, what in _OTHER_FORMATS.items():
            if not (options.layout or options.separator) and re.match(pattern, table.head):
                way = {"it holds baskets after all": {"layout": "ragged"}}
                raise table.refusal(f"the text seems to be {what}", way)
        if not options.separator and re.match(rb"([\[{(][^][{}()\n]*[]})]\n+){2}", table.head):
            table.rows = [[table.separator.join(row)] for row in table.rows]  # each line is a list
            table.separator, table.options = "\t", replace(options, split=options.split or ",")
        return _Reader(table if table.text else _table_of(table.frame, source, options)).read(
            origin
        )


def _responses(table: Table) -> Iterable[str] | None:
    """The lines or cells of a file of responses, which must never be read as plain baskets."""
    for at, cells in enumerate(() if table.text else zip(*table.rows, strict=True)):
        if responses.is_collection(" ".join(cells)):
            return table.frame.iloc[:, at].dropna().tolist()
    if b"ppfm" in table.head and responses.is_collection(table.head.decode()):
        chunks = chain([table.head], table.tail)
        return (line for chunk in chunks for line in chunk.decode().split("\n")[:-1])
    return None


def _without_responses(items: tuple[Any, ...], source: Source, origin: Origin) -> Read:
    if responses.is_collection("\n".join(items if origin.file else map(str, items))):
        raise InputError(
            f"{origin.file or 'The data'} has distorted responses among other data. Give the "
            "responses alone: one a line in a file, or as a list of strings."
        )
    return items, source, origin


class _Reader:
    """A table's cells on their way to baskets. A cell is held as its place in `labels`."""

    def __init__(self, table: Table) -> None:
        self.table, self.options, self.spool = table, table.options, Spool()
        self.plan = Plan(table, _list_columns(table))
        # Noise can empty a basket, and dropping it would bias every estimate.
        self.keeps_empty = self.options.distortion is not None or not table.text
        self.labels: list[Any] = []
        self.buyers: list[np.ndarray] = []
        self.names: dict[int, int] = {}  # for each code of an item, the label of its name

    def read(self, origin: Origin) -> Read:
        plan, table = self.plan, self.table
        items, recode = self._matrix() if plan.layout == "matrix" else self._items()
        source = self.spool.source(recode, len(items))
        if source.length and log.isEnabledFor(logging.INFO):
            common = [items[at] for at in np.argsort(-source.counts(), kind="stable")[:3]]
            roles = {role: getattr(plan, role) for role in _ROLES[plan.layout != "long" :]}
            counts = f"{source.length:,} baskets of {len(items):,} items, most often {common}"
            table.announce(f"{plan.layout} layout", roles, counts)
        if plan.customer:
            buyers = self._ids(np.concatenate(self.buyers), BLANKS)
            codes = np.unique(buyers, return_inverse=True)[1] - np.any(buyers < 0)
            origin = replace(origin, customers=codes.astype(np.int32))
        return _without_responses(items, source, replace(origin, renamed=bool(plan.label)))

    def _cells(self, columns: list[int], others: bool = False) -> Iterable[Cells]:
        """The rows, with labels for some `columns`, and for all further ones if `others`."""
        table, plan, chosen = self.table, self.plan, {*columns, *self.plan.customer}
        if not table.text:
            cells, self.labels = _cells_of(table, plan, chosen)
            return [cells]
        wanted = [at in chosen for at in range(len(plan.columns))] + [others]
        tokenizer = Tokenizer(table.source, table.separator, wanted, plan.missing)
        self.labels, chunks = tokenizer.labels, table.chunks(keep_footer=plan.is_vouched)
        if table.separator == SPACE or any(row[0][:2] == "# " for row in table.rows if row):
            chunks = map(self._without_comments, chunks)
        return tokenizer.split(chunks, table.top + 1)

    def _without_comments(self, chunk: bytes) -> bytes:
        comment = rb"(?m)^[#%@].*\n" if self.table.separator == SPACE else rb"(?m)^# .*\n"
        return re.sub(comment, b"", chunk) if any(mark in chunk for mark in b"#%@") else chunk

    def _matrix(self) -> tuple[tuple, np.ndarray]:
        """A row is a basket, and a column an item. The items keep the order of the columns."""
        plan, table, width = self.plan, self.table, len(self.plan.columns)
        code_of = np.full(width, -1, np.int32)
        code_of[plan.item] = np.arange(len(plan.item))
        for cells in self._cells(plan.item):
            widths = np.diff(cells.starts)
            is_kept = cells.filled() | (self.keeps_empty & (widths >= width))
            is_odd = (widths <= max(plan.item, default=0)) | (cells.column(width) != BLANK)
            if (is_odd := is_odd & is_kept).any():
                raise table.refusal(f"row {cells.first + is_odd.argmax():,} has not {width} cells")
            self.buyers += [cells.take_column(at)[is_kept] for at in plan.customer]
            amounts = np.array([*(quantity(str(label)) for label in self.labels), 0, 0])
            found = np.flatnonzero(~(amounts <= 0)[cells.raw])
            starts = np.searchsorted(found, cells.starts)
            columns = found - np.repeat(cells.starts[:-1], np.diff(starts))
            for at in np.flatnonzero(np.isnan(amounts[cells.raw[found]]))[:1]:
                name, cell = table.name(int(columns[at])), self.labels[cells.raw[found[at]]]
                way = {"it is no item": {"ignore": [*self.options.ignore, name]}}
                raise table.refusal(f"column {name!r} has {cell!r}, which is no quantity", way)
            self.spool.add(starts[np.append(True, is_kept)], code_of[columns])
        names = tidy_all(table.names) if table.source else table.frame.columns.tolist()
        names = (
            [""] * (width - len(names)) + names if names else [str(at + 1) for at in range(width)]
        )
        headings = _distinct([names[at] for at in plan.item])
        labels = self._spelt(list(map(str, headings))) if table.source else headings
        places = {item: code for code, item in enumerate(dict.fromkeys(labels))}
        return tuple(places), np.array([places[label] for label in labels], np.int32)

    def _items(self) -> tuple[tuple, np.ndarray]:
        plan, table = self.plan, self.table
        members: dict[Hashable, int] = {}
        for cells in self._purchases() if plan.layout == "long" else self._rows():
            self.spool.add(
                *(self._members(cells, members) if plan.split or plan.has_lists else cells[:2])
            )
        labels: list[Any] = list(members) if plan.split or plan.has_lists else self.labels
        if plan.layout == "long" or plan.customer or not table.text:  # ids are labels too
            uses = zip(labels, self.spool.counts(len(labels)).tolist(), strict=True)
            labels = [label if count and not is_padding(label) else "" for label, count in uses]
        if table.source:
            labels = self._spelt(labels if table.text else [tidy(str(each)) for each in labels])
        if table.text and not "".join(labels).isdigit():
            self._check(labels)
        labels = self._renamed(labels) if self.names else labels
        return (
            catalogue_of(labels, "")
            if table.source
            else catalogue_of([each if each != "" else None for each in labels])
        )

    def _rows(self) -> Iterator[Cells]:
        """A row is a basket. It may be empty if it has an id."""
        plan = self.plan
        others = [at for at in range(len(plan.columns)) if at not in plan.basket + plan.skipped]
        for cells in self._cells(plan.item or others, others=not plan.item):
            has_gaps = plan.customer or cells.raw.min(initial=0) < 0
            is_kept = (cells.filled() if has_gaps else np.diff(cells.starts) > 0) | self.keeps_empty
            self.buyers += [cells.take_column(at)[is_kept] for at in plan.customer]
            starts, raw, _ = cells.only(cells.raw >= 0) if has_gaps else cells
            yield Cells(starts[np.append(True, is_kept)], raw)

    def _purchases(self) -> Iterator[Cells]:
        """A row is a purchase. The baskets come in the order of their first rows."""
        plan, table = self.plan, self.table
        days = [] if self.options.basket else plan.occasions()
        column = self._columns(plan.item + plan.basket + plan.customer + plan.label + days)
        items, ids = column[plan.item[0]], np.zeros(1, np.int64)
        for at in plan.basket:
            keys = ids * (len(self.labels) + 1) + self._ids(column[at]) + 1
            _, firsts, ids = np.unique(keys, return_index=True, return_inverse=True)
        ids = np.argsort(np.argsort(firsts))[ids]
        is_told = self.options.layout or self.options.split is not None or plan.has_lists
        is_single = len(ids) == len(firsts) and (len(ids) > 1 or bool(plan.split))
        if not is_told and is_single != bool(plan.split) and (plan.split or not plan.quantity):
            cases = {"a cell lists items": plan.split or "space", "a cell is one item": ""}
            problem = "no basket has two rows" if is_single else "some items look like lists"
            raise table.refusal(problem, {case: {"split": mark} for case, mark in cases.items()})
        is_full = len(ids) == len(firsts) * np.count_nonzero(np.bincount(items[items >= 0]))
        if is_full and len(firsts) > 3 and plan.columns[2:] and not (is_told or plan.quantity):
            problem = "every basket has every item. If a column holds amounts, name it Quantity"
            raise table.refusal(problem, {"each row is a purchase": {"layout": "long"}})
        if not self.options.basket and np.any(self._ids(column[plan.basket[0]], BLANKS) < 0):
            way = {"that is an id too": {"basket": table.name(plan.basket[0])}}
            raise table.refusal("some rows have NULL or the like for a basket. Mend them", way)
        for at in plan.customer + days:
            values, held = self._ids(column[at], BLANKS, at in days), np.full(len(firsts), BLANK)
            held[ids[values >= 0]] = values[values >= 0]
            self.buyers += [held] * (at in plan.customer)
            # A basket may run past midnight, but never has two customers.
            mixed = np.unique(ids[(values >= 0) & (values != held[ids])])
            if len(mixed) > len(firsts) / 10 * (at in days):
                *names, name = map(table.name, [*plan.basket, at])
                ways: dict = {"they are different baskets": {"basket": [*names, name]}}
                ways["they are one"] = {"basket": names} if at in days else {"customer": 0}
                raise table.refusal(f"rows with one basket id differ in {name!r}", ways)
        for at in plan.label:
            pairs = Counter(zip(items.tolist(), column[at].tolist(), strict=True)).most_common()
            self.names = dict(pair for pair, _ in reversed(pairs) if min(pair) >= 0)
        yield Cells.grouped(ids[items >= 0], items[items >= 0], len(firsts))

    def _columns(self, places: list[int]) -> dict[int, np.ndarray]:
        """The item's column and some others, without returns and rows that have no item."""
        plan, table, parts, returns = self.plan, self.table, [], 0
        for cells in self._cells(places + plan.quantity):
            columns = np.stack([cells.column(at) for at in places])
            items, has_basket = columns[0], columns[1 : 1 + len(plan.basket)].max(axis=0) >= 0
            for at in np.flatnonzero(~has_basket & (items >= 0))[:1]:
                raise table.refusal(f"row {cells.first + at:,} has an item but no basket. Add one")
            is_kept = has_basket if self.options.distortion else items >= 0
            for at in plan.quantity:
                used, numbers = np.unique(cells.column(at), return_inverse=True)
                amounts = np.array([quantity(str(self.labels[n])) if n >= 0 else 1 for n in used])
                items[(amounts == 0)[numbers]] = BLANK
                returns += np.sum(is_kept & (amounts < 0)[numbers])
                is_kept &= ~(amounts < 0)[numbers]
            parts.append(columns[:, is_kept])
            if sum(part.shape[1] for part in parts) > MAX_PURCHASES:
                limit = f"there are over {MAX_PURCHASES:,} purchases, the limit of the long layout"
                raise table.refusal(f"{limit}. Write a basket a row")
        if returns:
            table.warn(f"rows with a negative quantity were left out as returns: {returns:,}.")
        return dict(zip(places, np.concatenate(parts, axis=1), strict=True))

    def _ids(self, numbers: np.ndarray, blanks: Iterable[str] = (), days: bool = False) -> Any:
        """One number for each different id, or day. Exports can write the id 7 as 7.0 too."""
        used = np.flatnonzero(np.bincount(numbers[numbers >= 0])).tolist()
        ids = (str(self.labels[at]).removesuffix(".0") for at in used)
        keys = (re.sub(r"[T ]?\d\d?:\d\d.*", "", each) for each in ids) if days else ids
        first = dict.fromkeys(blanks, BLANK)
        merged = np.full(len(self.labels) + 2, BLANK, np.int32)
        merged[used] = list(map(first.setdefault, keys, used))
        return merged[numbers]

    def _members(self, cells: Cells, members: dict[Hashable, int]) -> tuple[np.ndarray, np.ndarray]:
        """The same rows, where each label lists items. `members` numbers the items."""
        lists = [self.labels[at] for at in cells.raw.tolist()]
        if mark := self.plan.split:
            lists = [tidy_all(split_list(str(each), mark)) for each in lists]
        starts, raw, items = factorise(lists)
        numbers = np.array([members.setdefault(item, len(members)) for item in items], np.int32)
        return starts[cells.starts], numbers[raw]

    def _uses(self, labels: list[str]) -> Counter[str]:
        uses: Counter[str] = Counter()
        for label, count in zip(labels, self.spool.counts(len(labels)).tolist(), strict=True):
            uses[label] += count
        return uses

    def _spelt(self, labels: list[str]) -> list[str]:
        """The labels of a file, with all spellings of an item made the commonest."""
        table = self.table
        if table.head.startswith(b"@"):  # SPMF's names for its numbers
            names = dict(re.findall(r"(?m)^@ITEM=(\S+?)=(.*\S)", table.head.decode()))
            labels = [tidy(names.get(label, label)) for label in labels]
        if table.source.lower().endswith(".basket"):  # Orange writes a quantity as tea=2
            labels = [re.sub(r".*=0+(\.0*)?$| ?= ?[\d.]+$", "", label) for label in labels]
        text = "".join(labels)
        if "." in text and all(re.fullmatch(r"(\d+(\.0+)?)?", label) for label in labels):
            return [label.partition(".")[0] for label in labels]
        is_one_spelling = (
            text.isascii() and "." not in text and text in (text.lower(), text.upper())
        )
        if self.options.distortion or is_one_spelling:
            return labels  # merging two noisy items would change their noise
        uses = self._uses(labels)
        keys = {label: canonical(label) for label in sorted(uses, key=lambda it: (uses[it], it))}
        usual = {key: label for label, key in keys.items()}  # the last, and so the commonest
        for label in [label for label, key in keys.items() if usual[key] != label][:1]:
            table.warn(f"spellings such as {label!r} were read as {usual[keys[label]]!r}.")
        return [usual[keys[label]] for label in labels]

    def _check(self, labels: list[str]) -> None:
        """Refuse what only the whole file can show."""
        table, options, uses = self.table, self.options, self._uses(labels)
        is_told = options.separator or options.layout or self.plan.split is not None
        is_assumed = not is_told and (table.separator == SPACE or len(self.plan.columns) == 1)
        # Spaces may separate a lone column's words if some word occurs in different lines.
        is_lone = is_assumed and table.separator != SPACE
        parts = [word for label in uses if is_lone for word in {*label.split()}]
        is_spaced = len({*parts}) < len(parts) and not table.source.lower().endswith(".xlsx")
        marks = SEPARATORS + (SPACE,) * is_spaced
        for mark in ("\n", *marks * is_assumed):
            for label in (label for label in uses if mark in label and mark != table.separator):
                ways: dict = {
                    "it is": {"split": "newline"} if mark == "\n" else {"separator": mark}
                }
                ways |= {"it is one": {"separator": table.separator}} if mark != "\n" else {}
                raise table.refusal(f"the item {label[:40]!r} may be several", ways)
        others = [label for label in uses if label and not label.isdigit()]
        is_mixed = 0 < 3 * sum(map(uses.__getitem__, others)) <= 2 * uses.total()
        if is_mixed and is_assumed and table.separator == SPACE and table.head[:1] != b"@":
            problem = f"whole numbers are mixed with tokens such as {others[0][:40]!r}"
            raise table.refusal(problem, {"each of them is an item": {"layout": "fimi"}})
        rows = [
            [cell for cell in (row[1:] if self.plan.layout == "long" else row) if cell]
            for row in table.body
        ]
        titles = list(takewhile(lambda row: row and all(uses[cell] == 1 for cell in row), rows))
        is_title = 0 < len(titles) < len(rows) and len(rows[0]) in (1, max(map(len, rows)))
        if (
            is_title
            and max(uses.values()) > 1
            and not (table.names or options.distortion or options.header_rows is not None)
        ):
            tops = [table.rows.index(row) + 1 for row in table.body[: len(titles)][:3]]
            ways = {f"the data starts below line {top}": {"header_rows": top} for top in tops}
            ways["it is data"] = {"header_rows": table.top}
            raise table.refusal("the first row occurs nowhere else, and may be a title", ways)

    def _renamed(self, codes: list[Any]) -> list[str]:
        """Each item's commonest name. Where two items share a name, their codes tell them apart."""
        names = {code: str(code) for code in codes}
        names |= {codes[code]: tidy(str(self.labels[name])) for code, name in self.names.items()}
        uses = Counter(map(canonical, names.values()))
        return [names[code] + f" ({code})" * (uses[canonical(names[code])] > 1) for code in codes]


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") or hasattr(data, "read_all")


def _plain_rows(data: Any, options: Options) -> tuple[tuple[Hashable, ...], Rows] | None:
    """The catalogue and rows of lists or of a one-hot matrix, or None if the data is a table."""
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(data):
        if data.ndim != 2:
            raise InputError("The sparse array is no matrix. Give it a row for each basket.")
        matrix, codes = sparse.csr_array(data > 0), np.arange(data.shape[1])
        return tuple(codes.tolist()), Rows.recoded(matrix.indptr, matrix.indices, codes, len(codes))
    if isinstance(data, str | bytes | Mapping) or not (
        isinstance(data, Iterable) or is_frame(data)
    ):
        raise InputError(
            f"Baskets cannot be made from a {type(data).__name__}. Give lists of items, a frame "
            "or a sparse matrix; ppfm.read_baskets opens a file."
        )
    if set(options.given_columns) - {0} or options.split or options.missing:
        return None
    is_pivot = getattr(getattr(data, "columns", None), "name", None) and not options.layout
    if is_pivot and re.fullmatch("|".join(ITEM_NAMES), words(data.index.name)):
        raise InputError("Each row seems to be an item. Transpose it, or give layout='matrix'.")
    if is_frame(data) or getattr(data, "ndim", 1) == 2:
        is_free = options.layout in (None, "matrix") and not _customer_levels(data)
        return _one_hot(data) if is_free else None
    if options.layout not in (None, "ragged"):
        return None
    starts, raw, labels = factorise(data.to_pylist() if hasattr(data, "to_pylist") else data)
    labels = [None if is_padding(label) else label for label in labels]
    if len(starts) > 2 and starts[1] > 1 and np.all(np.diff(starts) == starts[1]):
        grid = raw.reshape(len(starts) - 1, -1)  # perhaps a matrix, or rows filled up with ""
        is_binary = set(labels) in ({0, 1}, {"0", "1"}) and np.any(grid != grid[0])
        if is_binary and (min(grid.shape) > 2 or type(labels[0]) is bool) and not options.layout:
            raise InputError(
                "These lists are equally long and hold only 0 and 1. Give layout='matrix' if they "
                "are one-hot, or layout='ragged' if 0 and 1 are items."
            )
        if "" in labels and np.all(np.diff((grid == labels.index("")).astype(np.int8)) >= 0):
            labels[labels.index("")] = None
    items, recode = catalogue_of(labels)
    return items, Rows.recoded(starts, raw, recode, len(items))


def _customer_levels(data: Any) -> list[str]:
    """The levels of a frame's index that name customers, some of whom have several rows."""
    names = getattr(getattr(data, "index", None), "names", ())
    names = [name for name in names if re.fullmatch("|".join(CUSTOMER_NAMES), words(name))]
    return [
        name
        for name in names
        if name not in data and not data.index.get_level_values(name).is_unique
    ]


def _one_hot(data: Any) -> tuple[tuple[Hashable, ...], Rows] | None:
    """The quick way for an array or frame of only 0 and 1."""
    columns = to_pandas(data).items() if is_frame(data) else enumerate(np.asarray(data).T)
    items, holders, length = [], [np.zeros(0, np.int64)], 0
    for item, column in columns:
        values = np.nan_to_num(np.asarray(column)) if column.dtype.kind in "biuf" else None
        if (
            values is None
            or values.dtype == object
            or (values.dtype != bool and np.any(values * values != values))
        ):
            return None
        items.append(item)
        holders.append(np.flatnonzero(values))
        length = len(values)
    codes = np.repeat(np.arange(len(items)), list(map(len, holders[1:])))
    starts, raw, _ = Cells.grouped(np.concatenate(holders), codes, length)
    return _distinct(items), Rows(starts, raw, len(items))


def _distinct(items: list[Hashable]) -> tuple[Hashable, ...]:
    for item in (item for item, count in Counter(items).items() if count > 1):
        raise InputError(f"The item {item!r} has two columns. Merge them or rename one.")
    return tuple(items)


def _table_of(data: Any, source: str, options: Options) -> Table:
    """A frame, an array or lists as a table."""
    import pandas as pd

    if not is_frame(data):
        if isinstance(data, list | tuple) and {*map(type, data)} <= {list, tuple}:
            data = dict(enumerate(zip_longest(*data)))  # pandas deprecates padding them
        return frame_table(pd.DataFrame(data), source, options)
    frame, given = to_pandas(data), options.given_columns
    if frame.size and (frame.index[-1], frame.columns[-1]) == ("All", "All"):
        frame = frame.iloc[:-1, :-1]  # the margins of a pivot table
    if any(name in given and name not in frame for name in frame.index.names if name):
        frame = frame.reset_index()
    frame = frame.assign(
        **{name: frame.index.get_level_values(name) for name in _customer_levels(frame)}
    )
    if (
        options.item is not None
        and 0 in (*options.basket, options.item)
        and frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    ):
        basket = [int(each) + 1 for each in options.basket]  # only as names can these include 0
        options = replace(options, basket=basket, item=int(options.item) + 1)
    elif any(each in range(1, frame.shape[1] + 1) and each in frame for each in given):
        raise InputError(
            "This frame's columns are named by numbers, so a number could mean two of them. "
            "Give a column's place from 1 as a string, such as '1' for the first."
        )
    return frame_table(frame, source, options)


def _list_columns(table: Table) -> list[int]:
    """The column of a frame that holds Python's lists, if there is one."""
    if table.text:
        return []
    table.start_at(1)
    first = table.frame.head(100).to_numpy(object)
    among = table.places(table.options.item) or range(first.shape[1])
    lists = list | tuple | set | frozenset | np.ndarray
    found = [at for at in among if any(isinstance(cell, lists) for cell in first[:, at])]
    if found[1:]:
        ways = {f"the items are in {name!r}": {"item": name} for name in map(table.name, found)}
        raise table.refusal("several columns hold lists", ways)
    return found


def _cells_of(table: Table, plan: Plan, columns: set[int]) -> tuple[Cells, list[Any]]:
    """Some columns of a frame. A cell that holds a list is a label of its own."""
    frame, labels = table.frame, list[Any]()
    grid = np.full(frame.shape, BLANK, np.int32)
    for at in sorted(columns):
        column = frame.iloc[:, at]
        try:
            codes, values = (
                (np.arange(len(frame)), column) if [at] == plan.has_lists else column.factorize()
            )
        except TypeError as error:
            raise table.refusal(f"column {table.name(at)!r} has a cell that is no label") from error
        values = list(map(whole, values.tolist()))
        is_blank = [isinstance(each, str) and each.strip() in ("", plan.missing) for each in values]
        grid[:, at] = np.where(np.array([*is_blank, True])[codes], BLANK, codes + len(labels))
        labels += values
    return Cells(np.arange(len(frame) + 1) * frame.shape[1], grid.ravel()), labels
