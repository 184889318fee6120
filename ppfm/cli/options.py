"""Options that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


class _Path(click.Path):
    def convert(self, value: Any, *context: Any, **named: Any) -> Any:
        # A shell leaves the tilde of --out=~/x as it is.
        return super().convert(os.path.expanduser(value), *context, **named)


PATH = _Path(path_type=Path)
force_option = click.option("--force", is_flag=True, help="Replace the output if it exists.")

_READING: dict[str, dict[str, Any]] = {
    "layout": {
        "type": click.Choice(["fimi", "ragged", "long", "matrix"]),
        "help": "The layout of INPUT, if it is not evident. INPUT may be - for standard input.",
    },
    "basket": {
        "metavar": "COLUMN",
        "multiple": True,
        "help": "The column of basket ids, or 0 for none. Repeat it for a customer and a day.",
    },
    "item": {"metavar": "COLUMN", "help": "The item's column, when a row is a purchase."},
    "customer": {
        "metavar": "COLUMN",
        "help": "The column that names the customer, or 0 for none. A usual name is found unasked.",
    },
    "label": {"metavar": "COLUMN", "help": "A column of names to show in place of item codes."},
    "ignore": {
        "metavar": "COLUMN",
        "multiple": True,
        "help": "A column that holds no items, or 0 for none. May be repeated.",
    },
    "header_rows": {"type": int, "metavar": "N", "help": "How many rows stand above the data."},
    "separator": {
        "metavar": "MARK",
        "help": "What separates the cells: a character, ::, tab or space.",
    },
    "encoding": {"metavar": "NAME", "help": "The encoding of the text, such as cp1252."},
    "missing": {"metavar": "TEXT", "help": "What stands in an empty cell, such as NA."},
    "split": {"metavar": "MARK", "help": "What separates the items of a list within one cell."},
    "sheet": {"metavar": "NAME", "help": "The sheet of an Excel workbook."},
}


def reading_option(name: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--" + name.replace("_", "-"), **_READING[name])


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the keywords of `read_baskets`. The command takes them as `reading`, or one by one."""
    taker = inspect.signature(command).parameters.get("reading")

    @functools.wraps(command)
    def gathered(**options: Any) -> None:
        given = {name: options.pop(name) for name in _READING}
        reading = {name: value for name, value in given.items() if value not in (None, ())}
        is_bundled = taker and taker.kind is not taker.VAR_KEYWORD
        command(**options, **({"reading": reading} if is_bundled else reading))

    for name in reversed(_READING):
        reading_option(name)(gathered)
    return gathered
