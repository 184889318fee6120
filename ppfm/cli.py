"""The command line: parse, call, print. Heavy imports wait until a command needs them."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import ppfm
from ppfm.errors import InputError
from ppfm.files import refuse_overwriting

PATH = click.Path(path_type=Path)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except BrokenPipeError:  # click ends quietly when a reader such as `head` has had enough
            raise
        except OSError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(ppfm.__version__, prog_name="ppfm")
def main() -> None:
    """Private frequent-itemset mining, and a compendium that reproduces its papers."""


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in [
        click.option("--item", metavar="COLUMN", help="Long layout: the item's column."),
        click.option("--basket", metavar="COLUMN", help="Long layout: the basket's column."),
        click.option(
            "--layout",
            type=click.Choice(["fimi", "ragged", "long", "matrix"]),
            help="The layout of INPUT, if it is not evident.",
        ),
    ]:
        command = option(command)
    return command


@main.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.argument("out", metavar="OUT.ppfm", type=PATH)
@click.option("--p", type=float, help="The chance that a purchase stays.")
@click.option("--q", type=float, help="The chance that an absence stays.")
@click.option("--item-epsilon", type=float, help="Choose p and q for this ε on each item.")
@click.option("--items", type=PATH, help="The public catalogue: a file with one item a line.")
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
    """Randomise the baskets in INPUT, and store them with their distortion."""
    from ppfm.baskets.distort import distort_to_file
    from ppfm.baskets.reading import read_catalogue

    refuse_overwriting(out, source, items)
    distortion = ppfm.Distortion.choose(p=p, q=q, item_epsilon=item_epsilon)
    catalogue = read_catalogue(items) if items else None
    baskets = ppfm.read_baskets(source, **reading)
    distort_to_file(baskets, out, distortion, catalogue, seed)
    click.echo(f"Wrote {out}: {ppfm.read_baskets(out).describe()}.", err=True)
    if catalogue is None:
        click.echo(
            f"Its catalogue names every item bought, {(baskets.counts() == 1).sum():,} of them in "
            "just one basket. To hide which items were bought at all, give --items.",
            err=True,
        )


@main.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.option("--min-support", type=float, help="The least share of baskets, such as 0.01.")
@click.option("--min-count", type=int, help="The least number of baskets.")
@click.option("--top", type=int, help="This many of the most frequent itemsets.")
@click.option("--max-size", type=int, help="The most items in an itemset.")
@click.option(
    "--algorithm",
    type=click.Choice(["fast", "bemask", "emask", "mask", "apriori"]),
    default="fast",
    show_default=True,
)
@click.option("-o", "--out", metavar="OUT.csv", type=PATH, help="Default: standard output.")
@reading_options
def mine(
    source: Path,
    out: Path | None,
    layout: str | None,
    basket: str | None,
    item: str | None,
    **options: Any,
) -> None:
    """Write the frequent itemsets of INPUT, plain or distorted, as CSV."""
    baskets = ppfm.read_baskets(source, layout, basket, item)
    found = ppfm.mine(baskets, **options)
    if out:
        found.to_csv(out)
    else:
        found.write_csv(sys.stdout.buffer)
    click.echo(f"{len(found):,} itemsets in {baskets.describe()}.", err=True)


@main.command()
@click.argument("notebooks", metavar="[NOTEBOOK]...", nargs=-1)
@click.option(
    "--profile", type=click.Choice(["quick", "paper"]), default="quick", show_default=True
)
@click.option("--data", type=PATH, help="The folder of real data. Default: generated data.")
@click.option("--out", type=PATH, default="reports/local", show_default=True)
@click.option("--set", "settings", metavar="NAME=VALUE", multiple=True, help="Change a parameter.")
@click.option("--fresh", is_flag=True, help="Run every point of a sweep again.")
def reproduce(notebooks: tuple[str, ...], settings: tuple[str, ...], **options: Any) -> None:
    """Run the notebooks (by name or number; default: all) and render them as HTML."""
    from ppfm.compendium import runner
    from ppfm.compendium.execution import NotebookError

    for setting in settings:
        if "=" not in setting:
            raise InputError(f"--set {setting} has no value. Write --set NAME=VALUE.")
    values = dict(setting.split("=", 1) for setting in settings)
    try:
        click.echo(runner.reproduce(notebooks, settings=values, **options))
    except NotebookError as error:
        raise click.ClickException(f"{error}\nIts earlier page, if any, is unchanged.") from error
