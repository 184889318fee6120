"""Tables as people save them: text, Excel or Parquet, for baskets and tags alike.

pandas and pyarrow are slow to import, and text with a basket a row needs neither.
"""

from __future__ import annotations

import ast
import csv
import io
import logging
import re
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, time
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ppfm.errors import InputError, whole_number
from ppfm.files import Text, read_whole

if TYPE_CHECKING:
    import pandas as pd

Column = str | int  # a name, or a number from 1
Sample = Sequence[Sequence[str]]

SAMPLE_ROWS = 100
STDIN = "standard input"
SEPARATORS = ("\t", ";", "|", "::", ",")  # names hold commas, so a comma loses a tie
SPACE = " "  # stands for any run of white space
MARKS = {"comma": ",", "semicolon": ";", "bar": "|", "pipe": "|", "space": SPACE}
MARKS |= {"tab": "\t", "\\t": "\t", "newline": "\n", "\\n": "\n"}
BLANKS = ("NA", "NaN", "nan", "None", "null", "NULL", "N/A", "n/a", "<NA>", "#N/A", "\\N", "-")

_ONE_BYTE = "\x1f"  # takes the place of "::", since the parsers split at one byte
_FOOTER = re.compile(
    rb'(?i)(```|\x1a|\(\d+ rows?( affected)?\))|"?(grand )?totals?"?'
    rb"(:? \d+( (baskets|rows|orders|transactions))?|[,;\t]+\d[\d.,;\t]*)"
)
_LITERAL = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\w.+-]++"""
_NOTES = ("readme", "notes", "info", "about", "legend", "metadata", "instructions")

log = logging.getLogger("ppfm")


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user says about a table. See docs/files.md."""

    encoding: str | None = None
    separator: str | None = None
    header_rows: int | None = None
    sheet: str | None = None
    split: str | None = None
    missing: str | None = None

    def __post_init__(self) -> None:
        for name in ("encoding", "separator", "sheet", "split", "missing"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputError(f"{name} must be a string, not {value!r}.")
        if self.header_rows is not None:
            whole_number(self.header_rows, "header_rows", least=0)
        if (mark := self.separator) and not re.fullmatch(r"[\t !#-~]|::", MARKS.get(mark, mark)):
            raise InputError(f"The separator is {mark!r}. Give a character, ::, tab or space.")
        try:
            "a".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"The encoding {self.encoding!r} is not known.") from None


@dataclass
class Table:
    """A table's first rows, from which its form is judged, and the way to all the others."""

    source: str  # the file's name as it was given, or "" for data in memory
    options: Any  # the `Options` of the half that reads it
    calls: tuple[str, str]  # the function and the command that read it, for advice
    rows: list[list[str]] = field(default_factory=list)  # one for each of the first lines
    top: int = 0  # how many of them stand above the data
    names: list[str] = field(default_factory=list)  # those of the header, if there is one
    body: list[list[str]] = field(default_factory=list)  # the filled rows below it
    separator: str = ","
    head: bytes = b""
    tail: Iterator[bytes] = field(default_factory=lambda: iter(()))
    text: Text | None = None
    frame: Any = None  # a pandas frame, if the table is not text

    def start_at(self, top: int, has_header: bool = True) -> None:
        """Take the first `top` rows for no data. The header is the last that repeats no name."""
        rows = [row for row in self.rows[top:] if any(row)]
        least = min(max(map(len, rows), default=0), 2) if self.text else 0  # a lone cell is a title
        above = [
            row
            for row in self.rows[:top]
            if any(row) and (sum(map(bool, row)) >= least or row[:-1] == [""])
        ]
        distinct = [row for row in above if len({*row} - {""}) == len(row) - row.count("")]
        self.names = (distinct or above or [[]])[-1] if has_header else []
        self.top, self.body = top, [row for row in rows if row != self.names or not self.text]
        if self.names and self.body and re.fullmatch(r"[-:]{3,}[-:+ ]*", "".join(self.body[0])):
            self.top = self.rows.index(self.body.pop(0)) + 1  # the header is underlined

    def find_header(self, known: re.Pattern[str], given: Iterable[object]) -> bool:
        """Start below the first row with two `known` names, or one that the user has `given`."""
        if (top := 1 if self.frame is not None else self.options.header_rows) is not None:
            self.start_at(top)
            return True
        named = {name_key(name) for name in given if not str(name).isdecimal()}
        for at, row in enumerate(self.rows):
            cells = {cell for cell in row if cell and not cell.isdigit()}
            new = (
                cells.difference(*(other for other in self.rows if other != row))
                if cells
                else cells
            )
            found = {cell for cell in cells if known.fullmatch(words(cell))}
            if len(found & new) > 1 or len(found) > 2 or named & set(map(name_key, cells)):
                self.start_at(at + 1)
                return True
            if not new and sum(map(bool, row)) > 1:
                break  # the data has begun
        self.start_at(0)
        return False

    def named(self, patterns: Iterable[str]) -> list[int]:
        """The columns whose names, as `words`, match. Those of an earlier pattern come first."""
        names = list(enumerate(map(words, self.names)))
        found = (at for pattern in patterns for at, name in names if re.fullmatch(pattern, name))
        return list(dict.fromkeys(found))

    def places(self, *columns: Column | None) -> list[int]:
        """Where the given columns stand, from 0. None and 0 name no column."""
        names, width = self.names, max(map(len, [self.names, *self.body]))
        found, keys = [], list(map(name_key, names))
        for column in (str(each) for each in columns if each is not None):
            if column.isdecimal() and int(column) <= width:
                found.append(int(column) - 1)
            elif name_key(column) in keys:
                found.append(
                    names.index(column) if column in names else keys.index(name_key(column))
                )
            else:
                choices = f"one of {names[:40]}, or " if names else ""
                raise self.refusal(
                    f"there is no column {column!r}. Give {choices}a number from 1 to {width}"
                )
        return [at for at in dict.fromkeys(found) if at >= 0]

    def name(self, at: int) -> Column:
        """How the user would give the column that stands `at` this place."""
        name = "".join(self.names[at : at + 1])
        return name if re.search(r"[^\W\d]", name) and self.names.count(name) == 1 else at + 1

    def disagree(self, chosen: int, rival: int) -> bool:
        """A code and a name for the same thing pair off, but for a few changes of wording."""
        rows = (row for row in self.body if len(row) > max(chosen, rival) and row[rival])
        pairs = {(row[chosen], row[rival]) for row in rows}
        is_loose = any(len(pairs) > 1.2 * len(set(side)) for side in zip(*pairs, strict=True))
        return is_loose or any(not own for own, _ in pairs)

    def refusal(self, problem: str, *ways: tuple[str, dict[str, Any]]) -> InputError:
        """An error that shows three rows and, for each case in `ways`, the call that reads it."""
        rows = islice(filter(any, self.rows), 3)
        lines = [f"In {self.source or 'the table'}, {problem}. It starts:"]
        lines += [f"    {str(row)[:100]}" for row in rows]
        given = {key: value for key, value in vars(self.options).items() if value not in (None, ())}
        function, command = self.calls
        # Under the `ppfm` command, repeat what the user typed.
        is_typed = Path(sys.argv[0]).stem == "ppfm"
        file = "-" if self.source is STDIN else self.source
        typed = sys.argv[1:] if is_typed else [command, file, *_as_options(given)]
        for case, change in ways:
            keywords = "".join(f", {key}={value!r}" for key, value in (given | change).items())
            lines.append(f"If {case}:")
            if self.source:
                lines.append(f"    ppfm {shlex.join([*typed, *_as_options(change)])}")
            if not is_typed:
                first = repr(file) if file else "data"
                lines.append(f"    ppfm.{function}({first}{keywords})")
        return InputError("\n".join(lines))

    def warn(self, message: str) -> None:
        # Without the folder, since messages end up in shared notebooks.
        log.warning(f"{Path(self.source).name or 'The table'}: {message}")

    def announce(self, layout: str, roles: dict[str, list[int]], counts: str) -> None:
        """Say in one line what was read."""
        parts = [f"{self.text.encoding or 'ASCII'} text"] if self.text else []
        parts.append(layout + " under a header" * bool(self.text and self.names))
        for role, columns in roles.items():
            if columns:
                parts.append(f"{role} column {' and '.join(repr(self.name(at)) for at in columns)}")
        log.info(f"Read {Path(self.source).name or 'the table'} ({', '.join(parts)}): {counts}.")

    def chunks(self, keep_footer: bool = False) -> Iterator[bytes]:
        """The text below the header. It can be read once."""
        titles = [row for row in self.rows[: self.top] if any(row) and row[0][:1] not in ("#", "%")]
        if self.options.header_rows is None and (
            titles := [row for row in titles if row != self.names]
        ):
            self.warn(f"{len(titles)} of the first {self.top} lines were left out as a title.")
        held = self.head.split(b"\n", self.top)[-1]
        for chunk in self.tail:
            if not chunk.isspace():  # the last filled line stays held
                yield held
                held = b""
            held += chunk
        before, mark, last = held.rstrip(b"\n").rpartition(b"\n")
        if not keep_footer and (footer := _FOOTER.fullmatch(last)):
            row = split_lines([last.decode()], self.separator)[0]
            is_item = any(row[0] in other for other in self.body[:-1])
            if footer[1] or not is_item:
                self.warn(f"the last line, {last.decode()[:60]!r}, was left out as a footer.")
                held = before + mark
        yield held

    def strings(self, columns: Sequence[int], quoted: bool = True) -> pd.DataFrame:
        """Some columns as stripped strings, named by their places and indexed by line or row."""
        import pandas as pd
        import pyarrow as pa
        import pyarrow.compute as pc

        if self.frame is not None:
            arrays = [_as_strings(self.frame.iloc[:, at]) for at in columns]
            index = pd.RangeIndex(1, len(self.frame) + 1, name="row")
        else:
            arrays, lines = self._parse(read_whole(self.chunks(), self.source), columns, quoted)
            index = pd.Index(lines, name="line")
        arrays = [pc.utf8_trim_whitespace(array) for array in arrays]
        frame = pa.table(arrays, list(map(str, columns))).to_pandas()
        frame = frame.set_axis(columns, axis=1).set_axis(index)
        is_spare = (frame == "").all(axis=1)
        if self.text and len(self.names) > max(columns):  # joined files repeat their header
            is_spare |= (frame == [self.names[at] for at in columns]).all(axis=1)
        return frame[~is_spare]

    def _parse(self, body: bytes, columns: Sequence[int], quoted: bool) -> tuple[list, Any]:
        """The columns as Arrow arrays, and the line of each row."""
        import pyarrow as pa
        from pyarrow import csv as arrow

        width = max(len(self.names or self.body[0]), max(columns) + 1)
        quoted = quoted and b'"' in body
        if not quoted and self.separator != SPACE:
            names = list(map(str, range(width)))
            kept = {names[at]: pa.string() for at in columns}
            with suppress(pa.ArrowInvalid):  # some row is not as wide as the header
                table = arrow.read_csv(
                    pa.BufferReader(body),
                    arrow.ReadOptions(column_names=names),
                    arrow.ParseOptions(
                        delimiter=self.separator, quote_char=False, ignore_empty_lines=False
                    ),
                    arrow.ConvertOptions(column_types=kept, include_columns=list(kept)),
                )
                return table.columns, np.arange(len(table)) + self.top + 1
        rows = self._checked_rows(body, width, columns, quoted)
        kinds = [pa.string()] * len(columns) + [pa.int64()]
        parts: list[list] = [[] for _ in kinds]
        try:
            while batch := list(islice(rows, 2000)):
                for part, cells, kind in zip(parts, zip(*batch, strict=True), kinds, strict=True):
                    part.append(pa.array(cells, kind))
        except InputError:
            if quoted and self.separator == "\t":  # most programs that write tabs quote nothing
                return self._parse(body, columns, quoted=False)
            raise
        *arrays, lines = map(pa.chunked_array, parts, kinds)
        return arrays, lines.to_numpy()

    def _checked_rows(
        self, body: bytes, width: int, columns: Sequence[int], quoted: bool
    ) -> Iterator[list]:
        """Each row's cells, and then its line. Short rows are filled, and long ones refused."""
        reader = csv.reader(
            io.TextIOWrapper(io.BytesIO(body), "utf-8"),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,
        )
        line = self.top + 1
        try:
            for row in reader:
                cells = [row[at] if at < len(row) else "" for at in columns]
                if self.top + reader.line_num > line and any(
                    "\n" in cell and cell.count(self.separator) >= width - 1 for cell in cells
                ):
                    raise csv.Error("a quoted cell holds whole rows")
                if not "".join(row[width:]).strip():
                    yield [*cells, line]
                elif not row[0].startswith("#"):
                    raise csv.Error(f"it has {len(row)} cells and not {width}")
                line = self.top + reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"Line {line:,} of {self.source} cannot be split: {error}. Put quotation marks "
                'around a cell that holds the separator, and double those within it ("12"" pizza").'
            ) from error


def open_table(
    stream: Any, source: str, options: Options, calls: tuple[str, str], known: re.Pattern[str]
) -> Table:
    """Read the first rows from what `open_bytes` gives. `known` matches usual column names."""
    magic, mark = stream.peek(8), MARKS.get(options.separator or "", options.separator)
    if magic.startswith(b"PAR1\x15") or source.lower().endswith(".parquet"):
        frame = _read_parquet(read_whole(stream, source), source)
        return frame_table(frame, source, options, calls)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):  # any other zip has been unpacked
        sheet = _sheet_as_csv(read_whole(stream, source), source, options.sheet)
        text, mark = Text(io.BytesIO(sheet), source, "utf-8"), ","
    elif options.sheet is not None:
        raise InputError(f"{source} is no Excel workbook, and has no sheets. Leave the sheet out.")
    else:
        text = Text(stream, source, options.encoding)
    tail, head, lines = iter(text), b"", []
    wanted = SAMPLE_ROWS + (options.header_rows or 0)
    for chunk in tail:
        head += chunk
        # SPMF's files name their items above the data.
        names = re.match(rb"(?:@.*\n)*+", head)[0].count(b"\n")  # type: ignore[index]
        lines = ["#"] * names + [
            line[:-1].decode() for line in islice(io.BytesIO(head), names, names + wanted)
        ]
        if len(lines) == names + wanted or len(head) > 2**24:
            break
    suffix = re.search(r"(?i)\.([ct]sv)(\.|$)", f"{source}.{getattr(stream, 'name', '')}")
    mark = mark or find_separator(lines, suffix[1].lower() if suffix else "", known)
    if mark == "::":
        mark, lines = _ONE_BYTE, [line.replace("::", _ONE_BYTE) for line in lines]
        tail = (chunk.replace(b"::", _ONE_BYTE.encode()) for chunk in chain([head], tail))
        head = next(tail)
    if lines and re.fullmatch(r'"?sep=."?', lines[0]):
        lines[0] = "#"
    rows = split_lines(lines, mark)
    return Table(source, options, calls, rows, separator=mark, head=head, tail=tail, text=text)


def frame_table(
    frame: pd.DataFrame, source: str, options: Options, calls: tuple[str, str]
) -> Table:
    first = frame.head(SAMPLE_ROWS).astype(object).fillna("").to_numpy().tolist()
    rows = [[str(whole(cell)).strip() for cell in row] for row in [frame.columns, *first]]
    return Table(source, options, calls, rows, 1, rows[0], rows[1:], frame=frame)


def to_pandas(table: object) -> pd.DataFrame:
    """A pandas frame as it is, or a copy of a polars, Arrow or other table with an Arrow stream."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(table, pd.DataFrame):
        return table
    with suppress(pa.ArrowInvalid):  # a single column has a stream too
        if hasattr(table, "__arrow_c_stream__"):
            return pa.table(table).to_pandas(integer_object_nulls=True)
    raise InputError(f"Give a pandas, polars or Arrow table, not a {type(table).__name__}.")


def whole(value: Any) -> Any:
    """pandas turns whole numbers into floats wherever one is missing. This turns them back."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def words(name: object) -> str:
    """A column's name in lower-case words.

    >>> words("TRX_ID"), words("itemDescription"), words("Item #")
    ('trx id', 'item description', 'item')
    """
    return " ".join(re.findall(r"[^\W_]+", re.sub("([a-z])([A-Z])", r"\1 \2", str(name)))).lower()


def name_key(name: object) -> str:
    return words(name).replace(" ", "") or str(name)


def find_separator(lines: Sequence[str], suffix: str, known: re.Pattern[str]) -> str:
    """The mark that most lines hold, or else white space. In a .csv file, names may hold spaces.

    >>> find_separator(["Sales, May", "tea;1,5", "jam;2"], "", re.compile(""))
    ';'
    """
    if lines and (hint := re.fullmatch(r'"?sep=(.)"?', lines[0])):  # as Excel writes it
        return hint[1]
    text = re.sub(r'"[^"]*"|^[#%] .*', '"', "\n".join(lines), flags=re.MULTILINE)
    bare = text.split("\n")
    votes = {mark: sum(mark in line for line in bare) for mark in SEPARATORS if mark in text}
    best = (
        "\t"
        if suffix == "tsv" and "\t" in votes
        else max(votes, key=votes.__getitem__, default=",")
    )
    spaced = [line for line in bare if SPACE in line.strip()]
    numbers = [line for line in spaced if re.fullmatch(r"[\d\s.e+]+", line)]
    names = [name for line in spaced[:1] for name in line.split() if known.fullmatch(words(name))]
    is_named = len(names) > 1 and len({len(line.split()) for line in bare if line}) == 1
    if len(numbers) >= max(votes.get(best, 0), 1) or (is_named and not votes):
        return SPACE
    return SPACE if not suffix and 10 * votes.get(best, 0) <= len(spaced) else best


def split_lines(lines: Sequence[str], separator: str) -> list[list[str]]:
    """A row of stripped cells for each line. A row that spans lines stands at its last."""
    if not any('"' in line for line in lines):
        if separator == SPACE:
            return [line.split() for line in lines]
        return [[cell.strip() for cell in line.split(separator)] if line else [] for line in lines]
    trimmed = (line.strip(" ") + "\n" for line in lines)
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True)
    rows: list[list[str]] = [[] for _ in lines]
    with suppress(csv.Error):  # a cell too long to be a label, which the full read reports
        for row in reader:
            rows[reader.line_num - 1] = [cell.strip() for cell in row]
    return rows


def split_list(cell: str, mark: str) -> list[str]:
    """The members of a list within one cell, as people and programs write it.

    >>> split_list("tea, jam", ","), split_list('{"a, b",c}', ","), split_list("<a><b>", "><")
    (['tea', 'jam'], ['a, b', 'c'], ['a', 'b'])
    >>> split_list("['a, b', 7]", ","), split_list("['a' 'b']", " "), split_list('c("a")', "comma")
    (['a, b', '7'], ['a', 'b'], ['a'])
    """
    mark = MARKS.get(mark, mark)
    if wrapped := re.fullmatch(r"(?s)\[(.*)]|\{(.*)}|c?\((.*)\)|<(.*)>", cell):
        cell = wrapped[wrapped.lastindex or 0]
        if re.fullmatch(rf"(?=['\"])(?:(?:{_LITERAL})[,\s]*+)++", cell):
            with suppress(ValueError, SyntaxError):
                return [str(ast.literal_eval(each)).strip() for each in re.findall(_LITERAL, cell)]
    if '"' in cell and len(mark) == 1 and mark not in '"\n' and "\n" not in cell:
        return split_lines([cell], mark)[0]
    return [member.strip() for member in cell.split(mark)]


def list_mark(cells: Sequence[str], share: float = 0) -> str | None:
    """The mark that makes lists of more than this `share` of the cells, if there is one."""
    marks = (",", ";", "|", "><", "newline")
    votes = {mark: sum(MARKS.get(mark, mark) in cell for cell in cells) for mark in marks}
    votes[","] += sum(bool(re.fullmatch(r"\[['\"][^,]*]", cell)) for cell in cells)
    best = max(votes, key=votes.__getitem__)
    return best if votes[best] > share * len(cells) else None


def _as_options(keywords: dict[str, Any]) -> Iterator[str]:
    """Keywords of `read_baskets` or `read_tags`, as the commands spell them."""
    for key, value in keywords.items():
        if key == "dayfirst":
            yield "--dayfirst" if value else "--monthfirst"
        elif key == "columns":
            for role, name in value.items():
                yield from ("--column", f"{role}={name or ''}")
        elif key != "distortion":
            for each in value if isinstance(value, list | tuple) else [value]:
                yield from ("--" + key.replace("_", "-"), str(each))


def _read_parquet(content: bytes, source: str) -> pd.DataFrame:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        return to_pandas(parquet.ParquetFile(pa.BufferReader(content)).read())
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}). Save it again.") from error


def _as_strings(column: pd.Series) -> Any:
    import pyarrow as pa

    with suppress(pa.ArrowException):  # lists and records have no cast
        if column.dtype.kind != "f":
            return pa.array(column).cast(pa.string()).fill_null("")
    cells = column.astype(object).fillna("")
    return pa.array([str(whole(np.asarray(cell).tolist())) for cell in cells], pa.string())


def _sheet_as_csv(content: bytes, source: str, name: str | None) -> bytes:
    """The named sheet, or the only one that shows data, with a line for each of its rows."""
    from openpyxl import load_workbook
    from openpyxl.cell.read_only import EMPTY_CELL

    if not content.startswith(b"PK"):
        raise InputError(f"{source} is an old or locked Excel file. Save it as .xlsx or CSV.")
    rows, valueless = [], set()
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, never about values
            sheets = load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
            sheet = _choose_sheet(sheets, name, source)
            for row in _sheet_rows(sheet):
                rows.append(list(map(_cell_text, row)))
                empty = (cell for cell in row if cell.value is None and cell is not EMPTY_CELL)
                valueless |= {cell.coordinate for cell in empty if cell.data_type == "n"}
            if valueless:  # only a second reading tells a formula from an empty cell
                sheet = load_workbook(io.BytesIO(content), read_only=True)[sheet.title]
                for cell in chain.from_iterable(_sheet_rows(sheet)):
                    if cell.data_type == "f" and cell.coordinate in valueless:
                        raise InputError(
                            f"In {source}, the formula in cell {cell.coordinate} has no saved "
                            "value. Open the file in a spreadsheet program, and save it again."
                        )
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"{source} is a damaged workbook ({error}). Save it again.") from error
    text, width = io.StringIO(), max(map(len, rows), default=0)
    csv.writer(text).writerows(row + [""] * (width - len(row)) if any(row) else [] for row in rows)
    return text.getvalue().encode()


def _choose_sheet(sheets: list[Any], name: str | None, source: str) -> Any:
    if name is None:
        shown = [each for each in sheets if each.sheet_state == "visible"]
        filled = [each for each in shown if any(map(any, _sheet_rows(each, True)))] or sheets[:1]
        chosen = [each for each in filled if name_key(each.title) not in _NOTES] or filled
    else:
        chosen = [each for each in sheets if each.title.casefold() == name.casefold()]
    if len(chosen) != 1:
        raise InputError(
            f"{source} has the sheets {[each.title for each in chosen or sheets]}. Name one of "
            "them with --sheet (sheet= in Python)."
        )
    return chosen[0]


def _sheet_rows(sheet: Any, values_only: bool = False) -> Iterator[tuple]:
    sheet.reset_dimensions()  # some programs declare too small a range, which would cut the data
    return sheet.iter_rows(values_only=values_only)


def _cell_text(cell: Any) -> str:
    value = cell.value
    if type(value) in (int, float) and value % 1 == 0:
        digits = cell.number_format  # 000 shows the number 7 as 007
        return str(int(value)).zfill(0 if digits.strip("0") else len(digits))
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else re.sub(r"_x000D_\n?", "\n", str(value))


def locate(table: pd.DataFrame | pd.Series, position: int) -> str:
    """Words for a message, such as "line 7", that find a row again in its source."""
    return f"{table.index.name or 'row'} {table.index[position]}"


def report_rows(frame: pd.DataFrame, rows: np.ndarray, source: str, what: str) -> None:
    """Count the marked rows on standard error, quoting none of them."""
    if count := int(rows.sum()):
        verb, first = "has" if count == 1 else "have", locate(frame, int(rows.argmax()))
        log.warning(f"{source}: {count:,} of {len(rows):,} rows {verb} {what} (first: {first}).")


class AmbiguousDateError(InputError):
    """A date such as 01/02/2024, which no other date in its column explains."""


def parse_times(
    values: pd.Series, source: str, dayfirst: bool | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The times, NaT where missing, and a mask of those that were given but are impossible.

    A time with a zone, and an epoch number, becomes UTC. Any other keeps its clock reading.
    """
    if values.dtype.kind == "M":
        times, given = _to_times(values), values.notna().to_numpy()
    else:
        codes, cells = _distinct(values)
        is_number = cells.str.fullmatch(r"[-+]?\d+([.,]\d*)?").to_numpy(bool)
        times = np.full(len(cells) + 1, "NaT", "M8[us]")  # the last is for the code -1
        times[:-1][is_number] = _numbered_times(
            cells[is_number].str.replace(",", ".").astype(float)
        )
        times[:-1][~is_number] = _written_times(cells[~is_number], source, dayfirst)
        is_date = is_number | cells.str.contains(r"\d[-/.]\d+[-/.]\d").to_numpy(bool)
        if (unread := np.isnat(times[:-1]) & ~is_date).sum() > len(cells) / 2:
            _refuse_cells(cells, unread, source, "is not a date. Write times as 2024-01-31 18:30")
        times, given = times[codes], codes >= 0
    # The bounds are fixed, so that a file reads alike in any year. Epoch 0 and -1 mean "no time".
    possible = (times >= np.datetime64("1800")) & (times < np.datetime64("2100"))
    possible &= ~np.isin(times, np.array([0, -1], "M8[s]"))
    return np.where(possible, times, np.datetime64("NaT", "us")), given & ~possible


def _numbered_times(numbers: pd.Series) -> np.ndarray:
    """Dates such as 20101128, a spreadsheet's days, or epoch numbers in a unit told by size."""
    for digits in (4, 6, 8, 12, 14):
        if (numbers // 10 ** (digits - 2)).isin([19, 20]).mean() > 0.5:
            return _to_times(numbers.map("{:.0f}".format), format="%Y%m%d%H%M%S"[: digits - 2])
    if numbers.between(20_000, 73_000).mean() > 0.5:
        numbers = ((numbers - 25_569) * 86_400).round()  # day 25,569 is the start of 1970
        return _to_times(numbers, unit="s")
    scale = np.select([numbers.abs() < 10**power for power in (11, 14, 17)], [1e6, 1e3, 1], 1e-3)
    return (numbers * scale).clip(-1e17, 1e17).round().to_numpy(np.int64).view("M8[us]")


def _written_times(cells: pd.Series, source: str, dayfirst: bool | None) -> np.ndarray:
    """Numeric dates are put year first, since pandas would swap a day and a month unasked."""
    from pandas.tseries.api import guess_datetime_format

    zones = cells.str.contains(r"\d:\d\d.* [A-Z]{1,3}T\b") & ~cells.str.contains("GMT")
    _refuse_cells(cells, zones, source, "abbreviates its zone. Write an offset, such as +02:00")
    year_last = r"^(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)\b"
    dates = cells[cells.str.match(year_last)]
    if dayfirst is None and len(dates):
        first, second, _ = dates.str.extract(year_last).astype(int).to_numpy().T
        real = (np.minimum(first, second) <= 12) & (np.maximum(first, second) <= 31)
        dayfirst = bool((real & (first > 12)).any())
        if dayfirst == (real & (second > 12)).any():
            problem = "may have the day or the month first"
            _refuse_cells(dates, real & (first != second), source, problem, AmbiguousDateError)
    for pattern, replacement in (
        (year_last, r"\3-\2-\1" if dayfirst else r"\3-\1-\2"),
        (r"^((?:69|[7-9]\d)-\d\d?-)", r"19\1"),
        (r"^(\d\d-\d\d?-)", r"20\1"),
        (r"^(\d{4})[/.:年] ?(\d\d?)[/.:月] ?(\d\d?)日?", r"\1-\2-\3"),
        (r"^(\d{4}-\d+-\d+),? (\d\d?)\.(\d\d)\.?(\d\d)?$", r"\1 \2:\3:\4"),
        (r":$", ""),
        (r"\s*(?:GMT|UTC)([-+]\d)", r" \1"),  # or GMT+2 would be read as two hours behind
    ):
        cells = cells.str.replace(pattern, replacement, regex=True)
    times = _to_times(cells, format="ISO8601")
    left = np.isnat(times)
    days = cells[left].str.extract(r"^(\d{4}-\d+-\d+)", expand=False)
    has_month_name = cells[left].str.contains(r"[A-Za-z]{3}.*\d\d") & days.isna()
    left[left] = has_month_name.to_numpy(bool) | ~np.isnat(_to_times(days, format="%Y-%m-%d"))
    with warnings.catch_warnings(action="ignore"):  # pandas's advice is not for our caller
        # Most cells share one format, which is much faster than trying each cell afresh.
        for form in (*filter(None, map(guess_datetime_format, cells[left].iloc[:1])), "mixed"):
            times[left] = _to_times(cells[left], format=form)
            left &= np.isnat(times)
    return times


def _to_times(values: pd.Series, **how: str) -> np.ndarray:
    import pandas as pd

    times = pd.to_datetime(values, errors="coerce", utc=True, cache=False, **how)
    return times.dt.tz_convert(None).to_numpy().astype("M8[us]")


def parse_places(
    latitude: pd.Series, longitude: pd.Series, source: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Both coordinates, NaN where missing, and a mask of the places given but impossible.

    Impossible are half a place, one off the globe, and (0, 0), which stands in for "none".
    """
    (north, has_north), (east, has_east) = _degrees(latitude, source), _degrees(longitude, source)
    possible = (np.abs(north) <= 90) & (np.abs(east) <= 180) & ((north != 0) | (east != 0))
    impossible = (has_north | has_east) & ~possible
    return np.where(possible, north, np.nan), np.where(possible, east, np.nan), impossible


def _degrees(values: pd.Series, source: str) -> tuple[np.ndarray, np.ndarray]:
    """From numbers, or from text such as -33,51 or 33°30′36″S. Also which cells are filled."""
    if values.dtype.kind in "iuf":
        return values.to_numpy(float, na_value=np.nan), values.notna().to_numpy()
    codes, cells = _distinct(values)
    text = cells.str.replace(",", ".").str.replace(r"^\((.+)\)$|^(.+)-$", r"-\1\2", regex=True)
    is_plain = text.str.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?").to_numpy(bool)
    degrees = np.full(len(cells) + 1, np.nan)  # the last is for the code -1
    degrees[:-1][is_plain] = text[is_plain].astype(float)
    number = r"(\d+(?:\.\d+)?)"
    form = rf"^[-+NSEW]? ?{number}(?:[°o ]+{number})?(?:['′’ ]+{number})?[°'′’\" ]*[NSEW]?$"
    parts = text[~is_plain].str.extract(form).astype(float)
    sign = np.where(text[~is_plain].str.contains("[-SW]"), -1, 1)
    degrees[:-1][~is_plain] = sign * (
        parts[0] + parts[1].fillna(0) / 60 + parts[2].fillna(0) / 3600
    )
    if (unread := np.isnan(degrees[:-1])).sum() > len(cells) / 2:
        _refuse_cells(cells, unread, source, "is not a number. Write degrees, such as -48.858")
    return degrees[codes], codes >= 0


def _distinct(values: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """A code for each cell, -1 if it is blank, and each code's text, indexed by its first row."""
    codes, _ = values.mask(values.isin(["", "?", "NaT", *BLANKS])).factorize()
    numbers, firsts = np.unique(codes, return_index=True)
    cells = values.iloc[firsts[numbers >= 0]].astype(str)
    if cells.str.contains("[^ -~]").any():  # full-width digits, special spaces and minus signs
        cells = cells.str.normalize("NFKC").str.replace("−", "-")
    return codes, cells.str.strip()


def _refuse_cells(
    cells: pd.Series, wrong: Any, source: str, problem: str, kind: type[InputError] = InputError
) -> None:
    if wrong.any():
        at = int(wrong.argmax())
        raise kind(f"{source}, {locate(cells, at)}: {cells.iloc[at][:60]!r} {problem}.")
