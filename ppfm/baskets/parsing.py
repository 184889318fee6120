"""Text into a catalogue and rows, with a parser for each layout."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppfm.baskets import layouts
from ppfm.baskets.encoding import Encoded, distinct, factorise, from_codes, from_pairs
from ppfm.baskets.layouts import Sample
from ppfm.baskets.rows import Rows
from ppfm.baskets.sources import starts_of
from ppfm.baskets.spelling import tidy
from ppfm.compiled import in_threads
from ppfm.errors import InputError
from ppfm.tables import name_key

Column = str | int | None

_LINES_A_TASK = 20_000


class Cells(NamedTuple):
    """Row i is `labels[raw[starts[i]:starts[i + 1]]]`. Two numbers may have the same label."""

    starts: np.ndarray
    raw: np.ndarray
    labels: list[str]

    def row(self, at: int) -> list[str]:
        return [self.labels[number] for number in self.raw[self.starts[at] : self.starts[at + 1]]]

    def below(self, row: int) -> "Cells":
        return Cells(
            self.starts[row:] - self.starts[row], self.raw[self.starts[row] :], self.labels
        )

    def column(self, at: int) -> np.ndarray:
        """One number a row, the same for equal labels. A blank or missing cell is -1."""
        first = {label: number for number, label in reversed(list(enumerate(self.labels)))} | {
            "": -1
        }
        merged = np.array([first[label] for label in self.labels])
        has_it = np.diff(self.starts) > at
        numbers = np.full(len(has_it), -1)
        numbers[has_it] = merged[self.raw[self.starts[:-1][has_it] + at]]
        return numbers

    def blank(self, columns: Sequence[int]) -> "Cells":
        raw = self.raw.copy()
        for at in columns:
            raw[self.starts[:-1][np.diff(self.starts) > at] + at] = len(self.labels)
        return Cells(self.starts, raw, [*self.labels, ""])

    def filled_rows(self) -> np.ndarray:
        is_filled = np.array([label != "" for label in self.labels], bool)
        return np.flatnonzero(np.diff(starts_of(is_filled[self.raw])[self.starts]))

    def encode(self) -> Encoded:
        used = np.zeros(len(self.labels), bool)
        used[self.raw] = True
        labels = [
            label if label and is_used else None
            for label, is_used in zip(self.labels, used, strict=True)
        ]
        return from_codes(self.starts, self.raw, labels)


def split_words(text: str) -> Cells:
    """Lines of words. Comment lines are left out, and SPMF's @ITEM lines name the numbers."""
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").values
    lines = lines[:-1] if text.endswith("\n") else lines
    is_comment = pc.is_in(pc.utf8_slice_codeunits(lines, 0, 1), pa.array(layouts.COMMENT_MARKS))
    names = {}
    if is_comment.true_count:
        names = dict(
            re.findall(
                r"^@ITEM=(\S+?)=(.*\S)", "\n".join(lines.filter(is_comment).to_pylist()), re.M
            )
        )
        lines = lines.filter(pc.invert(is_comment))

    def split(first: int) -> tuple[np.ndarray, pa.DictionaryArray]:
        words = pc.utf8_split_whitespace(lines[first : first + _LINES_A_TASK])
        return np.diff(words.offsets.to_numpy()), words.flatten().dictionary_encode()

    lengths, parts = zip(*in_threads(split, range(0, len(lines) + 1, _LINES_A_TASK)), strict=True)
    words = pa.chunked_array(parts).unify_dictionaries()
    raw = np.concatenate([part.indices.to_numpy() for part in words.chunks])
    labels = [tidy(names.get(word, word)) for word in words.chunk(0).dictionary.to_pylist()]
    return Cells(starts_of(np.concatenate(lengths)), raw, labels)


def split_delimited(text: str, mark: str) -> Cells:
    reader = csv.reader(io.StringIO(text), delimiter=mark, skipinitialspace=True, strict=True)
    ended = 0

    def rows() -> Iterator[list[str]]:
        nonlocal ended
        for row in reader:
            yield row
            ended = reader.line_num

    try:
        starts, raw, labels = factorise(rows())
    except csv.Error as error:
        raise InputError(
            f"line {ended + 1} cannot be split ({error}). Close or remove its quotation marks, "
            'or quote the whole cell and double them ("12"" pizza").'
        ) from error
    return Cells(starts, raw, list(map(tidy, labels)))


def basket_a_row(cells: Cells, sample: Sample, basket: Column) -> Encoded:
    """Items across each row, perhaps under a title or "Item 1, Item 2..." or after a basket id."""
    if (at := layouts.ragged_header(sample)) is not None:
        others = [j for j, name in enumerate(sample[at]) if not layouts.is_numbered_item(name)]
        cells = cells.below(at + 1).blank(others)
    elif _has_title(cells, sample):
        cells = cells.below(1)
    elif basket is None and _has_ids(cells):
        raise InputError(
            "its first column looks like basket ids, since each value is used once. To leave it "
            "out, give 1 as the basket's column (--basket 1; basket=1 in Python)."
        )
    if broken := next((label for label in cells.labels if "\n" in label), None):
        raise InputError(f"the item {broken[:40]!r}… spans lines. Close its quotation mark.")
    if basket is not None and at is None:
        cells = cells.blank([_column(basket, [], max(map(len, sample)))])
    return cells.encode()


def _has_title(cells: Cells, sample: Sample) -> bool:
    """A lone cell above an empty row, whose text no other cell has, and with no gaps below."""
    gaps = [not any(row) for row in sample]
    if len(gaps) < 4 or not gaps[1] or gaps[3] or sum(map(bool, sample[0])) != 1:
        return False
    title = max(sample[0])
    numbers = [number for number, label in enumerate(cells.labels) if label == title]
    return not title.isdigit() and np.isin(cells.raw, numbers).sum() == 1


def _has_ids(cells: Cells) -> bool:
    firsts = cells.raw[cells.starts[:-1][np.diff(cells.starts) > 0]]
    if not 20 <= len(firsts) <= len(cells.labels) < (len(firsts) + len(cells.raw)) / 2:
        return False
    uses = np.bincount(cells.raw)[firsts]
    return bool(np.all(uses == 1))


def purchase_a_row(cells: Cells, sample: Sample, basket: Column, item: Column) -> Encoded:
    top = layouts.first_full_row(sample)
    header = [name_key(name) for name in sample[top]]
    named = [
        name_key(each) for each in (basket, item) if each is not None and not str(each).isdigit()
    ]
    has_header = bool(set(header) & {*layouts.BASKET_NAMES, *layouts.ITEM_NAMES, *named})
    places = []
    for role, given, usual in [
        ("basket", basket, layouts.BASKET_NAMES),
        ("item", item, layouts.ITEM_NAMES),
    ]:
        chosen = next((name for name in usual if name in header), None) if given is None else given
        if chosen is None:
            raise InputError(
                f"name or number the {role}'s column. The first row is {list(sample[top])}."
            )
        places.append(_column(chosen, sample[top], len(header)))
    if places[0] == places[1]:
        raise InputError("the basket and the item are the same column. Name two.")
    ids, items = (cells.below(top).column(at) for at in places)
    is_data = (ids != ids[0]) | (items != items[0]) if has_header else np.ones(len(ids), bool)
    if len(orphans := np.flatnonzero((ids < 0) & (items >= 0))):
        raise InputError(
            f"row {top + orphans[0] + 1} has an item but no basket. Fill in its basket."
        )
    is_data &= items >= 0
    baskets, numbers = np.unique(ids[is_data], return_inverse=True)
    if len(baskets) == is_data.sum() > 1:
        raise InputError(
            f"no basket has two rows, so column {places[0] + 1} cannot group purchases. Name the "
            "basket's column, or give each item a cell of its own and use the layout 'ragged'."
        )
    return Cells(*from_pairs(numbers, items[is_data], len(baskets)), cells.labels).encode()


def item_a_column(cells: Cells, sample: Sample, basket: Column) -> Encoded:
    """Flags or quantities. Without a header, the items are the columns' numbers from 1."""
    values = np.array([_quantity(label) for label in cells.labels])
    top = next(at for at, row in enumerate(sample) if any(row))
    if any(np.isnan(_quantity(cell)) for cell in sample[top]):
        top = layouts.first_full_row(sample)
    first = list(sample[top])
    has_header = not first[0] or any(
        cell.lower() not in layouts.YES | layouts.NO and np.isnan(_quantity(cell))
        for cell in first[1:]
    )
    # pandas heads the columns of an unnamed frame 0, 1, 2...
    has_header |= len(first) > 2 and first[-3:] in (
        [str(j + k) for k in range(3)] for j in range(max(len(first) - 4, 0), len(first))
    )
    names = first if has_header else [str(number + 1) for number in range(len(first))]
    cells = cells.below(top + has_header)
    rows = cells.filled_rows()
    if len(odd := rows[np.diff(cells.starts)[rows] != len(names)]):
        raise InputError(
            f"row {top + has_header + odd[0] + 1} is not {len(names)} cells wide. Mend it."
        )
    grid = cells.raw[cells.starts[rows, None] + np.arange(len(names))]
    are_ids = (
        not names[0]
        or name_key(names[0]) in layouts.BASKET_NAMES
        or 2 < len(rows) == len(np.unique(grid[:, 0]))
    )
    skipped = _column(basket, names, len(names)) if basket is not None else 0 if are_ids else None
    columns = [at for at in range(len(names)) if at != skipped]
    grid = grid[:, columns]
    if len(bad := np.argwhere(np.isnan(values)[grid])):
        row, at = bad[0]
        raise InputError(
            f"row {top + has_header + rows[row] + 1} has {cells.labels[grid[row, at]]!r} under "
            f"{names[columns[at]]!r}. A matrix holds quantities, or true and false."
        )
    baskets, codes = np.nonzero((values > 0)[grid])
    return distinct(names[at] for at in columns), Rows(
        *from_pairs(baskets, codes, len(rows)), len(columns)
    )


def _quantity(label: str) -> float:
    if label.lower() in layouts.YES | layouts.NO:
        return float(label.lower() in layouts.YES)
    return (
        float(label.replace(",", "."))
        if re.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?", label)
        else np.nan
    )


def _column(given: str | int, header: Sequence[str], width: int) -> int:
    keys = [name_key(name) for name in header]
    if str(given).isdigit() and 1 <= int(given) <= width:
        return int(given) - 1
    if name_key(given) in keys:
        return keys.index(name_key(given))
    found = f"one of {list(header)}, or " if header else ""
    raise InputError(f"it has no column {given!r}. Give {found}a number from 1 to {width}.")
