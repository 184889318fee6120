"""The one error that bad input raises."""


class InputError(ValueError):
    """Input that ppfm cannot use. The message names the cause, the place and the mend."""
