"""The command line: parse, call, print. Heavy imports wait until a command needs them."""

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


def command(*parameters: click.Parameter, name: str | None = None) -> Callable:
    return main.command(name, params=list(parameters))


def path(name: str, shown: str, **settings: Any) -> click.Argument:
    return click.Argument([name], metavar=shown, type=PATH, **settings)


def option(flags: str, kind: Any, help: str, **settings: Any) -> click.Option:
    """`kind` is the value's type, its choices, `bool` for a flag, or a placeholder for text."""
    if kind is bool:
        settings["is_flag"] = True
    elif isinstance(kind, str):
        settings["metavar"] = kind
    else:
        settings["type"] = click.Choice(kind, False) if isinstance(kind, list) else kind
    return click.Option(flags.split(), help=help, show_default=True, **settings)


def given(options: list[click.Option]) -> dict[str, Any]:
    """The values of those of the running command's `options` that have one, by keyword."""
    values = click.get_current_context().params
    names = [str(each.name) for each in options]
    return {name: values[name] for name in names if values[name] not in (None, (), {})}


def _pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    if wrong := [text for text in texts if "=" not in text]:
        raise click.BadParameter(f"{wrong[0]!r} has no = sign. Write it as {option.metavar}.")
    return dict(text.split("=", 1) for text in texts)


def _roles(*call: Any) -> dict[str, str | None]:
    return {role.strip().lower(): name.strip() or None for role, name in _pairs(*call).items()}


PATH = _Path(path_type=Path)
ALGORITHMS = ["fast", "bemask", "emask", "mask", "apriori"]
METHODS = ["pool", "ctupps", "suppression", "pritop"]
LAYOUTS = "Each row is item numbers (fimi), names (ragged), a purchase (long) or flags (matrix)."
ANY_OF = "Repeat it to allow any of several items."

INPUT = path("source", "INPUT")
TAGS = path("source", "TAGS")
FOLDER = path("folder", "DIR")
FORCE = option("--force", bool, "Replace the output if it exists.")
MAX_SIZE = option("--max-size", int, "The most items in an itemset.")
SEED = option("--seed", click.IntRange(0), "Repeatable noise, for experiments. It is not private.")
ITEMS = option("--items", PATH, "A public catalogue: a file with one item a line.")
OUT = option(
    "-o --out",
    PATH,
    "A .csv, .tsv, .json, .parquet or .xlsx file. Default: CSV on standard output.",
    callback=lambda _, __, out: None if str(out) == "-" else out,
)
TABLE_READING = [
    option("--header-rows", int, "How many rows stand above the data."),
    option("--separator", "MARK", "What separates the cells: a character, ::, tab or space."),
    option("--split", "MARK", "What separates the members of a list within one cell."),
    option("--encoding", "NAME", "The encoding of the text, such as cp1252."),
    option("--sheet", "NAME", "The sheet of an Excel workbook."),
]
READING = [
    option("--layout", ["fimi", "ragged", "long", "matrix"], LAYOUTS),
    option("--basket", "COLUMN", "The column of basket ids; 0 if none. Repeatable.", multiple=True),
    option("--item", "COLUMN", "The column of items, if each row is one purchase."),
    option("--customer", "COLUMN", "The column of customers; 0 if none. Default: by its name."),
    option("--label", "COLUMN", "A column of names to show in place of item codes."),
    option("--ignore", "COLUMN", "A column to skip; 0 to skip none. Repeatable.", multiple=True),
    option("--missing", "TEXT", "What stands in an empty cell, such as NA."),
    *TABLE_READING,
]
TAG_READING = [
    option(
        "--column columns",
        "ROLE=NAME",
        "Give a column by name or number, as in user=owner. A bare time= ignores the times.",
        multiple=True,
        callback=_roles,
    ),
    option("--dayfirst/--monthfirst", bool, "How to read 01/02/2024.", default=None),
    *TABLE_READING,
]
MINING = [
    option("--min-support", float, "The lowest share of baskets with an itemset, such as 0.01."),
    option("--min-count", int, "Or the lowest number of baskets with an itemset."),
    option("--top", int, "Or how many of the most frequent itemsets to find."),
    MAX_SIZE,
    option("--per", ["basket", "customer"], "What a support is a share of. Default: basket."),
    option("--estimator", ["shrinkage", "unbiased"], "For distorted baskets. Default: shrinkage."),
    option("--algorithm", ALGORITHMS, "How to count; all give the same answer. Default: fast."),
    option("--max-itemsets", int, "Fail if there are more itemsets. Default: 20 million."),
    option("--scheduler", "ADDRESS", "Count on the Dask cluster at this address."),
]
RULE_CHOICE = [
    option("--min-confidence", float, "The lowest confidence, from 0 to 1.", default=0.5),
    option("--min-lift", float, "The lowest lift: confidence over the right side's support."),
    option("--left", "ITEM", f"An item on the rule's left. {ANY_OF}", multiple=True),
    option("--right", "ITEM", f"An item on the rule's right. {ANY_OF}", multiple=True),
    option("--anywhere", "ITEM", f"An item on either side. {ANY_OF}", multiple=True),
    option("--drop-redundant", bool, "Drop a rule if part of its left side is as confident."),
    option("--p-values", bool, "Add Fisher's exact test. Not for distorted baskets."),
    option("--sort-by", "MEASURE", "The column to sort by, such as lift. Default: confidence."),
    option("--max-rules", int, "Fail if there are more rules. Default: 10 million."),
]
PUBLISHING = [
    option("--min-support", float, "The lowest share of customers, such as 0.01.", required=True),
    option("--epsilon", float, "The privacy loss. Lower is more private and noisier.", default=1.0),
    option("--delta", float, "The chance that the guarantee fails. Default: 1e-6 or less."),
    MAX_SIZE,
]
AS_RULES = option("--min-confidence", float, "Write rules this confident, in place of itemsets.")
NOISE = [
    option("--p", float, "The chance that a purchase is kept."),
    option("--q", float, "The chance that an item that was not bought stays absent."),
    option("--item-epsilon", float, "In place of p and q: the privacy loss for one item."),
]
PLANNING = [
    option("--min-support", float, "The lowest share of baskets, such as 0.01.", required=True),
    option("--n-baskets", int, "How many baskets there will be. Default: as in INPUT."),
    option("--n-items", int, "Without INPUT: how many different items there are."),
    option("--mean-size", float, "Without INPUT: the mean number of items in a basket."),
    option("--p", float, "A chance that a purchase is kept. Repeatable.", multiple=True),
    option("--q", float, "A chance that an unbought item stays absent. Repeatable.", multiple=True),
    option("--item-epsilon", float, "A privacy loss for one item. Repeatable.", multiple=True),
    option("--max-error", float, "The share of itemsets that may be missed or false.", default=0.1),
    MAX_SIZE,
]
PLOT = option("--plot", PATH, "Also draw the plan, as a .png, .svg or .pdf file.")
REPORT_FOLDER = option("--out", PATH, f"The folder for {REPORT}.", default=".")
AUDITING = [
    option("--friends", PATH, "A table of friendships."),
    option("--protect", METHODS, "Also audit the tags as this method would release them."),
    option("--users", PATH, "Also write each user's risk to this .csv file. Keep it private."),
    option("--targets", click.IntRange(1), "Attack this many users; more is slower.", default=1000),
    option("--seed", click.IntRange(0), "A number with which an audit can be repeated exactly."),
]
METHOD = option("--method", METHODS, "Only pool gives a guarantee.", default="pool")
WITH_REPORT = option("--report", PATH, f"Also write this release's {REPORT}, in this folder.")
PROTECTION = [
    option("--k", int, "For pool: the fewest people who share each post. Default: 10."),
    option("--times", "month|year|none", "For pool: how much of each time stays. Default: none."),
    option("--places", "centre|none", "For pool: how much of each place stays. Default: none."),
    option("--alpha", float, "For ctupps: the share of a user's tags that may change."),
    option("--environment", bool, "For ctupps: edit times and places too.", default=None),
    option("--sigma", float, "For suppression: the share of tags to remove."),
    option("--epsilon", float, "For pritop: the privacy loss. Lower is noisier."),
]
CLOSED = option("--closed", bool, "Only itemsets with no superset of the same support.")
MAXIMAL = option("--maximal", bool, "Only itemsets with no frequent superset.")


@command(INPUT, *MINING, CLOSED, MAXIMAL, OUT, *READING)
def mine(source: Path, out: Path | None, closed: bool, maximal: bool, **_: Any) -> None:
    """Write the sets of items that are often bought together.

    INPUT is a file of baskets, or - for standard input.
    """
    if closed and maximal:
        raise InputError("Give --closed or --maximal, not both.")
    kind = "closed" if closed else "maximal" if maximal else "all"
    _check_results(out, source)
    _write_results(_mine(source, kind), out, {})


@command(INPUT, *MINING, *RULE_CHOICE, OUT, *READING)
def rules(source: Path, out: Path | None, **_: Any) -> None:
    """Write association rules, such as "if tea, then milk".

    INPUT is a file of baskets, or - for standard input. A rule's confidence is the share of the
    baskets with its left side that also hold its right side.
    """
    from ppfm.baskets.rules import RuleChoice

    RuleChoice(**given(RULE_CHOICE))  # a bad value is refused before a long run
    _check_results(out, source)
    _write_results(_mine(source, "all"), out, given(RULE_CHOICE))


@command(INPUT, *PUBLISHING, ITEMS, AS_RULES, SEED, OUT, *READING)
def publish(source: Path, out: Path | None, items: Path | None, seed: int | None, **_: Any) -> None:
    """Write itemsets or rules with differential privacy.

    This protects each customer if INPUT names its customers, and otherwise each basket. The privacy
    losses of repeated releases add up. The messages are for you alone: they may hold exact counts.
    """
    from ppfm.baskets.publishing import check_arguments

    _check_results(out, source, items)
    check_arguments(**given(PUBLISHING))
    share(given([AS_RULES]).get("min_confidence", 0), "The minimum confidence")
    catalogue = _catalogue(items)
    found = ppfm.publish(_baskets(source), items=catalogue, seed=seed, **given(PUBLISHING))
    _write_results(found, out, given([AS_RULES]))


def _baskets(source: Path) -> "ppfm.Baskets":
    return ppfm.read_baskets(source, **given(READING))


def _mine(source: Path, kind: str) -> Any:
    from ppfm.baskets.counters.cluster import connect

    baskets, mining = _baskets(source), given(MINING)
    if baskets.distortion:
        say(f"These are {baskets.describe()}.")
    with connect(mining.pop("scheduler", None)) as client:
        return ppfm.mine(baskets, kind=kind, client=client, **mining)


def _check_results(out: Path | None, *inputs: Path | None) -> None:
    from ppfm.baskets.export import SUFFIXES

    if out:
        check_output(out, SUFFIXES, *inputs)


def _write_results(found: Any, out: Path | None, rule_options: dict) -> None:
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


@command(INPUT, path("out", "OUT.ppfm"), FORCE, *READING)
def convert(source: Path, out: Path, force: bool, **_: Any) -> None:
    """Store baskets for quicker mining. The file may be larger than memory."""
    check_output(out, [".ppfm"], source, replace=force)
    baskets = _baskets(source)
    baskets.save(out)
    say(f"Wrote {out}: {baskets.describe()}.")


@command(INPUT, path("out", "OUT"), *NOISE, ITEMS, SEED, FORCE, *READING)
def distort(source: Path, out: Path, items: Path | None, seed: int | None, **options: Any) -> None:
    """Shuffle baskets, and randomly remove and add items.

    This protects one item in one basket. To protect a whole basket or a customer, use publish.
    OUT ends in .ppfm, or in .txt or .csv for a line of text for each basket. It records p and q,
    so that mining corrects for them. Without --items, rare items are withheld.
    """
    from ppfm.baskets.releasing import SUFFIXES, distort_to_file

    check_output(out, SUFFIXES, source, items, replace=options["force"])
    ppfm.Distortion.choose(**given(NOISE))  # bad values are refused before a long read
    catalogue = _catalogue(items)
    written = distort_to_file(_baskets(source), out, items=catalogue, seed=seed, **given(NOISE))
    say(f"Wrote {out}: {written}.")


@command(path("source", "[INPUT]", required=False), *PLANNING, PLOT, *READING)
def plan(source: Path | None, plot: Path | None, **_: Any) -> None:
    """Help to choose p and q for distort. It shows the privacy and the error of each choice."""
    from ppfm.baskets.planning import PICTURES

    if plot:
        check_output(plot, PICTURES, source)
    made = ppfm.plan(_baskets(source) if source else None, **given(PLANNING))
    click.echo(made)
    if plot:
        made.save_plot(plot)


@command(TAGS, *AUDITING, REPORT_FOLDER, FORCE, *PROTECTION, *TAG_READING)
def audit(source: Path, out: Path, force: bool, **options: Any) -> None:
    """Measure who can be re-identified from their tags.

    TAGS is a table of users, resources and tags. The report that this writes names nobody.
    """
    from ppfm.tagging.protecting import choose

    if options["protect"]:
        choose(options["protect"], **given(PROTECTION))
    elif settings := given(PROTECTION):
        raise InputError(f"--{next(iter(settings))} needs --protect METHOD.")
    if users := options["users"]:
        make_folder(out)  # which may be where the table goes
        check_output(users, [".csv"], options["friends"], *_files_of(source), replace=force)
    _write_report(out, tags=source, **{each.name: options[each.name] for each in AUDITING})
    if users:
        say(f"Wrote {users}. It says who is at risk and why: do not share it.")


@command(TAGS, path("out", "OUT"), METHOD, WITH_REPORT, SEED, FORCE, *PROTECTION, *TAG_READING)
def protect(source: Path, out: Path, method: str, seed: int | None, **options: Any) -> None:
    """Write a protected version of the table TAGS, and attack it.

    OUT ends in .csv, .tsv, .csv.gz or .parquet. It holds no friendships, and no key to the users.
    It is written, and the exit status is 0, even if the verdict is "Do not publish".
    """
    from ppfm.tagging.protecting import choose
    from ppfm.tagging.writing import ENDINGS, write_tags

    check_output(out, ENDINGS, *_files_of(source), replace=options["force"])
    protection = choose(method, **given(PROTECTION))
    # The report's notebook makes the release itself, so that the key stays in its memory.
    if report := options["report"]:
        _write_report(report, tags=source, out=out, protect=method, seed=seed, targets=None)
        say(f"Wrote {out}.")
    else:
        tags = ppfm.read_tags(source, **given(TAG_READING))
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

    parameters |= {"reading": given(TAG_READING), "settings": given(PROTECTION)}
    click.echo("\n".join(private_report("14_your_tags", parameters, folder / REPORT)))
    say(f"Wrote {folder / REPORT}.")


@command(
    click.Argument(["notebooks"], metavar="[NOTEBOOK]...", nargs=-1),
    option("--profile", ["quick", "paper"], "Small or full-size experiments.", default="quick"),
    option("--data", PATH, "The folder of real data, from `ppfm data`. Default: generated data."),
    option("--out", PATH, "The folder for the pages.", default="reports/local"),
    option("--set settings", "NAME=VALUE", "Change a parameter.", multiple=True, callback=_pairs),
    option("--from root", PATH, "Run the copies that `ppfm notebooks` made in this folder."),
    option("--fresh", bool, "Compute everything again, and reuse no earlier run's results."),
)
def reproduce(notebooks: tuple[str, ...], **options: Any) -> None:
    """Run notebooks and render them as HTML. Give their names or numbers, or none for all."""
    from ppfm.compendium import runner

    click.echo(runner.reproduce(notebooks, **options))


@command(FOLDER, option("--against", PATH, "The folder of another run to compare with."))
def verify(folder: Path, against: Path | None) -> None:
    """Compare your run in DIR with the published one.

    Counts must be equal, rates within their intervals, and ratios of timings similar. The exit
    status is 1 if any differs, or if nothing could be compared.
    """
    from ppfm.compendium.verify import verify as compare

    outcome = compare(folder, against)
    click.echo(outcome)
    click.get_current_context().exit(0 if outcome.passed else 1)


@command(FOLDER, name="notebooks")
def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks and their parameters to DIR, for editing."""
    from ppfm.compendium import runner

    runner.copy_notebooks(folder)
    click.echo(folder / "notebooks")
    say(f"Edit them in JupyterLab, and run `ppfm reproduce --from {folder}`.")


@command(path("downloads", "DOWNLOADS"), FOLDER, name="data")
def lay_out_data(downloads: Path, folder: Path) -> None:
    """Prepare the real data sets in DIR. DOWNLOADS is the folder where you saved them."""
    from ppfm.compendium.data import lay_out

    for path, state in lay_out(downloads, folder).items():
        click.echo(f"{path}: {state}")
