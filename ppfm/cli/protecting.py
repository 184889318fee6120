"""Commands that protect tagging data."""

from pathlib import Path
from typing import Any

import click

import ppfm
from ppfm.cli.auditing import REPORT, write_report
from ppfm.cli.options import PATH, force_option
from ppfm.cli.tag_options import METHOD, READING, column_options, files_of, strength_options
from ppfm.files import check_output


@click.command()
@click.argument("source", metavar="TAGS", type=PATH)
@click.argument("out", metavar="OUT", type=PATH)
@click.option("--method", type=METHOD, default="pool", help="Only pool guarantees anything.")
@click.option("--report", metavar="DIR", type=PATH, help=f"Also write this release's {REPORT}.")
@strength_options
@column_options
@click.option("--seed", type=click.IntRange(0), help="For experiments: it can undo the shuffle.")
@force_option
def protect(source: Path, out: Path, method: str, force: bool, **options: Any) -> None:
    """Write a version of TAGS to publish, and say whether attacks re-identify people in it.

    OUT ends in .csv, .tsv, .csv.gz or .parquet. It holds no friendships, and no key to the users.
    """
    from ppfm.tagging.protecting import choose
    from ppfm.tagging.writing import ENDINGS, write_tags

    report, seed = options.pop("report"), options.pop("seed")
    check_output(out, ENDINGS, *files_of(source), replace=force)
    reading = {name: options.pop(name) for name in READING}
    settings = {name: value for name, value in options.items() if value is not None}
    protection = choose(method, **settings)
    if report:  # the notebook makes the release itself, so that the key never leaves its memory
        how = {"protect": method, "settings": settings, "seed": seed, "targets": None}
        write_report(report, tags=source, reading=reading, out=out, **how)
        click.echo(f"Wrote {out}.", err=True)
    else:
        tags = ppfm.read_tags(source, **reading)
        release = ppfm.protect(tags, protection, seed).without_friends()
        # First, so that no release is ever written without its verdict.
        click.echo(ppfm.audit(tags, release, seed, brief=True).headline())
        write_tags(release.tags, out)
        click.echo(f"\nWrote {out}. {release.describe()}", err=True)
    if seed is not None:
        click.echo("Made with --seed, so its shuffle can be undone: do not publish it.", err=True)


COMMANDS = [protect]
