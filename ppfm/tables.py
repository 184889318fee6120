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
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ppfm.errors import InputError, whole_number
from ppfm.files import Text, blocks, read_whole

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

_FOOTER = re.compile(
    rb'(?i)(```|\x1a|\(\d+ rows?( affected)?\))|"?(grand )?totals?"?'
    rb"(:? \d+( (baskets|rows|orders|transactions))?|[,;\t]+\d[\d.,;\t]*)"
)
_LITERAL = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\w.+-]++"""
_QUOTED_BY_TABS = rb'"(?<![^\t\n]")(?:(?:[^"\t]|"")*+|(?:[^"\n]|"")*+)"(?=[\t\n])'
_NOTES = re.compile("(?i)read.?me|notes|info|about|legend|metadata|instructions")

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

    CALLS: ClassVar = ("", "")  # the function and the command that take these options
    NAMES: ClassVar = ""  # a pattern of the usual names of columns, as `words`

    @property
    def given_columns(self) -> list[Column]:
        return []

    def naming(self, roles: dict[str, Any]) -> dict[str, Any]:
        """The options that give these roles their columns."""
        return roles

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
    options: Any
    rows: list[list[str]]  # one for each of the first lines
    separator: str = ","
    head: bytes = b""
    tail: Iterable[bytes] = ()
    text: Text | None = None
    frame: Any = None  # a pandas frame, if the table is not text
    top: int = 0  # how many rows stand above the data

    def start_at(self, top: int, has_header: bool = True) -> None:
        """Set `top` rows aside. The last that repeats no name gives `names`; `body` is below."""
        below = self.rows[top : top + 1] if top and self.text else []
        is_underlined = any(re.fullmatch(r"[-=+:]{3,}", "".join(row)) for row in below)
        rows = [row for row in self.rows[top + is_underlined :] if any(row)]
        if rows[1:] and self.text and _FOOTER.fullmatch(",".join(rows[-1]).encode()):
            rows.pop()
        least = 2 if self.text and max(map(len, rows), default=0) > 2 else 1  # or it is a title
        above = [row for row in self.rows[:top] if sum(map(bool, row)) >= least and has_header]
        above = [row for row in above if len({*row} - {""}) == len(row) - row.count("")] or above
        self.top, self.names = top + is_underlined, above[-1] if above else []
        # Where cells repeat their column's name to mark an item, a full row is no second header.
        others = [row for row in rows if row != self.names]
        are_marks = others and all({*row} <= {"", *BLANKS, *self.names} for row in others)
        self.skips_repeats = bool(self.text) and not are_marks
        self.body = others if self.skips_repeats else rows

    def find_header(self) -> bool:
        """Start below the first row with two known names, or one that the user has given."""
        top = 1 if self.frame is not None else self.options.header_rows
        given = {words(name) for name in self.options.given_columns if not str(name).isdecimal()}
        for at, row in enumerate(self.rows if top is None else ()):
            cells = {cell for cell in row if cell and not cell.isdigit()}
            new = cells.difference(*(other for other in self.rows if other != row))
            known = {cell for cell in cells if re.fullmatch(self.options.NAMES, words(cell))}
            if len(known & new) > 1 or len(known) > 2 or given & set(map(words, cells)):
                top = at + 1
            if top or (not new and sum(map(bool, row)) > 1):  # or the data has begun
                break
        self.start_at(top or 0)
        return top is not None

    def named(self, *patterns: str) -> list[int]:
        """The columns whose names, as `words`, match. Those of an earlier pattern come first."""
        names = list(enumerate(map(words, self.names)))
        found = (at for pattern in patterns for at, name in names if re.fullmatch(pattern, name))
        return list(dict.fromkeys(found))

    def places(self, *columns: Column | None) -> list[int]:
        """Where the given columns stand, from 0. None and 0 name no column."""
        found, width = [], max(map(len, [self.names, *self.body]))
        for column in (str(each) for each in columns if each is not None):
            if column.isdecimal() and int(column) <= width:
                found.append(int(column) - 1)
            elif column in self.names:
                found.append(self.names.index(column))
            elif alike := self.named(" ?".join(words(column).replace(" ", ""))):
                found.append(alike[0])
            else:
                raise self.refusal(f"there is no column {column!r}. Give a name or 1 to {width}")
        return [at for at in dict.fromkeys(found) if at >= 0]

    def name(self, at: int) -> Column:
        """How the user would give the column that stands `at` this place."""
        name = "".join(self.names[at : at + 1])
        return name if re.search(r"[^\W\d]", name) and self.names.count(name) == 1 else at + 1

    def choose(self, role: str, places: list[int]) -> list[int]:
        """The first of some columns, if the others pair off with it as a name does with a code."""
        for rival in places[1:]:
            rows = (row for row in self.body if len(row) > max(places) and row[rival])
            pairs = {(row[places[0]], row[rival]) for row in rows}
            sides = list(zip(*pairs, strict=True))
            is_namesake = words(self.names[rival]) == words(self.names[places[0]])
            differs = is_namesake and any(own != other for own, other in pairs)
            if differs or any(len(pairs) > 1.2 * len(set(side)) or "" in side for side in sides):
                names = map(self.name, (places[0], rival))
                ways = {f"it is {name!r}": self.options.naming({role: name}) for name in names}
                raise self.refusal(f"two columns could be the {role}", ways)
        return places[:1]

    def refusal(self, problem: str, ways: dict[str, dict[str, Any]] | None = None) -> InputError:
        """An error that shows three rows and, for each case in `ways`, the call that reads it."""
        lines = [f"In {self.source or 'the table'}, {problem}. It starts:"]
        lines += [f"    {str(row)[:100]}" for row in islice(filter(any, self.rows), 3)]
        given = {key: value for key, value in vars(self.options).items() if value not in (None, ())}
        function, command = self.options.CALLS
        file = "-" if self.source is STDIN else self.source
        is_typed = Path(sys.argv[0]).stem == "ppfm"  # then repeat the user's own command
        typed = sys.argv[1:] if is_typed else [command, file, *_as_options(given)]
        for case, change in (ways or {}).items():
            keywords = "".join(f", {key}={value!r}" for key, value in (given | change).items())
            shell = f"    ppfm {shlex.join([*typed, *_as_options(change)])}"
            python = f"    ppfm.{function}({repr(file) if file else 'data'}{keywords})"
            calls = [shell] if is_typed else [shell, python]
            lines += [f"If {case}:", *(calls if file else [python])]
        return InputError("\n".join(lines))

    def warn(self, message: str) -> None:
        # Without the folder, since messages end up in shared notebooks.
        log.warning(f"{Path(self.source).name or 'The table'}: {message}")

    def announce(self, layout: str, roles: dict[str, list[int]], counts: str) -> None:
        """Say in one line what was read."""
        parts = [f"{self.text.encoding or 'ASCII'} text", layout] if self.text else [layout]
        parts += [f"{role} column {self.name(at)!r}" for role in roles for at in roles[role]]
        log.info(f"Read {Path(self.source).name or 'the table'} ({', '.join(parts)}): {counts}.")

    def chunks(self, keep_footer: bool = False) -> Iterator[bytes]:
        """The text below the header, with an empty line for each repeat of the header."""
        *above, held = self.head.split(b"\n", self.top)
        titles = [row for row in self.rows[: self.top] if any(row) and row != self.names]
        if any(row[0][:1] not in ("#", "%") for row in titles) and self.options.header_rows is None:
            self.warn(f"{len(titles)} of the first {self.top} lines were left out as a title.")
        is_named = self.skips_repeats and any(name[:1].isalpha() for name in self.names)
        header = b"\n%b\n" % above[self.rows.index(self.names)] if is_named else None
        for chunk in chain(self.tail, [None]):
            if chunk and chunk.isspace():  # the last filled line stays held
                held += chunk
                continue
            if chunk is None and not keep_footer:
                before, mark, last = held.rstrip(b"\n").rpartition(b"\n")
                first = re.split(r'"?[,;\t]', last.decode().lstrip('"'))[0]
                if _FOOTER.fullmatch(last) and not any(first in row for row in self.body):
                    self.warn(f"the last line, {last.decode()[:60]!r}, was left out as a footer.")
                    held = before + mark
            yield (b"\n" + held).replace(header, b"\n\n")[1:] if header else held
            held = chunk or b""

    def strings(self, columns: list[int]) -> pd.DataFrame:
        """Some columns as stripped strings, named by their places and indexed by row."""
        if self.text:
            frame = self._parse(columns)
        else:
            frame = self.frame.iloc[:, columns].reset_index(drop=True)
            frame = frame.convert_dtypes().astype("string").fillna("")
        frame = frame.set_axis(columns, axis=1).apply(lambda cells: cells.astype(str).str.strip())
        frame.index += self.top + 1 if self.text else 1
        return frame[(frame != "").any(axis=1)]

    def _parse(self, columns: list[int]) -> pd.DataFrame:
        """pyarrow is three times as fast, but only pandas reads uneven rows and spaced quotes."""
        import pandas as pd

        mark, wanted = self.separator, list(map(str, columns))
        width = max(len(self.names or self.body[0]), max(columns) + 1)
        names = list(map(str, range(width)))
        # The added empty line shows whether a quotation mark in the last row is left open.
        text = read_whole(chain(self.chunks(), [b"\n"]), self.source)
        # Most programs that write tabs quote nothing, and then a quotation mark is just text.
        quoted = mark != "\t" or b'"' not in re.sub(_QUOTED_BY_TABS, b"", text)
        if mark != SPACE and not (quoted and b' "' in text):
            with suppress(ValueError):
                frame = _parse_even_rows(text, mark, quoted, names, wanted)
                if b'"' not in text or len(frame) == text.count(b"\n"):
                    return frame
        # One more column than the table has catches the rows that are too long.
        file = io.BytesIO(mark.join([*names, "more\n"]).encode() + text)
        how = {"sep": mark, "quoting": csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE}
        how |= {"skipinitialspace": True, "skip_blank_lines": False, "index_col": False}
        advice = 'Quote a cell that holds the separator, and double its marks ("12"" pizza")'
        try:
            frame = pd.read_csv(file, usecols=[*wanted, "more"], dtype=str, na_filter=False, **how)
        except pd.errors.ParserError as error:
            raise self.refusal(f"a quotation mark is never closed. {advice}") from error
        is_odd = frame.pop("more").str.strip() != ""
        for name in wanted:  # a stray quotation mark swallows rows
            is_odd |= frame[name].str.contains(f"\n(?:.*{re.escape(mark)}){{{width - 1}}}")
        if is_odd.any():
            raise self.refusal(f"row {self.top + 1 + is_odd.argmax():,} cannot be split. {advice}")
        return frame[wanted]


def _parse_even_rows(text: bytes, mark: str, quoted: bool, names: list, wanted: list) -> Any:
    """The wanted columns as a frame. A row that is too long or too short is a ValueError."""
    import pyarrow.csv

    return pyarrow.csv.read_csv(
        pyarrow.BufferReader(text),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=mark,
            quote_char='"' if quoted else False,
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, "string"), include_columns=wanted
        ),
    ).to_pandas()


def open_table(stream: Any, source: str, options: Options) -> Table:
    """Read the first rows from what `open_bytes` gives."""
    magic, mark = stream.peek(8), MARKS.get(options.separator or "", options.separator)
    if magic.startswith(b"PAR1\x15") or source.lower().endswith(".parquet"):
        return frame_table(_read_parquet(stream, source), source, options)
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):  # any other zip has been unpacked
        sheet = _sheet_as_csv(read_whole(blocks(stream), source), source, options.sheet)
        text, mark = Text(io.BytesIO(sheet), source, "utf-8"), ","
    elif options.sheet is not None:
        raise InputError(f"{source} is no Excel workbook, and has no sheets. Leave the sheet out.")
    else:
        text = Text(stream, source, options.encoding)
    tail, head, lines = iter(text), b"", []
    for chunk in tail:
        head += chunk
        # Excel may name the separator above the data, and SPMF its items.
        notes = re.match(rb'(?:(?:@|"?sep=).*\n)*+', head)[0].count(b"\n")  # type: ignore[index]
        wanted = notes + SAMPLE_ROWS + (options.header_rows or 0)
        lines = [line[:-1].decode() for line in islice(io.BytesIO(head), notes, wanted)]
        lines[:0] = ["#"] * notes
        if len(lines) == wanted or len(head) > 2**24:
            break
    is_csv = bool(re.search(r"(?i)\.[ct]sv(\.|$)", f"{source}.{getattr(stream, 'name', '')}"))
    is_csv &= vars(options).get("layout") != "fimi"
    is_tsv = ".tsv" in source.lower() and b"\t" in head
    mark = mark or ("\t" if is_tsv else find_separator(lines, is_csv))
    if mark == "::":  # the parsers split at one byte
        mark, lines = "\x1f", [line.replace("::", "\x1f") for line in lines]
        tail = (chunk.replace(b"::", b"\x1f") for chunk in chain([head], tail))
        head = next(tail)
    return Table(source, options, split_lines(lines, mark), mark, head, tail, text)


def frame_table(frame: pd.DataFrame, source: str, options: Options) -> Table:
    head = frame.head(SAMPLE_ROWS).astype(object)
    first = np.where(head.isna(), "", head).tolist()
    rows = [[str(whole(cell)).strip() for cell in row] for row in [frame.columns, *first]]
    return Table(source, options, rows, frame=frame)


def to_pandas(table: object) -> pd.DataFrame:
    """A pandas frame as it is, or a copy of a polars, Arrow or other table with an Arrow stream."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(table, pd.DataFrame):
        return table
    with suppress(pa.ArrowInvalid):  # a single column has a stream too
        if hasattr(table, "__arrow_c_stream__"):
            arrow = pa.table(table)
            for at, column in enumerate(arrow.columns):
                if "string_view>" in str(column.type):  # polars's lists, which Arrow cannot convert
                    arrow = arrow.set_column(at, arrow.column_names[at], [column.to_pylist()])
            return arrow.to_pandas(integer_object_nulls=True)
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


def find_separator(lines: Sequence[str], is_csv: bool) -> str:
    """The mark that most lines hold, or else white space. In a .csv file, names may hold spaces.

    >>> find_separator(["Sales, May", "tea;1,5", "jam;2"], True), find_separator(["a b"], False)
    (';', ' ')
    """
    text = re.sub(r'(?m)"[^"]*"|^[#%] .*', '"', "\n".join(lines))
    bare = text.split("\n")
    votes = {mark: sum(mark in line for line in bare) for mark in SEPARATORS if mark in text}
    best = max(votes, key=votes.__getitem__, default=",")
    spaced = [line for line in bare if SPACE in line.strip()]
    numbers = sum(map(bool, map(re.compile(r"[\d\s.e+]+").fullmatch, spaced)))
    is_rare = not is_csv and 10 * votes.get(best, 0) <= len(spaced)
    return SPACE if is_rare or numbers >= votes.get(best, 1) else best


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


def _read_parquet(stream: Any, source: str) -> pd.DataFrame:
    import pyarrow as pa
    from pyarrow import parquet

    content = pa.BufferReader(read_whole(blocks(stream), source))
    try:
        return to_pandas(parquet.ParquetFile(content).read())
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file ({error}). Save it again.") from error


def _sheet_as_csv(content: bytes, source: str, name: str | None) -> bytes:
    """A line for each row of a sheet, in which a formula gives its saved value."""
    typed = rows = _sheet_rows(content, source, name)
    if any(cell.data_type == "f" for cell in chain(*typed)):
        rows = _sheet_rows(content, source, name, data_only=True)
        for cell, saved in zip(chain(*typed), chain(*rows), strict=True):
            if cell.data_type == "f" and saved.value is None and saved.data_type == "n":
                raise InputError(
                    f"In {source}, the formula in cell {cell.coordinate} has no saved value. Open "
                    "the file in a spreadsheet program, and save it again."
                )
    text, width = io.StringIO(), max(map(len, rows), default=0)
    csv.writer(text).writerows([*map(_cell_text, row), *[""] * (width - len(row))] for row in rows)
    return text.getvalue().encode()


def _sheet_rows(content: bytes, source: str, name: str | None, **how: bool) -> list[tuple]:
    """The cells of the named sheet, or of the only one that shows data."""
    from openpyxl import load_workbook

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, never about values
            sheets = load_workbook(io.BytesIO(content), read_only=True, **how).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs declare too small a range
            shown = [each for each in sheets if each.sheet_state == "visible"]
            chosen = [each for each in shown if any(each.rows)] or sheets
            chosen = [each for each in chosen if not _NOTES.fullmatch(each.title)] or chosen
            if name is not None:
                chosen = [each for each in sheets if each.title.casefold() == name.casefold()]
            if len(chosen) == 1:
                return list(chosen[0].rows)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise InputError(f"{source} is damaged, old or locked. Save it as .xlsx or CSV.") from error
    titles = [each.title for each in chosen or sheets]
    raise InputError(f"{source} has the sheets {titles}. Give --sheet (sheet=).")


def _cell_text(cell: Any) -> str:
    text = "" if cell.value is None else re.sub("_x000D_\n?", "\n", str(whole(cell.value)))
    is_padded = text.isdigit() and not cell.number_format.strip("0")  # 000 shows 7 as 007
    return text.zfill(len(cell.number_format)) if is_padded else text


def report_rows(rows: pd.Series, source: str, what: str) -> None:
    """Count the marked rows on standard error, quoting none of them."""
    if count := int(rows.sum()):
        verb, first = "has" if count == 1 else "have", f"first: row {rows.idxmax()}"
        log.warning(f"{source}: {count:,} of {len(rows):,} rows {verb} {what} ({first}).")
