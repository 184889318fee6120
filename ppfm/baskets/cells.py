"""Text split into rows of cells, each cell held as the number of its label."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ppfm.baskets import layouts
from ppfm.baskets.encoding import Encoded, factorise, from_codes
from ppfm.baskets.sources import starts_of
from ppfm.baskets.spelling import tidy, whole_numbers
from ppfm.compiled import in_threads
from ppfm.errors import InputError

_LINES_A_TASK = 20_000


class Cells(NamedTuple):
    """Row i is `labels[raw[starts[i]:starts[i + 1]]]`. Two numbers may have the same label."""

    starts: np.ndarray
    raw: np.ndarray
    labels: list[str]

    def below(self, row: int) -> "Cells":
        return Cells(
            self.starts[row:] - self.starts[row], self.raw[self.starts[row] :], self.labels
        )

    def column(self, at: int) -> np.ndarray:
        """One number a row, the same for equal labels. A blank or missing cell is -1."""
        first = {"": -1}
        merged = np.array([first.setdefault(label, n) for n, label in enumerate(self.labels)])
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
        return from_codes(self.starts, self.raw, whole_numbers(labels))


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
