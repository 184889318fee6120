"""Which items a release names."""

import logging
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ppfm.baskets.reading.encoding import encode, is_padding
from ppfm.baskets.reading.spelling import name_of
from ppfm.baskets.releases.noise import RandomWords, uniform
from ppfm.errors import InputError

FLOOR = 15  # an item in one basket passes with the chance e⁻¹⁴ / 2, under one in a million


class Catalogue(NamedTuple):
    items: tuple[Hashable, ...]  # sorted, since any other order could tell of the baskets
    codes: np.ndarray  # each item's code in the plain baskets, or -1 if it has none
    floor: int
    withheld: int


def choose(
    bought: tuple[Hashable, ...],
    counts: np.ndarray,
    items: Iterable[Hashable] | None,
    draw: RandomWords,
) -> Catalogue:
    """The public `items`, or else the items that enough baskets hold."""
    if items is None:
        passed = np.flatnonzero(uniform(draw, len(counts)) < chance_of_passing(counts))
        if not len(passed):
            raise InputError(
                f"No item is in enough baskets (about {FLOOR}) to be named safely. Give the "
                "public catalogue with items= or --items."
            )
        code_of = {bought[code]: code for code in passed}
        names = encode([list(code_of)])[0]
        codes = np.array([code_of[item] for item in names])
        reason = f"too few baskets hold them (under about {FLOOR}), and no catalogue was given"
    else:
        names = encode([listed(items)])[0]
        codes = _codes(bought, counts, names)
        reason = "the catalogue lacks them"
    withheld = np.count_nonzero(counts) - np.count_nonzero(counts[codes[codes >= 0]])
    if withheld:
        logging.getLogger("ppfm").warning(
            f"Withheld {withheld:,} of the {np.count_nonzero(counts):,} items bought: {reason}. "
            "Keep these numbers out of the release."
        )
    return Catalogue(names, codes, FLOOR if items is None else 0, int(withheld))


def chance_of_passing(counts: np.ndarray) -> np.ndarray:
    """The chance that a count plus Laplace(1) noise reaches the floor.

    >>> chance_of_passing(np.array([10, 15, 20])).round(3).tolist()
    [0.003, 0.5, 0.997]
    """
    tail = np.exp(-np.abs(counts - FLOOR)) / 2
    return np.where(counts < FLOOR, tail, 1 - tail)


def listed(items: Iterable[Hashable], name: str = "items") -> list[Hashable]:
    """Labels as a list, without repeats or padding."""
    with suppress(TypeError):
        if not isinstance(items, str | bytes) and not hasattr(items, "columns"):
            return [item for item in dict.fromkeys(items) if not is_padding(item)]
    raise InputError(f"Give {name} as a list of strings or numbers, not {type(items).__name__}.")


class Finder:
    """Finds an item in a catalogue, also as "7" for 7 or "Tea" for "tea"."""

    def __init__(self, names: Iterable[Hashable]) -> None:
        self._exact: Mapping[Hashable, int] = {item: place for place, item in enumerate(names)}
        self._alike = {name_of(str(item)): place for item, place in self._exact.items()}

    def place(self, item: Hashable) -> int | None:
        return self._exact.get(item, self._alike.get(name_of(str(item))))


def _codes(bought: tuple[Hashable, ...], counts: np.ndarray, names: tuple) -> np.ndarray:
    if not names:
        raise InputError("The catalogue is empty. List the items that the release should name.")
    codes, finder = np.full(len(names), -1), Finder(names)
    for code in np.flatnonzero(counts):
        if (place := finder.place(bought[code])) is None:
            continue
        if codes[place] >= 0:
            raise InputError(
                f"The baskets hold {bought[code]!r} and another spelling of it, "
                f"{bought[codes[place]]!r}. Use one spelling, or list both in the catalogue."
            )
        codes[place] = code
    if counts.any() and codes.max() < 0:
        raise InputError(
            f"The catalogue lacks {bought[counts.argmax()]!r} and every other item bought. "
            f"It starts with {names[0]!r}. List the items as the baskets name them."
        )
    return codes
