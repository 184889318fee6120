"""The one writer of itemsets and rules: CSV, TSV, JSON, Parquet and Excel."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, groupby, repeat
from typing import Any, BinaryIO

import numpy as np
import orjson

from ppfm.baskets.lattice import SET_COLUMNS, Lattice, Table
from ppfm.errors import InputError
from ppfm.files import StrPath, atomic, check_output

_ROWS_AT_A_TIME = 2**12  # so that their text stays in the processor's cache
_EXCEL_ROWS = 2**20 - 1


@dataclass(frozen=True)
class Sheet:
    """A table to write. Its SET_COLUMNS hold rows of `lattice` or, without one, the sets."""

    columns: Table
    lattice: Lattice | None = None

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def spelt(self, name: str, spell: Callable[[Any], Any], join: Callable) -> np.ndarray:
        """For each set of the column `name`, `join` of its items as `spell` gives them."""
        column = self.columns[name]
        if self.lattice is not None:
            return self.lattice.spelt(column, map(spell, self.lattice.labels()), join)
        texts = {each: join([*map(spell, sorted(each, key=_in_order))]) for each in set(column)}
        return np.fromiter(map(texts.__getitem__, column), object, len(column))

    def labels(self) -> Iterable[Any]:
        if self.lattice is not None:
            return self.lattice.labels()
        return set().union(*chain(*(self.columns.get(name, ()) for name in SET_COLUMNS)))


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
        columns[name] = np.fromiter(map(frozenset, columns[name]), object, len(frame))
    write(Sheet(columns), path, check_output(path, SUFFIXES), frame.attrs.get("guarantee"))


def write(sheet: Sheet, to: StrPath | BinaryIO, suffix: str, guarantee: object = None) -> None:
    """A guarantee gets a column, since any row may be passed on alone."""
    if guarantee is not None:
        sentences = np.full(len(sheet), str(guarantee), object)
        sheet = Sheet(sheet.columns | {"guarantee": sentences}, sheet.lattice)
    if hasattr(to, "write"):
        _WRITERS[suffix](sheet, to)
    else:
        with atomic(to) as scratch, scratch.open("wb") as file:
            _WRITERS[suffix](sheet, file)


def _write_delimited(separator: bytes, sheet: Sheet, file: BinaryIO) -> None:
    """An itemset is a JSON list, which keeps any label whole and is never taken for a formula."""

    def label(item: Any) -> bytes:
        # Where ; parts the cells, a spreadsheet would start a new one inside the list.
        return re.sub(rb";(?=\s*[-+=@])", rb"\\u003b", _json(item)).replace(b'"', b'""')

    def cells(name: str) -> np.ndarray:
        if name in SET_COLUMNS:
            return sheet.spelt(name, label, lambda items: b'"[%s]"' % b", ".join(items))
        return _each(_text_cell, sheet.columns[name])

    def numbers(names: list[str], part: slice) -> Iterable[bytes]:
        matrix = np.column_stack([sheet.columns[name][part] for name in names])
        # Rules with equal counts have equal measures, so each distinct row is spelt once.
        keys = matrix.view(f"V{matrix[0].nbytes}").ravel().tolist()
        distinct = dict.fromkeys(keys)
        matrix = np.frombuffer(b"".join(distinct), matrix.dtype).reshape(len(distinct), -1)
        text = orjson.dumps(matrix, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"null", b"inf")
        rows = (text if separator == b"," else text.replace(b",", separator))[2:].split(b"[")
        texts = map(bytes.rstrip, rows, repeat(b"]" + separator))
        return map(dict(zip(distinct, texts, strict=True)).__getitem__, keys)

    def kind(name: str) -> str | None:
        column = sheet.columns[name]
        is_plain = name not in SET_COLUMNS and column.dtype.kind in "if"
        return column.dtype.name if is_plain and np.all(column > -np.inf) else None

    # Neighbouring columns of numbers become text together, which is several times faster.
    sources: list[Callable[[slice], Iterable[bytes]]] = []
    for number_type, names in groupby(sheet.columns, kind):
        if number_type:
            sources.append(partial(numbers, list(names)))
        else:
            sources += [cells(name).__getitem__ for name in names]
    file.write(separator.join(map(_text_cell, sheet.columns)) + b"\n")
    for part in _parts(sheet):
        rows = zip(*(source(part) for source in sources), strict=True)
        file.write(b"\n".join([*map(separator.join, rows), b""]))


def _text_cell(value: Any) -> bytes:
    """Quoted where it must be, with an apostrophe before text that a spreadsheet would run."""
    text = "" if (plain := _plain(value)) is None else str(plain)
    if isinstance(plain, str):
        text = re.sub(r"(^|[;\t\r\n])(?=\s*[-+=@])", r"\1'", text)
    return ('"' + text.replace('"', '""') + '"' if re.search('[",\t\r\n]', text) else text).encode()


def _write_json(sheet: Sheet, file: BinaryIO) -> None:
    """A list with an object a row. JSON has no infinity, so that is null."""

    def label(item: Any) -> orjson.Fragment:
        is_whole = type(value := _plain(item)) is int  # orjson stops at 64 bits
        return orjson.Fragment(str(value) if is_whole else orjson.dumps(value))

    columns = {
        name: sheet.spelt(name, label, tuple) if name in SET_COLUMNS else column
        for name, column in sheet.columns.items()
    }
    file.write(b"[")
    separators = chain([b"\n"], repeat(b",\n"))
    for part in _parts(sheet):
        rows = zip(*(column[part].tolist() for column in columns.values()), strict=True)
        objects = map(dict, map(zip, repeat(columns), rows))
        lines = map(partial(orjson.dumps, default=_plain), objects)
        # One by one, since each line comes in a large buffer, which the next can then reuse.
        file.writelines(map(bytes.__add__, separators, lines))
    file.write(b"\n]\n")


def _write_parquet(sheet: Sheet, file: BinaryIO) -> None:
    """An itemset is a list: of whole numbers if every label is one, and otherwise of text."""
    import pyarrow as pa
    import pyarrow.parquet

    labels = [_plain(label) for label in sheet.labels()]
    is_whole = bool(labels) and all(type(each) is int and abs(each) < 2**63 for each in labels)
    spell, item_type = (int, pa.int64()) if is_whole else (str, pa.string())

    def array(name: str) -> Any:
        if name in SET_COLUMNS:
            return pa.array(sheet.spelt(name, spell, tuple), pa.list_(item_type))
        try:
            return pa.array(sheet.columns[name], from_pandas=True)
        except pa.ArrowException:  # such as the intervals of pandas.cut, which become text
            return pa.array(_each(str, sheet.columns[name]))

    pyarrow.parquet.write_table(pa.table({name: array(name) for name in sheet.columns}), file)


def _write_excel(sheet: Sheet, file: BinaryIO) -> None:
    """An itemset is its items with commas between them. All text is typed as text."""
    import openpyxl.cell

    if len(sheet) > _EXCEL_ROWS:
        raise InputError(
            f"Excel holds {_EXCEL_ROWS:,} rows, and this table has {len(sheet):,}. Ask for fewer, "
            "or name a .csv or .parquet file."
        )
    book = openpyxl.Workbook(write_only=True)
    page = book.create_sheet("results")
    page.freeze_panes = "A2"

    def cell(value: Any) -> Any:
        value = _plain(value)
        if not isinstance(value, str) and value not in (math.inf, -math.inf):
            return value
        # XML holds no control characters, so Excel writes them as _x000B_.
        unsafe = r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[\dA-Fa-f]{4}_)"
        escaped = re.sub(unsafe, lambda found: f"_x{ord(found[0]):04X}_", str(value))
        text = openpyxl.cell.WriteOnlyCell(page, escaped)
        text.data_type = "s"
        return text

    columns = []
    for at, (name, column) in enumerate(sheet.columns.items(), 1):
        is_sets = name in SET_COLUMNS
        columns.append(sheet.spelt(name, str, ", ".join) if is_sets else column)
        page.column_dimensions[openpyxl.utils.get_column_letter(at)].width = 45 if is_sets else 18
    for row in chain([sheet.columns], zip(*columns, strict=True)):
        page.append([cell(value) for value in row])
    book.save(file)


_WRITERS: dict[str, Callable[[Sheet, Any], None]] = {
    ".csv": partial(_write_delimited, b","),
    ".tsv": partial(_write_delimited, b"\t"),
    ".json": _write_json,
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
}
SUFFIXES = list(_WRITERS)


def _parts(sheet: Sheet) -> Iterator[slice]:
    return (slice(at, at + _ROWS_AT_A_TIME) for at in range(0, len(sheet), _ROWS_AT_A_TIME))


def _each(function: Callable[[Any], Any], column: np.ndarray) -> np.ndarray:
    return np.fromiter(map(function, column), object, len(column))


def _in_order(label: Any) -> tuple[bool, Any]:
    return (False, label) if isinstance(label, int | np.integer) else (True, str(label))


def _json(label: Any) -> bytes:
    return json.dumps(label, ensure_ascii=False, default=_plain).encode()


def _plain(value: Any) -> Any:
    """A number, text, or None for what is missing."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if value is None or (not isinstance(value, str) and str(value) in ("nan", "NaT", "<NA>")):
        return None
    return value if isinstance(value, int | float) else str(value)
