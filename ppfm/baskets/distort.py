"""Randomising baskets."""

import ssl
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ppfm.baskets.baskets import Baskets, Origin, write_store
from ppfm.baskets.distortion import Distortion
from ppfm.baskets.granules import Block, Granules
from ppfm.baskets.sources import Source
from ppfm.baskets.spelling import name_of
from ppfm.compiled import in_threads, kernel
from ppfm.errors import InputError, whole_number
from ppfm.files import StrPath

# Noise touches every cell of baskets × catalogue, at one bit each.
MAX_BYTES_IN_MEMORY = 8 * 2**30
MAX_BYTES_ON_DISK = 256 * 2**30

_ITEMS_A_TASK = 256
_WORDS_A_DRAW = 2**15


def distort(
    baskets: Any,
    *,
    p: float | None = None,
    q: float | None = None,
    item_epsilon: float | None = None,
    items: Iterable[Hashable] | None = None,
    seed: int | None = None,
) -> Baskets:
    """Keep each purchase with probability `p` and each absence with probability `q`.

    `items` is the public catalogue; without it, the result shows which items anybody bought.
    The noise comes from a cryptographic generator. A `seed` is for experiments only: whoever
    guesses it can replay the noise, so the result is marked as not private.
    """
    distortion = Distortion.choose(p=p, q=q, item_epsilon=item_epsilon)
    baskets = Baskets(baskets)
    catalogue, origin, blocks = _plan(baskets, distortion, items, seed)
    _refuse_past(MAX_BYTES_IN_MEMORY, len(baskets), catalogue, "Use `ppfm distort` instead")
    fetch = list(blocks).__getitem__
    source = Granules(len(baskets), len(catalogue), baskets.source.block_size, fetch)
    return Baskets.over(catalogue, source, origin)


def distort_to_file(
    baskets: Baskets,
    path: StrPath,
    distortion: Distortion,
    items: Iterable[Hashable] | None = None,
    seed: int | None = None,
) -> None:
    """As `distort` and then `save`, but a block at a time."""
    catalogue, origin, blocks = _plan(baskets, distortion, items, seed)
    _refuse_past(MAX_BYTES_ON_DISK, len(baskets), catalogue, "Split the baskets")
    _refuse_past(MAX_BYTES_IN_MEMORY, baskets.source.block_length(0), catalogue, "Use fewer items")
    write_store(path, catalogue, baskets.source, origin, blocks)


def _plan(
    baskets: Baskets, distortion: Distortion, items: Iterable[Hashable] | None, seed: int | None
) -> tuple[tuple[Hashable, ...], Origin, Iterator[Block]]:
    if baskets.distortion:
        raise InputError("These baskets are already distorted. Distort the plain ones.")
    if seed is not None:
        whole_number(seed, "seed", least=0)
    catalogue = baskets.items if items is None else _listed(items)
    codes = _codes(baskets, catalogue)
    origin = replace(baskets.origin, distortion=distortion, seeded=seed is not None)
    source = baskets.source
    return catalogue, origin, (_noisy(source, b, codes, distortion, seed) for b in source.blocks)


def _listed(items: Iterable[Hashable]) -> tuple[Hashable, ...]:
    with suppress(TypeError):
        if not isinstance(items, str):
            return tuple(dict.fromkeys(items))
    raise InputError("Give items as a list of the catalogue's items, such as strings or numbers.")


def _codes(baskets: Baskets, catalogue: tuple[Hashable, ...]) -> np.ndarray:
    """For each item of the catalogue, its code in `baskets`, or -1 if nobody bought it."""
    exact = {item: place for place, item in enumerate(catalogue)}
    by_name = {name_of(item): place for item, place in exact.items()}
    codes = np.full(len(catalogue), -1)
    for code in np.flatnonzero(baskets.counts()):
        item = baskets.items[code]
        place = exact.get(item, by_name.get(name_of(item)))
        if place is None or codes[place] >= 0:
            raise InputError(
                f"The catalogue lacks {item!r}, or another spelling of it that was bought. "
                "List every item bought, or remove it from the baskets."
            )
        codes[place] = code
    return codes


def _refuse_past(limit: int, baskets: int, catalogue: tuple[Hashable, ...], mend: str) -> None:
    if (size := baskets * len(catalogue) // 8) > limit:
        raise InputError(
            f"Distorting {baskets:,} baskets of {len(catalogue):,} items takes {size / 2**30:.1f} "
            f"GiB, past the limit of {limit / 2**30:g} GiB. {mend}."
        )


def _noisy(
    source: Source, block: int, codes: np.ndarray, distortion: Distortion, seed: int | None
) -> Block:
    granules = source.granules(block, codes)
    shown = [
        np.uint64(min(int(chance * 2**64), 2**64 - 1))
        for chance in (distortion.p, 1 - distortion.q)
    ]

    def randomise(first: int) -> None:
        words = granules[first : first + _ITEMS_A_TASK].ravel()
        draw = _random_words(None if seed is None else [seed, block, first])
        while len(words):
            noise = draw(min(_WORDS_A_DRAW, 64 + 8 * len(words)))
            words = words[_randomise(words, noise, *shown) :]

    in_threads(randomise, range(0, len(granules), _ITEMS_A_TASK))
    if used := source.block_length(block) % 64:
        granules[:, -1] &= np.uint64(2**used - 1)
    return Block.dense(granules)


def _random_words(seed: list[int] | None) -> Callable[[int], np.ndarray]:
    if seed is None:  # OpenSSL's generator, which the operating system seeds
        return lambda count: np.frombuffer(ssl.RAND_bytes(8 * count), np.uint64)
    return np.random.PCG64(seed).random_raw


@kernel
def _randomise(words: np.ndarray, noise: np.ndarray, if_one: np.uint64, if_zero: np.uint64) -> int:
    """Redraw words while the noise lasts, and return how many were done.

    Each bit becomes 1 if a uniform number is below its chance, given in 64 binary digits. All 64
    bits of a word compare digit by digit at once, and about seven digits settle them all.
    """
    top, zero = np.uint64(63), np.uint64(0)
    used = 0
    for at in range(len(words)):
        if used + 64 > len(noise):
            return at
        word, drawn, unsettled = words[at], zero, ~zero
        one_digits, zero_digits = if_one, if_zero
        for _ in range(64):
            digit = (word & (zero - (one_digits >> top))) | (~word & (zero - (zero_digits >> top)))
            uniform = noise[np.uint64(used)]
            used += 1
            drawn |= unsettled & digit & ~uniform
            unsettled &= ~(digit ^ uniform)
            if not unsettled:
                break
            one_digits <<= np.uint64(1)
            zero_digits <<= np.uint64(1)
        words[at] = drawn
    return len(words)
