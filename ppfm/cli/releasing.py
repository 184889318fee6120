"""Commands that store and randomise baskets."""

from pathlib import Path
from typing import Any

import click

import ppfm
from ppfm.cli.options import PATH, force_option, reading_options


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.argument("out", metavar="OUT.ppfm", type=PATH)
@force_option
@reading_options
def convert(source: Path, out: Path, force: bool, **reading: Any) -> None:
    """Store the baskets in INPUT, so that they are mined without parsing, a block at a time."""
    from ppfm.files import check_output

    check_output(out, [".ppfm"], source, replace=force)
    baskets = ppfm.read_baskets(source, **reading)
    baskets.save(out)
    click.echo(f"Wrote {out}: {baskets.describe()}.", err=True)


@click.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.argument("out", metavar="OUT", type=PATH)
@click.option("--p", type=float, help="The chance that a purchase is kept.")
@click.option("--q", type=float, help="The chance that an item that was not bought stays absent.")
@click.option("--item-epsilon", type=float, help="Instead of p and q: the total ε for one item.")
@click.option(
    "--items",
    type=PATH,
    help="The public catalogue: a file with one item a line. Without it, rare items are withheld.",
)
@click.option("--seed", type=int, help="For experiments. The output is then not private.")
@force_option
@reading_options
def distort(
    source: Path,
    out: Path,
    p: float | None,
    q: float | None,
    item_epsilon: float | None,
    items: Path | None,
    seed: int | None,
    force: bool,
    **reading: Any,
) -> None:
    """Shuffle the baskets in INPUT, and randomly remove and add items.

    This protects one item in one basket. To protect a whole basket or a customer, use publish.
    OUT.ppfm is a store, and OUT.txt or OUT.csv has a line of text for each basket. Both record p
    and q, so that mining corrects for them.
    """
    from ppfm.baskets.reading.reading import read_catalogue
    from ppfm.baskets.releasing import SUFFIXES, distort_to_file
    from ppfm.files import check_output

    check_output(out, SUFFIXES, source, items, replace=force)
    ppfm.Distortion.choose(p=p, q=q, item_epsilon=item_epsilon)  # refused before a long read
    catalogue = read_catalogue(items) if items else None
    baskets = ppfm.read_baskets(source, **reading)
    description = distort_to_file(
        baskets, out, p=p, q=q, item_epsilon=item_epsilon, items=catalogue, seed=seed
    )
    click.echo(f"Wrote {out}: {description}.", err=True)


COMMANDS = [convert, distort]
