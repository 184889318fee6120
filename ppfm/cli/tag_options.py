"""What the commands on tagging data share."""

from collections.abc import Callable
from pathlib import Path

import click

from ppfm.cli.options import reading_option

Command = Callable[..., None]

METHOD = click.Choice(["pool", "ctupps", "suppression", "pritop"], case_sensitive=False)


def _all_of(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _roles(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str | None]:
    if wrong := [each for each in given if "=" not in each]:
        raise click.BadParameter(f"{wrong[0]!r} is not ROLE=NAME, as in user=owner.")
    pairs = (each.split("=", 1) for each in given)
    return {role.strip().lower(): name.strip() or None for role, name in pairs}


_TABLE = ("split", "header_rows", "separator", "encoding", "sheet")
READING = ("columns", "dayfirst", *_TABLE)  # the keywords of `ppfm.read_tags` that these pass
column_options = _all_of(
    click.option(
        "--column",
        "columns",
        metavar="ROLE=NAME",
        multiple=True,
        callback=_roles,
        help="Give a column by name or number, as in user=owner. time= ignores the times.",
    ),
    click.option("--dayfirst/--monthfirst", default=None, help="How to read 01/02/2024."),
    *map(reading_option, _TABLE),
)

# Passes the keywords of `ppfm.protect`, each None unless it was given.
strength_options = _all_of(
    click.option("--k", type=int, help="pool: the fewest people behind a post. [default: 10]"),
    click.option("--times", metavar="month|year|none", help="pool: what stays. [default: none]"),
    click.option("--places", metavar="centre|none", help="pool: what stays. [default: none]"),
    click.option("--alpha", type=float, help="ctupps: the share of a user's tags that may change."),
    click.option(
        "--environment", is_flag=True, default=None, help="ctupps: edit times and places too."
    ),
    click.option("--sigma", type=float, help="suppression: the share of tags to remove."),
    click.option("--epsilon", type=float, help="pritop: the smaller, the more noise."),
)


def files_of(source: Path) -> list[Path | str]:
    """Every file that reading `source` may open: a HetRec set has several."""
    from ppfm.tagging.hetrec import find_hetrec

    hetrec = find_hetrec(source.expanduser())
    return [source, *(map(str, hetrec.files.values()) if hetrec else ())]
