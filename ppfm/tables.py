"""Tables with a header row, as people really save them, read as strings."""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ppfm.dialects import find_header, find_separator, split_lines
from ppfm.dialects import name_key as name_key
from ppfm.errors import InputError
from ppfm.files import StrPath, check_size, read_bytes, text_chunks
from ppfm.sheets import is_workbook, sheet_as_csv

_HEADER_SEARCH_LINES = 100
_BATCH_ROWS = 2000


def locate(table: pd.DataFrame | pd.Series, position: int) -> str:
    """Words for a message, such as "line 7", that find a row again in its source."""
    return f"{table.index.name or 'row'} {table.index[position]}"


def to_pandas(table: object) -> pd.DataFrame:
    """A pandas frame as it is, or a copy of a polars, Arrow or other table with an Arrow stream."""
    if isinstance(table, pd.DataFrame):
        return table
    if not hasattr(table, "__arrow_c_stream__") or not hasattr(table, "schema"):
        raise InputError(f"Give a pandas, polars or Arrow table, not a {type(table).__name__}.")
    return pa.table(table).to_pandas(integer_object_nulls=True)


def read_table(path: StrPath, expected: Collection[str] = ()) -> pd.DataFrame:
    """Read a delimited, Excel or Parquet file, compressed or not. See `parse_table`."""
    return parse_table(read_bytes(path), path, expected)


def parse_table(
    content: bytes, source: StrPath, expected: Collection[str] = (), *, quoted: bool = True
) -> pd.DataFrame:
    """A frame of stripped strings, "" where a cell is empty, indexed by line (Parquet: by row).

    `expected` holds column names that the caller knows, which tell the header from a title above
    it. Empty rows and repeats of the header are left out. With `quoted=False` a quotation mark is
    an ordinary character.

    >>> parse_table(b"My export\\n\\nid;name\\n007; NA\\n;\\n", "x.csv").to_dict("index")
    {4: {'id': '007', 'name': 'NA'}}
    """
    check_size(len(content), source)
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        table = read_parquet(content, source)
        strings = list(map(_as_strings, table.columns))
        return _frame(table.column_names, strings, np.arange(1, len(table) + 1), "row")
    if is_sheet := is_workbook(content):
        content = sheet_as_csv(content, source)
    # Kept as UTF-8, since one wide character would double or quadruple a string.
    text = io.BytesIO()
    text.writelines(text_chunks(io.BufferedReader(io.BytesIO(content)), source))
    del content
    known = {name_key(name) for name in expected}
    separator, header, line, start = _find_header(text, known, source, is_sheet)
    body = text.getvalue()[start:]
    del text
    quoted = quoted and b'"' in body
    columns = None if quoted else _regular_columns(body, separator, len(header))
    if columns:
        return _frame(header, columns, np.arange(len(columns[0])) + line + 1, "line")
    reader = _RowReader(source, separator, header, line, known)
    try:
        return reader.read(body, quoted)
    except _StrayQuoteError:
        if separator != "\t":
            raise
        return reader.read(body, quoted=False)  # most programs that write tabs quote nothing


def read_parquet(content: bytes, source: StrPath) -> pa.Table:
    from pyarrow import parquet

    try:
        return parquet.ParquetFile(pa.BufferReader(content)).read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}). Save it again.") from error


def _as_strings(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        # Whole-number ids become floats when one is missing, and would print as 1.2e+10.
        if pc.all(pc.and_(pc.equal(pc.floor(column), column), pc.is_finite(column))).as_py():
            column = column.cast(pa.decimal256(76, 0), safe=False)
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowException:  # lists, records, raw bytes
        cells = ["" if cell is None else str(cell) for cell in column.to_pylist()]
        return pa.chunked_array([cells], pa.string())


def _find_header(
    text: io.BytesIO, known: set[str], source: StrPath, is_sheet: bool
) -> tuple[str, list[str], int, int]:
    """The separator, the names, the header's line, and the offset in `text` of the next line."""
    text.seek(0)
    found = list(islice(text, _HEADER_SEARCH_LINES))
    lines = [line[:-1].decode() for line in found]
    separator = (not is_sheet and find_separator(lines, known)) or ","
    rows = [split_lines([line], separator)[0] for line in lines]  # a stray quote spoils one only
    if not any(map(any, rows)):
        raise InputError(f"{source} is empty. It needs a header row, and data below it.")
    at = find_header(rows, known)
    return separator, rows[at], at + 1, sum(map(len, found[: at + 1]))


def _regular_columns(body: bytes, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """The fast way, for rows that have no quotes and are all as wide as the header."""
    names = [str(at) for at in range(width)]
    if separator == " ":  # runs of spaces align columns
        return None
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=separator, quote_char=False, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None


class _StrayQuoteError(InputError):
    """A quotation mark that opens a cell and swallows what follows."""


class _RowReader:
    """The careful way: quotes are checked, short rows filled, and long rows refused."""

    def __init__(
        self, source: StrPath, separator: str, header: list[str], line: int, known: set[str]
    ) -> None:
        self.source, self.separator, self.header, self.line = source, separator, header, line
        # Free text may hold line breaks and commas, but no cell holds line breaks and tabs.
        self.watched = [
            at for at, name in enumerate(header) if separator == "\t" or name_key(name) in known
        ]

    def read(self, body: bytes, quoted: bool) -> pd.DataFrame:
        rows = self._rows(body, quoted)
        types = [pa.string()] * len(self.header) + [pa.int64()]
        chunks: list[list[pa.Array]] = [[] for _ in types]
        while batch := list(islice(rows, _BATCH_ROWS)):
            for chunk, cells, kind in zip(chunks, zip(*batch, strict=True), types, strict=True):
                chunk.append(pa.array(cells, kind))
        *columns, lines = map(pa.chunked_array, chunks, types)
        return _frame(self.header, columns, lines.to_numpy(), "line")

    def _rows(self, body: bytes, quoted: bool) -> Iterator[list]:
        """Each row's cells, and then the line on which it starts."""
        width, line = len(self.header), self.line + 1
        reader = csv.reader(
            io.TextIOWrapper(io.BytesIO(body), "utf-8"),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        try:
            for row in reader:
                if len(row) != width:
                    row = self._fit(row, line)
                end = self.line + reader.line_num
                if end > line and any(self._holds_rows(row[at]) for at in self.watched):
                    raise self._stray_quote(line)
                yield [*row, line]
                line = end + 1
        except csv.Error as error:
            if "field limit" not in str(error):
                raise self._stray_quote(line) from error
            raise InputError(
                f"{self.source}, line {line}: a cell is over {csv.field_size_limit():,} characters "
                "long. Shorten it, or close its quotation mark."
            ) from error

    def _fit(self, row: list[str], line: int) -> list[str]:
        width = len(self.header)
        if "".join(row[width:]).strip():
            if row[0].startswith("#"):
                return [""] * width
            raise _StrayQuoteError(
                f"{self.source}, line {line}: {len(row)} cells, but the header on line "
                f"{self.line} has {width}. Put quotes around a cell that holds {self.separator!r}."
            )
        return row[:width] + [""] * (width - len(row))

    def _holds_rows(self, cell: str) -> bool:
        return "\n" in cell and cell.count(self.separator) >= len(self.header) - 1

    def _stray_quote(self, line: int) -> InputError:
        return _StrayQuoteError(
            f"{self.source}, line {line}: a quotation mark opens a cell and does not close at the "
            'cell\'s end. Remove it, or quote the whole cell and double the mark ("""like this").'
        )


def _frame(
    names: list[str], columns: list[pa.ChunkedArray], places: np.ndarray, unit: str
) -> pd.DataFrame:
    columns = [pc.utf8_trim(column, " \t\n\xa0\u3000\ufeff") for column in columns]
    empty, repeat = np.ones(len(places), bool), np.ones(len(places), bool)
    for name, column in zip(names, columns, strict=True):
        empty &= pc.equal(column, "").to_numpy()
        repeat &= pc.equal(column, name).to_numpy()
    frame = pa.table(columns, [str(at) for at in range(len(names))]).to_pandas()
    frame.columns, frame.index = names, pd.Index(places, name=unit)
    return frame[~(empty | (repeat & (unit == "line")))]
