"""From a file, or from data in memory, to a catalogue, its baskets and their origin.

A table goes through five steps, which carry out the rules of docs/files.md:

1. `open_table` finds the encoding and the separator.
2. `Plan` finds the header, the layout and the columns' roles in the first rows.
3. Each cell becomes the number of its label, by the tokenizer or, in a frame, by pandas.
4. The layout turns the rows into baskets, which wait in a `Spool`.
5. The labels become the catalogue, and one line says what was read.

`Plan` holds the guesses, and the doubts that stop a read unless an option settles them.
"""

import io
import logging
import os
import re
import sys
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from ppfm import tables
from ppfm.baskets import responses
from ppfm.baskets.distortion import Origin
from ppfm.baskets.granules import Source
from ppfm.baskets.reading.layouts import CUSTOMER_NAMES, ITEM_NAMES, LISTS, Options, Plan, quantity
from ppfm.baskets.reading.spool import Numbering, Spool, canonical, catalogue_of, is_padding
from ppfm.baskets.reading.tokenizer import BLANK, Cells, Tokenizer, tidy, tidy_all
from ppfm.baskets.rows import Rows
from ppfm.errors import InputError
from ppfm.files import StrPath, open_bytes, read_text
from ppfm.tables import BLANKS, SPACE, STDIN, Table, words

Read = tuple[tuple[Hashable, ...], Source, Origin]

MAX_PURCHASES = 100_000_000  # of the long layout, since they are grouped in memory


def read_catalogue(path: StrPath) -> list[str]:
    """The items of a file that has one on each line, quoted or not."""
    # A spreadsheet ends each line in separators once a cell beside the list has been touched.
    lines = filter(None, (tidy(line.rstrip(",;\t ")) for line in read_text(path).splitlines()))
    return [line[1:-1].replace('""', '"') if re.fullmatch('".*"', line) else line for line in lines]


def from_file(path: StrPath, options: Options) -> Read:
    source = STDIN if os.fspath(path) == "-" else os.fspath(path)
    file = None if source is STDIN else Path(source).expanduser().absolute()
    origin = Origin(file=file).declared(options.distortion)
    with open_bytes(path) as stream:
        if stream.peek(6).startswith(b"ARROW1") or source.lower().endswith(".ppfm"):
            if not (file and type(stream) is io.BufferedReader and file.is_file()):
                raise InputError(f"{source} holds a .ppfm file, which is read in place. Name it.")
            from ppfm.baskets import store  # pyarrow is slow to import

            return from_coded(*store.load(file, options.distortion), options)
        table = tables.open_table(stream, source, options)
        if lines := _responses(table):
            return from_coded(*responses.read(lines, source, origin, options.distortion), options)
        if not table.text:
            table = tables.frame_table(_prepared(table.frame, options), source, options)
        return _Reader(table).read(origin)


def from_coded(items: tuple, source: Source, origin: Origin, options: Options) -> Read:
    """Baskets that have no columns, and keep their customers unless those are set aside."""
    if str(options.customer) == "0":
        origin = replace(origin, customers=None)
    elif options.customer is not None:
        raise InputError(
            f"These baskets are no table, and have no column {options.customer!r}. Leave out "
            "--customer (customer=) to keep any customers they have, or give 0 to set them aside."
        )
    return items, source, origin.declared(options.distortion)


def _responses(table: Table) -> Iterable[str] | None:
    """The lines or cells of a file of responses, which must never be read as plain baskets."""
    for at, cells in enumerate(() if table.text else zip(*table.rows, strict=True)):
        if responses.is_collection(" ".join(cells)):
            return table.frame.iloc[:, at].dropna().tolist()
    if b"=" in table.head and responses.is_collection(table.head.decode()):  # one byte is quick
        chunks = chain([table.head], table.tail)
        return (line for chunk in chunks for line in chunk.decode().split("\n")[:-1])
    return None


def _without_responses(items: tuple, source: Source, origin: Origin) -> Read:
    if responses.is_collection("\n".join(map(str, items))):
        raise InputError(
            f"{origin.file or 'The data'} has distorted responses among other data. Give the "
            "responses alone: one a line in a file, or as a list of strings."
        )
    return items, source, origin


class _Reader:
    """A table's cells on their way to baskets. A cell is held as its place in `labels`."""

    def __init__(self, table: Table) -> None:
        self.table, self.options = table, table.options
        self.plan, self.spool = Plan(table), Spool()
        self.labels: list[Any] = []
        self.buyers: list[np.ndarray] = []
        self.names: dict[int, int] = {}  # for each code of an item, the label of its name

    def read(self, origin: Origin) -> Read:
        plan, members = self.plan, Numbering()
        for cells in self._purchases() if plan.layout == "long" else self._rows():
            if plan.split:
                cells = self._members(cells, members)
            self.spool.add(cells.starts, cells.raw)
        labels = list(members) if plan.split else self.labels
        items, recode = self._headings() if plan.layout == "matrix" else self._catalogue(labels)
        source = self.spool.source(recode, len(items))
        if plan.customer:
            buyers = self._ids(np.concatenate(self.buyers), BLANKS)
            codes = np.unique(buyers, return_inverse=True)[1] - np.any(buyers < 0)
            origin = replace(origin, customers=codes.astype(np.int32))
        if source.length and tables.log.isEnabledFor(logging.INFO):
            common = [items[at] for at in np.argsort(-source.counts(), kind="stable")[:3]]
            roles = {"item": plan.item} if plan.layout == "long" else {}
            for role in ("basket", "quantity", "customer", "label"):
                roles[role] = getattr(plan, role)
            counts = f"{source.length:,} baskets of {len(items):,} items, most often {common}"
            self.table.announce(f"{plan.layout} layout", roles, counts)
        return _without_responses(items, source, replace(origin, renamed=bool(plan.label)))

    def _cells(self, places: list[int], is_open: bool = False) -> Iterable[Cells]:
        """The rows, with labels for some columns, and for any after the last known if `is_open`."""
        table, plan, chosen = self.table, self.plan, {*places, *self.plan.customer}
        if not table.text:
            grid = np.full(table.frame.shape, BLANK, np.int32)
            for at in sorted(chosen):
                grid[:, at] = self._frame_column(at)
            return [Cells(np.arange(len(grid) + 1) * grid.shape[1], grid.ravel())]
        wanted = [at in chosen for at in range(len(plan.columns))] + [is_open]
        tokenizer = Tokenizer(table.source, table.separator, wanted, plan.missing)
        self.labels, chunks = tokenizer.labels, table.chunks(keep_footer=plan.is_vouched)
        if table.separator == SPACE or any(row[0][:2] == "# " for row in table.rows if row):
            chunks = map(self._without_comments, chunks)
        return tokenizer.split(chunks, table.top + 1)

    def _without_comments(self, chunk: bytes) -> bytes:
        comment = rb"(?m)^[#%@].*\n" if self.table.separator == SPACE else rb"(?m)^# .*\n"
        return re.sub(comment, b"", chunk) if any(mark in chunk for mark in b"#%@") else chunk

    def _frame_column(self, at: int) -> np.ndarray:
        """The numbers of a column's cells. A cell that holds a list is a label of its own."""
        table, plan, known = self.table, self.plan, len(self.labels)
        column, is_lists = table.frame.iloc[:, at], plan.split == LISTS and at in plan.item
        try:
            codes, values = (np.arange(len(column)), column) if is_lists else column.factorize()
        except TypeError as error:
            raise table.refusal(f"column {table.name(at)!r} has a cell that is no label") from error
        labels = list(map(tables.whole, values.tolist()))
        self.labels += labels
        is_blank = [isinstance(each, str) and each.strip() in ("", plan.missing) for each in labels]
        return np.where(np.array([*is_blank, True])[codes], BLANK, codes + known)

    def _rows(self) -> Iterator[Cells]:
        """A row is a basket. It may be empty if it has an id."""
        plan, width = self.plan, len(self.plan.columns)
        places = plan.item or [at for at in range(width) if at not in plan.basket + plan.skipped]
        is_matrix = plan.layout == "matrix"
        for cells in self._cells(places, is_open=not (plan.item or is_matrix)):
            is_kept = np.diff(cells.only(cells.raw != BLANK).starts) > 0
            # Noise can empty a basket, and dropping it would bias every estimate.
            if self.options.distortion or not self.table.text:
                is_kept |= np.diff(cells.starts) >= (width if is_matrix else 0)
            self.buyers += [cells.take_column(at)[is_kept] for at in plan.customer]
            cells = self._marked(cells, is_kept) if is_matrix else cells.only(cells.raw >= 0)
            yield Cells(cells.starts[np.append(True, is_kept)], cells.raw)

    def _marked(self, cells: Cells, is_kept: np.ndarray) -> Cells:
        """For each row of a matrix, the places of the columns with a quantity above 0."""
        table, width = self.table, len(self.plan.columns)
        is_short = np.diff(cells.starts) <= max(self.plan.item, default=0)
        if np.any(is_odd := is_kept & (is_short | (cells.column(width) != BLANK))):
            raise table.refusal(f"row {cells.first + is_odd.argmax():,} has not {width} cells")
        amounts = np.array([*(quantity(str(label)) for label in self.labels), 0, 0])
        found = np.flatnonzero(~(amounts <= 0)[cells.raw])
        starts = np.searchsorted(found, cells.starts)
        places = found - np.repeat(cells.starts[:-1], np.diff(starts))
        if np.any(is_text := np.isnan(amounts[cells.raw[found]])):
            at = is_text.argmax()
            name, cell = table.name(int(places[at])), self.labels[cells.raw[found[at]]]
            way = {"it is no item": {"ignore": [*self.options.ignore, name]}}
            raise table.refusal(f"column {name!r} has {cell!r}, which is no quantity", way)
        return Cells(starts, places)

    def _purchases(self) -> Iterator[Cells]:
        """A row is a purchase. The baskets come in the order of their first rows."""
        plan = self.plan
        column = self._columns()
        items, baskets = column[plan.item[0]], np.zeros(1, np.int64)
        for at in plan.basket:
            keys = baskets * (len(self.labels) + 1) + self._ids(column[at]) + 1
            _, firsts, baskets = np.unique(keys, return_index=True, return_inverse=True)
        baskets, count = np.argsort(np.argsort(firsts))[baskets], len(firsts)
        plan.doubt_baskets(items, count)
        if not self.options.basket and np.any(self._ids(column[plan.basket[0]], BLANKS) < 0):
            way = {"that is an id too": {"basket": self.table.name(plan.basket[0])}}
            raise self.table.refusal("some rows have NULL or the like for a basket. Mend them", way)
        self.buyers = [self._shared(at, column[at], baskets, count) for at in plan.customer]
        for at in plan.occasions:
            self._shared(at, column[at], baskets, count)
        for at in plan.label:
            pairs = Counter(zip(items.tolist(), column[at].tolist(), strict=True)).most_common()
            self.names = dict(pair for pair, _ in reversed(pairs) if min(pair) >= 0)
        yield Cells.grouped(baskets[items >= 0], items[items >= 0], count)

    def _columns(self) -> dict[int, np.ndarray]:
        """The columns that have a role, without returns and rows that have no item."""
        plan, table, parts, returns = self.plan, self.table, [], 0
        places = plan.item + plan.basket + plan.customer + plan.label + plan.occasions
        for cells in self._cells(places + plan.quantity):
            columns = np.stack([cells.column(at) for at in places])
            items, has_basket = columns[0], columns[1 : 1 + len(plan.basket)].max(axis=0) >= 0
            if np.any(is_lost := (items >= 0) & ~has_basket):
                row = cells.first + is_lost.argmax()
                raise table.refusal(f"row {row:,} has an item but no basket. Add one")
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

    def _shared(self, at: int, numbers: np.ndarray, baskets: np.ndarray, count: int) -> np.ndarray:
        """Each basket's customer, day or store, on which its purchases should agree."""
        is_customer = at in self.plan.customer
        values, held = self._ids(numbers, BLANKS, days=not is_customer), np.full(count, BLANK)
        held[baskets[values >= 0]] = values[values >= 0]
        mixed = np.unique(baskets[(values >= 0) & (values != held[baskets])])
        if len(mixed) > (0 if is_customer else count / 10):  # a basket may run past midnight
            *names, name = map(self.table.name, [*self.plan.basket, at])
            ways: dict = {"they are different baskets": {"basket": [*names, name]}}
            ways["they are one"] = {"customer": 0} if is_customer else {"basket": names}
            raise self.table.refusal(f"rows with one basket id differ in {name!r}", ways)
        return held

    def _members(self, cells: Cells, members: Numbering) -> Cells:
        """The same rows, where each label is a list of items."""
        lists = [self.labels[at] for at in cells.raw.tolist()]
        if (mark := self.options.split or self.plan.split) != LISTS:
            lists = [tidy_all(tables.split_list(str(each), mark)) for each in lists]
        starts, raw, _ = members.cells(lists)
        return Cells(starts[cells.starts], raw)

    def _headings(self) -> tuple[tuple, np.ndarray]:
        """The catalogue of a matrix, which keeps the order of the columns."""
        table, places, width = self.table, self.plan.item, len(self.plan.columns)
        names = tidy_all(table.names) if table.source else table.frame.columns.tolist()
        names = names or [str(at + 1) for at in range(width)]
        names = [""] * (width - len(names)) + names  # R's row names have no heading
        for name, count in Counter(names[at] for at in places).items():
            if count > 1:
                raise InputError(f"The item {name!r} has two columns. Merge them or rename one.")
        if table.source:  # the other columns' names have no say in how the items are spelt
            kept = set(places)
            names = self._spelt([name if at in kept else "" for at, name in enumerate(names)])
        codes, recode = Numbering(), np.full(width, -1)
        recode[places] = [codes[names[at]] for at in places]
        return tuple(codes), recode

    def _catalogue(self, labels: list[Any]) -> tuple[tuple, np.ndarray]:
        """The items, and for each label its place among them."""
        plan, table = self.plan, self.table
        if plan.layout == "long" or plan.customer or not table.text:  # ids are labels too
            uses = zip(labels, self.spool.counts(len(labels)).tolist(), strict=True)
            labels = [label if count and not is_padding(label) else "" for label, count in uses]
        if table.source:
            labels = self._spelt(labels if table.text else [tidy(str(each)) for each in labels])
        if table.text and not "".join(labels).isdigit():
            plan.doubt_items(self._uses(labels))
        return catalogue_of(self._renamed(labels) if self.names else labels, "")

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
        is_one_case = text.isascii() and text in (text.lower(), text.upper())
        if self.options.distortion or (is_one_case and "." not in text):
            return labels  # merging two noisy items would change their noise
        uses = self._uses(labels)
        keys = {label: canonical(label) for label in sorted(uses, key=lambda it: (uses[it], it))}
        usual = {key: label for label, key in keys.items()}  # the last, and so the commonest
        if rare := next((label for label, key in keys.items() if usual[key] != label), None):
            table.warn(f"spellings such as {rare!r} were read as {usual[keys[rare]]!r}.")
        return [usual[keys[label]] for label in labels]

    def _renamed(self, codes: list[Any]) -> list[str]:
        """Each item's commonest name. Where two items share a name, their codes tell them apart."""
        names = {code: str(code) for code in codes}
        names |= {codes[code]: tidy(str(self.labels[name])) for code, name in self.names.items()}
        uses = Counter(map(canonical, names.values()))
        shared = {code for code, name in names.items() if uses[canonical(name)] > 1}
        return [f"{names[code]} ({code})" if code in shared else names[code] for code in codes]


def is_frame(data: object) -> bool:
    return hasattr(data, "columns") or hasattr(data, "read_all")


def from_memory(data: Any, options: Options) -> Read:
    origin = Origin().declared(options.distortion)
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(data):
        if data.ndim != 2:
            raise InputError("The sparse array is no matrix. Give it a row for each basket.")
        matrix, width = sparse.csr_array(data > 0), data.shape[1]
        rows = Rows.recoded(matrix.indptr, matrix.indices, np.arange(width), width)
        return tuple(range(width)), rows, origin
    if isinstance(data, str | bytes | Mapping) or not (
        isinstance(data, Iterable) or is_frame(data)
    ):
        raise InputError(
            f"Baskets cannot be made from a {type(data).__name__}. Give lists of items, a frame "
            "or a sparse matrix; ppfm.read_baskets opens a file."
        )
    first = next(iter(data), None) if isinstance(data, Collection) else None
    if isinstance(first, str) and first.startswith("ppfm") and ":p=" in first:
        return responses.read(data, "the responses", origin, options.distortion)
    has_roles = set(options.given_columns) - {0} or options.split or options.missing
    is_grid = is_frame(data) or getattr(data, "ndim", 1) == 2
    if not (is_grid or has_roles) and options.layout in (None, "ragged"):
        return _without_responses(*_from_lists(data, options), origin)
    import pandas as pd

    if is_frame(data):
        data, roles = tables.to_pandas(data), (*options.basket, options.item)
        if options.item is not None and 0 in roles and 0 in data:  # only names can include 0
            places = {name: str(at) for at, name in enumerate(data, 1)}
            *basket, item = (places.get(each, each) for each in roles)
            options = replace(options, basket=basket, item=item)
        frame = _prepared(data, options)
        columns = (column for _, column in frame.items())
    else:
        if isinstance(data, list | tuple) and {*map(type, data)} <= {list, tuple}:
            data = dict(enumerate(zip_longest(*data)))  # pandas deprecates padding them
        frame = data = pd.DataFrame(data, copy=False)
        columns = frame.to_numpy().T  # much faster than a Series for each
    is_plain = frame is data and not has_roles and options.layout in (None, "matrix")
    if is_plain and frame.size and frame.columns.is_unique and (source := _one_hot(columns)):
        return _without_responses(tuple(frame.columns.tolist()), source, origin)
    return _Reader(tables.frame_table(frame, "", options)).read(origin)


def _from_lists(data: Any, options: Options) -> tuple[tuple, Rows]:
    numbers = Numbering()
    starts, raw, _ = numbers.cells(data.to_pylist() if hasattr(data, "to_pylist") else data)
    labels = [None if is_padding(label) else label for label in numbers]
    if len(starts) > 2 and starts[1] > 1 and np.all(np.diff(starts) == starts[1]):
        grid = raw.reshape(len(starts) - 1, -1)  # perhaps a matrix, or rows filled up with ""
        is_binary = set(labels) in ({0, 1}, {"0", "1"}) and np.any(grid != grid[0])
        if is_binary and (min(grid.shape) > 2 or type(labels[0]) is bool) and not options.layout:
            raise InputError(
                "These lists are equally long and hold only 0 and 1. Give layout='matrix' if they "
                "are one-hot, or layout='ragged' if 0 and 1 are items."
            )
        if "" in numbers and np.all(np.diff((grid == numbers[""]).astype(np.int8)) >= 0):
            labels[numbers[""]] = None
    items, recode = catalogue_of(labels)
    return items, Rows.recoded(starts, raw, recode, len(items))


def _one_hot(columns: Iterable[Any]) -> Rows | None:
    """The rows of columns of only 0 and 1, found in a fraction of a table's time and memory."""
    holders = []
    for column in columns:
        values = np.nan_to_num(np.asarray(column))
        if values.dtype.kind not in "biuf":
            return None
        holders.append(np.flatnonzero(values))
        if np.any(values[holders[-1]] != 1):
            return None
    codes = np.repeat(np.arange(len(holders)), list(map(len, holders)))
    cells = Cells.grouped(np.concatenate(holders), codes, len(values))
    return Rows(cells.starts, cells.raw, len(holders))


def _prepared(frame: Any, options: Options) -> Any:
    """A frame without a pivot table's margins, and with columns for the index levels in use."""
    if frame.size and _is_margin(frame.index[-1]) and _is_margin(frame.columns[-1]):
        frame = frame.iloc[:-1, :-1]
    index, given = frame.index, options.given_columns
    if any(each in range(1, frame.shape[1] + 1) and each in frame for each in given):
        raise InputError(
            "This frame's columns are named by numbers, so a number could mean two of them. "
            "Give a column's place from 1 as a string, such as '1' for the first."
        )
    is_by_item = frame.columns.name and re.fullmatch("|".join(ITEM_NAMES), words(index.name))
    if is_by_item and not options.has("layout", "basket", "item"):
        raise InputError("Each row seems to be an item. Transpose it, or give layout='matrix'.")
    levels = [name for name in index.names if name and name not in frame]
    if any(name in given for name in levels):
        return frame.reset_index()
    for name in levels:
        level = index.get_level_values(name)
        if re.fullmatch("|".join(CUSTOMER_NAMES), words(name)) and not level.is_unique:
            frame = frame.assign(**{name: level})
    return frame


def _is_margin(label: Any) -> bool:
    """pandas names a margin All, beside other names if the axis has several levels."""
    return "All" in map(str, label if isinstance(label, tuple) else [label])
