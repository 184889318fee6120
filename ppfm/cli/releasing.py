"""Commands that store and randomise baskets."""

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


COMMANDS = [convert, distort]
