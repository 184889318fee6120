"""The command that helps to choose a distortion."""

from pathlib import Path
from typing import Any

import click

import ppfm
from ppfm.cli.options import PATH, reading_options


@click.command()
@click.argument("source", metavar="[INPUT]", type=PATH, required=False)
@click.option("--min-support", type=float, required=True, help="The threshold, such as 0.01.")
@click.option("--n-baskets", type=int, help="How many baskets there will be. Default: as in INPUT.")
@click.option("--n-items", type=int, help="Without INPUT: the catalogue's size.")
@click.option("--mean-size", type=float, help="Without INPUT: the mean number of items a basket.")
@click.option("--p", type=float, multiple=True, help="A chance that a purchase stays. Repeatable.")
@click.option("--q", type=float, multiple=True, help="A chance that an absence stays. Repeatable.")
@click.option("--item-epsilon", type=float, multiple=True, help="An ε for one item. Repeatable.")
@click.option(
    "--max-error",
    type=float,
    default=0.1,
    show_default=True,
    help="The share of itemsets that may be missed or false.",
)
@click.option("--max-size", type=int, help="The most items in an itemset.")
@click.option(
    "--plot", metavar="OUT.png", type=PATH, help="Also draw the plan: .png, .svg or .pdf."
)
@reading_options
def plan(source: Path | None, plot: Path | None, **options: Any) -> None:
    """Show what each p and q gives in privacy, and costs in error, on baskets like INPUT's."""
    from inspect import signature

    from ppfm.baskets.planning import PICTURES
    from ppfm.files import check_output

    if plot:
        check_output(plot, PICTURES, source)
    wanted = {
        name: options.pop(name) for name in signature(ppfm.plan).parameters if name in options
    }
    made = ppfm.plan(ppfm.read_baskets(source, **options) if source else None, **wanted)
    click.echo(made)
    if plot:
        made.save_plot(plot)


COMMANDS = [plan]
