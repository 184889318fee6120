"""The command line: parse, call, print. Heavy imports wait until a command needs them."""

import signal
from typing import Any

import click

import ppfm
from ppfm.cli import auditing, compendium, mining, planning, protecting, publishing, releasing
from ppfm.errors import InputError


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up too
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


for group in (publishing, releasing, planning, mining, auditing, protecting, compendium):
    for command in group.COMMANDS:
        main.add_command(command)
