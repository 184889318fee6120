"""Making a release: choose its items, shuffle the baskets, and randomise every bit."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ppfm.baskets import responses
from ppfm.baskets.baskets import Baskets
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.granules import Block, Granules, words_for
from ppfm.baskets.releases import catalogue
from ppfm.baskets.releases.noise import random_words, randomise
from ppfm.baskets.releases.shuffling import shuffled
from ppfm.baskets.store import Store, is_store, save
from ppfm.baskets.writing import free_bytes, progress, written
from ppfm.errors import InputError
from ppfm.files import StrPath, open_bytes, refuse_overwriting

# Noise touches every cell of baskets × catalogue, at one bit each.
MAX_BYTES_IN_MEMORY = 8 * 2**30
_MAX_BYTES_A_BLOCK = 2**27
_MAX_BYTES_A_BLOCK_OF_TEXT = 2**23  # each bit that is set then takes six bytes
_TEXT_SUFFIXES = (".txt", ".csv")
_CATALOGUE, _ORDER, _BITS = range(3)  # the streams of a seed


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

    `items` is a catalogue that is public anyway. Without it, items in fewer than about 15 baskets
    are withheld, since naming one would give its buyer away.
    The noise comes from a cryptographic generator. A `seed` is for experiments only: whoever
    guesses it can replay the noise, so the result is marked as not private.
    """
    distortion = Distortion.choose(p=p, q=q, item_epsilon=item_epsilon)
    release = _Release(Baskets(baskets), distortion, items, seed, _MAX_BYTES_A_BLOCK)
    mend = "or stream it to a file with `ppfm distort`"
    release.refuse(release.bytes_as_bits(), MAX_BYTES_IN_MEMORY, "the limit in memory", mend)
    source = Granules(*release.shape, list(release.blocks()).__getitem__)
    return Baskets.over(release.items, source, release.origin)


def distort_to_file(
    baskets: Baskets,
    path: StrPath,
    distortion: Distortion,
    items: Iterable[Hashable] | None = None,
    seed: int | None = None,
) -> str:
    """As `distort`, but a block at a time, to a store or to responses. Returns a description."""
    as_text = is_text(path)
    refuse_overwriting(path, baskets.origin.file)
    block_bytes = _MAX_BYTES_A_BLOCK_OF_TEXT if as_text else _MAX_BYTES_A_BLOCK
    release = _Release(baskets, distortion, items, seed, block_bytes)
    size = release.bytes_as_text() if as_text else release.bytes_as_bits()
    release.refuse(size, free_bytes(path), f"the room on the disk of {path}", "or make room")
    shape = Baskets.over(release.items, Granules(*release.shape, [].__getitem__), release.origin)
    if as_text:
        _write_text(path, shape, release.blocks())
    else:
        save(path, shape.items, shape.source, shape.origin, release.blocks())
    return shape.describe()


def is_release(path: Path) -> bool:
    """Whether the file at `path` holds distorted baskets, in either form."""
    if not path.is_file():
        return False
    with suppress(InputError), open_bytes(path) as stream:
        if is_store(path):
            return Store(path).origin.distortion is not None
        return responses.is_collection(stream.read(4096).decode("latin-1"))
    return False


def is_text(path: StrPath) -> bool:
    """Whether a release of this name holds responses, or else is a store."""
    if (suffix := Path(path).suffix.lower()) not in (".ppfm", *_TEXT_SUFFIXES):
        raise InputError(f"{path} must end in .ppfm, or in .txt or .csv for a response a line.")
    return suffix != ".ppfm"


def _write_text(path: StrPath, shape: Baskets, blocks: Iterator[Block]) -> None:
    form, source = responses.form_of(shape.items), shape.source
    with written(path) as file:
        for number, block in enumerate(progress(blocks, source.blocks, file)):
            lines = responses.lines_of(block, source.block_length(number), form, shape.origin)
            file.writelines(map(str.encode, lines))


class _Release:
    """A release whose items are chosen, and whose blocks are made on demand."""

    def __init__(
        self,
        baskets: Baskets,
        distortion: Distortion,
        items: Iterable[Hashable] | None,
        seed: int | None,
        block_bytes: int,
    ) -> None:
        if baskets.distortion:
            raise InputError("These baskets are already distorted. Distort the plain ones.")
        self.plain, self.distortion, self.seed = baskets.source, distortion, seed
        self.counts = baskets.counts()
        self.items, self.codes, floor, withheld = catalogue.choose(
            baskets.items, self.counts, items, random_words(seed, _CATALOGUE)
        )
        self.origin = replace(
            baskets.origin,
            distortion=distortion,
            seeded=seed is not None,
            floor=floor,
            withheld=withheld,
        )
        size = self.plain.block_size
        while size % 128 == 0 and size * len(self.items) > 8 * block_bytes:
            size //= 2
        self.shape = len(baskets), len(self.items), size

    def blocks(self) -> Iterator[Block]:
        parts = shuffled(self.plain, self.shape[2], random_words(self.seed, _ORDER))
        for number, rows in enumerate(parts):
            granules = rows.granules(0, self.codes)
            randomise(granules, self.distortion, self.seed, _BITS, number)
            if used := rows.length % 64:
                granules[:, -1] &= np.uint64(2**used - 1)
            yield Block.dense(granules)

    def bytes_as_bits(self) -> int:
        length, width, size = self.shape
        return width * (8 * words_for(length) + 24 * -(-length // size))

    def bytes_as_text(self) -> int:
        form, length = responses.form_of(self.items), self.shape[0]
        held = np.append(self.counts, 0)[self.codes]
        shown = held * self.distortion.p + (length - held) * (1 - self.distortion.q)
        labels = shown @ [len(token) + 1 for token in form.tokens]
        return int(labels) + length * (len(form.head(self.origin)) + 3)

    def refuse(self, size: int, room: int, what: str, mend: str) -> None:
        if size > room:
            length, width, _ = self.shape
            raise InputError(
                f"Distorting {length:,} baskets over {width:,} items takes {size / 1e9:,.4g} GB, "
                f"past {what} ({room / 1e9:,.4g} GB). Limit the catalogue to about "
                f"{width * room // size:,} items with items= or --items, {mend}."
            )
