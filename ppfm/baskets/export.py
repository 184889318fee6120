"""Writing tables of itemsets or rules as CSV, JSON and Parquet."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ppfm.baskets.lattice import SET_COLUMNS, Lattice, Table
from ppfm.errors import InputError
from ppfm.files import StrPath, atomic

_ROWS_AT_A_TIME = 2**17
_OTHER_FORMATS = {".bz2", ".gz", ".ods", ".ppfm", ".xls", ".xlsx", ".xz", ".zip"}


def format_of(path: StrPath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise InputError(f"Cannot write results as {suffix}. Name a .csv, .json or .parquet file.")
    return suffix[1:] if suffix in (".json", ".parquet") else "csv"


def save(lattice: Lattice, table: Table, path: StrPath, form: str) -> None:
    with atomic(path) as scratch, scratch.open("wb") as file:
        WRITERS[form](lattice, table, file)


def write_csv(lattice: Lattice, table: Table, file: BinaryIO) -> None:
    """An itemset is a JSON list, which keeps any label whole and is never taken for a formula."""
    # Where ; parts the cells, a spreadsheet would start a new one inside the list.
    labels = [re.sub(r";(?=\s*[-+=@])", r"\\u003b", label) for label in _as_json(lattice)]
    labels = [label.replace('"', '""') for label in labels]
    file.write(f"{','.join(table)}\n".encode())
    for rows in _as_text(lattice, table, labels, '"[{}]"', "inf"):
        file.write(("\n".join(map(",".join, rows)) + "\n").encode())


def write_json(lattice: Lattice, table: Table, file: BinaryIO) -> None:
    """A list with an object a row. JSON has no infinity, so that is null."""
    row = "\n{" + ", ".join(f'"{name}": %s' for name in table) + "}"
    file.write(b"[")
    for at, rows in enumerate(_as_text(lattice, table, _as_json(lattice), "[{}]", "null")):
        file.write(("," * bool(at) + ",".join(map(row.__mod__, rows))).encode())
    file.write(b"\n]\n")


def write_parquet(lattice: Lattice, table: Table, file: BinaryIO) -> None:
    """An itemset is a list: of whole numbers if every label is one, and otherwise of text."""
    import pyarrow as pa
    import pyarrow.parquet

    names = [_plain(label) for label in lattice.labels()]
    whole = bool(names) and all(type(name) is int and abs(name) < 2**63 for name in names)
    labels = pa.array(names) if whole else pa.array(map(str, names), pa.string())

    def lists(rows: np.ndarray) -> pa.Array:
        places, parts = [], []
        for place, ranks in _in_catalogue_order(lattice, rows):
            starts = np.arange(len(ranks) + 1) * ranks.shape[1]
            parts.append(pa.ListArray.from_arrays(starts, labels.take(ranks.ravel())))
            places.append(place)
        return pa.concat_arrays(parts).take(np.argsort(np.concatenate(places)))

    columns = {name: lists(each) if name in SET_COLUMNS else each for name, each in table.items()}
    pyarrow.parquet.write_table(pa.table(columns), file)


WRITERS = {"csv": write_csv, "json": write_json, "parquet": write_parquet}


def _as_text(
    lattice: Lattice, table: Table, labels: list[str], around: str, infinity: str
) -> Iterator[Iterator[tuple[str, ...]]]:
    """The table's rows as cells of text, many at a time."""
    spelt = np.array(labels, object)

    def cells(name: str, column: np.ndarray) -> list[str]:
        values, where = np.unique(column, return_inverse=True)  # most values repeat
        texts = np.empty(len(values), object)
        if name in SET_COLUMNS:
            for places, ranks in _in_catalogue_order(lattice, values):
                members = zip(*spelt[ranks.T].tolist(), strict=True)
                texts[places] = list(map(around.format, map(", ".join, members)))
        else:
            texts[:] = list(map(repr, values.tolist()))
            texts[np.isinf(values)] = infinity
        return texts[where].tolist()

    for first in range(0, len(table["support"]), _ROWS_AT_A_TIME):
        part = slice(first, first + _ROWS_AT_A_TIME)
        yield zip(*(cells(name, column[part]) for name, column in table.items()), strict=True)


def _in_catalogue_order(lattice: Lattice, rows: np.ndarray) -> Iterator[tuple[Any, np.ndarray]]:
    by_code = np.argsort(lattice.code_of_rank)
    place_of_rank = np.argsort(by_code).astype(np.int32)
    for places, ranks in lattice.by_size(rows):
        yield places, by_code[np.sort(place_of_rank[ranks])]


def _as_json(lattice: Lattice) -> list[str]:
    return [json.dumps(label, ensure_ascii=False, default=_plain) for label in lattice.labels()]


def _plain(label: Any) -> Any:
    if isinstance(label, np.number | np.bool_):
        return label.item()
    return label if isinstance(label, int) else str(label)
