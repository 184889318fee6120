"""`Baskets`: a catalogue, the baskets over it, and their distortion if they have one."""

import os
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np
from bitarray import bitarray

from ppfm.baskets.distortion import Distortion, ItemGuarantee, Origin
from ppfm.baskets.granules import Block, Source
from ppfm.baskets.loading import from_coded, from_file, from_memory, is_frame
from ppfm.baskets.reading.layouts import Options
from ppfm.baskets.rows import Rows, block_rows
from ppfm.errors import InputError
from ppfm.files import StrPath
from ppfm.tables import Column


class Baskets:
    """Market baskets, from lists of items, a one-hot frame, a sparse matrix or responses.

    `distortion` is for rows randomised elsewhere. `layout` takes the keywords of `read_baskets`.

    >>> baskets = Baskets([["tea", "milk"], [], ["tea", "tea"]])
    >>> list(baskets), baskets.granule("tea")
    ([('milk', 'tea'), (), ('tea',)], bitarray('101'))
    """

    _items: tuple[Hashable, ...]
    source: Source
    origin: Origin

    def __init__(self, rows: Any, distortion: Distortion | None = None, **layout: Any) -> None:
        options = Options(distortion=distortion, **layout)
        if isinstance(rows, Baskets):
            self._hold(*from_coded(rows.items, rows.source, rows.origin, options))
        else:
            self._hold(*from_memory(rows, options))

    @classmethod
    def over(cls, items: tuple[Hashable, ...], source: Source, origin: Origin) -> "Baskets":
        """Baskets that are already coded."""
        baskets = cls.__new__(cls)
        baskets._hold(items, source, origin)
        return baskets

    def _hold(self, items: tuple[Hashable, ...], source: Source, origin: Origin) -> None:
        if not source.length:
            raise InputError(f"{origin.file or 'The data'} has no baskets. Give at least one.")
        self._items, self.source, self.origin = items, source, origin

    @property
    def items(self) -> tuple[Hashable, ...]:
        """The catalogue."""
        return self._items

    @property
    def distortion(self) -> Distortion | None:
        return self.origin.distortion

    @property
    def guarantee(self) -> ItemGuarantee | None:
        """The ε and δ of distorted baskets, catalogue included, for one item in one basket."""
        return self.origin.guarantee

    @property
    def private(self) -> bool:
        """Whether the baskets are distorted, with a finite ε and noise that no seed can replay."""
        return bool(self.guarantee and self.guarantee.epsilon < np.inf and not self.origin.seeded)

    @property
    def withheld(self) -> int | None:
        """How many items `distort` left out, though somebody bought them. No file records it."""
        return self.origin.withheld

    def __len__(self) -> int:
        return self.source.length

    def __iter__(self) -> Iterator[tuple[Hashable, ...]]:
        labels = np.fromiter(self.items, object, len(self.items))
        for block in self.source.blocks:
            starts, codes = block_rows(self.source, block)
            for start, end in pairwise(starts.tolist()):
                yield tuple(labels[codes[start:end]].tolist())

    def counts(self) -> np.ndarray:
        """How many baskets show each item of the catalogue."""
        return self.source.counts()

    def granule(self, item: Hashable) -> bitarray:
        """One bit a basket, set where it shows `item`. `np.frombuffer` views it without a copy."""
        if item not in self._code_of:
            hint = f" Did you mean {str(item)!r}?" if str(item) in self._code_of else ""
            raise InputError(f"{item!r} is not in the catalogue, which `.items` lists.{hint}")
        codes = np.array([self._code_of[item]])
        bits = bitarray(endian="little")
        for block in self.source.blocks:
            bits.frombytes(self.source.granules(block, codes).tobytes())
        del bits[len(self) :]
        return bits

    @cached_property
    def _code_of(self) -> dict[Hashable, int]:
        return {item: code for code, item in enumerate(self.items)}

    def in_rows(self) -> "Baskets":
        """The same baskets held row by row, as the papers' algorithms receive them."""
        return Baskets.over(self.items, Rows.of(self.source), self.origin)

    def save(self, path: StrPath) -> None:
        """Write a .ppfm file, which `read_baskets` opens."""
        from ppfm.baskets import store  # pyarrow is slow to import

        blocks = (Block.compact(self.source, block) for block in self.source.blocks)
        store.save(path, self.items, self.source, self.origin, blocks)

    def describe(self) -> str:
        text = f"{len(self):,} baskets of {len(self.items):,} items"
        if noise := self.distortion:
            text += f", distorted with p = {noise.p:g}, q = {noise.q:g} ({self.guarantee})"
        if self.origin.floor:
            text += f", without items that had fewer than about {self.origin.floor} buyers"
        return text + (", seeded and so NOT PRIVATE" if self.origin.seeded else "")

    def __repr__(self) -> str:
        return f"<Baskets: {self.describe()}>"

    def _repr_html_(self) -> str:
        # No rows: a notebook that is shared should not give baskets away.
        counts = self.counts()
        rows = "".join(
            f"<tr><td>{escape(str(self.items[code]))}</td><td>{counts[code]:,}</td></tr>"
            for code in np.argsort(-counts, kind="stable")[:5]
        )
        header = "<tr><th>commonest items</th><th>baskets that show it</th></tr>"
        return f"<p>{escape(self.describe())}</p><table>{header}{rows}</table>"


def read_baskets(
    path: StrPath | Any,
    layout: str | None = None,
    basket: Column | Sequence[Column] | None = None,
    item: Column | None = None,
    distortion: Distortion | None = None,
    **options: Any,
) -> Baskets:
    """Open a .ppfm file, or read text, Excel, Parquet or a frame. "-" is standard input.

    Where the layout is in doubt, the error shows the call that settles it. Give columns by name,
    or by number from 1. `distortion` is for baskets that were randomised elsewhere. The `options`
    are customer, label, ignore, header_rows, separator, encoding, missing, split and sheet: see
    docs/files.md.
    """
    options |= {"layout": layout, "basket": basket, "item": item}
    if is_frame(path):
        return Baskets(path, distortion, **options)
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path is a {type(path).__name__}. Give a file's name, or use Baskets.")
    return Baskets.over(*from_file(path, Options(distortion=distortion, **options)))
