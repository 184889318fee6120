"""From a file, or from data in memory, to a catalogue, its baskets and their origin."""

import io
import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from ppfm.baskets import responses
from ppfm.baskets.granules import Source, starts_of
from ppfm.baskets.origin import Origin
from ppfm.baskets.reading import frames
from ppfm.baskets.reading.layouts import (
    KNOWN,
    Options,
    Plan,
    customer_column,
    day_of,
    plan_of,
    quantity,
)
from ppfm.baskets.reading.spool import (
    Spool,
    canonical,
    catalogue_of,
    factorise,
    is_padding,
    tidy,
    tidy_all,
)
from ppfm.baskets.reading.tokenizer import BLANK, SKIPPED, Cells, Tokenizer
from ppfm.errors import InputError
from ppfm.files import StrPath, open_bytes, read_text
from ppfm.tables import BLANKS, SEPARATORS, SPACE, STDIN, Table, log, open_table, split_list

Read = tuple[tuple[Hashable, ...], Source, Origin]

MAX_PURCHASES = 100_000_000  # of the long layout, since they are grouped in memory

_CALLS = ("read_baskets", "mine")
_OTHER_FORMATS = {
    rb'\s*(\[\s*[\[{]|(\[\s*)?{\s*"[^"\n]*"\s*:)': "JSON. Load it in Python and give it to Baskets",
    rb"(?i)(%.*\n|\n)*@relation ": "Weka's ARFF. Save it as CSV",
    rb"(?i)\s*<(\?xml|!doctype|html|table)\b": "HTML or XML. Save it as CSV or .xlsx",
    rb"%%MatrixMarket": "a Matrix Market file. Give scipy.io.mmread's matrix to Baskets",
    rb"([01]{6,}\n){3,}\Z": "rows of 0 and 1 without separators. Put commas between the digits",
    rb"([#%@].*\n)*[\d ]+(-1 |:\d+:)": "SPMF's sequences or utilities. Give plain transactions",
}


def read_catalogue(path: StrPath) -> list[str]:
    """The items of a file that has one on each line, quoted or not."""
    # A spreadsheet ends each line in separators once a cell beside the list has been touched.
    lines = filter(None, (tidy(line.rstrip(",;\t ")) for line in read_text(path).splitlines()))
    return [line[1:-1].replace('""', '"') if re.fullmatch('".*"', line) else line for line in lines]


def from_memory(data: Any, options: Options) -> Read:
    first = (
        next(iter(data), None)
        if isinstance(data, Collection) and not frames.is_frame(data)
        else None
    )
    if isinstance(first, str) and first.startswith("ppfm") and ":p=" in first:
        return responses.read(data, "the responses", Origin(), options.distortion)
    origin = Origin().declared(options.distortion)
    if plain := frames.plain_rows(data, options):
        _refuse_responses(plain[0], "The data")
        return *plain, origin
    return _from_table(frames.table_of(data, "", options, ("Baskets", "")), origin)


def from_file(path: StrPath, options: Options) -> Read:
    source = STDIN if os.fspath(path) == "-" else os.fspath(path)
    file = None if source is STDIN else Path(source).expanduser().absolute()
    origin = Origin(file=file).declared(options.distortion)
    with open_bytes(path) as stream:
        if stream.peek(6).startswith(b"ARROW1") or source.lower().endswith(".ppfm"):
            if not (file and type(stream) is io.BufferedReader and file.is_file()):
                raise InputError(
                    f"{source} holds a .ppfm file, which is read in place. Name the file."
                )
            from ppfm.baskets import store  # pyarrow is slow to import

            return store.load(file, options.distortion)
        table = open_table(stream, source, options, _CALLS, KNOWN)
        if lines := _responses(table):
            return responses.read(lines, source, Origin(file=file), options.distortion)
        if table.frame is not None:
            table = frames.table_of(table.frame, source, options, _CALLS)
        elif not (options.layout or options.separator):
            first = b"\n".join(table.head[: 2**16].split(b"\n")[:-1][:100]) + b"\n"
            for pattern, what in _OTHER_FORMATS.items():
                if re.match(pattern, first):
                    way = "it holds baskets after all", {"layout": "ragged"}
                    raise table.refusal(f"the text is {what}", way)
            if (
                re.fullmatch(rb"((\[[^][\t\n]*]|{[^{}\t\n]*}|\([^()\t\n]*\))\n+)+", first)
                and b"," in first
            ):
                table.rows, table.separator = [[line] for line in first.decode().splitlines()], "\t"
                table.options = replace(options, layout="ragged", split=options.split or ",")
        return _from_table(table, origin)


def _responses(table: Table) -> Iterable[str] | None:
    """The lines or cells of a file of responses, which must never be read as plain baskets."""
    if table.frame is not None:
        for at, cells in enumerate(zip(*table.rows, strict=True)):
            if responses.is_collection(" ".join(cells)):
                return table.frame.iloc[:, at].dropna().tolist()
    elif b"ppfm" in table.head and responses.is_collection(table.head.decode()):
        chunks = chain([table.head], table.tail)
        return (line for chunk in chunks for line in chunk.decode().split("\n")[:-1])
    return None


def _refuse_responses(items: Iterable[Hashable], source: str) -> None:
    if responses.is_collection("\n".join([item for item in items if isinstance(item, str)])):
        raise InputError(
            f"{source} has distorted responses among other data. Give the responses alone: one "
            "a line in a file, or as a list of strings."
        )


def _from_table(table: Table, origin: Origin) -> Read:
    options = table.options
    plan = (table.frame is not None and frames.evident_plan(table)) or plan_of(table)
    plan.customer = plan.customer or customer_column(table, plan)
    gathering = _Gathering(table, plan, options)
    items, source = gathering.catalogued()
    _refuse_responses(items, table.source or "The data")
    if source.length and log.isEnabledFor(logging.INFO):
        common = ", ".join(
            repr(items[at]) for at in np.argsort(-source.counts(), kind="stable")[:3]
        )
        roles = {
            role: getattr(plan, role)
            for role in ("basket", "item", "quantity", "customer", "label")
        }
        counts = f"{source.length:,} baskets of {len(items):,} items, most often {common}"
        table.announce(
            f"{plan.layout} layout",
            roles | ({"item": []} if plan.layout == "matrix" else {}),
            counts,
        )
    return items, source, replace(origin, customers=gathering.customers(), renamed=bool(plan.label))


class _Gathering:
    """A table's cells on their way to baskets. A cell is held as its place in `labels`."""

    def __init__(self, table: Table, plan: Plan, options: Options) -> None:
        self.table, self.plan, self.options = table, plan, options
        # Noise can empty a basket, and dropping it would bias every estimate.
        self.keeps_empty = options.distortion is not None or table.frame is not None
        self.buyers: list[np.ndarray] = []
        self.names: dict[int, int] = {}  # for each code of an item, the label of its name
        self.labels: list[Any]

    def catalogued(self) -> tuple[tuple[Hashable, ...], Source]:
        plan, table, spool = self.plan, self.table, Spool()
        gather = {"long": self._purchases, "matrix": self._matrix}.get(plan.layout, self._rows)
        members: dict[Hashable, int] = {}
        has_lists = plan.has_lists or (plan.split and plan.layout != "matrix")
        for cells in gather(self._cells()):
            spool.add(*(self._members(cells, members) if has_lists else cells[:2]))
        labels = (
            self._headings()
            if plan.layout == "matrix"
            else list(members)
            if has_lists
            else self.labels
        )
        if plan.layout != "matrix" and (plan.layout == "long" or plan.customer or not table.text):
            uses = spool.counts(len(labels)).tolist()  # ids and customers are labels too
            labels = [
                each if used and not is_padding(each) else ""
                for each, used in zip(labels, uses, strict=True)
            ]
        if table.source:
            labels = self._spelt(
                labels if table.text else [tidy(str(each)) for each in labels], spool
            )
        if table.text and plan.layout != "matrix":
            self._check_items(labels, spool)
        if self.names:
            labels = self._renamed(labels)
        if plan.layout == "matrix":  # its items keep the order of the columns
            code_of = {item: code for code, item in enumerate(dict.fromkeys(labels))}
            items, recode = tuple(code_of), np.array([code_of[each] for each in labels], np.int32)
        elif table.source:
            items, recode = catalogue_of(labels, blank="")
        else:
            items, recode = catalogue_of([None if each == "" else each for each in labels])
        return items, spool.source(recode, len(items))

    def customers(self) -> np.ndarray | None:
        """A code from 0 for each basket's customer, or -1."""
        if not self.plan.customer:
            return None
        buyers = self._merged(np.concatenate(self.buyers), BLANKS)
        codes = np.unique(buyers, return_inverse=True)[1] - np.any(buyers < 0)
        return codes.astype(np.int32)

    def _cells(self) -> Iterable[Cells]:
        table, plan = self.table, self.plan
        wanted = plan.wanted(max(map(len, table.rows)))
        if table.frame is not None:
            if plan.layout == "matrix":
                wanted = [at in plan.customer for at in range(len(wanted))]
            cells, self.labels = frames.cells_of(table, plan, wanted)
            return [cells]
        # R writes a missing value as NA, and the label as "NA".
        is_bare = plan.missing and re.search(
            b'(?<!")%b(?!")' % re.escape(plan.missing.encode()), table.head
        )
        tokenizer = Tokenizer(table.source, table.separator, wanted, plan.missing, bool(is_bare))
        self.labels = tokenizer.labels
        return tokenizer.split(self._data_lines(), table.top + 1)

    def _data_lines(self) -> Iterator[bytes]:
        """The text without comments, and without the repeats of a header that joined files have."""
        table, spare = self.table, []
        if any(name[:1].isalpha() for name in table.names):
            spare.append(
                re.escape(table.head.split(b"\n", table.top)[table.rows.index(table.names)])
            )
        if table.separator == SPACE:
            spare.append(b"[#%@].*")
        elif self.plan.layout == "ragged" and any(row[0][:2] == "# " for row in table.rows if row):
            spare.append(b"# .*")
        pattern = re.compile(b"\n(?:%b)(?=\n)" % b"|".join(spare))
        for chunk in table.chunks(self.options.keeps_doubtful):
            if spare and (table.names or any(mark in chunk for mark in b"#%@")):
                # An empty line takes the place of each, so that the others keep their numbers.
                chunk = pattern.sub(b"" if self.keeps_empty else b"\n", b"\n" + chunk)[1:]
            yield chunk

    def _rows(self, parts: Iterable[Cells]) -> Iterator[Cells]:
        """A row is a basket. It may be empty if it has an id."""
        for cells in parts:
            has_gaps = cells.raw.min(initial=0) < 0
            is_kept = (cells.filled() if has_gaps else np.diff(cells.starts) > 0) | self.keeps_empty
            for at in self.plan.customer:
                self.buyers.append(cells.column(at)[is_kept])
                cells.raw[cells.starts[:-1][np.diff(cells.starts) > at] + at] = BLANK
            starts, raw, _ = cells.only(cells.raw >= 0) if has_gaps or self.plan.customer else cells
            yield Cells(starts[np.append(True, is_kept)], raw)

    def _matrix(self, parts: Iterable[Cells]) -> Iterator[Cells]:
        """Rows of flags or quantities, as the numbers of their item columns."""
        plan, table = self.plan, self.table
        width = max(plan.item + plan.skipped, default=0) + 1
        code_of = np.full(width, -1, np.int32)
        code_of[plan.item] = np.arange(len(plan.item))
        amounts = np.zeros(2)  # ends with those of SKIPPED and BLANK
        for cells in parts:
            widths = np.diff(cells.starts)
            is_kept = cells.filled() | (self.keeps_empty & (widths >= width))
            self.buyers += [cells.column(at)[is_kept] for at in plan.customer]
            if table.frame is not None:
                yield frames.matrix_of(table, plan)
                return
            if new := self.labels[len(amounts) - 2 :]:
                amounts = np.concatenate([amounts[:-2], list(map(quantity, new)), amounts[-2:]])
            is_odd = is_kept & (
                (widths <= max(plan.item, default=0)) | (cells.column(width) == SKIPPED)
            )
            if is_odd.any():
                raise table.refusal(
                    f"row {cells.first + is_odd.argmax():,} is not {width} cells wide"
                )
            found = np.flatnonzero(~(amounts <= 0)[cells.raw])
            columns = found - np.repeat(
                cells.starts[:-1], np.diff(np.searchsorted(found, cells.starts))
            )
            found, columns = found[code_of[columns] >= 0], columns[code_of[columns] >= 0]
            if (is_word := np.isnan(amounts[cells.raw[found]])).any():
                at = is_word.argmax()
                raise plan.no_quantity(table, int(columns[at]), self.labels[cells.raw[found[at]]])
            yield Cells(
                np.searchsorted(found, cells.starts)[np.append(True, is_kept)], code_of[columns]
            )

    def _headings(self) -> list[Any]:
        """The items of a matrix. R gives the column of row names no heading."""
        table, items = self.table, self.plan.item
        names = tidy_all(table.names) if table.text else table.frame.columns.tolist()
        shift = int(bool(names) and max(items, default=0) == len(names))
        headings = [names[at - shift] if at - shift < len(names) else str(at + 1) for at in items]
        for item, count in Counter(headings).most_common(1):
            if count > 1:
                raise InputError(f"The item {item!r} has two columns. Merge them or rename one.")
        return headings

    def _purchases(self, parts: Iterable[Cells]) -> Iterator[Cells]:
        """A row is a purchase. The baskets come in the order of their first rows."""
        plan, table = self.plan, self.table
        column = self._purchase_columns(parts)
        items, ids = column[plan.item[0]], self._merged(column[plan.basket[0]])
        for at in plan.basket[1:]:
            pairs = ids.astype(np.int64) * (len(self.labels) + 1) + self._merged(column[at]) + 1
            ids = np.unique(pairs, return_inverse=True)[1]
        _, firsts, ids = np.unique(ids, return_index=True, return_inverse=True)
        ids, firsts = np.argsort(np.argsort(firsts))[ids], np.sort(firsts)
        self._check_baskets(column, ids, firsts)
        for at in plan.customer:
            buyers, named = np.full(len(firsts), BLANK, np.int32), self._merged(column[at], BLANKS)
            buyers[ids[named >= 0]] = named[named >= 0]
            if (is_shared := (named >= 0) & (named != buyers[ids])).any():
                basket = self.labels[column[plan.basket[0]][is_shared.argmax()]]
                raise table.refusal(
                    f"the basket {basket!r} has two customers in column {table.name(at)!r}",
                    (
                        "each has a basket of their own",
                        {"basket": list(map(table.name, [*plan.basket, at]))},
                    ),
                    ("that column does not name the customer", {"customer": 0}),
                )
            self.buyers.append(buyers)
        for at in plan.label:
            pairs = np.c_[items, column[at]][(items >= 0) & (column[at] >= 0)].astype(np.int64)
            keys, counts = np.unique(pairs[:, 0] << 32 | pairs[:, 1], return_counts=True)
            self.names = dict(
                divmod(key, 2**32) for key in keys[np.argsort(counts, kind="stable")].tolist()
            )
        yield Cells.grouped(ids[items >= 0], items[items >= 0], len(firsts))

    def _purchase_columns(self, parts: Iterable[Cells]) -> dict[int, np.ndarray]:
        """The columns that have a role, without returns and without rows that have no item."""
        plan, table = self.plan, self.table
        places = [
            *dict.fromkeys(plan.item + plan.basket + plan.customer + plan.label + plan.occasions)
        ]
        gathered, count, returns = [np.zeros((len(places), 0), np.int32)], 0, 0
        for cells in parts:
            columns = np.stack([cells.column(at) for at in places])
            items, has_basket = columns[0], np.max([cells.column(at) for at in plan.basket], 0) >= 0
            if (is_orphan := ~has_basket & (items >= 0)).any():
                raise table.refusal(
                    f"row {cells.first + is_orphan.argmax():,} has an item but no basket. Fill it in"
                )
            is_kept = has_basket if self.options.distortion or plan.has_lists else items >= 0
            for at in plan.quantity:
                numbers, inverse = np.unique(cells.column(at), return_inverse=True)
                amounts = np.array(
                    [quantity(str(self.labels[n])) if n >= 0 else 1 for n in numbers]
                )[inverse]
                items[amounts == 0] = BLANK
                returns += int(np.sum(is_kept & (amounts < 0)))
                is_kept &= ~(amounts < 0)
            gathered.append(columns[:, is_kept])
            if (count := count + gathered[-1].shape[1]) > MAX_PURCHASES:
                raise InputError(
                    f"{table.source or 'The table'} has over {MAX_PURCHASES:,} purchases, the "
                    "limit for the long layout. Write a basket a row, which has no limit."
                )
        if returns:
            table.warn(
                f"rows with a negative quantity were left out as returns ({returns:,} in all)."
            )
        return dict(zip(places, np.concatenate(gathered, axis=1), strict=True))

    def _check_baskets(
        self, column: dict[int, np.ndarray], ids: np.ndarray, firsts: np.ndarray
    ) -> None:
        """Refuse ids that would group the purchases wrongly."""
        plan, table, options = self.plan, self.table, self.options
        if 1 < len(ids) == len(firsts) and not (
            options.layout or plan.split or plan.has_lists or plan.quantity
        ):
            raise table.refusal(
                "no basket has two rows",
                ("a cell lists its items with spaces between them", {"split": "space"}),
                ("each basket has one item", {"layout": "long"}),
            )
        kinds = len(np.unique(column[plan.item[0]]))
        if (
            min(kinds, len(firsts)) > 2
            and kinds * len(firsts) == len(ids)
            and not (options.layout or plan.quantity)
        ):
            problem = "every basket has every item. Name the column of amounts Quantity"
            raise table.refusal(problem, ("all were bought", {"layout": "long"}))
        keys = {str(self.labels[at]) for at in column[plan.basket[0]][firsts].tolist() if at >= 0}
        blanks = keys.intersection(BLANKS)
        if options.missing is None and blanks and all(map(re.compile(r"\d").search, keys - blanks)):
            way = "it is an id like the others", {"missing": ""}
            raise table.refusal(
                f"some rows have the basket {min(blanks)!r}. Mend or remove them", way
            )
        for at in plan.occasions:
            days = self._merged(column[at], key=day_of)
            if len(np.unique(ids[(days != days[firsts][ids]) & (days >= 0)])) > len(firsts) / 10:
                names = list(map(table.name, [*plan.basket, at]))
                raise table.refusal(
                    f"many baskets have more than one {names[-1]!r}, so their ids may start afresh",
                    (f"the rows of a basket share one {names[-1]!r}", {"basket": names}),
                    ("the id alone names a basket", {"basket": names[0]}),
                )

    def _merged(
        self, numbers: np.ndarray, blanks: Iterable[str] = (), key: Any = None
    ) -> np.ndarray:
        """One number for each different id. Joined exports can write the id 7 as 7.0 too."""
        used = np.flatnonzero(np.bincount(numbers[numbers >= 0])).tolist()
        ids = [self.labels[at] for at in used]
        ids = (
            map(key, ids)
            if key
            else (each.removesuffix(".0") if type(each) is str else each for each in ids)
        )
        first: dict[Hashable, int] = dict.fromkeys(blanks, BLANK)
        merged = np.full(len(self.labels) + 2, BLANK, np.int32)
        merged[used] = list(map(first.setdefault, ids, used))
        return merged[numbers]

    def _members(self, cells: Cells, members: dict[Hashable, int]) -> tuple[np.ndarray, np.ndarray]:
        """The same rows, where each label lists items. `members` numbers the items."""
        used, raw = np.unique(cells.raw, return_inverse=True)
        lists = [self.labels[at] for at in used.tolist()]
        if mark := self.plan.split:
            lists = [
                tidy_all(split_list(each, mark)) if isinstance(each, str) else [each]
                for each in lists
            ]
        starts, inner, items = factorise(lists)
        numbers = np.array([members.setdefault(item, len(members)) for item in items], np.int32)
        sizes = np.diff(starts)[raw]
        ends = starts_of(sizes)
        return ends[cells.starts], numbers[
            inner[np.arange(ends[-1]) + np.repeat(starts[raw] - ends[:-1], sizes)]
        ]

    def _spelt(self, labels: list[str], spool: Spool) -> list[str]:
        """The labels of a file, with all spellings of an item made the commonest."""
        table, text = self.table, "".join(labels)
        if table.head.startswith(b"@"):  # SPMF's names for its numbers
            names = dict(re.findall(r"(?m)^@ITEM=(\S+?)=(.*\S)", table.head.decode()))
            labels = [tidy(names.get(label, label)) for label in labels]
        if table.source.lower().endswith(".basket"):  # Orange writes a quantity as tea=2
            labels = [re.sub(r".*=0+(\.0*)?$| ?= ?[\d.]+$", "", label) for label in labels]
        if "." in text and all(re.fullmatch(r"(\d+(\.0+)?)?", label) for label in labels):
            return [label.partition(".")[0] for label in labels]
        if self.options.distortion or text in (text.lower(), text.upper()):
            return labels  # merging two noisy items would change their noise
        spellings: defaultdict[Hashable, Counter[str]] = defaultdict(Counter)
        keys = list(map(canonical, labels))
        if len(set(keys)) == len(set(labels)):
            return labels
        for key, label, count in zip(keys, labels, spool.counts(len(labels)).tolist(), strict=True):
            spellings[key][label] += count
        clashes = [sorted(each) for each in spellings.values() if len(each) > 1]
        example = " and ".join(map(repr, min(clashes)))
        table.warn(f"spellings such as {example} were read as one item ({len(clashes)} in all).")
        return [max(sorted(spellings[key]), key=spellings[key].__getitem__) for key in keys]

    def _check_items(self, labels: list[str], spool: Spool) -> None:
        """Refuse what the first rows could not show."""
        table, plan, options, text = self.table, self.plan, self.options, "".join(labels)
        if text.isdigit():
            return
        if "\n" in text:
            label = next(label for label in labels if "\n" in label)
            way = "each line is an item", {"split": "newline"}
            raise table.refusal(
                f"the item {label[:40]!r} spans lines. Close its quotation mark", way
            )
        is_assumed = table.separator == SPACE or not any(row[1:] for row in table.rows)
        if (
            is_assumed
            and not (options.separator or options.layout == "fimi")
            and plan.split is None
        ):
            for mark in (mark for mark in SEPARATORS if mark in text and mark != table.separator):
                label = next(label for label in labels if mark in label)
                ways = [
                    (f"{each!r} parts the items", {"separator": each})
                    for each in (mark, table.separator)
                ]
                raise table.refusal(f"the item {label[:40]!r} may be several", *ways)
        uses: Counter[str] = Counter()
        for label, count in zip(labels, spool.counts(len(labels)).tolist(), strict=True):
            uses[label] += count
        cells = [
            [row[at] for at in plan.item or range(len(row)) if at < len(row) and row[at]]
            for row in table.body
        ]
        titles = len(
            list(takewhile(lambda row: row and all(uses[cell] == 1 for cell in row), cells))
        )
        is_told = table.names or options.distortion or options.header_rows is not None
        is_title = 0 < titles < len(cells) and len(cells[0]) in (1, max(map(len, cells)))
        if is_title and max(uses.values()) > 1 and not is_told:
            tops = [table.rows.index(row) + 1 for row in table.body[: min(titles, 3)]]
            raise table.refusal(
                "the first row may be a title or a header, as its cells occur nowhere else",
                *((f"the data starts below line {top}", {"header_rows": top}) for top in tops),
                ("the first row is data", {"header_rows": table.top}),
            )
        others = [label for label in uses if label and not label.isdigit()]
        is_mixed = 0 < 3 * sum(map(uses.__getitem__, others)) <= 2 * uses.total()
        is_told = options.layout or options.separator or table.head.startswith(b"@")
        if is_mixed and plan.layout == "fimi" and not is_told:
            way = "each of them is an item", {"layout": "fimi"}
            raise table.refusal(
                f"whole numbers are mixed with tokens such as {others[0][:40]!r}", way
            )

    def _renamed(self, codes: list[Any]) -> list[Any]:
        """Each item's commonest name. Where two items share a name, their codes tell them apart."""
        name_of = {codes[code]: tidy(str(self.labels[name])) for code, name in self.names.items()}
        name_of = {code: name_of.get(code, str(code)) for code in codes if code != ""}
        uses = Counter(map(canonical, name_of.values()))
        unique = {
            code: name if uses[canonical(name)] == 1 else f"{name} ({code})"
            for code, name in name_of.items()
        }
        return [unique.get(code, "") for code in codes]
