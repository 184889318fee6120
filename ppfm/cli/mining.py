"""Commands that mine baskets."""

import sys
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import ppfm
from ppfm.cli.options import PATH, reading_options
from ppfm.errors import InputError
from ppfm.files import check_output

if TYPE_CHECKING:
    from ppfm.baskets.itemsets import Itemsets

_ANY = "Repeat it to allow any of several items."


def mining_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(
        [
            click.argument("source", metavar="INPUT", type=PATH),
            click.option("--min-support", type=float, help="The least share of baskets, as 0.01."),
            click.option("--min-count", type=int, help="The least number of baskets."),
            click.option("--top", type=int, help="This many of the most frequent itemsets."),
            click.option("--max-size", type=int, help="The most items in an itemset."),
            click.option(
                "--per",
                type=click.Choice(["basket", "customer"]),
                help="What a support is a share of. Default: basket.",
            ),
            click.option(
                "-o",
                "--out",
                type=PATH,
                callback=lambda _, __, path: None if str(path) == "-" else path,
                help="A .csv, .tsv, .json, .parquet or .xlsx file. Default: standard output.",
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
    return {name: value for name, value in options.items() if value not in (None, ())}


def _mine(
    source: Path, out: Path | None, reading: dict[str, Any], scheduler: str | None, **options: Any
) -> "Itemsets":
    from ppfm.baskets.counters.cluster import connect
    from ppfm.baskets.export import SUFFIXES

    if out:  # before a long run, not after it
        check_output(out, SUFFIXES, source)
    baskets = ppfm.read_baskets(source, **reading)
    if baskets.distortion:
        click.echo(f"These are {baskets.describe()}.", err=True)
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
    kind = "closed" if closed else "maximal" if maximal else "all"
    found = _mine(out=out, reading=reading, kind=kind, **options)
    found.save(out or sys.stdout.buffer)
    click.echo(f"{found.describe()}.", err=True)


@click.command()
@mining_options
@click.option("--min-confidence", type=float, default=0.5, show_default=True)
@click.option("--min-lift", type=float, help="The lowest lift, such as 2.")
@click.option("--left", metavar="ITEM", multiple=True, help=f"On the left of the rule. {_ANY}")
@click.option("--right", metavar="ITEM", multiple=True, help=f"On the right of the rule. {_ANY}")
@click.option("--anywhere", metavar="ITEM", multiple=True, help=f"On either side. {_ANY}")
@click.option(
    "--drop-redundant",
    is_flag=True,
    help="Leave a rule out if part of its left side is as confident.",
)
@click.option("--p-values", is_flag=True, help="Add Fisher's exact test. Plain data only.")
@click.option("--sort-by", metavar="MEASURE", default="confidence", show_default=True)
@click.option("--max-rules", type=int, help="Stop past this many. Default: 10 million.")
@reading_options
def rules(
    out: Path | None, p_values: bool, sort_by: str, reading: dict[str, Any], **options: Any
) -> None:
    """Write the association rules of INPUT, plain or distorted."""
    from ppfm.baskets.rules import RuleChoice

    choice = _given({field.name: options.pop(field.name) for field in fields(RuleChoice)})
    RuleChoice(**choice)  # a bad value is refused before a long run
    found = _mine(out=out, reading=reading, **options)
    count = found.save_rules(out or sys.stdout.buffer, p_values=p_values, sort_by=sort_by, **choice)
    click.echo(f"{count:,} rules from {found.describe()}.", err=True)


COMMANDS = [mine, rules]
