"""Making a release: choose its items, shuffle the baskets, and randomise every bit."""

import logging
import shutil
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ppfm.baskets.baskets import Baskets
from ppfm.baskets.distortion import Origin, choose_noise, is_named, random_words, randomise
from ppfm.baskets.granules import Block, Source, split, starts_of, words_for
from ppfm.baskets.reading.spool import catalogue_of
from ppfm.baskets.responses import Form, finder, listed, public_catalogue, public_name
from ppfm.baskets.rows import Rows, block_rows
from ppfm.baskets.store import progress, save
from ppfm.errors import InputError
from ppfm.files import StrPath, atomic, check_output

SUFFIXES = (".ppfm", ".txt", ".csv")  # a store, or a response a line
MAX_BYTES_IN_MEMORY = 8 * 2**30  # noise touches every cell of baskets × catalogue, at one bit each
_MAX_BYTES_A_BLOCK = 2**27
_MAX_BYTES_A_BLOCK_OF_TEXT = 2**23  # each bit that is set then takes six bytes
_BLOCKS_A_RUN = 8
_CATALOGUE, _ORDER, _BITS = range(3)  # the streams of a seed
_warn = logging.getLogger("ppfm").warning


def distort(
    baskets: Any,
    *,
    p: float | None = None,
    q: float | None = None,
    item_epsilon: float | None = None,
    items: Iterable[Hashable] | None = None,
    seed: int | None = None,
) -> Baskets:
    """Shuffle the baskets; keep each purchase with probability `p`, and each absence with `q`.

    The result's `guarantee` is for one item in one basket, not for a basket or a customer.
    `items` is a catalogue that is public anyway. Without it, items with few buyers are withheld,
    names are put in lower case, and choosing them costs some ε, which `item_epsilon` includes.
    The noise comes from a cryptographic generator. A `seed` is for experiments only: whoever
    guesses it can replay the noise, so the result is marked as not private.
    """
    noise = {"p": p, "q": q, "item_epsilon": item_epsilon}
    release = _Release(Baskets(baskets), _MAX_BYTES_A_BLOCK, items, seed, **noise)
    release.refuse_past(MAX_BYTES_IN_MEMORY, "the limit in memory (`ppfm distort` has none)")
    return release.over(list(release.blocks(runs=1)))


def distort_to_file(baskets: Baskets, path: StrPath, **settings: Any) -> str:
    """As `distort`, but shuffled in runs, to a store or to responses. Returns a description."""
    as_text = check_output(path, SUFFIXES, baskets.origin.file) != ".ppfm"
    block_bytes = _MAX_BYTES_A_BLOCK_OF_TEXT if as_text else _MAX_BYTES_A_BLOCK
    release = _Release(baskets, block_bytes, **settings)
    form = Form(tuple(map(str, release.items)), release.origin) if as_text else None
    target = Path(path).expanduser().resolve()
    if target.is_file() or not target.exists():  # a device takes no room
        release.refuse_past(shutil.disk_usage(target.parent).free, f"the room for {path}", form)
    # Only the public number of baskets may decide the runs, since the release shows them. Whether
    # the baskets fit in memory must not: one purchase can tip that.
    blocks = release.blocks(runs=max(len(baskets.source.blocks) // _BLOCKS_A_RUN, 1))
    empty = release.over([])
    if form is None:
        save(path, release.items, empty.source, release.origin, blocks)
        return empty.describe()
    with atomic(path) as scratch, scratch.open("wb") as file:
        for number, block in enumerate(progress(blocks, empty.source.blocks, file)):
            starts, codes = block_rows(release.over({number: block}).source, number)
            for start, end in pairwise(starts.tolist()):
                file.write(f"{form.line(codes[start:end])}\n".encode())
    return empty.describe()


class _Release:
    """A release whose items are chosen, and whose blocks are made on demand."""

    def __init__(
        self, baskets: Baskets, block_bytes: int, items: Any = None, seed: Any = None, **noise: Any
    ) -> None:
        if baskets.distortion:
            raise InputError("These baskets are already distorted. Distort the plain ones.")
        if baskets.origin.renamed and seed is None:
            raise InputError(
                "The names that label= (--label) chose come from the data, and no guarantee would "
                "cover them. Read the baskets without it."
            )
        self.plain, self.counts, self.seed = baskets.source, baskets.counts(), seed
        self.distortion, floor = choose_noise(len(baskets), items is not None, **noise)
        if items is None:
            items = _safe_names(baskets, self.counts, floor, seed)
        elif seed is None:
            items = public_catalogue(items)
        self.items = catalogue_of(listed(items))[0]  # sorted, as any other order could tell tales
        self.places = np.fromiter(map(finder(self.items), baskets.items), np.int32)
        self.origin = Origin(
            self.distortion,
            seeded=seed is not None,
            file=baskets.origin.file,
            floor=floor,
            withheld=self._report_withheld(baskets, floor),
        )
        self.block_size = self.plain.block_size
        while self.block_size % 128 == 0 and self.block_size * len(self.items) > 8 * block_bytes:
            self.block_size //= 2

    def _report_withheld(self, baskets: Baskets, floor: int) -> int:
        bought, withheld = map(np.count_nonzero, (self.counts, self.counts[self.places < 0]))
        if not self.items or 0 < bought == withheld:
            raise InputError(
                f"The catalogue is empty, or lacks every item bought. It has {self.items[:3]}, "
                f"and the baskets have {baskets.items[:3]}. Spell the items as the baskets do."
            )
        if withheld:
            why = f"they had fewer than about {floor} buyers" if floor else "items= lacks them"
            _warn(f"Withheld {withheld:,} of the {bought:,} items: {why}. Do not publish this.")
        return int(withheld)

    def over(self, blocks: list[Block] | dict[int, Block]) -> Baskets:
        source = Source(self.plain.length, len(self.items), self.block_size, blocks.__getitem__)
        return Baskets.over(self.items, source, self.origin)

    def blocks(self, runs: int) -> Iterator[Block]:
        if self.seed is None:  # a seeded run is an experiment, and is marked as not private
            _warn(
                f"This release's guarantee: {self.origin.guarantee}. Distortion protects one item "
                "in one basket, not a whole basket or a customer. For those, use publish."
            )
        width = len(self.items)
        for number, part in enumerate(shuffled(self.plain, runs, self.block_size, self.seed)):
            rows = Rows.recoded(part.starts, part.codes, self.places, width)
            granules = rows.granules(0, np.arange(width))
            randomise(granules, self.distortion, self.seed, _BITS, number)
            if used := rows.length % 64:
                granules[:, -1] &= np.uint64(2**used - 1)
            yield Block.dense(granules)

    def refuse_past(self, room: int, what: str, form: Form | None = None) -> None:
        """Refuse a release that would take more than `room` bytes, as bits or in a text `form`."""
        length, width = self.plain.length, len(self.items)
        size = width * (8 * words_for(length) + 24 * -(-length // self.block_size))
        if form:
            held = np.bincount(self.places + 1, self.counts, width + 1)[1:]
            shown = held * self.distortion.p + (length - held) * (1 - self.distortion.q)
            size = int(shown @ [len(token) + 1 for token in form.tokens])
            size += length * len(form.line(np.arange(0)))
        if size > room:
            raise InputError(
                f"Distorting {length:,} baskets over {width:,} items takes {size / 1e9:,.4g} GB, "
                f"past {what}, which is {room / 1e9:,.4g} GB. Limit the catalogue to about "
                f"{width * room // size:,} items with items= or --items."
            )


def _safe_names(baskets: Baskets, counts: np.ndarray, floor: int, seed: int | None) -> list:
    """The items with enough buyers. One purchase can tip which spelling a reader keeps."""
    buyers = counts
    if baskets.origin.customers is not None:
        from ppfm.baskets.counters.customers import CustomerCounter  # scipy is slow to import

        buyers = CustomerCounter(baskets.source, baskets.origin.customers).count_items()
    passed = np.flatnonzero(is_named(buyers, floor, random_words(seed, _CATALOGUE)))
    if not len(passed):
        raise InputError(
            f"No item has enough buyers (about {floor}) to be named safely. Give the public "
            "catalogue with items= or --items."
        )
    spelt = [baskets.items[code] for code in passed]
    if (names := list(map(public_name, spelt))) != spelt:
        _warn("Names are released in lower case. To keep their spelling, give items= or --items.")
    return names


def shuffled(source: Source, runs: int, size: int, seed: int | None) -> Iterator[Rows]:
    """The baskets, `size` at a time, in random order within each of that many `runs`."""
    draw = random_words(seed, _ORDER)
    for run in map(source.portion, split(source.blocks, runs)):
        rows = run if isinstance(run, Rows) else Rows.of(run)
        order = np.argsort(draw(rows.length))
        for first in range(0, rows.length, size):
            yield take(rows, order[first : first + size])
        del rows  # before the next run is read


def take(rows: Rows, chosen: np.ndarray) -> Rows:
    """The baskets at the places `chosen`."""
    lengths = rows.starts[chosen + 1] - rows.starts[chosen]
    starts = starts_of(lengths)
    places = np.repeat(rows.starts[chosen] - starts[:-1], lengths) + np.arange(starts[-1])
    return Rows(starts, rows.codes[places], rows.width)
