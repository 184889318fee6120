"""The first rows of a table, and the plan that is drawn from them for reading it all."""

from collections.abc import Collection
from typing import NamedTuple

from ppfm.dialects import Sample

SAMPLE_ROWS = 100
MOST_TITLE_ROWS = 5
ENOUGH_ROWS = 10  # to tell a table from baskets that happen to be of one size


class Head(NamedTuple):
    rows: Sample  # one for each line
    is_delimited: bool = True  # and not just spaced
    is_frame: bool = False  # so that its first row is the columns' names
    text: bytes = b""  # what the rows came from, and more


class Plan(NamedTuple):
    layout: str  # "ragged" stands for "fimi" too
    top: int  # how many rows stand above the data
    wanted: list[bool]  # for each column; the last flag holds for all further ones
    names: tuple[str, ...] = ()  # of the columns, in a matrix or the long layout
    keys: tuple[int, ...] = ()  # in the long layout, the columns that together name a basket
    item: int = 0
    amount: int | None = None  # the column where a 0 says that the item was not bought
    occasions: tuple[int, ...] = ()  # columns of days and shops, which one basket should not span
    missing: str = ""


def without(rows: Sample, columns: Collection[int]) -> Sample:
    if not columns:
        return rows
    return [[cell for at, cell in enumerate(row) if at not in columns] for row in rows]
