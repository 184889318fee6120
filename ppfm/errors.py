"""The errors that a user may meet, and the checks of arguments that both halves share."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Union

if TYPE_CHECKING:  # `ppfm --help` imports this module, and should not wait for numpy
    from numpy.random import Generator

Seed = Union[int, "Generator", None]


class InputError(ValueError):
    """Input that ppfm cannot use. The message says what is wrong, where, and how to fix it."""


class NotebookError(RuntimeError):
    """A notebook did not run to its end."""


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def share(value: Any, name: str, *, zero: bool = True) -> float:
    """A number from 0 to 1. With `zero=False`, it must be above 0."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value <= 1 or (value == 0 and not zero):
        bounds = "from 0 to 1" if zero else "above 0 and at most 1"
        raise InputError(f"{name} is {value!r}. Give a share {bounds}, such as 0.01 for 1%.")
    return float(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name}={value!r} is not known. Choose from {', '.join(choices)}.")
    return value


def random_source(seed: Seed) -> "Generator":
    from numpy.random import Generator, default_rng

    if seed is None or isinstance(seed, Generator):
        return default_rng(seed)
    return default_rng(whole_number(seed, "seed", least=0))
