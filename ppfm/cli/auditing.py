"""Commands that measure the risk in tagging data."""

from pathlib import Path
from typing import Any

import click

from ppfm.cli.options import PATH, force_option
from ppfm.cli.tag_options import (
    METHOD,
    READING,
    column_options,
    files_of,
    strength_options,
)
from ppfm.errors import InputError
from ppfm.files import check_output, make_folder

REPORT = "audit.html"


@click.command()
@click.argument("source", metavar="TAGS", type=PATH)
@click.option("--friends", metavar="FILE", type=PATH, help="A table of friendships.")
@click.option("--protect", type=METHOD, help="Audit a release by this method too.")
@click.option("--out", metavar="DIR", type=PATH, default=".", help=f"Where to write {REPORT}.")
@click.option(
    "--users", metavar="FILE", type=PATH, help="Also write each user's risk as CSV. Private."
)
@click.option(
    "--targets",
    type=click.IntRange(1),
    default=1000,
    show_default=True,
    help="The most users who meet the slower attacks.",
)
@column_options
@strength_options
@click.option("--seed", type=click.IntRange(0), help="To repeat an audit exactly.")
@force_option
def audit(
    source: Path,
    friends: Path | None,
    protect: str | None,
    out: Path,
    users: Path | None,
    force: bool,
    **options: Any,
) -> None:
    """Measure who in TAGS can be re-identified, and write a report that names nobody."""
    from ppfm.compendium.execution import NotebookError
    from ppfm.compendium.runner import private_report
    from ppfm.tagging.protecting import choose

    parameters = {name: options.pop(name) for name in ("targets", "seed")}
    parameters["reading"] = {name: options.pop(name) for name in READING}
    settings = {name: value for name, value in options.items() if value is not None}
    if protect:
        choose(protect, **settings)
    elif settings:
        raise InputError(f"--{next(iter(settings)).replace('_', '-')} needs --protect METHOD.")
    report = out / REPORT
    make_folder(out)
    check_output(report, [".html"], friends, *files_of(source))
    if users:
        check_output(users, [".csv"], friends, *files_of(source), replace=force)

    files = {"tags": source, "friends": friends, "users": users}
    parameters |= {name: path.expanduser().absolute() for name, path in files.items() if path}
    parameters |= {"protect": protect or "", "settings": settings}
    try:
        private_report("14_your_tags", parameters, report, shown=click.echo)
    except NotebookError as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"Wrote {report}.", err=True)
    if users:
        click.echo(f"Wrote {users}. It says who is at risk and why: do not share it.", err=True)


COMMANDS = [audit]
