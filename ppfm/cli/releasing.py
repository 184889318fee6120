"""Commands that store and randomise baskets, and plan how."""

from pathlib import Path
from typing import Any

import click

import ppfm
from ppfm.cli.options import PATH, reading_options


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.argument("out", metavar="OUT.ppfm", type=PATH)
@reading_options
def convert(source: Path, out: Path, **reading: Any) -> None:
    """Store the baskets in INPUT, so that they are mined without parsing, a block at a time."""
    from ppfm.baskets.releasing import is_release
    from ppfm.baskets.store import check_name
    from ppfm.baskets.writing import free_bytes
    from ppfm.files import refuse_overwriting

    refuse_overwriting(out, source)
    check_name(out)
    free_bytes(out)  # a missing folder is better named before a long read
    baskets = ppfm.read_baskets(source, **reading)
    if baskets.distortion is None and is_release(out):
        raise ppfm.InputError(
            f"{out} holds distorted baskets, and plain ones would take their place. Name another "
            "output, or delete it first."
        )
    baskets.save(out)
    click.echo(f"Wrote {out}: {baskets.describe()}.", err=True)


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.argument("out", metavar="OUT", type=PATH)
@click.option("--p", type=float, help="The chance that a purchase stays.")
@click.option("--q", type=float, help="The chance that an absence stays.")
@click.option("--item-epsilon", type=float, help="Choose p and q for this ε on each item.")
@click.option(
    "--items",
    type=PATH,
    help="The public catalogue: a file with one item a line. Without it, rare items are withheld.",
)
@click.option("--seed", type=int, help="For experiments. The output is then not private.")
@reading_options
def distort(
    source: Path,
    out: Path,
    p: float | None,
    q: float | None,
    item_epsilon: float | None,
    items: Path | None,
    seed: int | None,
    **reading: Any,
) -> None:
    """Shuffle and randomise the baskets in INPUT.

    OUT.ppfm is a store; OUT.txt or OUT.csv has a line of text for each basket. Either carries its
    distortion.
    """
    from ppfm.baskets.reading.reading import read_catalogue
    from ppfm.baskets.releasing import distort_to_file, is_release, is_text
    from ppfm.baskets.writing import free_bytes
    from ppfm.files import refuse_overwriting

    refuse_overwriting(out, source, items)
    is_text(out)
    if out.is_file() and out.stat().st_size and not is_release(out):  # as with `distort *.csv`
        raise ppfm.InputError(
            f"{out} exists, and is no earlier release. Name another output, or delete it first."
        )
    free_bytes(out)
    distortion = ppfm.Distortion.choose(p=p, q=q, item_epsilon=item_epsilon)
    catalogue = read_catalogue(items) if items else None
    baskets = ppfm.read_baskets(source, **reading)
    description = distort_to_file(baskets, out, distortion, catalogue, seed)
    click.echo(f"Wrote {out}: {description}.", err=True)


@click.command()
@click.argument("source", metavar="[INPUT]", type=PATH, required=False)
@click.option("--min-support", type=float, required=True, help="The threshold, such as 0.01.")
@click.option("--n-baskets", type=int, help="How many baskets there will be. Default: as in INPUT.")
@click.option("--n-items", type=int, help="Without INPUT: the catalogue's size.")
@click.option("--mean-size", type=float, help="Without INPUT: the mean number of items a basket.")
@click.option("--p", type=float, multiple=True, help="A p to try with each q. Repeatable.")
@click.option("--q", type=float, multiple=True, help="A q to try with each p. Repeatable.")
@click.option("--item-epsilon", type=float, multiple=True, help="An ε to try. Repeatable.")
@click.option(
    "--max-error", type=float, default=0.1, show_default=True, help="The wanted identity error."
)
@click.option("--max-size", type=int, help="The most items in an itemset.")
@click.option(
    "--plot", metavar="OUT.png", type=PATH, help="Also draw the plan: .png, .svg or .pdf."
)
@reading_options
def plan(source: Path | None, plot: Path | None, **options: Any) -> None:
    """Show what each p and q gives in privacy, and costs in error, on baskets like INPUT's."""
    from inspect import signature

    from ppfm.baskets.planner.plans import check_picture
    from ppfm.files import refuse_overwriting

    if plot:
        refuse_overwriting(plot, source)
        check_picture(plot)
    wanted = {
        name: options.pop(name) for name in signature(ppfm.plan).parameters if name in options
    }
    made = ppfm.plan(ppfm.read_baskets(source, **options) if source else None, **wanted)
    click.echo(made)
    if plot:
        made.save_plot(plot)


COMMANDS = [convert, distort, plan]
