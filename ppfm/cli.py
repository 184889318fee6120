"""The command line: parse, call, print. Heavy imports wait until a command needs them."""

import functools
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import ppfm
from ppfm.errors import InputError, NotebookError, share
from ppfm.files import check_output, make_folder

Command = Callable[..., None]
REPORT = "audit.html"


class _Path(click.Path):
    def convert(self, value: Any, *context: Any, **named: Any) -> Any:
        # A shell leaves the tilde of --out=~/x as it is.
        return super().convert(os.path.expanduser(value), *context, **named)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)  # cleans up as Ctrl-C
        log, messages = logging.getLogger("ppfm"), logging.StreamHandler()
        log.setLevel(logging.INFO)  # which says how each file was read
        log.addHandler(messages)
        try:
            return super().invoke(ctx)
        except InputError as error:
            say(f"Error: {error}")
            ctx.exit(2)
        except BrokenPipeError:  # click ends quietly when a reader such as `head` has had enough
            raise
        except (OSError, NotebookError) as error:
            raise click.ClickException(str(error)) from error
        finally:
            signal.signal(signal.SIGTERM, earlier)
            log.setLevel(logging.NOTSET)
            log.removeHandler(messages)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(ppfm.__version__, prog_name="ppfm")
def main() -> None:
    """Mine baskets and publish tags with privacy, and reproduce two papers on how to do so."""


def say(message: str) -> None:
    click.echo(message, err=True)


def option(flags: str, kind: Any, help: str, **settings: Any) -> Callable[[Command], Command]:
    """`kind` is the value's type, `bool` for a flag, or a word that stands for any text."""
    if isinstance(kind, list):
        kind = click.Choice(kind, case_sensitive=False)
    role = "metavar" if isinstance(kind, str) else "is_flag" if kind is bool else "type"
    settings[role] = True if kind is bool else kind
    return click.option(*flags.split(), help=help, show_default=True, **settings)


def group(keyword: str, *options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Options of which the command gets those that were given, as one dict named `keyword`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(**values: Any) -> None:
            own = {name: values.pop(name) for name in names}
            given = {name: value for name, value in own.items() if value not in (None, (), {})}
            command(**values, **{keyword: given})

        for each in reversed(options):
            each(gathered)
        names = [each.name for each in vars(gathered)["__click_params__"][-len(options) :]]
        return gathered

    return decorate


def _roles(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str | None]:
    if wrong := [each for each in given if "=" not in each]:
        raise click.BadParameter(f"{wrong[0]!r} is not ROLE=NAME, as in user=owner.")
    pairs = (each.split("=", 1) for each in given)
    return {role.strip().lower(): name.strip() or None for role, name in pairs}


PATH = _Path(path_type=Path)
METHODS = ["pool", "ctupps", "suppression", "pritop"]
ANY_OF = "Repeat it to allow any of several items."

force_option = option("--force", bool, "Replace the output if it exists.")
size_option = option("--max-size", int, "The most items in an itemset.")
seed_option = option("--seed", click.IntRange(0), "For experiments. The result is not private.")
items_option = option("--items", PATH, "A public catalogue: a file with one item a line.")
out_option = option(
    "-o --out",
    PATH,
    "A .csv, .tsv, .json, .parquet or .xlsx file. Default: CSV on standard output.",
    callback=lambda _, __, path: None if str(path) == "-" else path,
)
table_options = [
    option("--header-rows", int, "How many rows stand above the data."),
    option("--separator", "MARK", "What separates the cells: a character, ::, tab or space."),
    option("--split", "MARK", "What separates the members of a list within one cell."),
    option("--encoding", "NAME", "The encoding of the text, such as cp1252."),
    option("--sheet", "NAME", "The sheet of an Excel workbook."),
]
basket_reading = group(
    "reading",
    option("--layout", ["fimi", "ragged", "long", "matrix"], "The layout, if it is not evident."),
    option("--basket", "COLUMN", "The basket's id, or 0 for none. Repeatable.", multiple=True),
    option("--item", "COLUMN", "The item's column, when a row is a purchase."),
    option("--customer", "COLUMN", "The customer, or 0 for none. A usual name is found unasked."),
    option("--label", "COLUMN", "A column of names to show in place of item codes."),
    option("--ignore", "COLUMN", "A column without items, or 0 for none.", multiple=True),
    option("--missing", "TEXT", "What stands in an empty cell, such as NA."),
    *table_options,
)
tag_reading = group(
    "reading",
    option(
        "--column columns",
        "ROLE=NAME",
        "Give a column by name or number, as in user=owner. time= ignores the times.",
        multiple=True,
        callback=_roles,
    ),
    option("--dayfirst/--monthfirst", bool, "How to read 01/02/2024.", default=None),
    *table_options,
)
mining_options = group(
    "mining",
    option("--min-support", float, "The lowest share of baskets, such as 0.01."),
    option("--min-count", int, "The lowest number of baskets."),
    option("--top", int, "This many of the most frequent itemsets."),
    size_option,
    option("--per", ["basket", "customer"], "What a support is a share of. Default: basket."),
    option("--estimator", ["shrinkage", "unbiased"], "For distorted baskets. Default: shrinkage."),
    option("--algorithm", ["fast", "bemask", "emask", "mask", "apriori"], "Default: fast."),
    option("--max-itemsets", int, "Stop past this many. Default: 20 million."),
    option("--scheduler", "ADDRESS", "Count on this Dask cluster."),
)
protection_options = group(
    "settings",
    option("--k", int, "pool: the fewest people behind a post. Default: 10."),
    option("--times", "month|year|none", "pool: how much of each time stays. Default: none."),
    option("--places", "centre|none", "pool: how much of each place stays. Default: none."),
    option("--alpha", float, "ctupps: the share of a user's tags that may change."),
    option("--environment", bool, "ctupps: edit times and places too.", default=None),
    option("--sigma", float, "suppression: the share of tags to remove."),
    option("--epsilon", float, "pritop: the smaller, the more noise."),
)


@main.command()
@click.argument("source", metavar="INPUT", type=PATH)
@mining_options
@option("--closed", bool, "Only those with no superset of the same support.")
@option("--maximal", bool, "Only those with no frequent superset.")
@out_option
@basket_reading
def mine(
    source: Path, out: Path | None, closed: bool, maximal: bool, reading: dict, mining: dict
) -> None:
    """Write the frequent itemsets of INPUT, which may be - for standard input."""
    if closed and maximal:
        raise InputError("Give --closed or --maximal, not both.")
    kind = "closed" if closed else "maximal" if maximal else "all"
    _check_results(out, source)
    _write_results(_mine(source, reading, kind=kind, **mining), out)


@main.command()
@click.argument("source", metavar="INPUT", type=PATH)
@mining_options
@group(
    "choice",
    option("--min-confidence", float, "The lowest confidence.", default=0.5),
    option("--min-lift", float, "The lowest lift, such as 2."),
    option("--left", "ITEM", f"An item on the rule's left. {ANY_OF}", multiple=True),
    option("--right", "ITEM", f"An item on the rule's right. {ANY_OF}", multiple=True),
    option("--anywhere", "ITEM", f"An item on either side. {ANY_OF}", multiple=True),
    option("--drop-redundant", bool, "Drop a rule if part of its left side is as confident."),
    option("--max-rules", int, "Stop past this many. Default: 10 million."),
)
@option("--p-values", bool, "Add Fisher's exact test. Plain data only.")
@option("--sort-by", "MEASURE", "The column whose best values come first.", default="confidence")
@out_option
@basket_reading
def rules(
    source: Path, out: Path | None, reading: dict, mining: dict, choice: dict, **columns: Any
) -> None:
    """Write the association rules of INPUT, which may be - for standard input."""
    from ppfm.baskets.rules import RuleChoice

    RuleChoice(**choice)  # a bad value is refused before a long run
    _check_results(out, source)
    _write_results(_mine(source, reading, **mining), out, **choice, **columns)


@main.command()
@click.argument("source", metavar="INPUT", type=PATH)
@group(
    "wanted",
    option("--min-support", float, "The lowest share of customers, such as 0.01.", required=True),
    option("--epsilon", float, "Lower is more private.", default=1.0),
    option("--delta", float, "Default: one in a million, or less on large data."),
    size_option,
)
@items_option
@group("choice", option("--min-confidence", float, "Write the rules that are this confident."))
@seed_option
@out_option
@basket_reading
def publish(
    source: Path,
    out: Path | None,
    items: Path | None,
    seed: int | None,
    reading: dict,
    wanted: dict,
    choice: dict,
) -> None:
    """Write the frequent itemsets of INPUT, or its rules, with differential privacy.

    This protects each customer if INPUT names its customers, and otherwise each basket. Every run
    spends privacy, and repeated releases add up. The messages are for you alone: they may hold
    exact counts.
    """
    from ppfm.baskets.publishing import check_arguments

    _check_results(out, source, items)
    check_arguments(**wanted)
    share(choice.get("min_confidence", 0), "The minimum confidence")
    catalogue, baskets = _catalogue(items), ppfm.read_baskets(source, **reading)
    _write_results(ppfm.publish(baskets, items=catalogue, seed=seed, **wanted), out, **choice)


def _mine(source: Path, reading: dict, scheduler: str | None = None, **mining: Any) -> Any:
    from ppfm.baskets.counters.cluster import connect

    baskets = ppfm.read_baskets(source, **reading)
    if baskets.distortion:
        say(f"These are {baskets.describe()}.")
    with connect(scheduler) as client:
        return ppfm.mine(baskets, client=client, **mining)


def _check_results(out: Path | None, *inputs: Path | None) -> None:
    from ppfm.baskets.export import SUFFIXES

    if out:
        check_output(out, SUFFIXES, *inputs)


def _write_results(found: Any, out: Path | None, **rule_options: Any) -> None:
    """The rules if there are options for them, and otherwise the itemsets."""
    if rule_options:
        count = found.save_rules(out or sys.stdout.buffer, **rule_options)
        say(f"{count:,} rules from {found.describe()}.")
    else:
        found.save(out or sys.stdout.buffer)
        say(f"{found.describe()}.")


def _catalogue(items: Path | None) -> list[str] | None:
    from ppfm.baskets.loading import read_catalogue

    return read_catalogue(items) if items else None


@main.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.argument("out", metavar="OUT.ppfm", type=PATH)
@force_option
@basket_reading
def convert(source: Path, out: Path, force: bool, reading: dict) -> None:
    """Store the baskets in INPUT, so that they are mined without parsing, a block at a time."""
    check_output(out, [".ppfm"], source, replace=force)
    baskets = ppfm.read_baskets(source, **reading)
    baskets.save(out)
    say(f"Wrote {out}: {baskets.describe()}.")


@main.command()
@click.argument("source", metavar="INPUT", type=PATH)
@click.argument("out", metavar="OUT", type=PATH)
@group(
    "noise",
    option("--p", float, "The chance that a purchase is kept."),
    option("--q", float, "The chance that an item that was not bought stays absent."),
    option("--item-epsilon", float, "Instead of p and q: the total ε for one item."),
)
@items_option
@seed_option
@force_option
@basket_reading
def distort(
    source: Path,
    out: Path,
    items: Path | None,
    seed: int | None,
    force: bool,
    reading: dict,
    noise: dict,
) -> None:
    """Shuffle the baskets in INPUT, and randomly remove and add items.

    This protects one item in one basket. To protect a whole basket or a customer, use publish.
    OUT.ppfm is a store, and OUT.txt or OUT.csv has a line of text for each basket. Both record p
    and q, so that mining corrects for them. Without --items, rare items are withheld.
    """
    from ppfm.baskets.releasing import SUFFIXES, distort_to_file

    check_output(out, SUFFIXES, source, items, replace=force)
    ppfm.Distortion.choose(**noise)  # refused before a long read
    catalogue, baskets = _catalogue(items), ppfm.read_baskets(source, **reading)
    say(f"Wrote {out}: {distort_to_file(baskets, out, items=catalogue, seed=seed, **noise)}.")


@main.command()
@click.argument("source", metavar="[INPUT]", type=PATH, required=False)
@group(
    "wanted",
    option("--min-support", float, "The lowest share of baskets, such as 0.01.", required=True),
    option("--n-baskets", int, "How many baskets there will be. Default: as in INPUT."),
    option("--n-items", int, "Without INPUT: the catalogue's size."),
    option("--mean-size", float, "Without INPUT: the mean number of items a basket."),
    option("--p", float, "A chance that a purchase stays. Repeatable.", multiple=True),
    option("--q", float, "A chance that an absence stays. Repeatable.", multiple=True),
    option("--item-epsilon", float, "An ε for one item. Repeatable.", multiple=True),
    option("--max-error", float, "The share of itemsets that may be missed or false.", default=0.1),
    size_option,
)
@option("--plot", PATH, "Also draw the plan, as a .png, .svg or .pdf file.")
@basket_reading
def plan(source: Path | None, plot: Path | None, reading: dict, wanted: dict) -> None:
    """Show what each p and q gives in privacy, and costs in error, on baskets like INPUT's."""
    from ppfm.baskets.planning import PICTURES

    if plot:
        check_output(plot, PICTURES, source)
    made = ppfm.plan(ppfm.read_baskets(source, **reading) if source else None, **wanted)
    click.echo(made)
    if plot:
        made.save_plot(plot)


@main.command()
@click.argument("source", metavar="TAGS", type=PATH)
@option("--friends", PATH, "A table of friendships.")
@option("--protect", METHODS, "Audit a release by this method too.")
@option("--out", PATH, f"The folder for {REPORT}.", default=".")
@option("--users", PATH, "Also write each user's risk to this .csv file. Keep it private.")
@option("--targets", click.IntRange(1), "How many users to attack (more is slower).", default=1000)
@option("--seed", click.IntRange(0), "To repeat an audit exactly.")
@force_option
@protection_options
@tag_reading
def audit(source: Path, out: Path, force: bool, settings: dict, **given: Any) -> None:
    """Measure who in TAGS can be re-identified, and write a report that names nobody."""
    from ppfm.tagging.protecting import choose

    if given["protect"]:
        choose(given["protect"], **settings)
    elif settings:
        raise InputError(f"--{next(iter(settings))} needs --protect METHOD.")
    if users := given["users"]:
        make_folder(out)  # which may be where the table goes
        check_output(users, [".csv"], given["friends"], *_files_of(source), replace=force)
    _write_report(out, tags=source, settings=settings, **given)
    if users:
        say(f"Wrote {users}. It says who is at risk and why: do not share it.")


@main.command()
@click.argument("source", metavar="TAGS", type=PATH)
@click.argument("out", metavar="OUT", type=PATH)
@option("--method", METHODS, "Only pool guarantees anything.", default="pool")
@option("--report", PATH, f"Also write this release's {REPORT}, in this folder.")
@seed_option
@force_option
@protection_options
@tag_reading
def protect(
    source: Path,
    out: Path,
    method: str,
    report: Path | None,
    seed: int | None,
    force: bool,
    reading: dict,
    settings: dict,
) -> None:
    """Write a version of TAGS to publish, and say whether attacks re-identify people in it.

    OUT ends in .csv, .tsv, .csv.gz or .parquet. It holds no friendships, and no key to the users.
    """
    from ppfm.tagging.protecting import choose
    from ppfm.tagging.writing import ENDINGS, write_tags

    check_output(out, ENDINGS, *_files_of(source), replace=force)
    protection = choose(method, **settings)
    if report:  # the notebook makes the release itself, so that the key never leaves its memory
        how = {"protect": method, "settings": settings, "seed": seed, "targets": None}
        _write_report(report, tags=source, reading=reading, out=out, **how)
        say(f"Wrote {out}.")
    else:
        tags = ppfm.read_tags(source, **reading)
        release = ppfm.protect(tags, protection, seed).without_friends()
        # First, so that no release is ever written without its verdict.
        click.echo(ppfm.audit(tags, release, seed, brief=True).headline())
        write_tags(release.tags, out)
        say(f"\nWrote {out}. {release.describe()}")
    if seed is not None:
        say("Made with --seed, so its shuffle can be undone: do not publish it.")


def _files_of(source: Path) -> list[Path | str]:
    """Every file that reading `source` may open: a HetRec set has several."""
    from ppfm.tagging.reading import find_hetrec

    return [source, *map(str, find_hetrec(source).values())]


def _write_report(folder: Path, **parameters: Any) -> None:
    """Run the audit's notebook, write its page in `folder`, and print its findings."""
    from ppfm.compendium.runner import private_report

    click.echo("\n".join(private_report("14_your_tags", parameters, folder / REPORT)))
    say(f"Wrote {folder / REPORT}.")


@main.command()
@click.argument("notebooks", metavar="[NOTEBOOK]...", nargs=-1)
@option("--profile", ["quick", "paper"], "Small or full-size experiments.", default="quick")
@option("--data", PATH, "The folder of real data. Default: generated data.")
@option("--out", PATH, "The folder for the pages.", default="reports/local")
@option("--set settings", "NAME=VALUE", "Change a parameter.", multiple=True)
@option("--from root", PATH, "Run your copies, from `ppfm notebooks`.")
@option("--fresh", bool, "Run every point of a sweep again.")
def reproduce(notebooks: tuple[str, ...], settings: tuple[str, ...], **options: Any) -> None:
    """Run the notebooks (by name or number; default: all) and render them as HTML."""
    from ppfm.compendium import runner

    if wrong := [setting for setting in settings if "=" not in setting]:
        raise InputError(f"--set {wrong[0]} has no value. Write --set NAME=VALUE.")
    values = dict(setting.split("=", 1) for setting in settings)
    click.echo(runner.reproduce(notebooks, settings=values, **options))


@main.command()
@click.argument("folder", metavar="DIR", type=PATH)
@option("--against", PATH, "Another run. Default: the published one.")
def verify(folder: Path, against: Path | None) -> None:
    """Compare your run in DIR with the published one.

    Counts must be equal, rates within their intervals, and timings in like ratios. The exit status
    is 1 if any differs, or if nothing could be compared.
    """
    from ppfm.compendium.verify import verify as compare

    outcome = compare(folder, against)
    click.echo(outcome)
    click.get_current_context().exit(0 if outcome.passed else 1)


@main.command("notebooks")
@click.argument("folder", metavar="DIR", type=PATH)
def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks and their parameters to DIR, for editing."""
    from ppfm.compendium import runner

    runner.copy_notebooks(folder)
    click.echo(folder / "notebooks")
    say(f"Edit them in JupyterLab, and run `ppfm reproduce --from {folder}`.")


@main.command("data")
@click.argument("downloads", type=PATH)
@click.argument("folder", metavar="DIR", type=PATH)
def lay_out_data(downloads: Path, folder: Path) -> None:
    """Lay out DIR for --data, from the publishers' files that you saved in DOWNLOADS."""
    from ppfm.compendium.data import lay_out

    for path, state in lay_out(downloads, folder).items():
        click.echo(f"{path}: {state}")
