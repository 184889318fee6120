"""Text split into rows of cells, a chunk at a time, each cell held as the number of its label."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ppfm.baskets.granules import starts_of
from ppfm.errors import InputError
from ppfm.kernels import kernel
from ppfm.tables import SPACE

BLANK, SKIPPED = -1, -2  # an empty cell, and a filled one in a column that is not wanted
MAX_QUOTED_BYTES = 2**22

_LF, _QUOTE, _GAP = 10, 34, 32
_FIRST_SLOTS = 2**13


def tidy(label: str) -> str:
    """A label without stray spaces, and with its accents composed."""
    return re.sub(r"[^\S\n]+", " ", unicodedata.normalize("NFC", label)).strip()


def tidy_all(labels: list[str]) -> list[str]:
    return list(map(tidy, labels)) if re.search(r"[^!-~]", "".join(labels)) else labels


class Cells(NamedTuple):
    """Row i holds `raw[starts[i]:starts[i + 1]]`, and is row `first + i` of its source."""

    starts: np.ndarray
    raw: np.ndarray
    first: int = 1

    @classmethod
    def grouped(cls, rows: np.ndarray, raw: np.ndarray, length: int) -> "Cells":
        """`length` rows, from the row and the number of each cell."""
        starts = starts_of(np.bincount(rows, minlength=length))
        return cls(starts, raw[np.argsort(rows, kind="stable")].astype(np.int32))

    def column(self, at: int) -> np.ndarray:
        has_it = np.diff(self.starts) > at
        numbers = np.full(len(has_it), BLANK, np.int32)
        numbers[has_it] = self.raw[self.starts[:-1][has_it] + at]
        return numbers

    def take_column(self, at: int) -> np.ndarray:
        """A column, whose cells become blank."""
        numbers = self.column(at)
        self.raw[self.starts[:-1][numbers != BLANK] + at] = BLANK
        return numbers

    def only(self, is_kept: np.ndarray) -> "Cells":
        """The same rows with just some of their cells."""
        if is_kept.all():
            return self
        places = np.flatnonzero(is_kept)
        return Cells(np.searchsorted(places, self.starts), self.raw[places], self.first)


class Tokenizer:
    """Splits the chunks of one text. `labels` grows as it goes; two numbers may share a label.

    `wanted` has a flag for each column, and its last flag holds for all further ones. Cells that
    read `missing` are blank, unless quoted: R writes a gap as NA, and the label as "NA".
    """

    def __init__(self, source: str, separator: str, wanted: Iterable[bool], missing: str) -> None:
        self.labels: list[str] = []
        self._source, self._is_words = source, separator == SPACE
        self._missing, self._wanted = missing, np.array(wanted, bool)
        self._is_end = np.zeros(256, np.uint8)
        self._is_end[list(b"\n" + (b" \t" if self._is_words else separator.encode()))] = 1
        self._blanks: list[int] = []
        # A hash table of (key, number), and the labels' bytes, each followed by a NUL.
        self._table = np.zeros((_FIRST_SLOTS, 2), np.uint64)
        self._heap, self._heap_starts = np.zeros(0, np.uint8), np.zeros(_FIRST_SLOTS, np.int64)

    def split(self, chunks: Iterable[bytes], line: int = 1) -> Iterator[Cells]:
        """The cells of UTF-8 chunks that end in LF and hold no NUL. The first is at `line`.

        Each chunk's arrays are reused once the next is asked for, since fresh memory is slow.
        """
        self._line = self._row = line
        rest, pending = b"", None
        buffers = np.empty((2, 0), np.int32)
        # One thread numbers a chunk's cells, while this one finds the ends of the next chunk's.
        with ThreadPoolExecutor(1) as pool:
            for turn, chunk in enumerate(chunks):
                text = rest + chunk
                if buffers.shape[1] <= 3 * len(text):  # each byte may end a cell and a row
                    buffers = np.empty((2, 4 * len(text) + 1), np.int32)
                find_ends = _quoted_ends if b'"' in text else _plain_ends
                count = find_ends(np.frombuffer(text, np.uint8), self._is_end, buffers[turn % 2])
                ends, raw, starts = np.split(buffers[turn % 2], [count, 2 * count])
                size = ends[-1] + 1 if count else 0
                rest = text[size:]  # a row whose quotes are still open
                done = pending and pending.result()
                pending = pool.submit(self._number, text[:size], ends, raw, starts)
                if done:
                    yield done
                if len(rest) > MAX_QUOTED_BYTES:
                    break
            if pending:
                yield pending.result()
        if rest:
            raise InputError(
                f"Line {self._line:,} of {self._source} cannot be split. Close or remove its "
                'quotation marks, or quote the whole cell and double them ("12"" pizza").'
            )

    def _number(self, text: bytes, ends: np.ndarray, raw: np.ndarray, starts: np.ndarray) -> Cells:
        known = len(self.labels)
        used = self._heap_starts[known]
        if used + len(text) > len(self._heap):
            heap, self._heap = self._heap, np.empty(2 * (used + len(text)), np.uint8)
            self._heap[:used] = heap[:used]
        known, rows = self._look_up(text, ends, self._wanted, known, raw, starts)
        while rows < 0:
            self._grow_table(known)
            known, rows = self._look_up(text, ends, self._wanted, known, raw, starts)
        self._add_labels(self._heap[used : self._heap_starts[known]].tobytes().decode())
        cells = Cells(starts[: rows + 1], raw[: starts[rows]], self._row)
        if self._blanks:
            cells.raw[np.isin(cells.raw, self._blanks)] = BLANK
        self._row += rows
        self._line += text.count(b"\n") if b'"' in text else rows
        return cells

    def _look_up(
        self, text: bytes, ends: np.ndarray, wanted: np.ndarray, known: int, *out: np.ndarray
    ) -> tuple[int, int]:
        padded = np.frombuffer(text + bytes(16), np.uint8)
        words = np.ndarray(len(text) + 8, "<u8", padded, strides=(1,))  # one starts at every byte
        lookup = self._table, self._heap, self._heap_starts
        return _number_cells((padded, words, ends), wanted, self._is_words, lookup, known, out)

    def _grow_table(self, known: int) -> None:
        """The heap is a text of all the labels in order, so splitting it fills a new table."""
        text = self._heap[: self._heap_starts[known]].tobytes()
        if len(text) >= 2**30:
            raise InputError(f"The different labels of {self._source} take over 1 GiB, the limit.")
        ends = (self._heap_starts[1 : known + 1] - 1).astype(np.int32)
        self._table = np.zeros((4 * len(self._table), 2), np.uint64)
        self._heap_starts = np.zeros(len(self._table), np.int64)
        self._look_up(text, ends, np.ones(1, bool), 0, *np.empty((2, known), np.int32))

    def _add_labels(self, text: str) -> None:
        written = text.split("\0")[:-1]
        labels = tidy_all(list(map(_unquoted, written)) if '"' in text else written)
        if "" in labels or self._missing in labels:
            for at, label in enumerate(labels):
                if not label or (label == self._missing and '"NA"' not in written[at]):
                    self._blanks.append(len(self.labels) + at)
                    labels[at] = ""
        self.labels += labels


def _unquoted(cell: str) -> str:
    cell = cell.strip(" ")
    return cell[1:-1].replace('""', '"') if cell.startswith('"') else cell


@kernel
def _plain_ends(text: np.ndarray, is_end: np.ndarray, ends: np.ndarray) -> int:
    count = np.uint64(0)
    for at in range(np.uint64(len(text))):  # no branch, since cells' lengths cannot be predicted
        ends[count] = at
        count += is_end[text[at]]
    return np.int64(count)  # type: ignore[return-value]


@kernel
def _quoted_ends(text: np.ndarray, is_end: np.ndarray, ends: np.ndarray) -> int:
    """Stops before a row whose quotes do not close at the end of a cell. `text` ends in LF."""
    at = count = in_whole_rows = 0
    while at < len(text):
        while text[at] == _GAP and not is_end[_GAP]:
            at += 1
        if text[at] == _QUOTE:
            while text[at] == _QUOTE:  # a doubled quote closes, and opens again
                at += 1
                while text[at] != _QUOTE:
                    at += 1
                    if at == len(text):
                        return in_whole_rows
                at += 1
            while text[at] == _GAP and not is_end[_GAP]:
                at += 1
            if not is_end[text[at]]:
                return in_whole_rows
        while not is_end[text[at]]:
            at += 1
        ends[count] = at
        count += 1
        if text[at] == _LF:
            in_whole_rows = count
        at += 1
    return in_whole_rows


@kernel
def _number_cells(
    chunk: tuple, wanted: np.ndarray, skip_empty: bool, lookup: tuple, known: int, out: tuple
) -> tuple[int, int]:
    """Returns the count of labels, and that of rows, which is -1 if the table became half full."""
    text, words, ends = chunk
    table, heap, heap_starts = lookup
    raw, starts = out
    u = np.uint64  # unsigned indexes spare a test for negative ones
    zero, one, mask, mix = u(0), u(1), u(len(table) - 1), u(0x9E3779B97F4A7C15)
    start, cells, rows, row_start, last = zero, zero, zero, zero, u(len(wanted) - 1)
    starts[0] = 0
    for index in range(u(len(ends))):
        end = u(ends[index])
        size = end - start
        number: Any = BLANK
        if size and wanted[min(cells - row_start, last)]:
            if size < u(8):  # its own bytes are its key
                key = words[start] & ((one << (size << u(3))) - one)
            else:
                key = words[end - u(8)]
                for at in range(start, end - u(7), u(8)):
                    key = (key * mix + words[at]) ^ (key >> u(29))
                key |= one << u(63)
            slot = (((key ^ (key >> u(32))) * mix) >> u(32)) & mask
            while True:
                if table[slot, 0] == key:
                    number = np.int64(table[slot, 1])
                    if size < u(8):
                        break
                    held = u(heap_starts[number])
                    same = zero
                    while same < size and heap[held + same] == text[start + same]:
                        same += one
                    if same == size and not heap[held + size]:
                        break
                elif not table[slot, 0]:
                    if 2 * known >= len(table):
                        return known, -1
                    held = u(heap_starts[known])
                    for at in range(size):
                        heap[held + at] = text[start + at]
                    heap[held + size] = 0
                    table[slot, 0], table[slot, 1], number = key, known, known
                    known += 1
                    heap_starts[known] = held + size + one
                    break
                slot = (slot + one) & mask
        elif size:
            for at in range(start, end):
                if text[at] != _GAP and text[at] != _QUOTE:
                    number = SKIPPED
                    break
        if size or not skip_empty:
            raw[cells] = number
            cells += one
        if text[end] == _LF:
            rows += one
            starts[rows] = row_start = cells
        start = end + one
    return known, np.int64(rows)  # type: ignore[return-value]
