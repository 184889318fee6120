"""Rows of numbered labels, kept in memory or in a temporary file, and the labels' catalogue."""

import io
import itertools
import re
import tempfile
import threading
import weakref
from array import array
from collections.abc import Hashable, Iterable, Iterator, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ppfm.baskets import granules
from ppfm.baskets.granules import Source
from ppfm.baskets.reading.tokenizer import Cells, tidy
from ppfm.baskets.rows import RowBlock, Rows
from ppfm.errors import InputError

MAX_BYTES_IN_MEMORY = 2**28

_NUMBERS_A_READ = 2**22


def canonical(label: Hashable) -> Hashable:
    """What all spellings of one item share. It depends on that label alone, and on no other data.

    A code, which has a digit or under three characters, keeps its case: 85123A may not be 85123a.

    >>> canonical(" Green  Tea"), canonical("85123A"), canonical("7.0"), canonical(7)
    ('green tea', '85123A', '7', 7)
    """
    if not isinstance(label, str):
        return label
    text = tidy(label)
    if len(text) > 2 and not any(map(str.isdigit, text)):
        return text.casefold()
    return re.sub(r"^(\d+)\.0+$", r"\1", text)


def is_padding(label: Any) -> bool:
    is_nan = isinstance(label, float | np.floating) and label != label
    return label is None or is_nan or type(label).__name__ in ("NAType", "NaTType")


class Numbering(dict):
    """Gives each new label the next number."""

    def __missing__(self, label: Hashable) -> int:
        return self.setdefault(label, len(self))

    def cells(self, rows: Iterable[Iterable[Hashable]]) -> Cells:
        """Lists of labels as rows of their numbers."""
        raw: list[int] = []
        starts, number_of = array("q", [0]), self.__getitem__
        for row in rows:
            try:
                if type(row) is not list and isinstance(row, str | bytes | dict):
                    raise TypeError(f"it is a {type(row).__name__}")
                raw += map(number_of, row.tolist() if type(row) is np.ndarray else row)
            except TypeError as error:
                if not is_padding(row):
                    raise InputError(
                        f"Basket {len(starts)} is not a list of items ({error}). Give each as a "
                        "list of strings or numbers, or give split=',' for strings that list items."
                    ) from error
            starts.append(len(raw))
        return Cells(np.asarray(starts), np.fromiter(raw, np.int32, len(raw)))


def catalogue_of(labels: Sequence[Any], blank: Any = None) -> tuple[tuple, np.ndarray]:
    """The different labels, and the place of each label among them, which is -1 for `blank`."""
    different = dict.fromkeys(labels)
    different.pop(blank, None)
    # Sorted, because the order of first appearance would give the first baskets away.
    if {*map(type, different)} == {str} and all(map(str.isdigit, different)):
        items = tuple(sorted(sorted(different), key=len))  # the same order, found faster
    else:
        items = tuple(sorted(different, key=_natural_order))
    code_of = dict(zip(items, itertools.count())) | {blank: -1}
    return items, np.fromiter(map(code_of.__getitem__, labels), np.int32, len(labels))


def _natural_order(label: Any) -> tuple[int, Any, str]:
    if isinstance(label, str):
        return (1, len(label), label) if label.isdigit() else (2, 0, label)
    return (0, label, "") if isinstance(label, Real) else (3, 0, repr(label))


class Tape:
    """An array that grows at its end. Past `room` bytes it moves to a file without a name."""

    def __init__(self, dtype: type, room: int) -> None:
        self.dtype, self.length, self.on_disk = np.dtype(dtype), 0, False
        self._file: Any = io.BytesIO()
        self._room, self._lock = room, threading.Lock()

    def append(self, part: np.ndarray) -> None:
        self.length += len(part)
        try:
            if not self.on_disk and self.length * self.dtype.itemsize > self._room:
                held, self._file = self._file, tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
                self._file.write(held.getbuffer())
                self.on_disk = True
            self._file.write(np.ascontiguousarray(part, self.dtype).data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"The baskets do not fit in {tempfile.gettempdir()} ({error.strerror}). Set TMPDIR "
                "to a folder with as much room as the text takes unpacked."
            ) from error

    def read(self, start: int, stop: int) -> np.ndarray:
        """A copy, since the pages of a mapped file would count as memory."""
        part = np.empty(min(stop, self.length) - start, self.dtype)
        with self._lock:
            self._file.seek(start * part.itemsize)
            self._file.readinto(part.data)
        return part

    def view(self) -> np.ndarray:
        return np.frombuffer(self._file.getbuffer(), self.dtype)


class Spool:
    """Rows of numbers, kept until all their labels are known."""

    def __init__(self) -> None:
        self.raw = Tape(np.uint16, MAX_BYTES_IN_MEMORY)
        self.starts = Tape(np.int64, MAX_BYTES_IN_MEMORY // 4)
        self.starts.append(np.zeros(1, np.int64))
        self._latest = threading.local()  # the block that each thread read last

    def add(self, starts: np.ndarray, raw: np.ndarray) -> None:
        if self.raw.dtype == np.uint16 and raw.max(initial=0) >= 2**16:
            wider = Tape(np.int32, MAX_BYTES_IN_MEMORY)
            for part in self._parts():
                wider.append(part)
            self.raw = wider
        self.starts.append(starts[1:].astype(np.int64) + self.raw.length)
        self.raw.append(raw)

    def counts(self, labels: int) -> np.ndarray:
        """How many cells hold each number."""
        counts = (np.bincount(part, minlength=labels) for part in self._parts())
        return sum(counts, np.zeros(labels, np.int64))

    def _parts(self) -> Iterator[np.ndarray]:
        for start in range(0, self.raw.length, _NUMBERS_A_READ):
            yield self.raw.read(start, start + _NUMBERS_A_READ)

    def source(self, recode: np.ndarray, width: int) -> Source:
        """The baskets of the codes `recode[raw]`. It uses the spool up."""
        if not (self.raw.on_disk or self.starts.on_disk):
            return Rows.recoded(self.starts.view(), self.raw.view(), recode, width)
        self._recode, self._width, self._block_size = recode, width, granules.BLOCK_SIZE
        return Source(self.starts.length - 1, width, self._block_size, self._block, on_disk=True)

    def _block(self, block: int) -> RowBlock:
        if getattr(self._latest, "block", None) != block:
            starts = self.starts.read(block * self._block_size, (block + 1) * self._block_size + 1)
            raw = self.raw.read(starts[0], starts[-1])
            self._latest.rows = Rows.recoded(starts - starts[0], raw, self._recode, self._width)
            self._latest.block = block
        return RowBlock(self._latest.rows.starts, self._latest.rows.codes)

    def __reduce__(self) -> Any:
        raise InputError(
            "These baskets lie in a temporary file that no other process can open. Store them "
            "first, with `ppfm convert` or `.save`, and open the .ppfm file."
        )
