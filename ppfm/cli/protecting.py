"""Commands that protect tagging data."""

from pathlib import Path
from typing import Any

import click

import ppfm
from ppfm.cli.options import PATH, force_option
from ppfm.cli.tag_options import (
    METHOD,
    READING,
    column_options,
    files_of,
    strength_options,
)
from ppfm.files import check_output


@click.command()
@click.argument("source", metavar="TAGS", type=PATH)
@click.argument("out", metavar="OUT", type=PATH)
@click.option(
    "--method", type=METHOD, default="pool", help="Only the default, pool, guarantees anything."
)
@strength_options
@column_options
@click.option(
    "--seed",
    type=click.IntRange(0),
    help="For experiments. Whoever guesses it can undo the shuffle.",
)
@force_option
def protect(
    source: Path, out: Path, method: str, seed: int | None, force: bool, **options: Any
) -> None:
    """Write a version of TAGS to publish, and print how well it withstands the attacks.

    OUT ends in .csv, .tsv, .csv.gz or .parquet. It holds no friendships, and no key to the users.
    """
    from ppfm.tagging.protecting import choose
    from ppfm.tagging.writing import ENDINGS, write_tags

    check_output(out, ENDINGS, *files_of(source), replace=force)
    reading = {name: options.pop(name) for name in READING}
    protection = choose(method, **{name: v for name, v in options.items() if v is not None})
    tags = ppfm.read_tags(source, **reading)
    friendships = tags.counts().get("friendships")
    if friendships is not None:  # so that the audit is of what the file holds
        tags = ppfm.Folksonomy(tags.to_pandas())
    release = ppfm.protect(tags, protection, seed)
    # First, so that no release is ever written without its figures.
    headline = ppfm.audit(tags, release, seed, brief=True).headline()
    write_tags(release.tags, out)

    click.echo(f"Wrote {out}. {release.describe()}", err=True)
    if friendships:
        click.echo(f"All {friendships:,} friendships are withheld.", err=True)
    if seed is not None:
        click.echo("Made with --seed, so its shuffle can be undone: do not publish it.", err=True)
    click.echo(headline)


COMMANDS = [protect]
