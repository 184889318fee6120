"""The one error that bad input raises, and the commonest checks."""

from collections.abc import Collection
from numbers import Integral
from typing import Any


class InputError(ValueError):
    """Input that ppfm cannot use. The message names the cause, the place and the mend."""


def whole_number(value: Any, name: str, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name}={value!r} is not known. Choose from {', '.join(choices)}.")
    return value
