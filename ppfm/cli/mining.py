"""Commands that mine baskets."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ppfm
from ppfm.cli.options import PATH, reading_options
from ppfm.errors import InputError
from ppfm.files import refuse_overwriting

if TYPE_CHECKING:
    from ppfm.baskets.itemsets import Itemsets


def mining_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(
        [
            click.argument("source", metavar="INPUT", type=PATH),
            click.option("--min-support", type=float, help="The least share of baskets, as 0.01."),
            click.option("--min-count", type=int, help="The least number of baskets."),
            click.option("--top", type=int, help="This many of the most frequent itemsets."),
            click.option("--max-size", type=int, help="The most items in an itemset."),
            click.option(
                "-o",
                "--out",
                type=PATH,
                callback=lambda _, __, path: None if str(path) == "-" else path,
                help="A .csv, .json or .parquet file. Default: CSV on standard output.",
            ),
            click.option(
                "--estimator",
                type=click.Choice(["shrinkage", "unbiased"]),
                help="For distorted baskets. Default: shrinkage. The papers use unbiased.",
            ),
            click.option(
                "--algorithm",
                type=click.Choice(["fast", "bemask", "emask", "mask", "apriori"]),
                help="Default: fast.",
            ),
            click.option(
                "--max-itemsets", type=int, help="Stop past this many. Default: 20 million."
            ),
            click.option("--scheduler", metavar="ADDRESS", help="Count on this Dask cluster."),
        ]
    ):
        command = option(command)
    return command


def _given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _mine(
    source: Path, out: Path | None, reading: dict[str, Any], scheduler: str | None, **options: Any
) -> "Itemsets":
    from ppfm.baskets.counters.cluster import connect
    from ppfm.baskets.export import format_of

    if out:  # before a long run, not after it
        refuse_overwriting(out, source)
        format_of(out)
    baskets = ppfm.read_baskets(source, **reading)
    click.echo(f"Read {baskets.describe()}.", err=True)
    with connect(scheduler) as client:
        return ppfm.mine(baskets, client=client, **_given(options))


@click.command()
@mining_options
@click.option("--closed", is_flag=True, help="Only those with no superset of the same support.")
@click.option("--maximal", is_flag=True, help="Only those with no frequent superset.")
@reading_options
def mine(
    out: Path | None, closed: bool, maximal: bool, reading: dict[str, Any], **options: Any
) -> None:
    """Write the frequent itemsets of INPUT, plain or distorted."""
    if closed and maximal:
        raise InputError("Give --closed or --maximal, not both.")
    found = _mine(out=out, reading=reading, **options)
    found = found.closed() if closed else found.maximal() if maximal else found
    if out:
        found.save(out)
    else:
        found.write_csv(sys.stdout.buffer)
    click.echo(f"{found.describe()}.", err=True)


@click.command()
@mining_options
@click.option("--min-confidence", type=float, default=0.5, show_default=True)
@click.option("--max-rules", type=int, help="Stop past this many. Default: 10 million.")
@reading_options
def rules(
    out: Path | None,
    min_confidence: float,
    max_rules: int | None,
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Write the association rules of INPUT, plain or distorted."""
    from ppfm.baskets.rules import check_confidence

    check_confidence(min_confidence)
    found = _mine(out=out, reading=reading, **options)
    limit = _given({"max_rules": max_rules})
    count = found.save_rules(out or sys.stdout.buffer, min_confidence, **limit)
    click.echo(f"{count:,} rules from {found.describe()}.", err=True)


COMMANDS = [mine, rules]
