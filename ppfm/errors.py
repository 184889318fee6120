"""The one error that bad input raises."""

from numbers import Integral


class InputError(ValueError):
    """Input that ppfm cannot use. The message names the cause, the place and the mend."""


def require_whole(name: str, value: object, least: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number of at least {least}.")
