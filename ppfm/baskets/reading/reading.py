"""Opening a file of baskets."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.granules import Source
from ppfm.baskets.origin import Origin
from ppfm.baskets.reading import text
from ppfm.baskets.reading.encoding import (
    encode,
    from_codes,
    has_responses,
    placed,
    refuse_responses,
)
from ppfm.baskets.reading.hints import Column, Hints
from ppfm.baskets.reading.spelling import merge_letter_case, tidy, whole_numbers
from ppfm.errors import InputError
from ppfm.files import StrPath, open_bytes, read_text, read_whole, text_chunks
from ppfm.sheets import is_workbook, sheet_as_csv

_STORE, _PARQUET = b"ARROW1", b"PAR1\x15"


def read_baskets(
    path: StrPath | Any,
    layout: str | None = None,
    basket: Column | Sequence[Column] | None = None,
    item: Column | None = None,
    distortion: Distortion | None = None,
    *,
    ignore: Column | Iterable[Column] = (),
    header_rows: int | None = None,
    separator: str | None = None,
    missing: str | None = None,
    split: str | None = None,
    sheet: str | None = None,
) -> Baskets:
    """Open a .ppfm file, or read text, Excel, Parquet or a frame. "-" is standard input.

    The layout is found where it is plain. Otherwise the error names the keywords that settle it,
    which docs/basket-files.md explains. Columns are given by name, or by number from 1.
    `basket` may list several that together name a basket.
    `distortion` is for baskets that were randomised elsewhere; ppfm's own files know theirs.
    """
    hints = Hints(layout, basket, item, ignore, header_rows, separator, missing, split, sheet)
    # Noise can empty a basket, and dropping it would bias every estimate.
    hints = replace(hints, keep_blank=distortion is not None)
    if hasattr(path, "columns"):
        return Baskets.over(*encode(path, **vars(hints)), Origin().declared(distortion))
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path is a {type(path).__name__}. Give a file's name, or use Baskets.")
    is_input = os.fspath(path) == "-"
    file = None if is_input else Path(os.path.expanduser(path)).absolute()
    source = "standard input" if is_input else path
    Origin().declared(distortion)  # refuses a wrong one before a long read
    with open_bytes(path) as stream:
        magic = stream.peek(len(_STORE))
        if file and (file.suffix.lower() == ".ppfm" or magic.startswith(_STORE)):
            if type(stream) is io.BufferedReader and file.is_file():
                from ppfm.baskets import store  # pyarrow is slow to import

                return Baskets.over(*store.load(file, distortion))
            magic = _STORE
        if magic.startswith(_STORE):
            raise InputError(f"{source} holds a .ppfm file, which is read in place. Name the file.")
        try:
            return _read(stream, magic, source, Origin(file=file), hints, distortion)
        except InputError as error:
            raise error if str(source) in str(error) else placed(error, source) from None


def _read(
    stream: Any,
    magic: bytes,
    source: StrPath,
    origin: Origin,
    hints: Hints,
    distortion: Distortion | None,
) -> Baskets:
    if magic.startswith(_PARQUET) or Path(source).suffix.lower() == ".parquet":
        return _from_parquet(read_whole(stream, source), source, origin, hints, distortion)
    is_csv = bool(re.search(r"(?i)\.[ct]sv(\.|$)", f"{source}.{getattr(stream, 'name', '')}"))
    if is_workbook(magic):
        content = sheet_as_csv(read_whole(stream, source), source, hints.sheet)
        stream, hints = io.BufferedReader(io.BytesIO(content)), replace(hints, separator=",")
    elif hints.sheet is not None:
        raise InputError(f"{source} is no Excel workbook, and has no sheets. Leave sheet out.")
    chunks = text_chunks(stream, source)
    head = text.take_head(chunks)
    if b"ppfm" in head and has_responses(head.decode()):
        return _responses(_lines(chain([head], chunks)), source, origin, distortion)
    if re.search(r"(?i)\.tsv(\.|$)", str(source)) and b"\t" in head and hints.layout != "fimi":
        hints = replace(hints, separator=hints.separator or "\t")
    return _plain(text.parse(head, chunks, is_csv, hints), origin.declared(distortion), source)


def _from_parquet(
    content: bytes, source: StrPath, origin: Origin, hints: Hints, distortion: Distortion | None
) -> Baskets:
    from ppfm.baskets.reading.frames import encode_frame
    from ppfm.tables import read_parquet

    frame = read_parquet(content, source).to_pandas(integer_object_nulls=True)
    for _, column in frame.items():
        if column.dtype.kind == "O" and has_responses(str(column.head(10).tolist())):
            return _responses(column.dropna(), source, origin, distortion)
    items, rows = encode_frame(frame, hints)
    labels = whole_numbers([tidy(str(item)) for item in items])
    if not hints.keep_blank:
        labels = merge_letter_case(labels, rows.counts)
    encoded = from_codes(rows.starts, rows.codes, [label or None for label in labels])
    return _plain(encoded, origin.declared(distortion), source)


def _plain(encoded: tuple[tuple, Source], origin: Origin, source: StrPath) -> Baskets:
    refuse_responses(encoded[0], source)
    return Baskets.over(*encoded, origin)


def _responses(
    lines: Iterable[str], source: StrPath, origin: Origin, distortion: Distortion | None
) -> Baskets:
    from ppfm.baskets import responses

    return Baskets.over(*responses.read(lines, source, origin, distortion))


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    return (line for chunk in chunks for line in chunk.decode().split("\n")[:-1])


def read_catalogue(path: StrPath) -> list[str]:
    """The items of a file that has one on each line, quoted or not."""
    # A spreadsheet ends each line in separators once a cell beside the list has been touched.
    lines = (tidy(line.rstrip(",;\t ")) for line in read_text(path).splitlines())
    return [
        line[1:-1].replace('""', '"') if re.fullmatch(r'".*"', line) else line
        for line in lines
        if line
    ]
