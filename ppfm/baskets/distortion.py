"""Distortion: its parameters, the privacy that they give, its record, and the noise itself."""

import math
import ssl
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ppfm.errors import InputError, share, whole_number
from ppfm.kernels import in_threads, kernel

RandomWords = Callable[[int], np.ndarray]

# An item is named if its buyers plus Laplace noise reach a floor. Stored releases give only their
# floor, so the noise's scale must always be (floor − 1) / 14: their ε is worked out from it.
FLOOR = 15
_SCALES_TO_FLOOR = 14
_DELTA = math.exp(-_SCALES_TO_FLOOR) / 2  # the chance that an item with one buyer is named
_ITEMS_A_TASK = 256
_WORDS_A_DRAW = 2**15


@dataclass(frozen=True, kw_only=True)
class Distortion:
    """A purchase stays with probability `p`, and an absence with probability `q`.

    >>> round(Distortion(p=0.5, q=0.97).epsilon, 2)
    2.81
    """

    p: float
    q: float

    def __post_init__(self) -> None:
        for name in ("p", "q"):
            object.__setattr__(self, name, share(getattr(self, name), name))
        if not 1 + 1e-9 < self.p + self.q <= 2 - 1e-6:
            raise InputError(
                f"p + q is {self.p + self.q:g}. At 1 or less nothing can be recovered, and at 2 "
                "nothing is hidden. Try p = 0.5 and q = 0.97."
            )

    @classmethod
    def choose(
        cls, *, p: float | None = None, q: float | None = None, item_epsilon: float | None = None
    ) -> "Distortion":
        """The distortion with this `p` and `q`, or the most accurate one with this ε an item."""
        if item_epsilon is None and p is not None and q is not None:
            return cls(p=p, q=q)
        if item_epsilon is None or p is not None or q is not None:
            raise InputError("Give either both p and q, or the item epsilon.")
        if not isinstance(item_epsilon, Real) or not 1e-6 <= item_epsilon <= 14:
            raise InputError(
                f"The item epsilon is {item_epsilon!r}. Give a number between 0 and 14: "
                "at 0 nothing can be recovered, and past 14 nothing is hidden."
            )
        # Every other (p, q) within this ε is this one with more noise added.
        stay = 1 / (1 + math.exp(-item_epsilon))
        return cls(p=stay, q=stay)

    def standard_error(self, baskets: float) -> float:
        """Of the estimated support of an item that none of that many baskets holds."""
        return math.sqrt(self.q * (1 - self.q) / baskets) / (self.p + self.q - 1)

    @property
    def variances(self) -> tuple[float, float]:
        """Of the unbiased estimate of one bit: for an item held, and for one lacked."""
        kept = (self.p + self.q - 1) ** 2
        return self.p * (1 - self.p) / kept, self.q * (1 - self.q) / kept

    def own_variance(self, size: Any) -> Any:
        """What a basket that holds an itemset of `size` items adds to its count's variance."""
        return (1 + self.variances[0]) ** size - 1

    @property
    def epsilon(self) -> float:
        """The local differential privacy of one bit. A release's `guarantee` has the total."""
        if self.p == 1 or self.q == 1:
            return math.inf
        return math.log(max(self.p / (1 - self.q), self.q / (1 - self.p)))


class ItemGuarantee(NamedTuple):
    """The differential privacy of a whole release, for one item more or less in one basket."""

    epsilon: float
    delta: float

    def __str__(self) -> str:
        if math.isinf(self.epsilon):
            return "ε is infinite, and so NOT PRIVATE"
        delta = f" and δ = {self.delta:.2g}" if self.delta else ""
        return f"ε = {self.epsilon:.3g}{delta} for one item"


@dataclass(frozen=True)
class Origin:
    """How baskets came to be."""

    distortion: Distortion | None = None
    seeded: bool = False
    file: Path | None = None  # remembered so that nothing is ever saved over it
    floor: int = 0  # items with fewer buyers may have been withheld, so mining cannot go lower
    withheld: int | None = None  # how many items were; for the operator, and never stored
    # Who bought each basket, as int32 codes from 0, or -1 for nobody known. No release holds them.
    customers: np.ndarray | None = field(default=None, compare=False, repr=False)
    renamed: bool = False  # whether `label=` chose the items' names, which the data then decides

    def __getstate__(self) -> dict[str, Any]:
        """A pickled release knows nothing of the plain baskets."""
        secrets = ["file", "withheld", "customers"] if self.distortion else []
        return vars(self) | dict.fromkeys(secrets)

    @property
    def guarantee(self) -> ItemGuarantee | None:
        """The cost of the bits, plus that of choosing the catalogue if there is a floor."""
        if not self.distortion:
            return None
        if not self.floor:
            return ItemGuarantee(self.distortion.epsilon, 0.0)
        return ItemGuarantee(self.distortion.epsilon + naming_epsilon(self.floor), _DELTA)

    def declared(self, distortion: Distortion | None, is_known: bool = False) -> "Origin":
        """With the distortion that the user declares, which cannot replace a known one."""
        if distortion is None:
            return self
        if not isinstance(distortion, Distortion):
            raise InputError(f"distortion is {distortion!r}. Give a ppfm.Distortion(p=..., q=...).")
        if (is_known or self.distortion) and distortion != self.distortion:
            raise InputError(
                f"These baskets carry {self.distortion or 'no distortion'}, not {distortion}. "
                "Leave distortion= out."
            )
        return replace(self, distortion=distortion)


def naming_epsilon(floor: int) -> float:
    """What choosing the catalogue costs."""
    return _SCALES_TO_FLOOR / (floor - 1) if floor > 1 else math.inf


def is_named(buyers: np.ndarray, floor: int, draw: RandomWords) -> np.ndarray:
    """Whether each item's buyers plus Laplace noise reach the floor. One with none never does."""
    tail = np.exp(-naming_epsilon(floor) * np.abs(buyers - floor)) / 2
    return uniform(draw, len(buyers)) < np.where(buyers < floor, tail * (buyers > 0), 1 - tail)


def choose_noise(baskets: int, is_public: bool, **settings: float | None) -> tuple[Distortion, int]:
    """The distortion, and a floor unless the catalogue is public. `item_epsilon` covers both.

    A higher floor costs less, so it is put at two standard errors, under which the noise hides a
    count anyway. It is raised where it would take more than half of ε.
    """
    distortion, total = Distortion.choose(**settings), settings.get("item_epsilon")
    if is_public or total is None:
        return distortion, 0 if is_public else FLOOR
    hidden = 2 * baskets * distortion.standard_error(baskets)
    floor = math.ceil(max(FLOOR, hidden, 1 + _SCALES_TO_FLOOR / (total / 2)))
    return Distortion.choose(item_epsilon=total - naming_epsilon(floor)), floor


def random_words(seed: int | None, *stream: int) -> RandomWords:
    """A source of 64-bit words. With a seed, each `stream` has its own."""
    if seed is None:  # OpenSSL's generator, which the operating system seeds
        return lambda count: np.frombuffer(ssl.RAND_bytes(8 * count), np.uint64)
    entropy = np.random.SeedSequence(whole_number(seed, "seed", least=0), spawn_key=stream)
    return np.random.PCG64(entropy).random_raw


def uniform(draw: RandomWords, count: int) -> np.ndarray:
    """Numbers from 0 up to 1."""
    return (draw(count) >> np.uint64(11)) / 2**53


def randomise(granules: np.ndarray, distortion: Distortion, seed: int | None, *stream: int) -> None:
    """Distort every bit of `granules` in place."""
    chances = distortion.p, 1 - distortion.q
    shown = [np.uint64(min(int(chance * 2**64), 2**64 - 1)) for chance in chances]

    def some_items(first: int) -> None:
        words = granules[first : first + _ITEMS_A_TASK].ravel()
        draw = random_words(seed, *stream, first)
        while len(words):
            noise = draw(min(_WORDS_A_DRAW, 64 + 8 * len(words)))
            words = words[_randomise(words, noise, *shown) :]

    in_threads(some_items, range(0, len(granules), _ITEMS_A_TASK))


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
