"""A table of itemsets or rules, and its forms: a frame, CSV, TSV, JSON, Parquet and Excel."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import orjson

from ppfm.baskets.lattice import Columns, Lattice
from ppfm.errors import InputError
from ppfm.files import StrPath, atomic, check_output, guard_formulas

if TYPE_CHECKING:
    import pandas as pd

SET_COLUMNS = ("itemsets", "antecedents", "consequents")
_ROWS_AT_A_TIME = 2**11  # so that their text stays in the cache, and its memory is reused
_EXCEL_ROWS = 2**20 - 1
_INFINITIES = np.inf, -np.inf


@dataclass(frozen=True)
class Table:
    """Columns by name. SET_COLUMNS hold rows of `lattice` or, if there is none, frozensets."""

    columns: Columns
    lattice: Lattice | None
    guarantee: Any

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def take(self, rows: np.ndarray | slice) -> "Table":
        return replace(self, columns={name: cells[rows] for name, cells in self.columns.items()})

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        assert self.lattice is not None
        names = [name for name in SET_COLUMNS if name in self.columns]
        sets = self.lattice.sets(np.concatenate([self.columns[name] for name in names]))
        series = (pd.Series(part, dtype=object, copy=False) for part in np.split(sets, len(names)))
        frame = pd.DataFrame(self.columns | dict(zip(names, series, strict=True)), copy=False)
        frame.attrs = {"guarantee": str(self.guarantee)} if self.guarantee else {}
        return frame

    def spelt(self, spell: Callable, join: Callable) -> Columns:
        """The columns, with each itemset as `join` of its items as `spell` gives them."""
        spelt = self.lattice.spelt if self.lattice is not None else _spelt_sets
        return {
            name: spelt(cells, spell, join) if name in SET_COLUMNS else cells
            for name, cells in self.columns.items()
        }

    def write(self, to: StrPath | BinaryIO, suffix: str) -> None:
        """A guarantee gets a column, since any row may be passed on alone."""
        table = self
        if self.guarantee:
            sentences = np.full(len(table), str(self.guarantee), object)
            table = replace(table, columns=table.columns | {"guarantee": sentences})
        if hasattr(to, "write"):
            _WRITERS[suffix](table, to)
        else:
            with atomic(to) as scratch, scratch.open("wb") as file:
                _WRITERS[suffix](table, file)


def save(table: Any, path: StrPath) -> None:
    """Write a frame of itemsets or rules, also one that you have filtered or added columns to.

    The suffix chooses the format: .csv, .tsv, .json, .parquet or .xlsx.
    """
    from ppfm.tables import to_pandas

    frame = to_pandas(table)
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    if not frame.columns.is_unique:
        raise InputError("Two columns of the table have the same name. Rename one of them.")
    columns = {str(name): column.to_numpy() for name, column in frame.items()}
    for name in columns.keys() & SET_COLUMNS:
        if not all(isinstance(cell, frozenset | set | list | np.ndarray) for cell in columns[name]):
            raise InputError(f"The column {name} must hold sets of items. Rename it if it is text.")
        columns[name] = _each(frozenset, columns[name])
    Table(columns, None, frame.attrs.get("guarantee")).write(path, check_output(path, SUFFIXES))


def _write_delimited(separator: bytes, table: Table, file: BinaryIO) -> None:
    """An itemset is a JSON list, which keeps any label whole and is never taken for a formula."""

    def label(item: Any) -> bytes:
        # Where ; parts the cells, a spreadsheet would start a new one inside the list.
        return re.sub(rb";(?=\s*[-+=@])", rb"\\u003b", _json(item)).replace(b'"', b'""')

    columns = table.spelt(label, lambda items: b'"[%s]"' % b", ".join(items))
    for name in columns.keys() - SET_COLUMNS:
        if columns[name].dtype.kind not in "if" or not np.all(columns[name] > -np.inf):
            columns[name] = _each(_text_cell, columns[name])
    file.write(separator.join(map(_text_cell, columns)) + b"\n")
    for batch in _batches(columns):
        cells: list[Iterable[bytes]] = []
        # Neighbouring columns of numbers become text together, which is several times faster.
        for kind, run in groupby(batch, lambda column: column.dtype):
            alike = list(run)
            cells += alike if kind.hasobject else [_number_rows(np.column_stack(alike), separator)]
        file.write(b"\n".join([*map(separator.join, zip(*cells, strict=True)), b""]))


def _number_rows(matrix: np.ndarray, separator: bytes) -> Iterable[bytes]:
    """Each row as text. Rules with equal counts have equal measures, which are spelt only once."""
    keys = matrix.view(f"V{matrix[0].nbytes}").ravel().tolist()
    distinct = dict.fromkeys(keys)
    matrix = np.frombuffer(b"".join(distinct), matrix.dtype).reshape(len(distinct), -1)
    text = orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"null", b"inf")
    rows = text[2:-2].split(b"],[")
    if separator != b",":
        rows = [row.replace(b",", separator) for row in rows]
    return map(dict(zip(distinct, rows, strict=True)).__getitem__, keys)


def _text_cell(value: Any) -> bytes:
    """Quoted where it must be, with an apostrophe before text that a spreadsheet would run."""
    value = _plain(value)
    if not isinstance(value, str):
        return b"" if value is None else str(value).encode()
    text = guard_formulas(value)
    return ('"' + text.replace('"', '""') + '"' if re.search('[",\t\r\n]', text) else text).encode()


def _write_json(table: Table, file: BinaryIO) -> None:
    """A list with an object a row. JSON has no infinity, so that is null."""
    columns = table.spelt(lambda item: orjson.Fragment(_json(item)), tuple)
    separator = b"\n"
    file.write(b"[")
    for batch in _batches(columns):
        for row in zip(*(cells.tolist() for cells in batch), strict=True):
            file.write(separator + orjson.dumps(dict(zip(columns, row, strict=True)), _plain))
            separator = b",\n"
    file.write(b"\n]\n")


def _write_parquet(table: Table, file: BinaryIO) -> None:
    """An itemset is a list: of whole numbers if every label is one, and otherwise of text."""
    import pyarrow as pa
    import pyarrow.parquet

    if table.lattice is None:
        labels = set().union(*chain(*(table.columns.get(name, ()) for name in SET_COLUMNS)))
    else:
        labels = set(table.lattice.labels())
    is_whole = bool(labels) and all(map(_is_whole, labels))
    spell, item_type = (int, pa.int64()) if is_whole else (str, pa.string())
    arrays = {}
    for name, cells in table.spelt(spell, tuple).items():
        kind = pa.list_(item_type) if name in SET_COLUMNS else None
        try:
            arrays[name] = pa.array(cells, kind, from_pandas=True)
        except pa.ArrowException:  # such as the intervals of pandas.cut, which become text
            arrays[name] = pa.array(_each(str, cells))
    pyarrow.parquet.write_table(pa.table(arrays), file)


def _write_excel(table: Table, file: BinaryIO) -> None:
    """An itemset is its items with commas between them. All text is typed as text."""
    import openpyxl.cell

    if len(table) > _EXCEL_ROWS:
        raise InputError(
            f"Excel holds {_EXCEL_ROWS:,} rows, and this table has {len(table):,}. Ask for fewer, "
            "or name a .csv or .parquet file."
        )
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("results")
    page.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        value = _plain(value)
        if not isinstance(value, str) and value not in _INFINITIES:
            return value
        # XML holds no control characters, so Excel writes them as _x000B_.
        unsafe = r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)"
        escaped = re.sub(unsafe, lambda found: f"_x{ord(found[0]):04X}_", str(value))
        text = openpyxl.cell.WriteOnlyCell(page, escaped)
        text.data_type = "s"
        return text

    for at, name in enumerate(table.columns, 1):
        width = 45 if name in SET_COLUMNS else 18
        page.column_dimensions[openpyxl.utils.get_column_letter(at)].width = width
    for row in chain([table.columns], zip(*table.spelt(str, ", ".join).values(), strict=True)):
        page.append([cell(value) for value in row])
    book.save(file)


_WRITERS: dict[str, Callable[[Table, Any], None]] = {
    ".csv": partial(_write_delimited, b","),
    ".tsv": partial(_write_delimited, b"\t"),
    ".json": _write_json,
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
}
SUFFIXES = list(_WRITERS)


def _batches(columns: Columns) -> Iterator[list[np.ndarray]]:
    for first in range(0, max(map(len, columns.values()), default=0), _ROWS_AT_A_TIME):
        yield [cells[first : first + _ROWS_AT_A_TIME] for cells in columns.values()]


def _each(function: Callable, cells: np.ndarray) -> np.ndarray:
    return np.fromiter(map(function, cells), object, len(cells))


def _spelt_sets(sets: np.ndarray, spell: Callable, join: Callable) -> np.ndarray:
    """As `Lattice.spelt`, for frozensets. Whole numbers come first, and all else in text order."""
    key = cache(lambda label: (0, label) if _is_whole(label) else (1, str(label)))
    return _each(cache(lambda items: join([*map(spell, sorted(items, key=key))])), sets)


def _is_whole(label: Any) -> bool:
    return type(number := _plain(label)) is int and abs(number) < 2**63


def _json(label: Any) -> bytes:
    label = str(label) if _plain(label) in _INFINITIES else label  # which JSON lacks
    return json.dumps(label, ensure_ascii=False, default=_plain).encode()


def _plain(value: Any) -> Any:
    """A number, text, or None for what is missing."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>")):
        return None
    return value if isinstance(value, int | float) else str(value)
