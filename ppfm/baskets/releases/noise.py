"""Random words, and bits redrawn with them."""

import ssl
from collections.abc import Callable

import numpy as np

from ppfm.baskets.distortion import Distortion
from ppfm.errors import whole_number
from ppfm.kernels import in_threads, kernel

RandomWords = Callable[[int], np.ndarray]

_ITEMS_A_TASK = 256
_WORDS_A_DRAW = 2**15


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
    shown = [
        np.uint64(min(int(chance * 2**64), 2**64 - 1))
        for chance in (distortion.p, 1 - distortion.q)
    ]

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
