"""The command that publishes itemsets or rules with differential privacy."""

import sys
from pathlib import Path
from typing import Any

import click

import ppfm
from ppfm.cli.options import PATH, reading_options


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option(
    "--min-support", type=float, required=True, help="The lowest share of customers, such as 0.01."
)
@click.option("--epsilon", default=1.0, show_default=True, help="Lower is more private.")
@click.option("--delta", type=float, help="Default: one in a million, or less on large data.")
@click.option("--items", type=PATH, help="A public catalogue: a file with one item a line.")
@click.option("--max-size", type=int, help="The most items in an itemset.")
@click.option("--min-confidence", type=float, help="Write the rules that are this confident.")
@click.option("--seed", type=int, help="For experiments. The output is then not private.")
@click.option(
    "-o",
    "--out",
    type=PATH,
    default="-",
    help="A .csv, .tsv, .json, .parquet or .xlsx file. Default: CSV on standard output.",
)
@reading_options
def publish(
    source: Path,
    out: Path,
    items: Path | None,
    min_confidence: float | None,
    seed: int | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Write the frequent itemsets of INPUT, or its rules, with differential privacy.

    This protects each customer if INPUT names its customers, and otherwise each basket. Every run
    spends privacy, and repeated releases add up. The messages are for you alone: they may hold
    exact counts.
    """
    from ppfm.baskets.export import SUFFIXES
    from ppfm.baskets.publishing import check_arguments
    from ppfm.baskets.reading.reading import read_catalogue
    from ppfm.errors import share
    from ppfm.files import check_output

    if str(out) != "-":
        check_output(out, SUFFIXES, source, items)
    check_arguments(**options)
    share(min_confidence or 0, "The minimum confidence")
    catalogue = read_catalogue(items) if items else None
    baskets = ppfm.read_baskets(source, **reading)
    found = ppfm.publish(baskets, items=catalogue, seed=seed, **options)
    target = sys.stdout.buffer if str(out) == "-" else out
    if min_confidence is None:
        found.save(target)
        click.echo(f"{found.describe()}.", err=True)
    else:
        count = found.save_rules(target, min_confidence)
        click.echo(f"{count:,} rules from {found.describe()}.", err=True)


COMMANDS = [publish]
