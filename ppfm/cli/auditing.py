"""Commands that measure the risk in tagging data."""

from pathlib import Path
from typing import Any

import click

from ppfm.cli.options import PATH, force_option
from ppfm.cli.tag_options import METHOD, READING, column_options, files_of, strength_options
from ppfm.errors import InputError
from ppfm.files import check_output, make_folder

REPORT = "audit.html"


@click.command()
@click.argument("source", metavar="TAGS", type=PATH)
@click.option("--friends", metavar="FILE", type=PATH, help="A table of friendships.")
@click.option("--protect", type=METHOD, help="Audit a release by this method too.")
@click.option("--out", metavar="DIR", type=PATH, default=".", help=f"Where to write {REPORT}.")
@click.option("--users", metavar="FILE", type=PATH, help="Also write each user's risk. Private.")
@click.option(
    "--targets",
    type=click.IntRange(1),
    default=1000,
    show_default=True,
    help="How many users to attack (more is slower).",
)
@column_options
@strength_options
@click.option("--seed", type=click.IntRange(0), help="To repeat an audit exactly.")
@force_option
def audit(source: Path, protect: str | None, out: Path, force: bool, **options: Any) -> None:
    """Measure who in TAGS can be re-identified, and write a report that names nobody."""
    from ppfm.tagging.protecting import choose

    given = {name: options.pop(name) for name in ("friends", "users", "targets", "seed")}
    reading = {name: options.pop(name) for name in READING}
    settings = {name: value for name, value in options.items() if value is not None}
    if protect:
        choose(protect, **settings)
    elif settings:
        raise InputError(f"--{next(iter(settings))} needs --protect METHOD.")
    if users := given["users"]:
        make_folder(out)  # which may be where the table goes
        check_output(users, [".csv"], given["friends"], *files_of(source), replace=force)
    write_report(out, tags=source, reading=reading, protect=protect, settings=settings, **given)
    if users:
        click.echo(f"Wrote {users}. It says who is at risk and why: do not share it.", err=True)


def write_report(folder: Path, **parameters: Any) -> None:
    """Run the audit's notebook, write its page in `folder`, and print its findings."""
    from ppfm.compendium.execution import NotebookError
    from ppfm.compendium.runner import private_report

    parameters |= {name: v.absolute() for name, v in parameters.items() if isinstance(v, Path)}
    try:
        private_report("14_your_tags", parameters, folder / REPORT, shown=click.echo)
    except NotebookError as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"Wrote {folder / REPORT}.", err=True)


COMMANDS = [audit]
