"""Commands that run the notebooks, and check a run."""

from pathlib import Path
from typing import Any

import click

from ppfm.cli.options import PATH
from ppfm.errors import InputError


@click.command()
@click.argument("notebooks", metavar="[NOTEBOOK]...", nargs=-1)
@click.option(
    "--profile", type=click.Choice(["quick", "paper"]), default="quick", show_default=True
)
@click.option("--data", type=PATH, help="The folder of real data. Default: generated data.")
@click.option("--out", type=PATH, default="reports/local", show_default=True)
@click.option("--set", "settings", metavar="NAME=VALUE", multiple=True, help="Change a parameter.")
@click.option("--from", "root", type=PATH, help="Run your copies, from `ppfm notebooks`.")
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


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--against", type=PATH, help="Another run. Default: the published one.")
def verify(folder: Path, against: Path | None) -> None:
    """Compare your run in DIR with the published one.

    Counts must be equal, rates within their intervals, and timings in like ratios. The exit status
    is 1 if any differs, or if nothing could be compared.
    """
    from ppfm.compendium.verify import verify as compare

    outcome = compare(folder, against)
    click.echo(outcome)
    click.get_current_context().exit(0 if outcome.passed else 1)


@click.command("notebooks")
@click.argument("folder", metavar="DIR", type=PATH)
def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks and their parameters to DIR, for editing."""
    from ppfm.compendium import runner

    runner.copy_notebooks(folder)
    click.echo(folder / "notebooks")
    click.echo(f"Edit them in JupyterLab, and run `ppfm reproduce --from {folder}`.", err=True)


@click.command("data")
@click.argument("downloads", type=PATH)
@click.argument("folder", metavar="DIR", type=PATH)
def lay_out_data(downloads: Path, folder: Path) -> None:
    """Lay out DIR for --data, from the publishers' files that you saved in DOWNLOADS."""
    from ppfm.compendium.data import lay_out

    for path, state in lay_out(downloads, folder).items():
        click.echo(f"{path}: {state}")


COMMANDS = [reproduce, verify, copy_notebooks, lay_out_data]
